//go:build unix

package templates_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/internal/tool/command"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/templates"
	"github.com/tutti/tutti/webhooks"
)

type args = map[string]any

func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
	t.Setenv("HOME", t.TempDir())
	write(t, filepath.Join(os.Getenv("HOME"), ".gitconfig"), "[user]\nname = Ana\nemail = ana@example.com\n")
}

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// call runs a team's tool as the gateway would. A failure starts with "failed: ".
func call(t *testing.T, loaded *team.Team, name string, values args) string {
	t.Helper()
	config := loaded.Tools[name]
	var env []string
	for key, value := range config.Env {
		env = append(env, key+"="+value)
	}
	for key, value := range config.Secrets {
		env = append(env, key+"="+string(value))
	}
	c, err := command.New(command.Config{
		Spec: tool.Spec{Name: name, Schema: config.Params.Schema()},
		Run:  config.Run, Dir: config.Dir, Env: env, Validate: config.Params.Check, StateDir: t.TempDir(),
	})
	if err != nil {
		t.Fatal(err)
	}
	if values, err = c.Prepare(values); err != nil {
		return "failed: " + err.Error()
	}
	result, err := c.Run(t.Context(), tool.Call{Key: "call-1", Args: values})
	if err != nil || result.Failed {
		return fmt.Sprintf("failed: %s %v", result.Output, err)
	}
	return result.Output
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) || strings.HasPrefix(got, "failed") != strings.HasPrefix(want, "failed") || strings.Contains(got, "hunter2") {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDevTeamTools(t *testing.T) {
	need(t, "git", "make")
	dev, _ := install(t, "dev-team", templates.Options{}, nil)
	expect(t, call(t, dev, "run_tests", nil), "failed: No test command")
	shell(t, dev.Dir, `git init -q; printf 'test:\n\tgrep -q mended src/a.txt\n' > Makefile; echo KEY=1 > .env; git add .; git commit -qm First
		echo KEY=hunter2 > .env; echo '# hunter2' >> tutti.yaml; mkdir .tutti sub; echo hunter2 > .tutti/x; echo hunter2 > sub/.env.local; ln -s .env link`)

	expect(t, call(t, dev, "run_tests", nil), "failed")
	expect(t, call(t, dev, "write_file", args{"path": "src/a.txt", "content": "-n mended $HOME\n\nend\n"}), "Wrote src/a.txt")
	expect(t, call(t, dev, "run_tests", nil), "grep -q mended")
	expect(t, call(t, dev, "read_file", args{"path": "src/a.txt"}), "1:-n mended $HOME\n2:\n3:end")
	expect(t, call(t, dev, "list_files", nil), "src/a.txt")
	expect(t, call(t, dev, "search_code", args{"pattern": "mended|hunter"}), "src/a.txt:1:")
	expect(t, call(t, dev, "run_command", args{"command": "git add src && echo added"}), "added")
	expect(t, call(t, dev, "git_diff", nil), "+end")
	expect(t, call(t, dev, "git_log", args{"since": "1 week ago"}), "Ana: First")
	for _, path := range []string{".env", "sub/.env.local", "tutti.yaml", ".tutti/x", "link", "../x", "src/../.env", dev.Dir + "/.env"} {
		expect(t, call(t, dev, "read_file", args{"path": path}), "failed")
	}
}

func TestPublish(t *testing.T) {
	need(t, "git")
	studio, _ := install(t, "content-studio", templates.Options{}, nil)
	article := args{"slug": "backups", "article": "---\ntitle: x\n---\n100% $(true)"}
	expect(t, call(t, studio, "read_feed", nil), "failed: Set FEED_URL")
	expect(t, call(t, studio, "publish", article), "failed: site/content is not a folder")
	shell(t, studio.Dir, "git init -q --bare remote; git clone -q remote site; cd site; mkdir content; git commit -qm First --allow-empty; git push -qu origin HEAD")
	expect(t, call(t, studio, "publish", article), "Pushed backups.md")
	expect(t, shell(t, studio.Dir, "git -C remote show HEAD:content/backups.md"), "---\n100% $(true)")
	expect(t, call(t, studio, "publish", args{"slug": "backups", "article": "other"}), "failed: Another article")
}

func TestSupportTools(t *testing.T) {
	need(t, "curl", "jq", "grep")
	const reply = "- \"Sorry\" @you\n$HOME"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		zendesk, stripe := user == "ana@example.com/token" && password == "hunter2", r.Header.Get("Authorization") == "Bearer hunter2"
		var update struct {
			Ticket struct{ Comment struct{ Body string } }
		}
		switch route := r.Method + " " + r.URL.Path; {
		case zendesk && route == "GET /api/v2/tickets/7/comments.json":
			_, _ = io.WriteString(w, `{"comments": [{"body": "Charged twice"}]}`)
		case zendesk && route == "PUT /api/v2/tickets/7.json" && json.NewDecoder(r.Body).Decode(&update) == nil && update.Ticket.Comment.Body == reply:
		case stripe && route == "GET /v1/customers" && r.FormValue("email") == "a+b@example.com":
			_, _ = io.WriteString(w, `{"data": [{"id": "cus_1"}]}`)
		case stripe && route == "GET /v1/charges" && r.FormValue("customer") == "cus_1":
			_, _ = io.WriteString(w, `{"data": [{"id": "ch_1", "created": 0}]}`)
		case stripe && route == "POST /v1/refunds" && r.PostFormValue("charge") == "ch_1" && r.PostFormValue("amount") == "500" && r.Header.Get("Idempotency-Key") == "call-1":
			_, _ = io.WriteString(w, `{"status": "succeeded"}`)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	desk, _ := install(t, "support-desk", templates.Options{}, map[string]string{
		"ZENDESK_URL": server.URL, "ZENDESK_EMAIL": "ana@example.com", "ZENDESK_API_TOKEN": "hunter2", "STRIPE_URL": server.URL, "STRIPE_API_KEY": "hunter2",
	})
	expect(t, call(t, desk, "search_help", args{"phrase": "POLICIES"}), "README.md")
	expect(t, call(t, desk, "read_ticket", args{"ticket": "7"}), "Charged twice")
	expect(t, call(t, desk, "reply_to_ticket", args{"ticket": 7, "text": reply}), "Replied")
	expect(t, call(t, desk, "reply_to_ticket", args{"ticket": 8, "text": reply}), "failed")
	expect(t, call(t, desk, "find_customer", args{"email": "a+b@example.com"}), "cus_1")
	expect(t, call(t, desk, "list_charges", args{"customer": "cus_1"}), "ch_1")
	expect(t, call(t, desk, "refund", args{"charge": "ch_1", "amount": 500}), "succeeded")
	expect(t, call(t, desk, "refund", args{"charge": "ch_2", "amount": 500}), "failed")
}

func TestRoutesFillTheirPipelines(t *testing.T) {
	for name, c := range map[string][2]string{
		"dev-team":       {`{"ref": "refs/heads/main", "deleted": false, "after": "abc", "repository": {"default_branch": "main"}, "commits": [{"message": "Mend"}]}`, "changes:Mend version:abc"},
		"content-studio": {`{"topic": "Backups"}`, "topic:Backups words:800"},
		"support-desk":   {`{"ticket": "7"}`, "ticket:7"},
		"on-call":        {`{"status": "firing", "alerts": [{"labels": {"alertname": "Down"}}]}`, `"alertname": "Down"`},
	} {
		loaded, _ := install(t, name, templates.Options{Channel: "slack"}, nil)
		hook := loaded.Webhooks[0]
		hook.Verify = "bearer"
		route, err := webhooks.New(hook)
		if err != nil {
			t.Fatal(err)
		}
		request := httptest.NewRequest(http.MethodPost, hook.Path, strings.NewReader(c[0]))
		request.SetBasicAuth("", string(hook.Secret))
		delivery, err := route.Read(request)
		pipeline, _ := loaded.Plan(hook.Pipeline)
		inputs, mismatch := pipeline.Inputs.Check(delivery.Vars)
		expect(t, fmt.Sprint(inputs, err, mismatch), c[1])
	}
}
