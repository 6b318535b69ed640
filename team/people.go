package team

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/team/plan"
)

const defaultApprovalTimeout = 30 * time.Minute

var (
	reserved = []string{Everyone, Requester, Operator}
	// approverRoles approve whatever names no approvers of its own.
	approverRoles = []string{"approver", "admin"}

	digits        = regexp.MustCompile(`^-?\d+$`)
	telegramToken = regexp.MustCompile(`^[\w-]{1,256}$`)
)

func (l *loader) checkPeople() {
	t := l.team
	t.accounts, t.holders = map[account]string{}, map[string][]string{}
	tokens := map[Secret]string{}
	for name, person := range inOrder(t.People) {
		at := place("people").key(name)
		l.checkOwnName(at, name)
		for _, channel := range platforms {
			if id := person.ID(channel); id != "" {
				l.checkID(at.key(channel), channel, id)
				if other, twice := t.PersonBy(channel, id); twice {
					l.fault(at.key(channel), "%s has the same id", other)
				}
				t.accounts[account{channel, strings.ToLower(id)}] = name
			}
		}
		if other, twice := tokens[person.Token]; twice && person.Token != "" {
			l.fault(at.key("token"), "%s has the same token", other)
		}
		tokens[person.Token] = name
		for i, role := range person.Roles {
			l.checkRole(at.key("roles").item(i), role)
			t.holders[role] = append(t.holders[role], name)
		}
	}
	for name, role := range inOrder(t.Roles) {
		at := place("roles").key(name)
		l.checkRole(at, name)
		if role.Slack != "" && t.Channels.Slack == nil {
			l.fault(at.key("slack"), "needs channels.slack")
		}
		if role.Discord != "" && (t.Channels.Discord == nil || t.Channels.Discord.Server == "") {
			l.fault(at.key("discord"), "needs channels.discord.server")
		}
	}
}

func (l *loader) checkOwnName(at place, name string) {
	l.checkName(at, name)
	if slices.Contains(reserved, name) {
		l.fault(at, "the name %s is reserved", name)
	}
}

// checkRole refuses a role whose name would hand its rights to a namesake.
func (l *loader) checkRole(at place, role string) {
	l.checkOwnName(at, role)
	if namesake, ok := l.team.People[role]; ok && !slices.Contains(namesake.Roles, role) {
		l.fault(at, "%s is the name of both a person and a role", role)
	}
}

func (l *loader) checkID(at place, channel, id string) {
	if (channel == "telegram" || channel == "discord") && !digits.MatchString(id) {
		l.fault(at, "a %s id is a number, not a name; message the bot to be told yours", channel)
	}
}

func (t *Team) isPersonOrRole(name string) bool {
	_, isPerson := t.People[name]
	_, isRole := t.Roles[name]
	return isPerson || isRole || t.holders[name] != nil
}

// checkWho checks a list of people and roles, which may also hold the extra names.
func (l *loader) checkWho(names []string, at place, extra ...string) (ok bool) {
	t := l.team
	if l.unchecked || l.unread["people"] {
		return false
	}
	ok = !l.unread[at]
	for i, name := range names {
		if !t.isPersonOrRole(name) && !slices.Contains(extra, name) {
			ok = false
			l.unknown(at.item(i), "person or role", name, func() []string {
				all := slices.Concat(keys(t.People), keys(t.holders), keys(t.Roles), extra)
				slices.Sort(all)
				return slices.Compact(all)
			})
		}
	}
	return ok
}

// checkPolicy fills in a policy's defaults and refuses one that can never be met.
func (l *loader) checkPolicy(p *plan.Policy, at place, ofTool bool) {
	p.Quorum, p.Timeout.Duration = max(p.Quorum, 1), cmp.Or(p.Timeout.Duration, defaultApprovalTimeout)
	if p.From == nil {
		p.From = slices.DeleteFunc(slices.Clone(approverRoles), func(role string) bool {
			_, declared := l.team.Roles[role]
			return !l.unchecked && !declared && l.team.holders[role] == nil
		})
		if len(p.From) == 0 && !l.unread["people"] {
			cure := "give a person roles: [approver], or name who may, as in from: [operator]"
			if ofTool {
				cure = "give a person roles: [approver], or write approval: {from: [operator]} to approve at the terminal, or approval: none"
			}
			l.fault(at, "nobody could approve this; %s", cure)
			return
		}
	}
	l.checkAnswerable(p.From, p.Quorum, at, "from")
}

// checkAnswerable checks that enough of the named people have a way to answer.
func (l *loader) checkAnswerable(names []string, quorum int, at place, key string) {
	t := l.team
	if !l.checkWho(names, at.key(key), Requester, Operator) || slices.ContainsFunc(names, t.isGroup) {
		return
	}
	able := count(slices.Contains(names, Requester), slices.Contains(names, Operator))
	var unable []string
	for _, name := range t.Members(names) {
		if l.canAnswer(name) {
			able++
		} else {
			unable = append(unable, name)
		}
	}
	switch {
	case able >= quorum:
	case unable != nil:
		l.fault(at, "can never be met: it needs %d, and there is no chat id or token for %s", quorum, listed(unable))
	default:
		l.fault(at, "can never be met: it needs %d, and %s names %d", quorum, key, able)
	}
}

func (l *loader) canAnswer(name string) bool {
	p, at := l.team.People[name], place("people").key(name)
	unread := func(key string) bool { return l.unread[at] || l.unread[at.key(key)] }
	return p.Telegram+p.Slack+p.Discord != "" || p.Token != "" || slices.ContainsFunc([]string{"telegram", "slack", "discord", "token"}, unread)
}

// isGroup reports whether a platform says who has a role, so that its size is unknown.
func (t *Team) isGroup(role string) bool { return t.Roles[role] != Role{} }

// AsStrict reports whether whatever meets policy also meets required.
func (t *Team) AsStrict(policy, required plan.Policy) bool {
	allowed := t.Members(required.From)
	outsider := func(name string) bool { return !slices.Contains(allowed, name) }
	return policy.Quorum >= required.Quorum && !slices.ContainsFunc(policy.From, func(name string) bool {
		if slices.Contains(required.From, name) {
			return false
		}
		return slices.Contains(reserved, name) || t.isGroup(name) || slices.ContainsFunc(t.Members([]string{name}), outsider)
	})
}

func (l *loader) checkChannels() {
	c := l.team.Channels
	for _, name := range c.Names() {
		l.checkWho(c.Allow(name), place("channels").key(name).key("allow"), Everyone)
	}
	if tg := c.Telegram; tg != nil {
		if slices.Contains(tg.Allow, Everyone) && tg.Group == "" {
			l.fault("channels.telegram.group", "is required with allow: [everyone], to say whose members are admitted")
		}
		if tg.WebhookSecret != "" && !telegramToken.MatchString(string(tg.WebhookSecret)) {
			l.fault("channels.telegram.webhook_secret", "Telegram takes up to 256 of the characters A-Z, a-z, 0-9, _ and -")
		}
		if tg.WebhookSecret != "" && l.team.PublicURL == "" {
			l.fault("public_url", "is required with channels.telegram.webhook_secret")
		}
	}
	if s := c.Slack; s != nil {
		l.exactlyOne("channels.slack", map[string]bool{"app_token": s.AppToken != "", "signing_secret": s.SigningSecret != ""})
	}
	if d := c.Discord; d != nil && slices.Contains(d.Allow, Everyone) && d.Server == "" {
		l.fault("channels.discord.server", "is required with allow: [everyone], to say whose members are admitted")
	}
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

// notify checks a chat to write to and returns it in its canonical form, in
// which @ana has become that person's id.
func (l *loader) notify(at place, text string) string {
	if text == "" || l.unchecked {
		return text
	}
	target, err := ParseTarget(text)
	if err != nil {
		l.fault(at, "%v", err)
		return text
	}
	if names := l.team.Channels.Names(); !slices.Contains(names, target.Channel) {
		l.fault(at, "%s", notAmong("channel", target.Channel, names))
	} else if person, ok := l.team.People[strings.ToLower(target.User)]; ok {
		if target.User = person.ID(target.Channel); target.User == "" {
			l.fault(at, "that person has no %s id", target.Channel)
		}
	} else if target.User != "" && target.Channel != "slack" && !digits.MatchString(target.User) {
		l.fault(at, "after @ comes a user's numeric id, or a name from people")
	} else if strings.HasPrefix(target.Chat, "#") {
		l.fault(at, "needs the chat's id, not its name")
	}
	return target.String()
}
