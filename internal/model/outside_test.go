package model

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// These tests run the clients against servers written by others. docs/development.md
// says how to turn them on.

const aimockFixtures = `{"fixtures": [
	{"match": {"userMessage": "deploy", "hasToolResult": true}, "response": {"content": "It is live."}},
	{"match": {"userMessage": "deploy"}, "response": {"reasoning": "Private thoughts.", "toolCalls": [
		{"name": "deploy", "arguments": "{\"version\":\"1.2.3\",\"note\":\"longer than one chunk\"}"}, {"name": "status", "arguments": "{}"}]}},
	{"match": {"userMessage": "hello"}, "response": {"reasoning": "Private thoughts.", "content": "Hello there, in several chunks of text ✓"}},
	{"match": {"userMessage": "plan"}, "response": {"content": "{\"sky\":\"blue\"}"}},
	{"match": {"userMessage": "cut"}, "latency": 5, "truncateAfterChunks": 6, "chunkSize": 2, "response": {"content": "This answer will never be finished by the server."}},
	{"match": {"userMessage": "busy"}, "response": {"status": 429, "error": {"type": "rate_limit_error", "message": "Slow down"}}}
]}`

const skySchema = `{"type":"object","required":["sky"],"properties":{"sky":{"type":"string","enum":["blue","green"]}}}`

func startAimock(t *testing.T) (url string) {
	npm := os.Getenv("TUTTI_TEST_NPM")
	if npm == "" {
		t.Skip("set TUTTI_TEST_NPM to a folder whose node_modules holds @copilotkit/aimock")
	}
	program := filepath.Join(npm, "node_modules/.bin/llmock")
	fixtures := filepath.Join(t.TempDir(), "fixtures.json")
	must(t, os.WriteFile(fixtures, []byte(aimockFixtures), 0o600))
	cmd := exec.CommandContext(t.Context(), program, "-h", "127.0.0.1", "-p", "0", "-f", fixtures)
	cmd.Env, cmd.Stderr = append(os.Environ(), "AIMOCK_API_KEYS="+testKey), t.Output()
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(lines.Text()); url != "" {
			return url + "/v1"
		}
	}
	t.Fatal("aimock did not start")
	return ""
}

func TestAimock(t *testing.T) {
	url := startAimock(t)
	eachProvider(t, func(t *testing.T, cfg Config) {
		cfg.BaseURL = url
		c, err := New(cfg)
		must(t, err)
		chunks := 0
		res, err := c.Generate(t.Context(), ask("hello"), func(string) { chunks++ })
		must(t, err)
		equal(t, []any{res.Message.Text, res.Stop, chunks > 1}, []any{"Hello there, in several chunks of text ✓", StopDone, true})

		req := ask("deploy")
		req.Tools = []Tool{{Name: "deploy"}, {Name: "status"}}
		res, err = c.Generate(t.Context(), req, nil)
		must(t, err)
		calls := res.Message.Calls
		equal(t, []any{res.Message.Text, calls[0].Args, calls[1].Name}, []any{"", `{"version":"1.2.3","note":"longer than one chunk"}`, "status"})
		req.Messages = append(req.Messages, res.Message, Message{Role: User, Results: []Result{{ID: calls[0].ID, Text: "ok"}, {ID: calls[1].ID, Text: "up"}}})
		res, err = c.Generate(t.Context(), req, nil)
		must(t, err)
		equal(t, res.Message.Text, "It is live.")

		req = ask("plan")
		req.Schema = json.RawMessage(skySchema)
		res, err = c.Generate(t.Context(), req, nil)
		must(t, err)
		equal(t, res.Message.Text, `{"sky":"blue"}`)

		_, err = c.Generate(t.Context(), ask("cut"), nil)
		failsWith(t, err, "cut off")
		_, err = c.Generate(t.Context(), ask("busy"), nil)
		failsWith(t, err, "HTTP 429: Slow down")
	})
}

func TestRealModel(t *testing.T) {
	url := os.Getenv("TUTTI_TEST_MODEL_URL")
	if url == "" {
		t.Skip("set TUTTI_TEST_MODEL_URL to the base URL of a llama.cpp server")
	}
	c, err := New(Config{Provider: compatibleProvider, Model: "local", BaseURL: url, MaxTokens: 40, Extra: map[string]any{"temperature": 0}})
	must(t, err)
	res, err := c.Generate(t.Context(), ask("What is the capital of France?"), nil)
	must(t, err)
	t.Logf("%q %+v", res.Message.Text, res.Spent)
	equal(t, []bool{strings.Contains(res.Message.Text, "Paris"), res.Spent[0].Input > 0, res.Spent[0].Output > 0}, []bool{true, true, true})

	req := ask("What colour is the sky? Answer in JSON.")
	req.Schema = json.RawMessage(skySchema)
	res, err = c.Generate(t.Context(), req, nil)
	must(t, err)
	var answer struct{ Sky string }
	must(t, json.Unmarshal([]byte(res.Message.Text), &answer))
	equal(t, answer.Sky, "blue")

	_, err = c.Generate(t.Context(), ask(strings.Repeat("far too long ", 100_000)), nil)
	equal(t, errors.Is(err, ErrTooLong), true)
}
