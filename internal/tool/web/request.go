package web

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/team/plan"
)

// RequestConfig declares an HTTP tool. In URL, Headers and Body, {name} stands for a param.
type RequestConfig struct {
	Name        string
	Description string
	Method      string // GET by default
	URL         string
	Headers     map[string]string
	Body        any // sent as JSON
	Params      plan.Params
	Timeout     time.Duration // 0 means 30 seconds
}

// Request returns a tool that makes one HTTP request.
func Request(cfg RequestConfig) (tool.Tool, error) {
	t, err := parseTemplate(cfg)
	if err != nil {
		return nil, err
	}
	client := Client()
	return tool.Typed{
		Name: cfg.Name, Description: cfg.Description, Params: cfg.Params,
		Check: func(args map[string]any) error {
			_, err := t.fill(context.Background(), args)
			return err
		},
		Do: func(ctx context.Context, call tool.Call) (tool.Result, error) {
			ctx, cancel := withTimeout(ctx, cfg.Timeout)
			defer cancel()
			request, err := t.fill(ctx, call.Args)
			if err != nil {
				return tool.Result{}, err
			}
			request.Header.Set("Idempotency-Key", cmp.Or(request.Header.Get("Idempotency-Key"), call.Key))
			return send(client, request)
		},
	}, nil
}

// acts reports whether a request of that method may change something.
func acts(method string) bool {
	return method != http.MethodGet && method != http.MethodHead && method != http.MethodOptions
}

func send(client *http.Client, request *http.Request) (tool.Result, error) {
	acts := acts(request.Method)
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	response, err := client.Do(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if err != nil && acts && connected.Load() {
		return tool.Result{}, fmt.Errorf("the request got no answer (%w), so %w", WithoutURL(err), tool.ErrUnknownOutcome)
	}
	if err != nil {
		return tool.Result{}, WithoutURL(err)
	}
	defer response.Body.Close()
	body, note, err := readBody(response)
	if err != nil {
		// The status has told what became of an action. A reading is no use in part.
		if !acts {
			return tool.Result{}, fmt.Errorf("the answer broke off: %w", err)
		}
		note = "\n[the answer broke off]"
	}
	status := response.StatusCode
	result := tool.Result{Output: string(body) + note, Failed: status >= http.StatusMultipleChoices && (!acts || status != http.StatusSeeOther)}
	if bytes.IndexByte(body, 0) >= 0 {
		result.Output = fmt.Sprintf("[%d bytes of %s]", len(body), http.DetectContentType(body))
	}
	if location := response.Header.Get("Location"); location != "" && status/100 == 3 {
		result.Output = "The redirect to " + location + " was not followed."
	}
	if status >= http.StatusMultipleChoices || result.Output == "" {
		result.Output = strings.TrimSpace("HTTP " + response.Status + "\n" + result.Output)
	}
	if acts && (status == http.StatusBadGateway || status == http.StatusGatewayTimeout) {
		return result, fmt.Errorf("a proxy got no answer (HTTP %d), so %w", status, tool.ErrUnknownOutcome)
	}
	return result, nil
}
