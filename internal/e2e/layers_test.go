package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/tutti/tutti/"

// layers lists the packages from the top down. Each imports only from later lines,
// or from within its own folder. A name stands for its sub-packages too, unless
// they are listed.
var layers = [][]string{
	{"cmd/tutti"},
	{"gateway"},
	{"gateway/console", "gateway/agui", "internal/eval", "internal/telemetry"},
	{"gateway/httpapi"},
	{"gateway/chat"},
	{"internal/service"},
	{"scheduler", "webhooks", "internal/outbox", "internal/cards", "internal/backup"},
	{"classifier", "scheduler/gate", "scheduler/cron", "internal/openclaw", "internal/workspace", "internal/audit"},
	{"internal/agent", "internal/people", "internal/ledger", "internal/control"},
	{"internal/conversation", "channels/telegram", "channels/slack", "channels/discord", "channels/terminal"},
	{"internal/run", "gateway/view", "channels/internal"},
	{"team", "channels", "internal/model", "internal/tool"},
	{"team/plan", "internal/store", "templates", "channels/markdown", "internal/schedule", "internal/sse"},
	{"internal/clip", "internal/poke", "internal/secret", "internal/stack"},
}

// scaffolding is for tests and benchmarks, and may import anything.
var scaffolding = []string{"internal/fake", "internal/rig", "internal/e2e", "internal/replicas", "internal/soak", "internal/bench", "internal/release"}

func layerOf(pkg string) (name string, layer int) {
	for i, line := range append([][]string{scaffolding}, layers...) {
		for _, candidate := range line {
			if strings.HasPrefix(pkg+"/", candidate+"/") && len(candidate) > len(name) {
				name, layer = candidate, i
			}
		}
	}
	return name, layer
}

func TestImportsPointDownwards(t *testing.T) {
	t.Parallel()
	output, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(output)) {
		fields := strings.Fields(line)
		pkg := strings.TrimPrefix(fields[0], module)
		name, layer := layerOf(pkg)
		if name == "" {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, path := range fields[1:] {
			imported, ours := strings.CutPrefix(path, module)
			if other, lower := layerOf(imported); ours && layer > 0 && !strings.HasSuffix(pkg, "test") && other != name && lower <= layer {
				t.Errorf("%s imports %s, which is not below it", pkg, imported)
			}
		}
	}
}
