package model

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func generateFrom(t *testing.T, handler http.HandlerFunc) (Response, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	c, err := New(Config{Provider: compatibleProvider, Model: "m1", BaseURL: server.URL})
	must(t, err)
	return c.Generate(t.Context(), ask("hi"), nil)
}

// deltas streams these deltas and a finish reason of "stop", with no [DONE].
func deltas(fields ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, f := range fields {
			_, _ = io.WriteString(w, ": comment\r\n\r\ndata:{\"choices\":[{\"delta\":{"+f+"}}]}\r\n\r\n")
		}
		_, _ = io.WriteString(w, "data: {\"choices\":[{\"finish_reason\":\"stop\"}],\"error\":null}\n\n")
	}
}

func TestCallsWithOddIndexesAndIDs(t *testing.T) {
	for _, start := range [][2]string{{``, ``}, {`"id":"a",`, `"id":"b",`}, {`"index":0,"id":"a",`, `"index":0,"id":"b",`}, {`"index":1,"id":"a",`, `"index":7,"id":"a",`}} {
		res, err := generateFrom(t, deltas(
			`"tool_calls":[{`+start[0]+`"function":{"name":"f","arguments":"{\"x\""}}]`,
			`"tool_calls":[{`+start[0]+`"function":{"arguments":":1}"}}]`,
			`"content":null,"tool_calls":[{`+start[1]+`"function":{"name":"g"}}]`))
		must(t, err)
		calls := res.Message.Calls
		equal(t, []any{res.Stop, len(calls), calls[0].Args, calls[1].Name, calls[1].Args}, []any{StopCalls, 2, `{"x":1}`, "g", "{}"})
		equal(t, calls[0].ID != "" && calls[0].ID != calls[1].ID, true)
	}
}

func TestReasoningDetailsAreJoined(t *testing.T) {
	res, err := generateFrom(t, deltas(
		`"reasoning_details":[{"type":"reasoning.text","text":"a"}]`,
		`"reasoning_details":[{"type":"reasoning.text","text":"b","signature":"s"},{"type":"reasoning.encrypted","data":"d"}]`,
		`"tool_calls":[{"id":"c","function":{"name":"f"}}]`))
	must(t, err)
	equal(t, string(res.Message.Native.Data), `{"reasoning_details":[{"signature":"s","text":"ab","type":"reasoning.text"},{"data":"d","type":"reasoning.encrypted"}]}`)
}

func TestInlineThinkingIsRemovedHoweverItIsSplit(t *testing.T) {
	for text, want := range map[string]string{
		"\n<think>a </b> c</think>\n\nHi <think>": "Hi <think>", "<think>never closed": "", "<thin": "<thin", "<table>": "<table>", "\nHi": "\nHi",
	} {
		for size := 1; size <= len(text); size++ {
			var filter inlineThinking
			var got string
			for i := 0; i < len(text); i += size {
				got += filter.strip(text[i:min(i+size, len(text))])
			}
			equal(t, got+filter.rest(), want)
		}
	}
}

func TestARefusedSchemaIsNoticedAnywhereInTheError(t *testing.T) {
	for _, refusal := range []string{
		`{"error":{"message":"` + strings.Repeat("A long preamble. ", 20) + `response_format is not supported"}}`,
		`{"error":{"message":"Provider returned error","metadata":{"raw":"json_schema is not supported"}}}`,
		`{"detail":[{"loc":["body","response_format","type"],"msg":"Input should be 'text'"}]}`,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "response_format") {
				http.Error(w, refusal, http.StatusBadRequest)
				return
			}
			deltas(`"content":"{}"`)(w, r)
		}))
		defer server.Close()
		c, err := New(Config{Provider: compatibleProvider, Model: "m1", BaseURL: server.URL})
		must(t, err)
		req := ask("plan")
		req.Schema = []byte(skySchema)
		_, err = c.Generate(t.Context(), req, nil)
		equal(t, err, nil)
	}
}

func TestAnIncompleteResponseIsKnownByItsEventsName(t *testing.T) {
	s := &responsesStream{Calls: []Call{{ID: "a", Name: "deploy"}}}
	_, err := s.handle("response.incomplete", []byte(`{"response":{}}`))
	equal(t, []any{err, s.stop, len(s.Calls)}, []any{nil, StopLength, 0})
}

func TestOddFailures(t *testing.T) {
	reply := func(status int, kind, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", kind)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	for want, c := range map[string]struct {
		handler   http.HandlerFunc
		temporary bool
	}{
		"HTTP 400: in an array":   {handler: reply(400, "", `[{"error":{"message":"in an array"}}]`)},
		"requires --jinja":        {handler: reply(500, "", `{"error":{"message":"tools param requires --jinja flag"}}`)},
		"HTTP 502: Bad Gateway":   {reply(502, "text/html", "<html>"), true},
		"HTTP 307":                {handler: reply(307, "", "")},
		"text/html, not a stream": {handler: reply(200, "text/html", "<html>")},
		"cut off":                 {reply(200, "", "data: {\"choices\":[{\"delta\":{\"content\":\"x\"}}]}\n\ndata: [DONE]\n\n"), true},
		"cannot be read":          {reply(200, "", "data: {\"choi\n\n"), true},
		"limit of 64 MB": {handler: func(w http.ResponseWriter, _ *http.Request) {
			filler := []byte(": " + strings.Repeat("x", 1<<16) + "\n\n")
			for err := error(nil); err == nil; {
				_, err = w.Write(filler)
			}
		}},
	} {
		_, err := generateFrom(t, c.handler)
		failsWith(t, err, want)
		if f, ok := errors.AsType[*failure](err); !ok || f.temporary != c.temporary {
			t.Errorf("%v should have temporary = %v", err, c.temporary)
		}
	}
}
