// Package slack connects Tutti to a Slack app, by Socket Mode or signed HTTP events.
package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/slack-go/slack"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
)

const name = "slack"

// Config sets up an app.
type Config struct {
	BotToken string
	// With an AppToken the bot uses Socket Mode. Otherwise Slack posts to the
	// Channel's ServeHTTP, signing with SigningSecret.
	AppToken      string
	SigningSecret string
	APIURL        string // by default Slack's own
	Commands      []channels.Command
	Log           zerolog.Logger
}

// Channel is a Slack app. It is also a channels.ThreadReader, a
// channels.Directory, and the http.Handler of its events.
type Channel struct {
	cfg       Config
	client    *http.Client
	api       *slack.Client
	heartbeat time.Duration
	listener  atomic.Pointer[listener]
	self      atomic.Pointer[slack.AuthTestResponse]

	users      adapter.Cache[*slack.User]
	directs    adapter.Cache[string] // by user
	groups     adapter.Cache[[]slack.UserGroup]
	groupsTurn sync.Mutex // Slack lists groups only 20 times a minute
}

// New returns an app without contacting Slack.
func New(cfg Config) *Channel {
	c := &Channel{
		cfg: cfg, client: adapter.NewClient(), heartbeat: 15 * time.Second,
		users: adapter.NewCache[*slack.User](), directs: adapter.NewCache[string](), groups: adapter.NewCache[[]slack.UserGroup](),
	}
	host := strings.TrimSuffix(strings.TrimRight(cmp.Or(cfg.APIURL, "https://slack.com"), "/"), "/api")
	c.api = slack.New(cfg.BotToken, slack.OptionAPIURL(host+"/api/"), slack.OptionAppLevelToken(cfg.AppToken), slack.OptionHTTPClient(c.client))
	return c
}

// Pace leaves 20 of Slack's 50 edits a minute for cards and final answers.
func (c *Channel) Pace(channels.Address) channels.Pace {
	return channels.Pace{Chat: 2 * time.Second, Overall: 2 * time.Second}
}

func (c *Channel) identity(ctx context.Context) (*slack.AuthTestResponse, error) {
	if self := c.self.Load(); self != nil {
		return self, nil
	}
	self, err := c.api.AuthTestContext(ctx)
	if err != nil {
		return nil, c.explain(err)
	}
	c.self.Store(self)
	return self, nil
}

// chatID opens the private chat that "@user" stands for.
func (c *Channel) chatID(ctx context.Context, to channels.Address) (string, error) {
	user, private := strings.CutPrefix(to.Chat, "@")
	if !private {
		return to.Chat, nil
	}
	return c.directs.Load(user, 24*time.Hour, func() (string, error) {
		chat, _, _, err := c.api.OpenConversationContext(ctx, &slack.OpenConversationParameters{Users: []string{user}})
		if err != nil {
			return "", c.explain(err)
		}
		return chat.ID, nil
	})
}

func isDirect(chat string) bool { return strings.HasPrefix(chat, "D") }

// refusal is Slack's code for an error, and a channels.SendError unless it may pass.
type refusal struct {
	code string
	error
}

func (r refusal) Unwrap() error { return r.error }

var (
	badTokens = []string{"invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired", "not_allowed_token_type"}
	passing   = []string{"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
	gone      = []string{"message_not_found", "cant_update_message", "edit_window_closed"}
)

// explain sorts Slack's refusals from passing faults. A bad token passes, so
// that replies wait for a good one.
func (c *Channel) explain(err error) error {
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return &channels.SendError{Reason: "slack: rate limited", RetryAfter: max(limited.RetryAfter, time.Second)}
	}
	refused, ok := errors.AsType[slack.SlackErrorResponse](err)
	if !ok {
		return adapter.Redact(err, c.cfg.BotToken, c.cfg.AppToken)
	}
	code, reason := refused.Err, "slack: "+refused.Err
	if refused.Needed != "" {
		reason += fmt.Sprintf(" (the app needs %s)", refused.Needed)
	}
	switch {
	case slices.Contains(badTokens, code), slices.Contains(passing, code):
		return refusal{code, errors.New(reason)}
	case code == "ratelimited", code == "rate_limited":
		return refusal{code, &channels.SendError{Reason: reason, RetryAfter: time.Second}}
	}
	return refusal{code, &channels.SendError{Reason: reason, Gone: slices.Contains(gone, code)}}
}

// says reports whether an explained error has one of Slack's codes.
func says(err error, codes ...string) bool {
	refused, ok := errors.AsType[refusal](err)
	return ok && slices.Contains(codes, refused.code)
}
