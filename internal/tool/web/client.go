// Package web has the tools that speak HTTP: fetch, and those that a team declares.
package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	defaultTimeout = 30 * time.Second
	maxBody        = 5 << 20
	userAgent      = "tutti"
)

// Client returns a client that sends each request once, and only to its own
// address: it uses no proxy and follows no redirect. Connections are not reused
// and HTTP/2 is off, since net/http silently sends some requests again with either.
func Client() *http.Client {
	return newClient((&net.Dialer{Timeout: defaultTimeout}).DialContext)
}

func newClient(dial func(ctx context.Context, network, address string) (net.Conn, error)) *http.Client {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Client{
		Transport: &http.Transport{
			DialContext: dial, Protocols: &protocols, DisableKeepAlives: true,
			TLSHandshakeTimeout: defaultTimeout, MaxResponseHeaderBytes: 1 << 20,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func withTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	limit = cmp.Or(limit, defaultTimeout)
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it took more than %s", limit))
}

// readBody returns at most maxBody bytes, and a note if there were more.
func readBody(response *http.Response) (body []byte, note string, err error) {
	body, err = io.ReadAll(io.LimitReader(response.Body, maxBody+1))
	if len(body) > maxBody {
		return body[:maxBody], fmt.Sprintf("\n[cut at %d MB]", maxBody>>20), nil
	}
	return body, "", err
}

// WithoutURL drops the URL from an error, as it may hold a secret.
func WithoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
