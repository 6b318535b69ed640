// Package telegram connects Tutti to a Telegram bot, by long polling or a webhook.
package telegram

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-telegram/bot"
	"github.com/rs/zerolog"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
)

const name = "telegram"

// Config sets up a bot.
type Config struct {
	Token  string
	APIURL string // by default Telegram's own
	// Group is the chat whose members IsMember admits.
	Group string
	// With a WebhookSecret the bot does not poll. Listen registers WebhookURL,
	// which must lead to the Channel's ServeHTTP.
	WebhookURL    string
	WebhookSecret string
	Commands      []channels.Command
	Log           zerolog.Logger
}

// Channel is a Telegram bot. It is also a channels.Directory, and the
// http.Handler of its webhook.
type Channel struct {
	cfg     Config
	client  *http.Client
	bot     *bot.Bot
	members adapter.Cache[bool]
	webhook atomic.Pointer[listener]
}

// New returns a bot without contacting Telegram.
func New(cfg Config) *Channel {
	cfg.APIURL = strings.TrimRight(cmp.Or(cfg.APIURL, "https://api.telegram.org"), "/")
	cfg.Token = cmp.Or(strings.TrimSpace(cfg.Token), "0:unset")
	c := &Channel{cfg: cfg, client: adapter.NewClient(), members: adapter.NewCache[bool]()}
	// With these options, only an empty token could fail.
	c.bot, _ = bot.New(cfg.Token, bot.WithSkipGetMe(), bot.WithServerURL(cfg.APIURL),
		bot.WithHTTPClient(time.Minute, strictClient{c.client}), bot.WithErrorsHandler(func(error) {}))
	return c
}

// Pace leaves half of a chat's rate, and two thirds of the bot's, for replies.
func (c *Channel) Pace(to channels.Address) channels.Pace {
	if !isPrivate(chatID(to)) {
		return channels.Pace{Chat: 6 * time.Second, Overall: 100 * time.Millisecond}
	}
	return channels.Pace{Chat: 1500 * time.Millisecond, Overall: 100 * time.Millisecond}
}

// Download opens a file by its id.
func (c *Channel) Download(ctx context.Context, ref string) (io.ReadCloser, error) {
	file, err := c.bot.GetFile(ctx, &bot.GetFileParams{FileID: ref})
	if err != nil {
		return nil, c.clean(err)
	}
	body, err := adapter.Open(ctx, c.client, c.bot.FileDownloadLink(file))
	return body, c.clean(err)
}

// IsMember reports whether the user is an unrestricted member of the Group.
func (c *Channel) IsMember(ctx context.Context, userID string) (bool, error) {
	if c.cfg.Group == "" {
		return false, nil
	}
	return c.members.Load(userID, adapter.MemberTTL, func() (bool, error) {
		status, err := c.status(ctx, c.cfg.Group, userID)
		if refused, ok := errors.AsType[*apiError](err); ok && refused.movedTo() != "" {
			status, err = c.status(ctx, refused.movedTo(), userID)
		}
		if says(err, "user not found", "member not found", "PARTICIPANT_ID_INVALID") {
			return false, nil
		}
		return status == "creator" || status == "administrator" || status == "member", err
	})
}

// InGroup is always false: Telegram has no roles.
func (c *Channel) InGroup(context.Context, string, string) (bool, error) { return false, nil }

func (c *Channel) status(ctx context.Context, chat, user string) (string, error) {
	var member struct {
		Status string `json:"status"`
	}
	err := c.call(ctx, "getChatMember", map[string]string{"chat_id": chat, "user_id": user}, &member)
	return member.Status, err
}
