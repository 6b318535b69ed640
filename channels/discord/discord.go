// Package discord connects Tutti to a Discord bot.
package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bwmarrin/discordgo"
	"github.com/rs/zerolog"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
)

const name = "discord"

// Config sets up a bot.
type Config struct {
	Token string
	// Server is the guild whose members and roles count.
	Server   string
	APIURL   string // by default Discord's own
	Commands []channels.Command
	Log      zerolog.Logger
}

// Channel is a Discord bot. It is also a channels.ThreadReader and a channels.Directory.
type Channel struct {
	cfg      Config
	rest     *discordgo.Session
	listener atomic.Pointer[listener]
	self     atomic.Pointer[user]

	rooms   adapter.Cache[room]
	directs adapter.Cache[string] // by user
	members adapter.Cache[*member]
	roles   adapter.Cache[[]role] // by server
}

// New returns a bot without contacting Discord.
func New(cfg Config) *Channel {
	cfg.Token = strings.TrimPrefix(strings.TrimSpace(cfg.Token), "Bot ")
	cfg.APIURL = strings.TrimRight(cmp.Or(cfg.APIURL, "https://discord.com"), "/")
	// The session only makes requests, once each: retrying is the caller's to decide.
	rest, _ := discordgo.New("Bot " + cfg.Token) // it never fails
	rest.Client, rest.ShouldRetryOnRateLimit, rest.MaxRestRetries = adapter.NewClient(), false, 0
	return &Channel{
		cfg: cfg, rest: rest,
		rooms: adapter.NewCache[room](), directs: adapter.NewCache[string](), members: adapter.NewCache[*member](), roles: adapter.NewCache[[]role](),
	}
}

// Pace leaves room in a channel's five messages in five seconds.
func (c *Channel) Pace(channels.Address) channels.Pace {
	return channels.Pace{Chat: 1500 * time.Millisecond, Overall: 50 * time.Millisecond}
}

// call sends params, if any, as JSON, and decodes the answer into result, if any.
func (c *Channel) call(ctx context.Context, method, path string, params, result any) (err error) {
	var body []byte
	if params != nil {
		if body, err = json.Marshal(params); err != nil {
			return err
		}
	}
	return c.request(ctx, method, path, "application/json", body, result)
}

func (c *Channel) request(ctx context.Context, method, path, contentType string, body []byte, result any) error {
	// A shared bucket would sleep through a rate limit, deaf to ctx.
	bucket := discordgo.NewRatelimiter().LockBucket("")
	answer, err := c.rest.RequestWithLockedBucket(method, c.cfg.APIURL+"/api/v10"+path, contentType, body, bucket, 0, discordgo.WithContext(ctx))
	if err != nil || result == nil {
		return c.explain(err)
	}
	return json.Unmarshal(answer, result)
}

// refusal is Discord's code for an error, and a channels.SendError unless it may pass.
type refusal struct {
	status, code int
	error
}

func (r refusal) Unwrap() error { return r.error }

// explain sorts Discord's refusals from passing faults. A bad token passes, so
// that replies wait for a good one.
func (c *Channel) explain(err error) error {
	if limited, ok := errors.AsType[*discordgo.RateLimitError](err); ok {
		return &channels.SendError{Reason: "discord: rate limited", RetryAfter: max(limited.RetryAfter, 10*time.Millisecond)}
	}
	failed, ok := errors.AsType[*discordgo.RESTError](err)
	if !ok {
		return adapter.Redact(err, c.cfg.Token)
	}
	status := failed.Response.StatusCode
	if failed.Message == nil || status >= http.StatusInternalServerError || status == http.StatusUnauthorized {
		return refusal{status: status, error: errors.New("discord: HTTP " + failed.Response.Status)}
	}
	code := failed.Message.Code
	return refusal{status, code, &channels.SendError{
		Reason: fmt.Sprintf("discord: %s (%d)", failed.Message.Message, code),
		Gone:   code == discordgo.ErrCodeUnknownMessage || code == discordgo.ErrCodePerformedOperationOnArchivedThread,
	}}
}

func says(err error, codes ...int) bool {
	refused, ok := errors.AsType[refusal](err)
	return ok && slices.Contains(codes, refused.code)
}

func badToken(err error) bool {
	refused, ok := errors.AsType[refusal](err)
	return ok && refused.status == http.StatusUnauthorized
}
