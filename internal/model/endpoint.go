package model

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
)

const (
	maxStream    = 64 << 20 // about 200,000 tokens with their framing
	maxErrorBody = 64 << 10
	// drainTime is how long a finished stream has to end, so that its connection
	// can be used again.
	drainTime = 200 * time.Millisecond
)

// jsonOptions keep a request's bytes stable, for the provider's cache, and let
// a tool's broken UTF-8 through as replacement characters.
var jsonOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// transport is shared, so that clients made by a reload keep the connections.
var transport = &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
	TLSHandshakeTimeout: 15 * time.Second,
	MaxIdleConnsPerHost: 512,
	IdleConnTimeout:     90 * time.Second,
	DisableCompression:  true,
	WriteBufferSize:     16 << 10,
	ForceAttemptHTTP2:   true,
	HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
}

// sender is the SDKs' HTTP client. It follows no redirect, which could carry
// the key to another host, and bounds what is read of an error.
type sender struct{}

func (sender) Do(req *http.Request) (*http.Response, error) {
	// The SDK wraps the body, and net/http then sends the headers in a packet of their own.
	req.Body, _ = req.GetBody() // It is in memory.
	res, err := transport.RoundTrip(req)
	if err != nil {
		return nil, &failure{text: fmt.Sprintf("cannot reach %s: %v", req.URL.Host, err), temporary: true}
	}
	if res.StatusCode != http.StatusOK {
		defer res.Body.Close()
		body, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBody))
		return nil, statusFailure(res, body)
	}
	return res, nil
}

// endpoint posts JSON through an SDK and reads the events that come back.
type endpoint struct {
	post  func(ctx context.Context, body []byte, into **http.Response) error
	extra map[string]any
}

// parseEndpoint checks the settings that every HTTP provider needs, and returns
// the base URL and its query apart.
func parseEndpoint(cfg Config, defaultURL string) (base, query string, err error) {
	if cfg.BaseURL == "" {
		cfg.BaseURL = defaultURL
	}
	u, err := url.Parse(cfg.BaseURL)
	switch {
	case cfg.Model == "":
		return "", "", errors.New("model is missing")
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return "", "", errors.New("base_url must be a URL such as http://127.0.0.1:8080/v1")
	case u.User != nil:
		return "", "", errors.New("base_url must not hold a user or password; use api_key")
	}
	if u.RawQuery != "" {
		query = "?" + u.RawQuery
	}
	return u.Scheme + "://" + u.Host + strings.TrimRight(u.EscapedPath(), "/"), query, nil
}

func openAIEndpoint(cfg Config, defaultURL, path string) (endpoint, error) {
	base, query, err := parseEndpoint(cfg, defaultURL)
	// NewClient would add keys and headers from the environment.
	sdk := &openai.Client{Options: []option.RequestOption{
		option.WithBaseURL(strings.TrimSuffix(base, "/"+path)), option.WithAPIKey(cfg.APIKey),
		option.WithHTTPClient(sender{}), option.WithMaxRetries(0),
	}}
	return endpoint{extra: cfg.Extra, post: func(ctx context.Context, body []byte, into **http.Response) error {
		return sdk.Post(ctx, path+query, body, into)
	}}, err
}

// stream hands each event to handle, until that says that the answer is done or
// the stream ends. The caller must check that it got a whole answer.
func (e endpoint) stream(ctx context.Context, request any, handle func(name string, data []byte) (done bool, err error)) error {
	body, err := json.Marshal(request, jsonOptions)
	if err == nil && len(e.extra) > 0 {
		body, err = merge(body, e.extra)
	}
	if err != nil {
		return fmt.Errorf("encode the request: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var res *http.Response
	if err := e.post(ctx, body, &res); err != nil {
		return err
	}
	defer res.Body.Close()
	if kind := res.Header.Get("Content-Type"); containsAny(kind, "application/json", "text/html") {
		return &failure{text: fmt.Sprintf("the server sent %s, not a stream of events; check base_url", kind)}
	}
	events := ssestream.NewDecoder(&http.Response{Body: http.MaxBytesReader(nil, res.Body, maxStream)})
	for events.Next() {
		event := events.Event()
		done, err := handle(event.Type, event.Data)
		if err != nil {
			return err
		}
		if done {
			defer time.AfterFunc(drainTime, cancel).Stop()
			_, _ = io.CopyN(io.Discard, res.Body, maxErrorBody)
			return nil
		}
	}
	if _, endless := errors.AsType[*http.MaxBytesError](events.Err()); endless {
		return &failure{text: fmt.Sprintf("the answer passed the limit of %d MB", maxStream>>20)}
	}
	if events.Err() != nil {
		return cutOff()
	}
	return nil
}

func decodeEvent(data []byte, into any) error {
	if json.Unmarshal(data, into, jsonOptions) != nil {
		return &failure{text: "the server sent an event that cannot be read", temporary: true}
	}
	return nil
}

// merge sets extra's fields in a JSON object, going into objects that both have.
func merge(body []byte, extra map[string]any) ([]byte, error) {
	var fields map[string]jsontext.Value
	err := json.Unmarshal(body, &fields, jsonOptions)
	for name, value := range extra {
		inner, isObject := value.(map[string]any)
		switch {
		case err != nil:
		case value == nil:
			delete(fields, name)
		case isObject && fields[name].Kind() == '{':
			fields[name], err = merge(fields[name], inner)
		default:
			fields[name], err = json.Marshal(value, jsonOptions)
		}
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(fields, jsonOptions)
}
