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

	digits        = regexp.MustCompile(`^-?\d+$`)
	telegramToken = regexp.MustCompile(`^[\w-]+$`)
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

func (l *loader) checkChannels() {
	c := l.team.Channels
	for _, name := range c.Names() {
		l.checkWho(c.Allow(name), place("channels").key(name).key("allow"), Everyone)
	}
	if tg := c.Telegram; tg != nil {
		if slices.Contains(tg.Allow, Everyone) && tg.Group == "" {
			l.fault("channels.telegram.group", "is required with allow: [everyone], to say whose members are admitted")
		}
		if len(tg.WebhookSecret) > 256 || tg.WebhookSecret != "" && !telegramToken.MatchString(string(tg.WebhookSecret)) {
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
