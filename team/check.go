package team

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti/tutti/team/plan"
)

var plainName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.-]*$`)

// checkTeam checks what decoding cannot, fills in the defaults that depend on
// other keys, and compiles the plans.
func (l *loader) checkTeam() {
	l.checkServer()
	l.checkModels()
	l.checkPeople()
	l.checkChannels()
	l.checkTools()
	l.checkAgents()
	l.compilePlans()
	l.checkWebhooks()
	l.checkJobs()
	l.checkOperations()
	l.checkBudgets()
}

// known reports whether name is in a section, and says so if it should be.
func known[V any](l *loader, at place, kind, name string, section map[string]V) bool {
	_, ok := section[name]
	if !ok && !l.unchecked && !l.unread[place(kind+"s")] {
		l.unknown(at, kind, name, func() []string { return keys(section) })
	}
	return ok
}

// exactlyOne checks that one of the keys is given, and no more.
func (l *loader) exactlyOne(at place, given map[string]bool) bool {
	var found []string
	for key, ok := range inOrder(given) {
		if ok || l.unread[at.key(key)] {
			found = append(found, key)
		}
	}
	switch {
	case len(found) == 0:
		l.fault(at, "needs one of %s", listed(keys(given)))
	case len(found) > 1:
		l.fault(at, "takes only one of %s", listed(found))
	}
	return len(found) == 1
}

func (l *loader) checkName(at place, name string) {
	if !plainName.MatchString(name) {
		l.fault(at, "a name is made of letters, digits, _, - and ., with no spaces")
	}
}

func (l *loader) checkServer() {
	t := l.team
	t.Listen = l.address("listen", t.Listen)
	if t.WebhookListen != "" {
		t.WebhookListen = l.address("webhook_listen", t.WebhookListen)
		if t.WebhookListen == t.Listen && !strings.HasSuffix(t.Listen, ":0") {
			l.fault("webhook_listen", "must differ from listen")
		}
	}
	t.PublicURL = strings.TrimRight(t.PublicURL, "/")
	if !strings.Contains(t.Store, "://") {
		t.Store = l.absolute(cmp.Or(t.Store, ".tutti"))
	} else if u, err := url.Parse(t.Store); err != nil || u.Host == "" || u.Scheme != "redis" && u.Scheme != "rediss" {
		l.fault("store", "must be a folder, or a URL such as redis://host:6379/0 with any special characters in its password percent-encoded")
	}
}

// address checks host:port. A port alone is one on loopback.
func (l *loader) address(at place, address string) string {
	if !strings.Contains(address, ":") {
		address = "127.0.0.1:" + address
	}
	_, port, err := net.SplitHostPort(address)
	if _, notPort := strconv.ParseUint(port, 10, 16); err != nil || notPort != nil {
		l.fault(at, "must be host:port, such as 127.0.0.1:18800")
	}
	return address
}

func (l *loader) checkModels() {
	t := l.team
	for name, m := range inOrder(t.Models) {
		at := place("models").key(name)
		needs := func(key string, missing bool) {
			if missing {
				l.fault(at.key(key), "is required for the provider %s", m.Provider)
			}
		}
		needs("script", m.Provider == "script" && m.Script == "")
		needs("model", m.Provider != "script" && m.Provider != "openclaw" && m.Provider != "" && m.Model == "")
		needs("base_url", (m.Provider == "openai-compatible" || m.Provider == "openclaw") && m.BaseURL == "")
		needs("api_key", m.Provider == "openclaw" && m.APIKey == "")
		switch {
		case m.Fallback != "" && (m.Provider == "openclaw" || t.Models[m.Fallback].Provider == "openclaw"):
			l.fault(at.key("fallback"), "an OpenClaw agent neither has a fallback nor is one, since its work could be done twice")
		case isSocket(m.BaseURL) && m.Provider != "openclaw":
			l.fault(at.key("base_url"), "must start with http:// or https:// for the provider %s", m.Provider)
		case m.Approval != nil && m.Provider != "openclaw":
			l.fault(at.key("approval"), "is for the provider openclaw; a tool's own approval goes under tools")
		}
		needs("api_key", (m.Provider == "anthropic" || m.Provider == "openai") && m.BaseURL == "" && m.APIKey == "")
		if m.Fallback != "" && known(l, at.key("fallback"), "model", m.Fallback, t.Models) && t.fallsBackTo(name) {
			l.fault(at.key("fallback"), "leads back to %s", name)
		}
	}
	t.Classifier.Model = l.model("classifier.model", t.Classifier.Model)
	if t.Classifier.Router != "" {
		known(l, "classifier.router", "router", t.Classifier.Router, t.Routers)
	}
}

func (t *Team) fallsBackTo(name string) bool {
	next := name
	for range t.Models {
		if next = t.Models[next].Fallback; next == name {
			return true
		}
	}
	return false
}

// model returns the model that a key names, or else the default or only one.
func (l *loader) model(at place, name string) string {
	models := l.team.Models
	if name != "" {
		known(l, at, "model", name, models)
		return name
	}
	if len(models) == 1 {
		return keys(models)[0]
	}
	if _, ok := models[DefaultModel]; !ok {
		l.fault("models", "one model must be named default, unless the classifier and every agent name their own")
	}
	return DefaultModel
}

func (l *loader) checkAgents() {
	t := l.team
	t.agents = map[string]Agent{}
	agents, places := []*Agent{&t.Principal}, []place{"principal"}
	var specialists []string
	for i := range t.Specialists {
		agents, places = append(agents, &t.Specialists[i]), append(places, place("specialists").item(i))
		specialists = append(specialists, t.Specialists[i].ID)
	}
	if t.Principal.CanDelegateTo == nil {
		t.Principal.CanDelegateTo = specialists
	}
	for i, agent := range agents {
		at := places[i]
		l.checkName(at.key("id"), agent.ID)
		if _, twice := t.agents[agent.ID]; twice {
			l.fault(at.key("id"), "two agents have the id %q", agent.ID)
		}
		agent.Name = cmp.Or(agent.Name, agent.ID)
		agent.Model = l.model(at.key("model"), agent.Model)
		l.checkAgentTools(agent, at, i == 0)
		t.agents[agent.ID] = *agent
	}
	for i, agent := range agents {
		for j, id := range agent.CanDelegateTo {
			l.knownAgent(places[i].key("can_delegate_to").item(j), id)
		}
	}
}

func (l *loader) knownAgent(at place, id string) {
	if !l.unread["principal"] && !l.unread["specialists"] {
		known(l, at, "agent", id, l.team.agents)
	}
}

func (l *loader) checkParams(params plan.Params, at place) {
	for name, p := range inOrder(params) {
		here := at.key(name)
		if !plan.IsName(name) {
			l.fault(here, "a name starts with a letter, and is made of letters, digits, _ and -")
		}
		if l.unread[here.key("type")] {
			continue
		}
		if _, err := regexp.Compile(p.Pattern); err != nil {
			l.fault(here.key("pattern"), "%v", err)
			continue
		}
		if (p.Minimum != nil || p.Maximum != nil) && !slices.Contains([]string{"integer", "number", "array"}, p.Type) {
			l.fault(here, "minimum and maximum need the type integer or number")
		} else if p.Minimum != nil && p.Maximum != nil && *p.Minimum > *p.Maximum {
			l.fault(here.key("minimum"), "is greater than maximum")
		}
		for i := 0; i < len(p.Enum) && p.Type != "array"; i++ {
			p.Enum[i] = l.checkValue(plan.Param{Type: p.Type}, p.Enum[i], here.key("enum").item(i))
		}
		if p.Default != nil {
			p.Default = l.checkValue(p, p.Default, here.key("default"))
		}
		params[name] = p
	}
}

// checkValue returns a value in its parameter's type.
func (l *loader) checkValue(p plan.Param, value any, at place) any {
	typed, err := p.Check(value)
	if err != nil {
		l.fault(at, "%v", err)
		return value
	}
	return typed
}
