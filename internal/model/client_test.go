package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tutti/tutti/internal/fake/fakemodel"
)

const testKey = "sk-test-0123456789"

var providers = []string{anthropicProvider, openAIProvider, compatibleProvider}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func failsWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func ask(text string) Request { return Request{Messages: []Message{{Role: User, Text: text}}} }

func eachProvider(t *testing.T, test func(t *testing.T, cfg Config)) {
	for _, provider := range providers {
		t.Run(provider, func(t *testing.T) {
			test(t, Config{Name: "main", Provider: provider, Model: "m1", APIKey: testKey})
		})
	}
}

// serve gives the replies in turn, and then repeats the last.
func serve(t testing.TB, cfg Config, replies ...fakemodel.Reply) (Client, *fakemodel.Server) {
	var mu sync.Mutex
	return serveWith(t, cfg, func(context.Context, *fakemodel.Request) fakemodel.Reply {
		mu.Lock()
		defer mu.Unlock()
		reply := replies[0]
		replies = replies[min(1, len(replies)-1):]
		return reply
	})
}

func serveWith(t testing.TB, cfg Config, handler fakemodel.Handler) (Client, *fakemodel.Server) {
	_, isBenchmark := t.(*testing.B)
	server, err := fakemodel.Start(fakemodel.Options{APIKey: testKey, CountOnly: isBenchmark}, handler)
	must(t, err)
	t.Cleanup(server.Close)
	cfg.BaseURL = server.URL
	c, err := New(cfg)
	must(t, err)
	return c, server
}

func TestStreamsTextAndCountsItsCost(t *testing.T) {
	eachProvider(t, func(t *testing.T, cfg Config) {
		cfg.Price = &Price{Input: 2, Output: 10, CacheRead: new(0.2)}
		heard := make(chan string, 2)
		c, server := serve(t, cfg, fakemodel.Reply{
			Thinking: "private", Chunks: []string{"Hé", "llo"},
			Usage: &fakemodel.Usage{Input: 1000, Output: 50, CacheRead: 600, CacheWrite: 100},
			BeforeChunk: func(i int) {
				if i == 1 {
					equal(t, <-heard, "Hé") // so the first chunk arrived on its own
				}
			},
		})
		req := ask("broken \xff text")
		req.System = "Be brief."
		res, err := c.Generate(t.Context(), req, func(soFar string) { heard <- soFar })
		must(t, err)
		equal(t, []any{res.Message.Role, res.Message.Text, <-heard, res.Stop}, []any{Assistant, "Héllo", "Héllo", StopDone})
		equal(t, math.Round(*res.Spent[0].USD*1e6), 400*2+600*0.2+50*10)
		res.Spent[0].USD = nil
		equal(t, res.Spent, []Usage{{Model: "m1", Input: 1000, Output: 50, CacheRead: 600, CacheWrite: 100}})
		equal(t, server.Requests()[0].System+server.Requests()[0].LastText(), "Be brief.broken \uFFFD text")
	})
}

// toolTurn runs a turn with two calls, and returns the request that answers them.
func toolTurn(t *testing.T, c Client) Request {
	req := ask("deploy")
	req.System = "You deploy."
	req.Tools = []Tool{{Name: "deploy", Schema: json.RawMessage(`{"anyOf":[{}],"properties":{"v":{"type":"string"}}}`)}, {Name: "status"}}
	res, err := c.Generate(t.Context(), req, nil)
	must(t, err)
	equal(t, res.Stop, StopCalls)
	journalled, err := json.Marshal(res.Message)
	must(t, err)
	var m Message
	must(t, json.Unmarshal(journalled, &m))
	equal(t, []string{m.Text, m.Calls[0].Name, m.Calls[0].Args, m.Calls[1].Args}, []string{"On it.", "deploy", `{"v":"1.2"}`, "{}"})
	req.Messages = append(req.Messages, m, Message{Role: User, Results: []Result{{ID: m.Calls[0].ID, Text: "denied", IsError: true}, {ID: m.Calls[1].ID}}})
	return req
}

var signedCalls = fakemodel.Reply{
	Thinking: "a <plan>", Chunks: []string{"On it."},
	Calls: []fakemodel.Call{{Name: "deploy", Args: `{"v":"1.2"}`}, {Name: "status"}},
}

func TestToolCallsKeepTheirSignedReasoning(t *testing.T) {
	eachProvider(t, func(t *testing.T, cfg Config) {
		c, server := serve(t, cfg, signedCalls, fakemodel.Text("Not deployed."))
		res, err := c.Generate(t.Context(), toolTurn(t, c), nil)
		must(t, err)
		equal(t, res.Message, Message{Role: Assistant, Text: "Not deployed."})
		equal(t, len(server.Rejected()), 0)
		second := server.Requests()[1]
		equal(t, []any{second.Messages[1].Thinking, second.Results()[0].IsError, second.Results()[1].IsError}, []any{"a <plan>", true, false})
		equal(t, server.Connections(), 1)
	})
}

func TestAnotherModelTakesOverMidTurn(t *testing.T) {
	reply := signedCalls
	reply.Calls = []fakemodel.Call{{ID: "functions.deploy:0", Name: "deploy", Args: `{"v":"1.2"}`}, {ID: "b", Name: "status"}}
	first, _ := serve(t, Config{Provider: compatibleProvider, Model: "other", APIKey: testKey}, reply)
	req := toolTurn(t, first)
	req.Messages[1].Calls[0].Args = `{"v": oops`
	req.Messages = slices.Insert(req.Messages, 0, Message{Role: User, Text: "earlier"}, Message{Role: Assistant})
	eachProvider(t, func(t *testing.T, cfg Config) {
		c, server := serve(t, cfg, fakemodel.Text("ok"))
		_, err := c.Generate(t.Context(), req, nil)
		must(t, err)
		equal(t, len(server.Rejected()), 0)
	})
}

func TestLapsedReasoningIsLeftOut(t *testing.T) {
	c, server := serve(t, Config{Provider: anthropicProvider, Model: "m1", APIKey: testKey}, signedCalls, fakemodel.Text("ok"))
	req := toolTurn(t, c)
	req.System = "A new soul."
	_, err := c.Generate(t.Context(), req, nil)
	must(t, err)
	equal(t, []any{len(server.Rejected()), server.Requests()[1].Messages[1].Thinking, req.Messages[1].Native != nil}, []any{1, "", true})
	equal(t, strings.Count(string(server.Requests()[1].Body), "cache_control"), 2)
}

func TestUnfinishedTurnsHaveNoCalls(t *testing.T) {
	eachProvider(t, func(t *testing.T, cfg Config) {
		for _, want := range []Stop{StopLength, StopRefused} {
			reply := signedCalls
			reply.Truncated, reply.Refused = want == StopLength, want == StopRefused
			c, _ := serve(t, cfg, reply)
			res, err := c.Generate(t.Context(), ask("hi"), nil)
			must(t, err)
			equal(t, []any{res.Stop, res.Message}, []any{want, Message{Role: Assistant, Text: "On it."}})
		}
	})
}

func TestFiles(t *testing.T) {
	eachProvider(t, func(t *testing.T, cfg Config) {
		c, server := serve(t, cfg, fakemodel.Text("ok"))
		req := ask("")
		for _, mime := range []string{"image/png", pdfType, "image/tiff"} {
			req.Messages[0].Files = append(req.Messages[0].Files, File{MIME: mime, Data: []byte{1, 2}})
		}
		_, err := c.Generate(t.Context(), req, nil)
		must(t, err)
		got := server.Requests()[0].Messages[0]
		equal(t, []any{got.Files, strings.Contains(got.Text, "image/tiff")}, []any{[]string{"image/png", pdfType}, true})
	})
}

func TestStructuredOutput(t *testing.T) {
	const (
		bounded  = `{"type":"object","required":["z","a"],"properties":{"z":{"type":"array","maxItems":3,"items":{"oneOf":[{"type":"string","maxLength":9},{"type":"null"}]}},"a":{"type":"integer","minimum":1}}}`
		optional = `{"type":"object","properties":{"z":{"type":"string"},"a":{"type":"string"}}}`
		open     = `{"type":"object","properties":{"z":{"type":"object","additionalProperties":{"type":"string"}}}}`
	)
	eachProvider(t, func(t *testing.T, cfg Config) {
		for _, schema := range []string{bounded, optional, open} {
			c, server := serve(t, cfg, fakemodel.Text("{}"))
			req := ask("plan")
			req.Schema = json.RawMessage(schema)
			_, err := c.Generate(t.Context(), req, nil)
			must(t, err)
			equal(t, len(server.Rejected()), 0)
			got := server.Requests()[0]
			if cfg.Provider == anthropicProvider && schema == open {
				equal(t, strings.Contains(got.System, open), true)
				continue
			}
			equal(t, gjson.GetBytes(got.Schema, "properties.@keys.0").Str, "z")
			equal(t, strings.Contains(string(got.Schema), "maxLength: 9"), schema == bounded)
			equal(t, strings.Contains(string(got.Body), `"strict":true`), cfg.Provider != anthropicProvider && schema == bounded)
		}

		c, server := serve(t, cfg, fakemodel.Reply{Status: 400, Error: "This response_format type is unavailable"}, fakemodel.Text("{}"))
		req := ask("plan")
		req.Schema = json.RawMessage(optional)
		_, err := c.Generate(t.Context(), req, nil)
		must(t, err)
		equal(t, strings.Contains(server.Requests()[1].System, optional), true)
	})
}

func TestBrokenStreamsAreErrors(t *testing.T) {
	eachProvider(t, func(t *testing.T, cfg Config) {
		for _, reply := range []fakemodel.Reply{{Cut: true}, {Drop: true}, {Error: "Overloaded"}} {
			reply.Chunks = []string{"half an"}
			c, _ := serve(t, cfg, reply)
			res, err := c.Generate(t.Context(), ask("hi"), nil)
			f, _ := errors.AsType[*failure](err)
			failsWith(t, err, "model main (m1): the answer")
			equal(t, []any{res.Message, f.temporary}, []any{Message{}, true})
			equal(t, len(res.Spent) == 1, cfg.Provider == anthropicProvider) // only it counts up front
		}
	})
}

func TestPermanentErrorsAreShortAndHoldNoKey(t *testing.T) {
	eachProvider(t, func(t *testing.T, cfg Config) {
		cfg.Retries = 3
		for want, reply := range map[string]fakemodel.Reply{
			"HTTP 403: no [key] x":     {Status: 403, Error: "no " + testKey + strings.Repeat("\nx", 999)},
			"check model and base_url": {Status: 404},
			"insufficient_quota":       {Status: 429, Error: "insufficient_quota"},
			"retry after 1h0m0s":       {Status: 429, RetryAfter: time.Hour},
			"HTTP 400":                 {TooLong: true},
		} {
			c, server := serve(t, cfg, reply)
			_, err := c.Generate(t.Context(), ask("hi"), nil)
			failsWith(t, err, want)
			equal(t, []any{server.Count(), errors.Is(err, ErrTooLong), len(err.Error()) < 400}, []any{1, reply.TooLong, true})
		}
		cfg.APIKey = "sk-wrong-key"
		c, _ := serve(t, cfg, fakemodel.Text("ok"))
		_, err := c.Generate(t.Context(), ask("hi"), nil)
		equal(t, err.Error(), "model main (m1): HTTP 401: the server did not accept the API key; check api_key")
	})
}

func TestTimeoutFallsBackAndCancelDoesNot(t *testing.T) {
	eachProvider(t, func(t *testing.T, cfg Config) {
		var spare *fakemodel.Server
		cfg.Fallback, spare = serve(t, cfg, fakemodel.Text("spare"))
		cfg.Timeout, cfg.Retries = 20*time.Millisecond, 5
		c, _ := serveWith(t, cfg, func(ctx context.Context, _ *fakemodel.Request) fakemodel.Reply {
			return fakemodel.Reply{Chunks: []string{"x"}, BeforeChunk: func(int) { <-ctx.Done() }}
		})
		res, err := c.Generate(t.Context(), ask("hi"), nil)
		must(t, err)
		equal(t, res.Message.Text, "spare")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err = c.Generate(ctx, ask("hi"), nil)
		equal(t, []any{errors.Is(err, context.Canceled), spare.Count()}, []any{true, 1})
	})
}

func TestEnvironmentIsIgnored(t *testing.T) {
	for _, vendor := range []string{"ANTHROPIC", "OPENAI"} {
		for _, name := range []string{"API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"} {
			t.Setenv(vendor+"_"+name, "leaked")
		}
		t.Setenv(vendor+"_CUSTOM_HEADERS", "X-Extra: leaked")
	}
	for _, provider := range providers {
		server, err := fakemodel.Start(fakemodel.Options{}, func(context.Context, *fakemodel.Request) fakemodel.Reply { return fakemodel.Text("ok") })
		must(t, err)
		defer server.Close()
		c, err := New(Config{Provider: provider, Model: "m1", BaseURL: server.URL + "/?api-version=1"})
		must(t, err)
		res, err := c.Generate(t.Context(), ask("hi"), nil)
		must(t, err)
		equal(t, strings.Contains(fmt.Sprint(server.Requests()[0].Header), "leaked"), false)
		equal(t, res.Spent[0].USD, (*float64)(nil))
	}
}

func TestExtraFields(t *testing.T) {
	c, server := serve(t, Config{Provider: compatibleProvider, Model: "gpt-5.6-luna", APIKey: testKey, MaxTokens: 7, Extra: map[string]any{
		"stream_options": nil, "seed": 3, "response_format": map[string]any{"json_schema": map[string]any{"name": "mine"}},
	}}, fakemodel.Text("ok"))
	req := ask("hi")
	req.Tools, req.Schema = []Tool{{Name: "f"}}, json.RawMessage(`{"type":"object"}`)
	res, err := c.Generate(t.Context(), req, nil)
	must(t, err)
	got := gjson.GetBytes(server.Requests()[0].Body, "[seed,max_completion_tokens,response_format.type,response_format.json_schema.name]")
	equal(t, got.Raw, `[3,7,"json_schema","mine"]`)
	equal(t, res.Spent, []Usage{{Model: "gpt-5.6-luna"}})
}

func TestNewRefusesBadSettings(t *testing.T) {
	for want, cfg := range map[string]Config{
		"unknown provider":  {Provider: "bard"},
		"model is missing":  {Provider: openAIProvider},
		"must be a URL":     {Provider: compatibleProvider, Model: "m", BaseURL: "localhost:8080"},
		"must not hold":     {Provider: anthropicProvider, Model: "m", BaseURL: "http://me:pw@localhost"},
		"script is missing": {Provider: scriptProvider},
	} {
		_, err := New(cfg)
		failsWith(t, err, want)
	}
}

func TestRetryAfterForms(t *testing.T) {
	for want, h := range map[time.Duration]http.Header{
		1500 * time.Millisecond: {"Retry-After": {"1.5"}},
		20 * time.Millisecond:   {"Retry-After": {"1"}, "Retry-After-Ms": {"20"}},
		0:                       {"Retry-After": {"Mon, 01 Jan 2001 00:00:00 GMT"}},
		24 * time.Hour:          {"Retry-After": {"1e30"}},
	} {
		got, ok := retryAfter(h)
		equal(t, []any{got, ok}, []any{want, true})
	}
}

// BenchmarkGenerate includes the fake server's share, as it runs in this process.
func BenchmarkGenerate(b *testing.B) {
	for _, provider := range providers {
		for _, size := range []struct{ chunks, turns int }{{3, 1}, {300, 41}} {
			b.Run(fmt.Sprintf("%s/chunks=%d", provider, size.chunks), func(b *testing.B) {
				c, _ := serve(b, Config{Provider: provider, Model: "m1", APIKey: testKey}, fakemodel.Text(slices.Repeat([]string{"word "}, size.chunks)...))
				req := Request{System: strings.Repeat("Be brief. ", 50)}
				for i := range size.turns {
					req.Messages = append(req.Messages, Message{Role: []Role{User, Assistant}[i%2], Text: strings.Repeat("some words ", 20)})
				}
				b.ReportAllocs()
				for b.Loop() {
					_, err := c.Generate(b.Context(), req, nil)
					must(b, err)
				}
			})
		}
	}
}
