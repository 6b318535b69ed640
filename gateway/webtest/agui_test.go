package webtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestStockAGUIClient(t *testing.T) {
	npm := os.Getenv("TUTTI_TEST_NPM")
	if npm == "" {
		t.Skip("set TUTTI_TEST_NPM to a folder whose node_modules holds @ag-ui/client and @ag-ui/core")
	}
	s := serve(t)
	check(os.Symlink(filepath.Join(must(filepath.Abs(npm)), "node_modules"), filepath.Join(s.dir, "node_modules")))
	check(os.WriteFile(filepath.Join(s.dir, "agui.mjs"), must(os.ReadFile("testdata/agui.mjs")), 0o600))
	node := exec.CommandContext(t.Context(), "node", "--test", "--test-timeout=60000", "agui.mjs")
	node.Dir, node.Env = s.dir, append(os.Environ(), "TUTTI_URL="+s.url)
	if out, err := node.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	equal(t, s.deployed(), "deployed 7.0\ndeployed 7.1\n")
}

type aguiEvent struct {
	Type, Code string
	Outcome    struct {
		Type       string
		Interrupts []struct{ ID string }
	}
}

func (s *site) agui(person, fields string) (types string, last aguiEvent) {
	for f := range s.open(person, "POST /v1/agui", `{"threadId": "t", "runId": "r", `+fields+`}`).frames() {
		last = decode[aguiEvent](f.data)
		types += last.Type + " "
	}
	return types, last
}

func TestAGUIResume(t *testing.T) {
	s := serve(t)
	s.expect(400, "ben", "POST /v1/agui", `{"messages": []}`)
	ask := `"messages": [{"id": "1", "role": "user", "content": "deploy 5"}]`
	types, last := s.agui("ben", ask)
	contains(t, types, "SUBAGENT_STARTED", "TOOL_CALL_START TOOL_CALL_ARGS TOOL_CALL_END", "STATE_SNAPSHOT RUN_FINISHED")
	equal(t, last.Outcome.Type, "interrupt")
	id := last.Outcome.Interrupts[0].ID
	_, again := s.agui("ben", ask)
	equal(t, again.Outcome.Interrupts[0].ID, id)

	approve := func(id string) string {
		return ask + `, "resume": [{"interruptId": "` + id + `", "status": "resolved", "payload": {"approved": true}}]`
	}
	_, last = s.agui("dev", approve(id))
	equal(t, last.Code, "not_found")
	_, last = s.agui("ben", approve("nonsense"))
	equal(t, last.Code, "invalid")
	for range 2 {
		types, last = s.agui("ben", approve(id))
		equal(t, last.Outcome.Type, "success")
		equal(t, strings.Count(types, "TOOL_CALL_"), 1) // only the result
	}
	equal(t, s.deployed(), "deployed 5\n")
}
