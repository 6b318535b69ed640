package fakemodel

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func post(t *testing.T, path, key, fields string) (status int, body string) {
	t.Helper()
	s, err := Start(Options{APIKey: "key"}, func(_ context.Context, req *Request) Reply {
		return Reply{Thinking: "hm", Chunks: []string{"re: ", req.LastText()}, Calls: []Call{{Name: "f", Args: `{"x":1}`}}}
	})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	req, _ := http.NewRequest(http.MethodPost, s.URL+path, strings.NewReader(`{"model":"m",`+fields+`}`))
	req.Header = http.Header{"X-Api-Key": {key}, "Authorization": {"Bearer " + key}, "Anthropic-Version": {"2023-06-01"}}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	data, _ := io.ReadAll(res.Body)
	if accepted := res.StatusCode == http.StatusOK; accepted != (s.Count() == 1) || accepted == (len(s.Rejected()) == 1) || !gjson.ValidBytes(data) {
		t.Errorf("status %d with %d requests, rejections %q and body %s", res.StatusCode, s.Count(), s.Rejected(), data)
	}
	return res.StatusCode, string(data)
}

const (
	hi       = `{"role":"user","content":"hi"}`
	messages = `"max_tokens":9,"messages":[` + hi
)

func TestAnswersWithoutStreaming(t *testing.T) {
	for path, c := range map[string]struct{ fields, text, args string }{
		"/messages":         {messages + "]", "content.1.text", "content.2.input"},
		"/responses":        {`"input":"hi"`, "output.1.content.0.text", "output.2.arguments"},
		"/chat/completions": {messages + "]", "choices.0.message.content", "choices.0.message.tool_calls.0.function.arguments"},
	} {
		if _, body := post(t, path, "key", c.fields); gjson.Get(body, c.text).Str != "re: hi" || gjson.Get(body, c.args).String() != `{"x":1}` {
			t.Errorf("%s: %s", path, body)
		}
		if status, _ := post(t, path, "wrong", c.fields); status != http.StatusUnauthorized {
			t.Errorf("%s: a wrong key got %d", path, status)
		}
	}
}

func TestRefusesWhatRealServersRefuse(t *testing.T) {
	const optional = `{"type":"object","additionalProperties":false,"properties":{"n":{"type":"integer","maximum":3}}}`
	for _, c := range []struct{ path, fields, want string }{
		{"/messages", `"messages":[` + hi + `]`, "max_tokens"},
		{"/messages", messages + `],"colour":1`, "colour: unknown"},
		{"/messages", messages + `,{"role":"assistant","content":" "},` + hi + `]`, "blank"},
		{"/messages", messages + `,{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{}}]},` + hi + `]`, "no result"},
		{"/messages", messages + `,{"role":"assistant","content":[{"type":"thinking","thinking":"x","signature":"y"}]},` + hi + `]`, "signature"},
		{"/messages", messages + `],"output_config":{"format":{"type":"json_schema","schema":` + optional + `}}`, "maximum: not supported"},
		{"/messages", messages + `],"tools":[{"name":"a.b","input_schema":{"type":"object"}}]`, "invalid tool name"},
		{"/responses", `"input":[{"type":"function_call_output","call_id":"a","output":""}]`, "has no call"},
		{"/responses", `"input":[{"type":"reasoning","summary":[],"encrypted_content":"x"}]`, "could not be verified"},
		{"/responses", `"input":"hi","text":{"format":{"type":"json_schema","name":"a","strict":true,"schema":` + optional + `}}`, "must be required"},
		{"/chat/completions", `"messages":[]`, "at least one"},
		{"/chat/completions", messages + `,{"role":"assistant","tool_calls":[{"id":"a_signed","type":"function","function":{"name":"f","arguments":"{}"}}]}]`, "thought_signature"},
	} {
		if status, body := post(t, c.path, "key", c.fields); status != http.StatusBadRequest || !strings.Contains(body, c.want) {
			t.Errorf("%s %s: got %d %s, want %q", c.path, c.fields, status, body, c.want)
		}
	}
}
