package faketelegram

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/fake/fakechat"
)

const (
	maxBatch      = 100
	pressLifetime = 150 * time.Second
	webhookRetry  = 20 * time.Millisecond
)

var secretForm = regexp.MustCompile(`^[\w-]{0,256}$`)

// queue holds the updates that the bot has not confirmed.
type queue struct {
	pending    []update
	nextUpdate int64
	allowed    []string
	polls      int // begun so far; only the newest may go on
	polling    int
	hook       webhook
	closed     bool
}

type update struct {
	id      int64
	body    json.RawMessage
	expires time.Time
}

type webhook struct {
	url, secret string
	lastError   string
	failedAt    int64
}

// Push queues an update of any kind, such as "message", for cases that Say lacks.
func (s *Server) Push(kind string, content any) {
	s.state.Change(func() { s.push(kind, content) })
}

func (s *Server) push(kind string, content any) {
	if len(s.allowed) > 0 && !slices.Contains(s.allowed, kind) {
		return
	}
	lifetime := 24 * time.Hour
	if kind == "callback_query" {
		lifetime = pressLifetime
	}
	s.nextUpdate++
	s.pending = append(s.pending, update{s.nextUpdate, fakechat.JSON(object{"update_id": s.nextUpdate, kind: content}), time.Now().Add(lifetime)})
}

// RestartIDs numbers updates from next on, as Telegram does after a quiet week.
func (s *Server) RestartIDs(next int64) { s.state.Change(func() { s.nextUpdate = next - 1 }) }

// Pending counts the updates that the bot has not confirmed.
func (s *Server) Pending() int {
	s.state.Lock()
	defer s.state.Unlock()
	return len(s.pending)
}

// WaitConfirmed returns once the bot has confirmed every update.
func (s *Server) WaitConfirmed(ctx context.Context) error {
	return s.state.Until(ctx, func() bool { return len(s.pending) == 0 })
}

// WaitListening returns while a long poll is open or a webhook is set.
func (s *Server) WaitListening(ctx context.Context) error {
	return s.state.Until(ctx, func() bool { return s.polling > 0 || s.hook.url != "" })
}

func conflict(why string) *refusal {
	return &refusal{code: http.StatusConflict, description: "Conflict: " + why}
}

func (s *Server) getUpdates(ctx context.Context, p params) (any, *refusal) {
	wait := min(time.Duration(p.number("timeout"))*time.Second, cmp.Or(s.opts.MaxPoll, 50*time.Second))
	var turn int
	var refused *refusal
	s.state.Change(func() {
		if s.hook.url != "" {
			refused = conflict("can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first")
			return
		}
		p.decode("allowed_updates", &s.allowed)
		s.confirm(p.number("offset"))
		s.polls++
		turn = s.polls
		if wait > 0 {
			s.polling++
		}
	})
	if refused != nil {
		return nil, refused
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	_ = s.state.Until(ctx, func() bool { return len(s.pending) > 0 || s.polls != turn || s.closed }) // a timeout gives an empty batch

	s.state.Lock()
	defer s.state.Unlock()
	if wait > 0 {
		s.polling--
	}
	if s.polls != turn {
		return nil, conflict("terminated by other getUpdates request; make sure that only one bot instance is running")
	}
	batch := []json.RawMessage{}
	for _, u := range s.pending[:min(len(s.pending), maxBatch, int(cmp.Or(max(p.number("limit"), 0), maxBatch)))] {
		batch = append(batch, u.body)
	}
	return batch, nil
}

// confirm forgets the updates before an offset, and those that have expired. A
// negative offset counts from the end.
func (s *Server) confirm(offset int64) {
	if offset < 0 {
		s.pending = s.pending[max(len(s.pending)+int(offset), 0):]
	}
	now := time.Now()
	for len(s.pending) > 0 && (s.pending[0].id < offset || now.After(s.pending[0].expires)) {
		s.pending = s.pending[1:]
	}
}

// setWebhook takes only a loopback address, where the real one takes only HTTPS.
func (s *Server) setWebhook(p params) (any, *refusal) {
	if address := p.get("url"); address != "" {
		u, err := url.Parse(address)
		if err != nil {
			return nil, badRequest("bad webhook: invalid webhook URL specified")
		}
		if ip, _ := netip.ParseAddr(u.Hostname()); !ip.IsLoopback() {
			return nil, badRequest("bad webhook: Failed to resolve host: Name or service not known")
		}
	}
	if !secretForm.MatchString(p.get("secret_token")) {
		return nil, badRequest("secret token contains unallowed characters")
	}
	if p.get("drop_pending_updates") == "true" {
		s.pending = nil
	}
	p.decode("allowed_updates", &s.allowed)
	s.hook = webhook{url: p.get("url"), secret: p.get("secret_token")}
	if s.hook.url != "" {
		s.polls++
	}
	s.state.Notify()
	return true, nil
}

// pushUpdates posts updates to the webhook, each until it gets a 2xx.
func (s *Server) pushUpdates(ctx context.Context) {
	client := &http.Client{Transport: &http.Transport{}, Timeout: time.Minute}
	defer client.CloseIdleConnections()
	for {
		var hook webhook
		var next update
		if s.state.Until(ctx, func() bool {
			if hook = s.hook; hook.url == "" || len(s.pending) == 0 {
				return false
			}
			next = s.pending[0]
			return true
		}) != nil || ctx.Err() != nil {
			return
		}
		failure := hook.post(ctx, client, next.body)
		s.state.Change(func() {
			if failure == "" {
				s.confirm(next.id + 1)
			} else {
				s.hook.lastError, s.hook.failedAt = failure, time.Now().Unix()
			}
		})
		if failure != "" {
			time.Sleep(webhookRetry)
		}
	}
}

func (h webhook) post(ctx context.Context, client *http.Client, body []byte) (failure string) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, h.url, bytes.NewReader(body))
	if err != nil {
		return err.Error()
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("X-Telegram-Bot-Api-Secret-Token", h.secret)
	resp, err := client.Do(req)
	if err != nil {
		return "Connection refused"
	}
	resp.Body.Close()
	if !strings.HasPrefix(resp.Status, "2") {
		return "Wrong response from the webhook: " + resp.Status
	}
	return ""
}
