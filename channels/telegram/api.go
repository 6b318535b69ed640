package telegram

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
)

const maxResponse = 32 << 20

// apiError is Telegram's own refusal of a call.
type apiError struct {
	Code        int    `json:"error_code"`
	Description string `json:"description"`
	Parameters  struct {
		RetryAfter int   `json:"retry_after"`
		MovedTo    int64 `json:"migrate_to_chat_id"`
	} `json:"parameters"`
}

func (e *apiError) Error() string { return "telegram: " + e.Description }

func (e *apiError) movedTo() string {
	if e.Parameters.MovedTo == 0 {
		return ""
	}
	return strconv.FormatInt(e.Parameters.MovedTo, 10)
}

// strictClient turns a refusal into an apiError, for the library's calls and ours alike.
type strictClient struct{ client *http.Client }

func (s strictClient) Do(req *http.Request) (*http.Response, error) {
	resp, err := s.client.Do(req)
	if err != nil || resp.StatusCode == http.StatusOK {
		return resp, err
	}
	defer resp.Body.Close()
	var refused apiError
	if json.NewDecoder(io.LimitReader(resp.Body, maxResponse)).Decode(&refused) != nil || refused.Code == 0 {
		return nil, fmt.Errorf("telegram: HTTP %s", resp.Status)
	}
	return nil, &refused
}

// call serves the methods that the library lacks or that run for every message,
// where JSON and a slim result cost far less than its forms and full models.
func (c *Channel) call(ctx context.Context, method string, params, result any) (err error) {
	defer func() { err = c.clean(err) }()
	body, err := json.Marshal(params)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.cfg.APIURL+"/bot"+c.cfg.Token+"/"+method, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header["Content-Type"] = []string{"application/json"}
	resp, err := strictClient{c.client}.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(resp.Body, maxResponse)); err != nil {
		return err
	}
	reply := struct {
		OK     bool `json:"ok"`
		Result any  `json:"result"`
	}{Result: result}
	if err := json.Unmarshal(body, &reply); err != nil || !reply.OK {
		return fmt.Errorf("telegram: the answer to %s is not the Bot API's", method)
	}
	return nil
}

func (c *Channel) clean(err error) error {
	if refused, ok := errors.AsType[*apiError](err); ok {
		err = refused
	}
	return adapter.Redact(err, c.cfg.Token, c.cfg.WebhookSecret)
}

// says reports whether Telegram refused a call with one of the phrases.
func says(err error, phrases ...string) bool {
	refused, ok := errors.AsType[*apiError](err)
	return ok && slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(refused.Description, p) })
}

// code is the status of Telegram's refusal, or 0 for any other error.
func code(err error) int {
	if refused, ok := errors.AsType[*apiError](err); ok {
		return refused.Code
	}
	return 0
}

func badToken(err error) bool {
	return code(err) == http.StatusUnauthorized || code(err) == http.StatusNotFound
}

func retryAfter(err error) time.Duration {
	if refused, ok := errors.AsType[*apiError](err); ok && refused.Code == http.StatusTooManyRequests {
		return time.Duration(max(refused.Parameters.RetryAfter, 1)) * time.Second
	}
	return 0
}

// sendError sorts refusals from passing faults. A bad token passes, so that
// replies wait for a good one.
func sendError(err error) error {
	refused, ok := errors.AsType[*apiError](err)
	if !ok || refused.Code >= http.StatusInternalServerError || badToken(err) {
		return err
	}
	return &channels.SendError{
		Reason:     refused.Error(),
		RetryAfter: retryAfter(err),
		MovedTo:    refused.movedTo(),
		Gone:       says(err, "message to edit not found", "message can't be edited", "MESSAGE_ID_INVALID"),
	}
}
