package slack

import (
	"context"
	"slices"
	"strings"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
)

// Check tries the tokens, the scopes and the chats. It opens no socket, which
// would take events away from a running gateway.
func (c *Channel) Check(ctx context.Context, chats []channels.Address) []channels.Finding {
	self, err := c.api.AuthTestContext(ctx)
	if err = c.explain(err); says(err, badTokens...) || err == nil && self.BotID == "" {
		return []channels.Finding{{What: "Slack does not know the token as a bot's", Fix: fixBotToken}}
	} else if err != nil {
		return []channels.Finding{unreachable(err)}
	}
	findings := []channels.Finding{{What: "Signed in to " + self.Team + " on Slack as @" + self.User}, c.checkEvents(ctx)}
	if granted := self.Header.Get("X-OAuth-Scopes"); granted != "" {
		findings = append(findings, checkScopes(strings.Split(strings.ReplaceAll(granted, " ", ""), ",")))
	}
	for _, to := range adapter.Chats(chats) {
		findings = append(findings, c.checkChat(ctx, to, self.User))
	}
	return findings
}

func unreachable(err error) channels.Finding {
	return channels.Finding{What: "Slack did not answer: " + err.Error(), Fix: "Check the network and channels.slack.api_url."}
}

func checkScopes(granted []string) channels.Finding {
	missing := slices.DeleteFunc(slices.Clone(scopes), func(scope string) bool { return slices.Contains(granted, scope) })
	if len(missing) == 0 {
		return channels.Finding{What: "The app has every scope it needs"}
	}
	return channels.Finding{
		What: "The app lacks these scopes: " + strings.Join(missing, ", "),
		Fix:  "Add them under OAuth & Permissions, or paste in the output of tutti export slack-manifest, and reinstall the app.",
	}
}

func (c *Channel) checkEvents(ctx context.Context) channels.Finding {
	switch {
	case c.cfg.AppToken == "" && c.cfg.SigningSecret == "":
		return channels.Finding{What: "Slack has no way to send events", Fix: fixAppToken}
	case c.cfg.AppToken == "":
		return channels.Finding{What: "Events are expected at /slack/events; Slack tests that address when the manifest is saved"}
	}
	_, _, err := c.api.StartSocketModeContext(ctx)
	switch err = c.explain(err); {
	case says(err, badTokens...) || adapter.Permanent(err):
		return channels.Finding{What: "Socket Mode is refused: " + err.Error(), Fix: fixAppToken}
	case err != nil:
		return unreachable(err)
	}
	return channels.Finding{What: "The app token opens Socket Mode"}
}

func (c *Channel) checkChat(ctx context.Context, to channels.Address, bot string) channels.Finding {
	chat, err := c.chatID(ctx, to)
	in := false
	if err == nil {
		in, err = c.joined(ctx, chat)
	}
	switch {
	case err != nil:
		return channels.Finding{What: "Could not look at " + to.Chat + ": " + err.Error(), Fix: "Check the id and the app's scopes."}
	case !in:
		return channels.Finding{What: "The bot is not in " + to.Chat, Fix: "Type /invite @" + bot + " there, and give the channel by its id (C…), not its name."}
	}
	return channels.Finding{What: "The bot can reach " + to.Chat}
}
