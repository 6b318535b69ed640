package discord

import (
	"context"
	"fmt"
	"net/http"

	"github.com/bwmarrin/discordgo"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
)

const (
	// contentFlags mark an application whose Message Content Intent is on.
	contentFlags = 1<<18 | 1<<19
	permissions  = discordgo.PermissionViewChannel | discordgo.PermissionSendMessages | discordgo.PermissionSendMessagesInThreads |
		discordgo.PermissionReadMessageHistory | discordgo.PermissionAttachFiles
)

// Check tries the token, the intent, the server and the chats. It starts no session.
func (c *Channel) Check(ctx context.Context, chats []channels.Address) []channels.Finding {
	var app struct {
		ID           string `json:"id"`
		Name         string `json:"name"`
		Flags        int64  `json:"flags"`
		Interactions string `json:"interactions_endpoint_url"`
	}
	if err := c.call(ctx, http.MethodGet, "/applications/@me", nil, &app); badToken(err) {
		return []channels.Finding{{What: "Discord refuses the token", Fix: fixToken}}
	} else if err != nil {
		return []channels.Finding{unreachable(err)}
	}
	findings := []channels.Finding{{What: "Signed in to Discord as " + app.Name}, {What: "Message Content Intent is on"}}
	if app.Flags&contentFlags == 0 {
		findings[1] = channels.Finding{What: "Message Content Intent is off", Fix: fixIntent}
	}
	if app.Interactions != "" {
		findings = append(findings, channels.Finding{
			What: "Commands and presses go to a web address", Fix: "Clear Interactions Endpoint URL on the application's General Information page.",
		})
	}
	findings = append(findings, c.checkServer(ctx, app.ID))
	for _, to := range adapter.Chats(chats) {
		findings = append(findings, c.checkChat(ctx, to))
	}
	return findings
}

func unreachable(err error) channels.Finding {
	return channels.Finding{What: "Discord did not answer: " + err.Error(), Fix: "Check the network and channels.discord.api_url."}
}

func (c *Channel) checkServer(ctx context.Context, application string) channels.Finding {
	var servers []struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	}
	if err := c.call(ctx, http.MethodGet, "/users/@me/guilds", nil, &servers); err != nil {
		return unreachable(err)
	}
	for _, s := range servers {
		if c.cfg.Server == "" || c.cfg.Server == s.ID {
			return channels.Finding{What: "The bot is in the server " + s.Name}
		}
	}
	return channels.Finding{
		What: "The bot is not in your server",
		Fix:  fmt.Sprintf("Invite it: https://discord.com/oauth2/authorize?client_id=%s&scope=bot+applications.commands&permissions=%d", application, permissions),
	}
}

func (c *Channel) checkChat(ctx context.Context, to channels.Address) channels.Finding {
	id, err := c.roomID(ctx, to)
	if err == nil {
		_, err = c.room(ctx, id)
	}
	switch {
	case adapter.Permanent(err):
		return channels.Finding{
			What: "The bot is not in " + to.Chat + ": " + err.Error(),
			Fix:  "Check the id, and let the bot's role view the channel, read its history, send messages and attach files.",
		}
	case err != nil:
		return unreachable(err)
	}
	return channels.Finding{What: "The bot can see " + to.Chat}
}
