package telegram

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/go-telegram/bot/models"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
)

// rivalSeconds is how long Check gives another poller to interrupt it.
const rivalSeconds = 3

// Check tries the token, the way that updates arrive, and the chats. It confirms
// no update.
func (c *Channel) Check(ctx context.Context, chats []channels.Address) []channels.Finding {
	me, err := c.bot.GetMe(ctx)
	if badToken(err) {
		return []channels.Finding{{What: "Telegram refuses the token", Fix: fixToken}}
	} else if err != nil {
		return []channels.Finding{c.unreachable(err)}
	}
	findings := []channels.Finding{{What: "Signed in to Telegram as @" + me.Username}, c.checkUpdates(ctx)}
	if c.cfg.Group != "" {
		chats = append(slices.Clip(chats), channels.Address{Channel: name, Chat: c.cfg.Group})
	}
	for _, to := range adapter.Chats(chats) {
		findings = append(findings, c.checkChat(ctx, me, chatID(to)))
	}
	if !me.CanReadAllGroupMessages {
		findings = append(findings, channels.Finding{What: "Privacy mode is on: in a group where it is no admin, the bot hears only " +
			"commands and replies (@BotFather's /setprivacy turns it off)"})
	}
	return findings
}

func (c *Channel) unreachable(err error) channels.Finding {
	return channels.Finding{What: "Telegram did not answer: " + c.clean(err).Error(), Fix: "Check the network and channels.telegram.api_url."}
}

func (c *Channel) checkUpdates(ctx context.Context) channels.Finding {
	hook, err := c.bot.GetWebhookInfo(ctx)
	switch {
	case err != nil:
		return c.unreachable(err)
	case c.cfg.WebhookSecret != "":
		return c.checkWebhook(hook)
	case hook.URL != "":
		return channels.Finding{What: "A webhook is set, so the bot cannot poll", Fix: fixWebhook}
	}
	// Without an offset, this confirms nothing.
	err = c.call(ctx, "getUpdates", pollParams{Limit: 1, Timeout: rivalSeconds}, &[]struct{}{})
	if code(err) == http.StatusConflict {
		return channels.Finding{What: "A second poller is reading the bot's updates", Fix: fixPoller}
	} else if err != nil {
		return c.unreachable(err)
	}
	return channels.Finding{What: "Polling works"}
}

func (c *Channel) checkWebhook(hook *models.WebhookInfo) channels.Finding {
	switch {
	case c.cfg.WebhookURL == "":
		return channels.Finding{What: "The webhook has no address", Fix: fixPublicURL}
	case hook.URL == "":
		return channels.Finding{What: "The webhook will be set when the gateway starts"}
	case hook.URL != c.cfg.WebhookURL:
		return channels.Finding{What: "The bot's webhook leads elsewhere", Fix: "Start tutti serve to take it over, or give each program its own bot."}
	case hook.PendingUpdateCount > 0 && time.Since(time.Unix(int64(hook.LastErrorDate), 0)) < time.Hour:
		return channels.Finding{What: "Telegram cannot deliver to the webhook: " + hook.LastErrorMessage, Fix: fixPublicURL}
	}
	return channels.Finding{What: "The webhook is set"}
}

func (c *Channel) checkChat(ctx context.Context, me *models.User, id string) channels.Finding {
	private := isPrivate(id)
	status, err := c.status(ctx, id, strconv.FormatInt(me.ID, 10))
	refused, _ := errors.AsType[*apiError](err)
	switch {
	case err != nil && (refused == nil || refused.Code >= http.StatusTooManyRequests):
		return c.unreachable(err)
	case err != nil && refused.movedTo() != "":
		return channels.Finding{What: "Chat " + id + " has become a supergroup", Fix: "Use its new id, " + refused.movedTo() + "."}
	case err != nil && private:
		return channels.Finding{What: "The bot cannot write to user " + id, Fix: "Ask them to open @" + me.Username + " and press Start."}
	case private:
	case err != nil || status == "left" || status == "kicked":
		return channels.Finding{What: "The bot is not in chat " + id, Fix: "Add @" + me.Username + " to the chat, and check the id."}
	case status != "administrator" && !me.CanReadAllGroupMessages:
		return channels.Finding{
			What: "Privacy mode hides mentions of the bot in chat " + id,
			Fix:  "Make the bot an admin there. Or send /setprivacy to @BotFather, choose Disable, and add the bot to the chat again.",
		}
	}
	return channels.Finding{What: "The bot can reach chat " + id}
}
