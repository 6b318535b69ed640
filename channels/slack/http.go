package slack

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/tutti/tutti/channels/internal/adapter"
)

// ServeHTTP takes Slack's signed events, presses and slash commands. Unless one
// is stored in time it answers 503, and Slack sends an event again.
func (c *Channel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, status := c.verified(w, r)
	if status != http.StatusOK {
		http.Error(w, http.StatusText(status), status)
		return
	}
	isJSON := strings.HasPrefix(r.Header.Get("Content-Type"), "application/json")
	if probe := adapter.Decode[struct {
		Type      string `json:"type"`
		Challenge string `json:"challenge"`
	}](body); probe.Type == "url_verification" {
		respond(w, map[string]string{"challenge": probe.Challenge})
		return
	}
	l := c.listener.Load()
	if l == nil {
		http.Error(w, "not listening", http.StatusServiceUnavailable)
		return
	}

	answer := make(chan any, 1)
	done := func(payload any) { answer <- payload }
	if isJSON {
		l.onEvent(body, done)
	} else {
		l.onForm(string(body), done)
	}
	select {
	case payload := <-answer:
		respond(w, payload)
		return
	case <-time.After(answerWithin + 200*time.Millisecond):
	case <-l.ctx.Done():
	}
	http.Error(w, "not stored", http.StatusServiceUnavailable)
}

func (c *Channel) verified(w http.ResponseWriter, r *http.Request) (body []byte, status int) {
	verifier, err := slack.NewSecretsVerifier(r.Header, c.cfg.SigningSecret) // it refuses an empty secret
	if err != nil {
		return nil, http.StatusUnauthorized
	}
	if body, err = io.ReadAll(io.TeeReader(http.MaxBytesReader(w, r.Body, maxPayload), &verifier)); err != nil {
		return nil, http.StatusRequestEntityTooLarge
	}
	if verifier.Ensure() != nil {
		return nil, http.StatusUnauthorized
	}
	return body, http.StatusOK
}

func (l *listener) onForm(body string, done ack) {
	switch form, _ := url.ParseQuery(body); {
	case form.Has("payload"):
		l.onPress([]byte(form.Get("payload")), done)
	case form.Has("command"):
		l.onCommand(slashCommand{Chat: form.Get("channel_id"), User: form.Get("user_id"), Text: form.Get("text"), Trigger: form.Get("trigger_id")}, done)
	default:
		done(nil)
	}
}

func respond(w http.ResponseWriter, payload any) {
	if payload != nil {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(payload) // Slack retries or warns if it is lost
	}
}
