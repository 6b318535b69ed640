// Package adapter holds the plumbing that the platform adapters share.
package adapter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// NewClient returns a client that keeps a connection for each busy chat.
func NewClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 512, 512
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

// Open fetches a file, with a bearer token if one is given.
func Open(ctx context.Context, client *http.Client, address, token string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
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
	select {
	case <-ctx.Done():
	case <-time.After(max(least, b.next-rand.N(b.next/4))):
	}
	return ctx.Err() == nil
}
