package telegram

import (
	"context"
	"crypto/subtle"
	"fmt"
	"io"
	"net/http"

	"github.com/go-telegram/bot"
)

const (
	maxUpdate = 1 << 20

	fixPublicURL = "Set public_url to an HTTPS address that Telegram can reach on port 443, 80, 88 or 8443, " +
		"and webhook_secret to at most 256 letters, digits, - and _."
)

func (l *listener) serveWebhook(ctx context.Context) error {
	if l.cfg.WebhookURL == "" {
		return fmt.Errorf("telegram: the webhook has no address. %s", fixPublicURL)
	}
	l.webhook.Store(l)
	defer l.webhook.Store(nil)
	err := l.persist(ctx, func(ctx context.Context) error {
		_, err := l.bot.SetWebhook(ctx, &bot.SetWebhookParams{URL: l.cfg.WebhookURL, SecretToken: l.cfg.WebhookSecret, AllowedUpdates: wantedUpdates})
		return l.clean(err)
	})
	if err == nil && ctx.Err() == nil {
		l.health.Report(nil)
		<-ctx.Done()
	}
	return err
}

// ServeHTTP takes an update from Telegram's webhook. Until the update is stored
// it answers 503, and Telegram sends it again.
func (c *Channel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	secret := r.Header.Get("X-Telegram-Bot-Api-Secret-Token")
	if secret == "" || subtle.ConstantTimeCompare([]byte(secret), []byte(c.cfg.WebhookSecret)) != 1 {
		http.Error(w, "wrong secret token", http.StatusUnauthorized)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxUpdate))
	if err != nil {
		http.Error(w, "an update can be at most 1 MB", http.StatusRequestEntityTooLarge)
		return
	}
	l := c.webhook.Load()
	if l == nil {
		http.Error(w, "not listening", http.StatusServiceUnavailable)
		return
	}
	answer, err := l.handle(r.Context(), l.decode(body))
	if err != nil {
		l.health.Report(fmt.Errorf("store a Telegram update: %w", err))
		http.Error(w, "not stored", http.StatusServiceUnavailable)
		return
	}
	l.health.Report(nil)
	if answer != nil {
		go l.answer(context.WithoutCancel(r.Context()), answer)
	}
}
