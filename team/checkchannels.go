package team

import (
	"regexp"
	"slices"
	"strings"
)

var telegramToken = regexp.MustCompile(`^[\w-]+$`)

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
