package webhooks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tutti/tutti/team"
)

const (
	requestTimeout = 30 * time.Second
	responseLimit  = 5 << 20
)

// Post makes one attempt to deliver a JSON body, signed as Standard Webhooks.
// Every attempt at one message should have the same id. Any status but 2xx,
// a redirect included, is a *Refusal.
func Post(ctx context.Context, callback team.Callback, id string, body []byte) error {
	hook, err := standardHook(string(callback.Secret))
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := hook.Sign(id, now, body)
	if err != nil {
		return err
	}
	_, _, err = call(ctx, "the callback", http.MethodPost, callback.URL, body, map[string]string{
		"Content-Type":                          "application/json",
		standardwebhooks.HeaderWebhookID:        id,
		standardwebhooks.HeaderWebhookTimestamp: strconv.FormatInt(now.Unix(), 10),
		standardwebhooks.HeaderWebhookSignature: signature,
	})
	return err
}

// call makes one request and follows no redirect. Its errors name the peer, not
// the URL, which may hold a secret.
func call(ctx context.Context, peer, method, address string, body []byte, header map[string]string) (http.Header, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, nil, fmt.Errorf("the URL of %s is not valid", peer)
	}
	request.Header.Set("User-Agent", "tutti")
	for name, value := range header {
		request.Header.Set(name, value)
	}
	client := http.Client{
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return nil, nil, fmt.Errorf("cannot reach %s: %w", peer, err)
	}
	defer response.Body.Close()
	// The status decides: a body that is cut off shows when it is decoded.
	answer, _ := io.ReadAll(io.LimitReader(response.Body, responseLimit))
	if status := response.StatusCode; status/100 != 2 {
		return nil, nil, refuse(status, "%s answered %d %s", peer, status, http.StatusText(status))
	}
	return response.Header, answer, nil
}
