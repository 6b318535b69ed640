package team

import (
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/tutti/tutti/team/plan"
)

var (
	toolName   = regexp.MustCompile(`^[a-z0-9_-]{1,64}$`) // what every provider takes
	serverName = regexp.MustCompile(`^[a-z0-9]+([_-][a-z0-9]+)*$`)
	envName    = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	hostName   = regexp.MustCompile(`^((\*\.)?[\pL\pN_.-]+|\[[0-9a-f:]+\])(:\d+)?$`)
	credential = regexp.MustCompile(`(?i)auth|token|key|secret|cookie|password`)
)

func (l *loader) checkTools() {
	t := l.team
	for name, tool := range inOrder(t.Tools) {
		tool.Func = l.source.Functions[name]
		t.Tools[name] = l.checkTool(name, tool, place("tools").key(name))
	}
	for name := range inOrder(l.source.Functions) {
		known(l, "tools", "tool", name, t.Tools)
	}
	for name, server := range inOrder(t.MCP) {
		t.MCP[name] = l.checkMCP(name, server, place("mcp").key(name))
	}
	for i, folder := range t.Knowledge {
		// Pages under a folder whose name starts with a dot are never read.
		if inner, err := filepath.Rel(folder, t.Store); err == nil && filepath.IsLocal(inner) && (inner == "." || !strings.Contains("/"+filepath.ToSlash(inner), "/.")) {
			l.fault(place("knowledge").item(i), "holds the store, so agents could read other conversations' files")
		}
	}
	for i, host := range t.Fetch.Hosts {
		if !hostName.MatchString(host) {
			l.fault(place("fetch.hosts").item(i), `must be a host such as example.com, "*.example.com" or localhost:8080, with no scheme or path`)
		}
	}
}

func (l *loader) checkTool(name string, tool Tool, at place) Tool {
	if !toolName.MatchString(name) || strings.Contains(name, ServerSeparator) {
		l.fault(at, "a tool's name has up to 64 of the characters a-z, 0-9, _ and -, and no __")
	}
	if name == "schedule" || name == OpenClawTool {
		l.fault(at, "the name %s is reserved", name)
	}
	l.checkParams(tool.Params, at.key("params"))
	if tool.Func == nil {
		l.exactlyOne(at, map[string]bool{"run": len(tool.Run) > 0, "http": tool.HTTP != nil})
	}
	for key, command := range inOrder(map[string][]string{"run": tool.Run, "preview": tool.Preview, "recheck": tool.Recheck}) {
		l.checkCommand(command, tool.Params, at.key(key))
	}
	if tool.HTTP != nil {
		l.keepSecret(tool.HTTP.Headers)
	}
	l.checkProcess(tool.Process, at)
	l.checkLock(tool.Lock, tool.Params, at.key("lock"))
	l.checkWho(tool.Roles, at.key("roles"), l.triggerRoles()...)
	params := tool.Params
	if params == nil && !l.unread[at.key("params")] {
		params = plan.Params{}
	}
	l.checkToolApproval(&tool.Approval, params, at.key("approval"))
	return tool
}

func (l *loader) checkMCP(name string, s MCPServer, at place) MCPServer {
	if !serverName.MatchString(name) || len(name) > 24 {
		l.fault(at, "a server's name has up to 24 of the characters a-z, 0-9, _ and -, and no __")
	}
	l.exactlyOne(at, map[string]bool{"run": len(s.Run) > 0, "url": s.URL != ""})
	l.checkCommand(s.Run, nil, at.key("run"))
	l.checkProcess(s.Process, at)
	l.keepSecret(s.Headers)
	l.checkWho(s.Roles, at.key("roles"), l.triggerRoles()...)
	l.checkToolApproval(&s.Approval, nil, at.key("approval"))
	for i, glob := range s.Exempt {
		l.checkGlob(glob, at.key("exempt").item(i))
	}
	return s
}

// keepSecret has the credentials in headers masked, without a scheme such as Bearer.
func (l *loader) keepSecret(headers Headers) {
	for name, value := range headers {
		if words := strings.Fields(value); credential.MatchString(name) && len(words) > 0 && len(plan.Placeholders(value)) == 0 {
			l.team.secrets = append(l.team.secrets, words[len(words)-1])
		}
	}
}

// checkToolApproval takes nil params for tools whose parameters are not known yet.
func (l *loader) checkToolApproval(a *Approval, params plan.Params, at place) {
	if a.None {
		if !reflect.DeepEqual(*a, Approval{None: true}) {
			l.fault(at, "is none or a policy, not both")
		}
		return
	}
	l.checkPolicy(&a.Policy, at, true)
	if a.When == "" {
		return
	}
	for _, ref := range l.reads(a.When, at.key("when")) {
		switch {
		case ref[0] != "args" && ref[0] != "tool":
			l.fault(at.key("when"), "%s", notAmong("name", ref[0], []string{"args", "tool"}))
		case params != nil && len(ref) > 1 && !slices.Contains(params.Names(), ref[1]):
			l.fault(at.key("when"), "%s", notAmong("parameter", ref[1], params.Names()))
		}
	}
}

func (l *loader) checkLock(template string, params plan.Params, at place) {
	for _, ref := range plan.Placeholders(template) {
		if _, ok := params[ref[0]]; !ok {
			l.fault(at, "%s", notAmong("parameter", ref[0], params.Names()))
		}
	}
}

func (l *loader) checkProcess(p Process, at place) {
	for variable := range inOrder(p.Env) {
		l.checkVariable(variable, at.key("env"))
	}
	for variable := range inOrder(p.Secrets) {
		l.checkVariable(variable, at.key("secrets"))
		if _, twice := p.Env[variable]; twice {
			l.fault(at.key("secrets").key(variable), "is also in env")
		}
	}
}

func (l *loader) checkVariable(name string, at place) {
	if !envName.MatchString(name) {
		l.fault(at, "the variable that starts with %q needs a name made of letters, digits and _", keyName(name))
	}
}

func (l *loader) checkCommand(command []string, params plan.Params, at place) {
	if len(command) == 0 {
		return
	}
	switch program := command[0]; {
	case len(command) == 1 && strings.ContainsAny(program, " \t\n") && !exists(l.absolute(program)):
		l.fault(at, `is a list of arguments, never a shell line: write [program, first, "{second}"]`)
	case program == "" || len(plan.Placeholders(program)) > 0:
		l.fault(at.item(0), "must name a program, with no placeholder")
	case filepath.Base(program) != program:
		command[0] = l.absolute(program)
	}
	for i, argument := range command[1:] {
		for _, ref := range plan.Placeholders(argument) {
			if !l.unread[at.parent().key("params")] && isSlip(ref, argument, params) {
				l.fault(at.item(i+1), "%s", notAmong("parameter", ref.String(), params.Names()))
			}
		}
	}
}

// isSlip reports whether braces in a command were meant for a parameter that is
// not there. Others, such as curl's %{http_code}, are passed on as text.
func isSlip(ref plan.Ref, argument string, params plan.Params) bool {
	if _, declared := params[ref.String()]; declared {
		return false
	}
	return nearest(ref[0], params.Names()) != "" || strings.HasSuffix("="+argument, "={"+ref.String()+"}")
}

// checkAgentTools checks an agent's rules, and allows what its other keys imply.
func (l *loader) checkAgentTools(a *Agent, at place, isPrincipal bool) {
	t := l.team
	l.checkToolNames(a.Tools.Allow, at.key("tools.allow"))
	l.checkToolNames(a.Tools.Deny, at.key("tools.deny"))
	for i, name := range a.Tools.Allow {
		if _, own := t.Tools[name]; !own && len(t.Fetch.Hosts) == 0 && (name == "fetch" || name == "group:web") {
			l.fault(at.key("tools.allow").item(i), "fetch reaches only the hosts in fetch.hosts, and there are none")
		}
	}
	var implied []string
	if len(t.Knowledge) > 0 {
		implied = knowledgeTools
	}
	if !isPrincipal && len(a.CanDelegateTo) > 0 {
		implied = append(slices.Clip(implied), DelegateTool)
	}
	if approval := t.Models[a.Model].Approval; approval != nil {
		l.checkToolApproval(approval, nil, place("models").key(a.Model).key("approval"))
		implied = append(slices.Clip(implied), OpenClawTool)
	}
	a.Tools.Allow = append(a.Tools.Allow, slices.DeleteFunc(slices.Clone(implied), a.Tools.Permits)...)
	for variable := range inOrder(a.Sandbox.Env) {
		l.checkVariable(variable, at.key("sandbox.env"))
	}
	guarded := func(name string) bool { return a.Tools.Permits(name) && a.NeedsApproval(name) }
	if slices.ContainsFunc(builtinTools, guarded) {
		l.checkToolApproval(&a.Approval, nil, at.key("approval"))
	} else if !reflect.DeepEqual(a.Approval, Approval{None: a.Approval.None}) {
		l.fault(at.key("approval"), "guards only write, edit and shell in a named workspace, and shell with a network; a tool's own approval goes under tools")
	}
}

func (l *loader) checkToolNames(globs []string, at place) {
	t := l.team
	for i, glob := range globs {
		_, own := t.Tools[glob]
		switch server, _, ofServer := strings.Cut(glob, ServerSeparator); {
		case !l.checkGlob(glob, at.item(i)), own, toolGroups[glob] != nil, slices.Contains(builtinTools, glob):
		case ofServer && serverName.MatchString(server):
			known(l, at.item(i), "MCP server", server, t.MCP)
		case strings.ContainsAny(glob, "*?["), l.unread["tools"]:
		default:
			l.unknown(at.item(i), "tool", glob, func() []string {
				names := slices.Concat(keys(t.Tools), builtinTools, keys(toolGroups))
				for _, server := range keys(t.MCP) {
					names = append(names, server+ServerSeparator+"*")
				}
				return names
			})
		}
	}
}

func (l *loader) checkGlob(glob string, at place) bool {
	_, err := path.Match(glob, "")
	if err != nil {
		l.fault(at, "%q is not a valid glob", glob)
	}
	return err == nil
}
