package team

import (
	"errors"
	"strings"
)

// Channels are the chat platforms that the team lives in. Each Allow lists
// people and roles, or everyone.
type Channels struct {
	Telegram *Telegram `json:"telegram,omitempty"`
	Slack    *Slack    `json:"slack,omitempty"`
	Discord  *Discord  `json:"discord,omitempty"`
}

// Telegram polls, unless WebhookSecret is set: then Telegram posts updates to
// /telegram/webhook under the team's public URL.
type Telegram struct {
	Token Secret   `json:"token" key:"required"`
	Allow []string `json:"allow" key:"required,name"`
	// Group is the chat whose members are everyone.
	Group         string `json:"group,omitempty" key:"id"`
	WebhookSecret Secret `json:"webhook_secret,omitempty"`
	APIURL        string `json:"api_url,omitempty" key:"url"`
}

// Slack uses Socket Mode with AppToken, or signed HTTP events with SigningSecret.
type Slack struct {
	BotToken      Secret   `json:"bot_token" key:"required"`
	AppToken      Secret   `json:"app_token,omitempty"`
	SigningSecret Secret   `json:"signing_secret,omitempty"`
	Allow         []string `json:"allow" key:"required,name"`
	APIURL        string   `json:"api_url,omitempty" key:"url"`
}

// Discord connects to the gateway.
type Discord struct {
	Token Secret   `json:"token" key:"required"`
	Allow []string `json:"allow" key:"required,name"`
	// Server is the guild whose members are everyone, and whose roles count.
	Server string `json:"server,omitempty" key:"id"`
	APIURL string `json:"api_url,omitempty" key:"url"`
}

// Allow returns who may make requests in a channel; nil if it is not configured.
func (c Channels) Allow(channel string) []string {
	switch {
	case channel == "telegram" && c.Telegram != nil:
		return c.Telegram.Allow
	case channel == "slack" && c.Slack != nil:
		return c.Slack.Allow
	case channel == "discord" && c.Discord != nil:
		return c.Discord.Allow
	}
	return nil
}

// Names lists the channels that are configured.
func (c Channels) Names() []string {
	var names []string
	for name, configured := range inOrder(map[string]bool{"telegram": c.Telegram != nil, "slack": c.Slack != nil, "discord": c.Discord != nil}) {
		if configured {
			names = append(names, name)
		}
	}
	return names
}

// Target is where a notify key points: a chat, a thread in it, or a user.
type Target struct{ Channel, Chat, Thread, User string }

// ParseTarget reads channel:chat, channel:chat/thread or channel:@user.
func ParseTarget(text string) (Target, error) {
	channel, place, _ := strings.Cut(text, ":")
	t := Target{Channel: strings.ToLower(strings.TrimSpace(channel))}
	place = strings.TrimSpace(place)
	if user, ok := strings.CutPrefix(place, "@"); ok {
		t.User = user
	} else {
		t.Chat, t.Thread, _ = strings.Cut(place, "/")
	}
	if t.Channel == "" || t.Chat+t.User == "" || strings.ContainsAny(place, " \t\n") || strings.HasSuffix(place, "/") {
		return Target{}, errors.New("must be channel:chat, channel:chat/thread or channel:@user, as in slack:C0123")
	}
	return t, nil
}

func (t Target) String() string {
	switch {
	case t.User != "":
		return t.Channel + ":@" + t.User
	case t.Thread != "":
		return t.Channel + ":" + t.Chat + "/" + t.Thread
	}
	return t.Channel + ":" + t.Chat
}
