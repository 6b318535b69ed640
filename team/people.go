package team

import (
	"regexp"
	"slices"
	"strings"
)

var (
	reserved = []string{Everyone, Requester, Operator}
	// approverRoles approve whatever names no approvers of its own.
	approverRoles = []string{"approver", "admin"}

	digits = regexp.MustCompile(`^-?\d+$`)
)

func (l *loader) checkPeople() {
	t := l.team
	t.accounts, t.holders = map[account]string{}, map[string][]string{}
	tokens, emails := map[Secret]string{}, map[string]string{}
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
		if other, twice := emails[person.Email]; twice && person.Email != "" {
			l.fault(at.key("email"), "%s has the same email", other)
		}
		tokens[person.Token], emails[person.Email] = name, name
		for i, role := range person.Roles {
			l.checkRole(at.key("roles").item(i), role)
			t.holders[role] = append(t.holders[role], name)
		}
	}
	for name, role := range inOrder(t.Roles) {
		at := place("roles").key(name)
		l.checkRole(at, name)
		l.checkCommand(role.Run, nil, at.key("run"))
		if l.checkProcess(role.Process, at); role.Rota != nil {
			l.checkRota(role.Rota, at.key("rota"))
		}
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
