package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/rig"
)

// fromNPM returns a file in the folder that TUTTI_TEST_NPM names.
func fromNPM(t *testing.T, path, pkg string) string {
	path = filepath.Join(os.Getenv("TUTTI_TEST_NPM"), "node_modules", path)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("needs TUTTI_TEST_NPM, a folder in which %s is installed", pkg)
	}
	return path
}

func TestAimockInAllThreeFormats(t *testing.T) {
	program := fromNPM(t, ".bin/llmock", "@copilotkit/aimock")
	r := start(t, rig.Obedient, "telegram")
	r.Write("fixtures.json", `{"fixtures": [
		{"match": {"userMessage": "<message>"}, "response": {"content": "{\"strategy\":\"single\",\"steps\":[{\"id\":\"a\",\"agent\":\"ops\",\"task\":\"Ship 7\"}]}"}},
		{"match": {"toolCallId": "call_ship"}, "response": {"content": "Shipped, and all is well."}},
		{"match": {"userMessage": "Ship 7"}, "response": {"toolCalls": [{"id": "call_ship", "name": "deploy", "arguments": "{\"version\":\"7\"}"}]}}]}`)
	address := r.FreeAddress()
	cmd := exec.CommandContext(r.Ctx, program, "--host", "127.0.0.1", "--port", address[len("127.0.0.1:"):], "--fixtures", r.Dir+"/fixtures.json")
	r.Must(cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	r.Until("aimock", func() bool {
		resp, err := http.Get("http://" + address + "/health")
		return err == nil && resp.Body.Close() == nil
	})
	dm := r.Direct(0, "ana")
	for i, provider := range []string{"anthropic", "openai", "openai-compatible"} {
		s := r.Start(deploy + fmt.Sprintf("models: {default: {provider: %s, model: m, api_key: a-key-for-tests, base_url: 'http://%s/v1'}}", provider, address))
		dm.Say("ana", "/new")
		dm.Say("ana", "please ship it")
		approve(r, dm, i+1)
		r.Until("the reply", func() bool { return dm.Count("Shipped, and all is well.") == i+1 })
		s.Stop()
	}
	ran(r, "deploy 7", "deploy 7", "deploy 7")
}

// A real model may plan anything, so this checks only what must hold for any plan.
func TestARealModel(t *testing.T) {
	url := os.Getenv("TUTTI_TEST_MODEL_URL")
	if url == "" {
		t.Skip("needs TUTTI_TEST_MODEL_URL, such as http://127.0.0.1:8080/v1 from llama-server --jinja")
	}
	r := start(t, rig.Obedient)
	r.Configure(deploy + fmt.Sprintf("classifier: {timeout: 80s}\nmodels: {default: {provider: openai-compatible, model: m, base_url: %q, max_tokens: 200, extra: {temperature: 0}}}", url))
	run := rig.JSON[view.Run](r, "run", "Write one sentence that announces our faster search.")
	t.Logf("strategy %s, fallback %q, plan %+v, output %q", run.Strategy, run.Fallback, run.Plan, run.Output)
	if run.Status == view.Failed || run.InputTokens == 0 || run.Output == "" && len(run.Waits) == 0 {
		t.Errorf("got %+v", run)
	}
	ran(r)
}

func TestEveryGitHubPayloadGetsARightAnswer(t *testing.T) {
	data, err := os.ReadFile(fromNPM(t, "@octokit/webhooks-examples/api.github.com/index.json", "@octokit/webhooks-examples"))
	r := start(t, rig.Obedient)
	r.Must(err)
	var events []struct {
		Name     string
		Examples []json.RawMessage
	}
	r.Must(json.Unmarshal(data, &events))
	s := r.Start(fmt.Sprintf(`
pipelines: {note: [{agent: writer, task: "{commit}"}]}
webhooks: [{path: /push, verify: github, secret: %s, when: body.ref startsWith "refs/heads/" && body.deleted == false, pipeline: note, vars: {commit: body.after}}]`, rig.Secret))
	taken := 0
	for _, event := range events {
		for _, example := range event.Examples {
			var push struct {
				Ref, After string
				Deleted    bool
			}
			_ = json.Unmarshal(example, &push)
			a := r.GitHub(s.URL+"/push?wait=1m", event.Name, string(example))
			if equal(t, a.Code, 200); event.Name == "push" && !push.Deleted && strings.HasPrefix(push.Ref, "refs/heads/") {
				holds(t, a.Body, "writer says: "+push.After)
				taken++
			} else {
				holds(t, a.Body, `{"ignored"`)
			}
		}
	}
	equal(t, taken > 0, true)
}
