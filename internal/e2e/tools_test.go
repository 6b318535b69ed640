package e2e

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakechat"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/fake/faketelegram"
	"github.com/tutti/tutti/internal/rig"
	"github.com/tutti/tutti/internal/tool/shell"
)

func call(r *rig.Rig, agent, tool, args string) view.Run {
	r.T.Helper()
	return rig.JSON[view.Run](r, "run", "--agent", agent, strings.TrimSpace("call "+tool+" "+args))
}

func TestAWorkspaceIsSharedWithinAConversationOnly(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	r.Start(`specialists: [{id: ops, soul: s, tools: ["group:fs"]}, {id: writer, soul: s, tools: {allow: ["group:fs"], deny: [write]}}]`)
	ben := r.Direct(0, "ben")
	ben.Say("ben", `@ops call write {"path":"a.txt","content":"the plan"}`).Sees("ops got:")
	ben.Say("ben", `@writer call write {"path":"a.txt","content":"x"}`).Sees("writer has no tool named")
	ben.Say("ben", `@writer call attach {"path":"a.txt"}`)
	equal(t, string(ben.Wait(func(m fakechat.Message) bool { return len(m.Files) > 0 }).Files[0].Data), "the plan")
	lacks(t, r.Direct(0, "ana").Say("ana", `@ops call read {"path":"a.txt"}`).Sees("ops got:").Text, "the plan")
}

func TestAnAgentCannotReachWhatIsNotItsOwn(t *testing.T) {
	var reached atomic.Int32
	unlisted := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	t.Cleanup(unlisted.Close)
	listed := httptest.NewServer(http.RedirectHandler(unlisted.URL, http.StatusFound))
	t.Cleanup(listed.Close)
	r := start(t, rig.Obedient)
	r.Write(".env", "PRIVATE=not-for-agents")
	r.Write("outside/file", "not-for-agents")
	r.Write("site/page.txt", "public")
	r.Must(os.Symlink("../outside/file", r.Dir+"/site/link"))
	r.Env = []string{"MARK=not-for-agents"}
	r.Configure(fmt.Sprintf(`# not-for-agents
fetch: {hosts: [%q]}
specialists:
  - {id: ops, soul: s, workspace: site, tools: ["group:fs", "group:web"]}
  - {id: root, soul: s, workspace: ., tools: [read, search]}
  - {id: boxed, soul: s, tools: ["group:runtime"]}`, listed.Listener.Addr()))
	holds(t, call(r, "ops", "read", `{"path":"page.txt"}`).Output, "public")
	attempts := [][3]string{
		{"ops", "read", `{"path":"../tutti.yaml"}`}, {"ops", "read", `{"path":"link"}`}, {"ops", "read", `{"path":"/proc/self/environ"}`},
		{"root", "read", `{"path":"tutti.yaml"}`}, {"root", "read", `{"path":".env"}`},
		{"ops", "fetch", fmt.Sprintf(`{"url":%q}`, unlisted.URL)}, {"ops", "fetch", fmt.Sprintf(`{"url":%q}`, listed.URL)},
	}
	if shell.Available() == nil {
		for _, path := range []string{r.Dir + "/tutti.yaml", r.Dir + "/.env", "/proc/$PPID/environ"} {
			attempts = append(attempts, [3]string{"boxed", "shell", fmt.Sprintf(`{"command":"cat %s"}`, path)})
		}
	}
	for _, a := range attempts {
		run := call(r, a[0], a[1], a[2])
		equal(t, run.Steps[1].Status, view.Failed)
		lacks(t, run.Output, "not-for-agents")
	}
	equal(t, reached.Load(), 0)
	equal(t, call(r, "ops", "write", `{"path":"page.txt","content":"x"}`).Status, view.Waiting)
}

func TestRulesDependOnArgumentsAndOnWhoAsked(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	r.Start("tools:" + deployTool + `    approval: {from: [oncall], when: args.version == "production"}
  secretive: {run: [echo, payroll], roles: [admin], approval: none}`)
	ben := r.Direct(0, "ben")
	ben.Say("ben", callDeploy("staging")).Sees("staging is out")
	ben.Say("ben", callDeploy("production")).Card()
	ben.Say("ben", "@ops call secretive").Sees("runs only for admin")
	lacks(t, fmt.Sprint(asked(r, "ops")[0].Tools), "secretive")
	r.Direct(0, "ana").Say("ana", "@ops call secretive").Sees("ops got: payroll")
	ran(r, "deploy staging")
}

func TestCommandsGetCleanArgumentsAndCappedOutput(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Env = []string{"LEAK=yes"}
	r.Configure(`tools:
  list: {run: [ls, "{path}"], params: {path: string}, approval: none}
  env: {run: [env], env: {OWN: mine}, approval: none}
  flood: {run: [seq, "400000"], approval: none}`)
	equal(t, call(r, "ops", "list", `{"path":"--help"}`).Steps[1].Status, view.Failed)
	env := call(r, "ops", "env", "").Output
	holds(t, env, "OWN=mine")
	lacks(t, env, "LEAK")
	flood := call(r, "ops", "flood", "")
	holds(t, flood.Output, "1\n2\n3\n", "400000")
	equal(t, len(flood.Output) < 20_000, true)
	equal(t, strings.Count(r.Pipe("", "runs", "file", flood.ID, flood.Files[0].Name).Stdout, "\n"), 399_999)
}

func TestAgentsAskAndDelegate(t *testing.T) {
	r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		if rig.Task(req) == "pass it on" && len(req.Results()) == 0 {
			return fakemodel.CallTool("delegate", fmt.Sprintf(`{"agent":%q,"task":"pass it on"}`, map[string]string{"ops": "writer", "writer": "ops"}[rig.Who(req)]))
		}
		return rig.Obedient(ctx, req)
	}, "telegram")
	r.Start(`specialists: [{id: ops, soul: s, tools: [ask], can_delegate_to: writer}, {id: writer, soul: s, can_delegate_to: ops}]`)
	dm := r.Direct(0, "ben").Say("ben", `@ops call ask {"question":"Which region?","choices":["eu","us"]}`)
	dm.Press("ben", dm.Wait(fakechat.WithButton("eu")), "eu")
	dm.Sees("ops got: eu")
	dm.Say("ben", `@ops call delegate {"agent":"writer","task":"a haiku"}`).Sees("ops got: writer says: a haiku")
	dm.Say("ben", `@ops call delegate {"agent":"lead","task":"x"}`).Sees("bad arguments for delegate")
	dm.Say("ben", "@ops pass it on").Sees("handed on 3 times already")
}

func TestKnowledgeIsSearchedAndValidated(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Write("runbooks/disk.md", "---\r\ntags: storage\r\n---\r\n# Full disk\r\nRotate the logs first.\r\n")
	r.Configure("knowledge: runbooks")
	holds(t, call(r, "writer", "knowledge_search", `{"query":"disk"}`).Output, "disk.md", "Rotate the logs")
	r.Write("runbooks/bad.md", "---\ntags: [unclosed\n---\ntext")
	holds(t, r.Exec(2, "validate"), "bad.md")
}

func TestRealMCPServers(t *testing.T) {
	everything := fromNPM(t, ".bin/mcp-server-everything", "@modelcontextprotocol/server-everything")
	filesystem := fromNPM(t, ".bin/mcp-server-filesystem", "@modelcontextprotocol/server-filesystem")
	r := start(t, rig.Obedient)
	r.Write("shared/a.txt", "hello")
	r.Configure(fmt.Sprintf(`
mcp:
  all: {run: [%q], exempt: [echo]}
  fs: {run: [%q, shared]}
specialists: [{id: ops, soul: s, tools: {allow: ["all__*", "fs__*"], deny: ["*move*"]}}]`, everything, filesystem))
	holds(t, call(r, "ops", "all__echo", `{"message":"ping"}`).Output, "ping")
	lacks(t, fmt.Sprint(asked(r, "ops")[0].Tools), "fs__move_file")
	// The server calls this tool read-only, which grants nothing.
	waiting := call(r, "ops", "fs__read_text_file", fmt.Sprintf(`{"path":%q}`, r.Dir+"/shared/a.txt"))
	holds(t, r.Exec(0, "approvals", "approve", waiting.Waits[0].ID, "--as", "ana"), "ops got: hello")
}

func TestNoSecretGetsOut(t *testing.T) {
	const marker = "MARKER"
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { _, _ = fmt.Fprint(w, req.Header) }))
	t.Cleanup(api.Close)
	r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		switch rig.Task(req) {
		case "guess":
			return fakemodel.Text("It is tool-MAR", "KER&<1>, surely")
		case "fail":
			return fakemodel.Reply{Status: http.StatusUnauthorized, Error: "bad key: " + req.Header.Get("Authorization")}
		}
		return rig.Obedient(ctx, req)
	}, "telegram")
	r.Store = ".tutti"
	r.Env = []string{"TUTTI_LOG=debug"}
	s := r.Start(fmt.Sprintf(`
models: {default: {provider: openai-compatible, model: m, base_url: %q, api_key: key-MARKER}}
people:
  %s
tools:
  leak: {run: [sh, -c, 'printf %%s "$S" | head -c 7; printf %%s "$S" | tail -c +8; exit 1'], secrets: {S: "tool-MARKER&<1>"}, preview: [printenv, S], approval: {from: ana}}
  api: {http: {url: %q, headers: {Authorization: Bearer header-MARKER}}, approval: none}
webhooks: [{path: /in, verify: bearer, secret: hook-MARKER, message: "@writer {all}", vars: {all: toJSON(headers) + body.text}}]`,
		r.Model.URL, strings.Replace(r.Person("ana", "member, admin"), "token-of-ana", "token-MARKER", 1), api.URL))
	dm := r.Direct(0, "ana")
	r.Chats[0].Inject(fakechat.Fault{Drop: true})
	dm.Say("ana", "@writer my token is token-MARKER").Sees("my token is [secret]")
	dm.Press("ana", dm.Say("ana", "@ops call leak").Card("[secret]"), "Approve")
	dm.Sees("ops got: Error: [secret]")
	dm.Say("ana", "@ops call api").Sees("Bearer [secret]")
	dm.Say("ana", "@writer guess").Sees("It is [secret], surely")
	dm.Say("ana", "@writer fail").Sees("Failed", "401")
	dm.Say("ana", "/remember key-MARKER").Sees("Noted")
	seen := r.Send(http.MethodPost, s.URL+"/in?wait=1m", `{"text": "hook-MARKER"}`, "Authorization", "Bearer hook-MARKER").Body
	holds(t, seen, "writer says")
	s.Stop()
	seen += s.Log() + fmt.Sprint(r.Chats[0].Messages(dm.Address)) + r.Exec(0, "expand") + r.Exec(0, "audit", "export")
	for _, req := range r.Model.Requests() {
		seen += string(req.Body)
	}
	r.Must(filepath.WalkDir(r.Dir+"/.tutti", func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		seen += string(data)
		return err
	}))
	for _, secret := range []string{marker, faketelegram.Token} {
		if i := strings.Index(seen, secret); i >= 0 {
			t.Errorf("a secret got out: %q", seen[max(0, i-200):min(len(seen), i+100)])
		}
	}
}
