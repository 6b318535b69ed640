package slack

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tutti/tutti/channels/markdown"
)

const maxAppName = 35

var scopes = []string{
	"app_mentions:read", "channels:history", "channels:read", "chat:write", "commands", "files:read", "files:write",
	"groups:history", "groups:read", "im:history", "im:read", "im:write", "mpim:history", "mpim:read", "usergroups:read", "users:read",
}

// Manifest returns the JSON from which Slack makes an app that suits this
// package. Without Socket Mode, Slack posts to /slack/events under publicURL.
func Manifest(name, publicURL string, socketMode bool) []byte {
	type object = map[string]any
	name = markdown.Clip(cmp.Or(strings.TrimSpace(name), "Tutti"), maxAppName)
	events := object{"bot_events": []string{"app_mention", "message.channels", "message.groups", "message.im", "message.mpim"}}
	presses := object{"is_enabled": true}
	command := object{"command": "/tutti", "description": "Ask the team, or give a command", "usage_hint": "help", "should_escape": true}
	if !socketMode {
		address := strings.TrimRight(publicURL, "/") + "/slack/events"
		events["request_url"], presses["request_url"], command["url"] = address, address, address
	}
	manifest, _ := json.MarshalIndent(object{ // strings and booleans cannot fail
		"display_information": object{"name": name, "description": "A team of AI agents"},
		"features": object{
			"app_home":       object{"messages_tab_enabled": true, "messages_tab_read_only_enabled": false},
			"bot_user":       object{"display_name": handle(name), "always_online": true},
			"slash_commands": []object{command},
		},
		"oauth_config": object{"scopes": object{"bot": scopes}},
		"settings":     object{"event_subscriptions": events, "interactivity": presses, "socket_mode_enabled": socketMode, "token_rotation_enabled": false},
	}, "", "  ")
	return append(manifest, '\n')
}

// handle keeps the characters that Slack allows in a bot's name.
func handle(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789_.", r)
	})
	return cmp.Or(strings.Join(words, "-"), "tutti")
}
