package openclaw_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tutti/tutti/gateway"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/fake/fakeopenclaw"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/templates"
)

// install exports a team to a new folder, and returns a way to run the real
// OpenClaw on it, with all that could reach outside turned off.
func install(t *testing.T, loaded *team.Team, change func(config map[string]any)) func(args ...string) *exec.Cmd {
	t.Helper()
	program := os.Getenv("TUTTI_TEST_OPENCLAW")
	if program == "" {
		t.Skip("set TUTTI_TEST_OPENCLAW to the openclaw program from npm")
	}
	dir := t.TempDir()
	export, err := gateway.ExportOpenClaw(loaded, dir)
	if err != nil {
		t.Fatal(err)
	}
	if change != nil {
		var config map[string]any
		if err := json.Unmarshal(export.Files["openclaw.json"], &config); err != nil {
			t.Fatal(err)
		}
		change(config)
		export.Files["openclaw.json"], _ = json.Marshal(config)
	}
	for name, data := range export.Files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	env := []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "OPENCLAW_CONFIG_PATH=" + filepath.Join(dir, "openclaw.json"),
		"OPENCLAW_DISABLE_BONJOUR=1", "OPENCLAW_NO_AUTO_UPDATE=1", "OPENCLAW_OFFLINE=1", "OPENCLAW_NO_RESPAWN=1", "DO_NOT_TRACK=1",
	}
	for _, name := range export.Variables {
		env = append(env, name+"="+fakeopenclaw.Token)
	}
	return func(args ...string) *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Env = env
		return cmd
	}
}

func TestRealOpenClawAcceptsExports(t *testing.T) {
	teams := map[string]*team.Team{"varied": parse(t, varied)}
	for _, name := range templates.Names() {
		files, err := templates.Files(name, templates.Options{Model: "m", Channel: "telegram", UserID: "1"})
		if err != nil {
			t.Fatal(err)
		}
		config := string(files["tutti.yaml"])
		teams[name], err = team.Parse(files["tutti.yaml"], team.Source{Dir: t.TempDir(), Getenv: func(name string) (string, bool) {
			if strings.Contains(config, "${"+name+"}") {
				return "a-made-up-value", true
			}
			return "", false
		}})
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, loaded := range teams {
		if output, err := install(t, loaded, nil)("config", "validate", "--json").CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", name, err, output)
		}
	}
}

func offline(port int) func(map[string]any) {
	return func(config map[string]any) {
		off := map[string]any{"enabled": false}
		for _, part := range []string{"telemetry", "browser", "cron", "plugins"} {
			config[part] = off
		}
		config["update"] = map[string]any{"checkOnStart": false, "auto": off}
		config["discovery"] = map[string]any{"mdns": map[string]any{"mode": "off"}}
		config["models"].(map[string]any)["catalogRefresh"] = off
		config["models"].(map[string]any)["mode"] = "replace"
		config["gateway"].(map[string]any)["port"] = port
		config["gateway"].(map[string]any)["controlUi"] = off
	}
}

const exported = `
models:
  default: {provider: openai-compatible, model: m, base_url: "%s", context: 128000}
principal: {id: lead, soul: You lead.}
specialists:
  - {id: ops, soul: Soul of ops., tools: [shell], sandbox: {network: true}, approval: {from: [operator]}}
  - {id: writer, soul: Soul of the writer.}
`

func TestRealOpenClawRunsAPlanAcrossARestart(t *testing.T) {
	writing, hanging, hungUp := make(chan struct{}), make(chan struct{}), make(chan struct{})
	var first sync.Once
	long := strings.Repeat("word ", 1000) + "the end"
	model, err := fakemodel.Start(fakemodel.Options{}, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		// OpenClaw adds a message of its own after the task or the results.
		var task, result string
		for _, m := range req.Messages {
			if _, text, ok := strings.Cut(m.Text, "Your task:"); ok {
				task, result = text, ""
			} else if len(m.Results) > 0 {
				result = m.Results[0].Text
			}
		}
		mayExec := slices.ContainsFunc(req.Tools, func(tool fakemodel.Tool) bool { return tool.Name == "exec" })
		switch {
		case strings.Contains(task, "Hang"):
			close(hanging)
			<-ctx.Done()
			close(hungUp)
		case strings.Contains(req.System, "Soul of the writer.") && len(req.Tools) == 0:
			first.Do(func() {
				close(writing)
				<-ctx.Done()
			})
			return fakemodel.Text(task, long)
		case result != "":
			return fakemodel.Text("It said: ", result)
		case strings.Contains(req.System, "Soul of ops.") && mayExec:
			return fakemodel.CallTool("exec", `{"command": "echo one two"}`)
		}
		return fakemodel.Text(fmt.Sprintf("An agent has the wrong soul, or the wrong %d tools.", len(req.Tools)))
	})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = listener.Close()
	openclaw := install(t, parse(t, fmt.Sprintf(exported, model.URL)), offline(listener.Addr().(*net.TCPAddr).Port))
	serve := func() (kill func()) {
		cmd := openclaw("gateway", "run")
		if cmd.Stdout = t.Output(); cmd.Start() != nil {
			t.Fatal("OpenClaw did not start")
		}
		kill = sync.OnceFunc(func() {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		})
		t.Cleanup(kill)
		return kill
	}
	kill := serve()
	b := open(t, parse(t, fmt.Sprintf(bridged, "http://"+listener.Addr().String(), fakeopenclaw.Token, gated)))
	await := func(signal chan struct{}) {
		t.Helper()
		select {
		case <-signal:
		case <-b.ctx.Done():
			t.Fatal("it never happened")
		}
	}

	id := b.start(gateway.Request{Pipeline: "pair"})
	b.answer(b.asked(id, "echo one two"), "approve")
	await(writing)
	kill()
	serve()
	if r := b.ends(id, view.Completed, "Report: It said: one two"); !strings.HasSuffix(r.Output, long) || r.OutputTokens == 0 {
		t.Errorf("it gave %d bytes for %+v", len(r.Output), r.Cost)
	}

	id = b.start(task)
	b.answer(b.asked(id, "echo one two"), "deny")
	b.ends(id, view.Completed, "Exec denied")

	id = b.start(gateway.Request{Agent: "writer", Message: "Hang"})
	await(hanging)
	if err := b.Cancel(b.ctx, id); err != nil {
		t.Fatal(err)
	}
	await(hungUp)

	if !slices.ContainsFunc(b.gateway.Doctor(b.ctx), func(f view.Finding) bool { return f.Part == "model claw" && f.Fix == "" }) {
		t.Error("the doctor finds fault with it")
	}
}
