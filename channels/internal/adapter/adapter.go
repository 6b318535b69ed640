// Package adapter holds the plumbing that the platform adapters share.
package adapter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tutti/tutti/channels"
)

// NewClient returns a client that keeps a connection for each busy chat.
func NewClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 512, 512
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 30 * time.Second} // or a dead connection would be reused
	return &http.Client{Transport: transport, Timeout: 90 * time.Second}
}

// Redact keeps secrets out of an error. It also drops the address of a failed
// request, where platforms put short-lived tokens.
func Redact(err error, secrets ...string) error {
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	for _, secret := range secrets {
		if secret != "" && strings.Contains(err.Error(), secret) {
			err = errors.New(strings.ReplaceAll(err.Error(), secret, "***"))
		}
	}
	return err
}

// Open fetches a file whose address is its own credential.
func Open(ctx context.Context, client *http.Client, address string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, fmt.Errorf("download failed: %s", resp.Status)
	}
	return resp.Body, nil
}

// Decode keeps what it can of an odd payload, which must not stop a listener.
func Decode[T any](payload []byte) (v T) {
	_ = json.Unmarshal(payload, &v)
	return v
}

// RetryAfter is how long an error asks its caller to wait.
func RetryAfter(err error) time.Duration {
	if refused, ok := errors.AsType[*channels.SendError](err); ok {
		return refused.RetryAfter
	}
	return 0
}

// Permanent reports whether an error is a refusal that would only be repeated.
func Permanent(err error) bool {
	refused, ok := errors.AsType[*channels.SendError](err)
	return ok && refused.Permanent()
}

// Backoff spaces out retries, from a tenth of a second up to Max.
type Backoff struct {
	Max  time.Duration
	next time.Duration
}

// Reset starts again from the shortest wait.
func (b *Backoff) Reset() { b.next = 0 }

// Wait sleeps, for no less than least, and reports whether ctx is still live.
func (b *Backoff) Wait(ctx context.Context, least time.Duration) bool {
	b.next = min(max(2*b.next, 100*time.Millisecond), b.Max)
	return sleep(ctx, max(least, b.next-rand.N(b.next/4)))
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
