package model

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// ErrTooLong means that the request does not fit the model's context.
var ErrTooLong = errors.New("the request is too long for the model")

// failure is an attempt that went wrong on the server or on the way to it.
type failure struct {
	text          string
	temporary     bool
	tooLong       bool
	retryAfter    time.Duration
	hasRetryAfter bool
	// The optional parts of the request that the server seems to have refused.
	badSchema, badReasoning bool
}

func (f *failure) Error() string        { return f.text }
func (f *failure) Is(target error) bool { return f.tooLong && target == ErrTooLong }

func containsAny(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(text, p) })
}

// hide makes the text one short line without the key, which servers may quote.
func (f *failure) hide(key string) {
	const shortestSecret, longest = 4, 300
	if len(key) >= shortestSecret {
		f.text = strings.ReplaceAll(f.text, key, "[key]")
	}
	f.text = strings.Join(strings.Fields(f.text), " ")
	if len(f.text) > longest {
		f.text = f.text[:longest] + "…"
	}
	f.text = strings.ToValidUTF8(f.text, "")
}

func cutOff() error { return &failure{text: "the answer was cut off", temporary: true} }

// serverFailure reads an error in any of the shapes that servers use.
func serverFailure(body []byte) *failure {
	f := &failure{}
	for _, path := range []string{"error.message", "0.error.message", "response.error.message", "error", "message", "detail"} {
		if found := gjson.GetBytes(body, path); found.Type == gjson.String {
			f.text = found.Str
			break
		}
	}
	f.tooLong = containsAny(string(body), "context_length_exceeded", "exceed_context_size", "prompt is too long",
		"maximum context length", "context window", "context limit", "context size", "maximum prompt length",
		"exceeds the maximum number of tokens", "input is too long")
	f.temporary = !f.tooLong && !containsAny(string(body), "insufficient_quota", "spend_limit", "invalid_request_error",
		"invalid_prompt", "--jinja")
	return f
}

// streamFailure is an error event that follows a status of 200.
func streamFailure(event []byte) error {
	f := serverFailure(event)
	f.text = "the answer broke off: " + cmp.Or(f.text, "the server gave no reason")
	return f
}

func statusFailure(res *http.Response, body []byte) error {
	f, status := serverFailure(body), res.StatusCode
	f.text = fmt.Sprintf("HTTP %d: %s", status, cmp.Or(f.text, http.StatusText(status), "no reason given"))
	if !f.tooLong && (status == http.StatusBadRequest || status == http.StatusUnprocessableEntity) {
		// Proxies and validators name the field outside the message.
		f.badSchema = containsAny(string(body), "response_format", "output_config", "output format", "json_schema", "text.format")
		f.badReasoning = containsAny(string(body), "signature", "encrypted", "`thinking`")
	}
	f.retryAfter, f.hasRetryAfter = retryAfter(res.Header)
	switch {
	case status == http.StatusRequestEntityTooLarge:
		f.tooLong, f.temporary = true, false
	case status == http.StatusTooManyRequests:
		f.tooLong, f.temporary = false, !containsAny(string(body), "insufficient_quota", "spend_limit")
		if f.retryAfter > 0 {
			f.text += fmt.Sprintf(" (retry after %s)", f.retryAfter.Round(time.Second))
		}
	case status == http.StatusUnauthorized:
		// The server's words are dropped, as they often quote part of the key.
		f.text, f.temporary = "HTTP 401: the server did not accept the API key; check api_key", false
	case status == http.StatusNotFound || status < http.StatusBadRequest:
		f.text, f.temporary = f.text+"; check model and base_url", false
	case status < http.StatusInternalServerError:
		f.temporary = status == http.StatusRequestTimeout || status == http.StatusConflict
	}
	return f
}

func retryAfter(h http.Header) (time.Duration, bool) {
	const longest = 24 * time.Hour
	for _, header := range []struct {
		name string
		unit time.Duration
	}{{"Retry-After-Ms", time.Millisecond}, {"Retry-After", time.Second}} {
		if n, err := strconv.ParseFloat(h.Get(header.name), 64); err == nil && n >= 0 {
			return time.Duration(min(n*float64(header.unit), float64(longest))), true
		}
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return max(time.Until(at), 0), true
	}
	return 0, false
}
