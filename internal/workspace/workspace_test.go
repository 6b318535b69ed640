//go:build unix

package workspace

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tutti/tutti/internal/secret"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/store/sqlite"
	"github.com/tutti/tutti/internal/tool"
)

// script is a tool that runs itself in the workspace.
type script string

func (script) Spec() (none tool.Spec) { return none }

func (script) Prepare(args map[string]any) (map[string]any, error) { return args, nil }

func (s script) Run(_ context.Context, call tool.Call) (tool.Result, error) {
	output, err := exec.Command("sh", "-ec", `mkdir -p "$0"; cd "$0"; `+string(s), call.Workspace).CombinedOutput()
	return tool.Result{Output: string(output)}, err
}

// host runs a script in its own copy of one workspace, and returns its words.
type host func(script) string

func hosts(t *testing.T) (db store.Store, a, b host) {
	t.Parallel()
	db, err := sqlite.Open(t.TempDir(), sqlite.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	mask := func() *secret.Masker { return secret.New([]string{"the-teams-secret"}) }
	in := func(dir string) host {
		return func(s script) string {
			t.Helper()
			result, err := Tool{Tool: s, Store: db, Mask: mask}.Run(t.Context(), tool.Call{Workspace: filepath.Join(dir, "one")})
			if err != nil {
				t.Fatal(err, result.Output)
			}
			return strings.Join(strings.Fields(result.Output), " ")
		}
	}
	return db, in(t.TempDir()), in(t.TempDir())
}

func says(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryKindOfChangeFollows(t *testing.T) {
	_, a, b := hosts(t)
	a(`mkdir -p empty deep/er; echo 'echo hi' > deep/er/run; chmod +x deep/er/run; ln -s deep/er/run link; : > blank; echo 1 > gone`)
	says(t, b(`./link; ls; rm -r gone deep blank; echo 2 > deep; mkdir blank`), "hi blank deep empty gone link")
	says(t, a(`cat deep; ls -F`), "2 blank/ deep empty/ link@")
}

func TestHostsThatChangeDifferentFilesLoseNothing(t *testing.T) {
	db, a, b := hosts(t)
	slow := workingCopy{db, filepath.Join(t.TempDir(), "one")}
	a(`echo old > first`)
	if err := slow.pull(t.Context()); err != nil {
		t.Fatal(err)
	}
	a(`echo new > first`)
	if err := os.WriteFile(filepath.Join(slow.dir, "second"), []byte("late"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := slow.push(t.Context(), secret.New(nil)); err != nil {
		t.Fatal(err)
	}
	says(t, b(`cat first second`), "new late")
}

func TestWhatIsTooLargeOrSecretStaysBehindAndIsNamed(t *testing.T) {
	_, a, b := hosts(t)
	note := a(`echo the-teams-secret > key; dd if=/dev/zero of=huge bs=1048576 seek=33 count=0 2>/dev/null; echo 1 > small`)
	if !strings.Contains(note, "2 of the files, such as key, huge") {
		t.Errorf("the agent was told %q", note)
	}
	says(t, b(`ls`), "small")
}

func TestFoldersDoNotCrowdOutFiles(t *testing.T) {
	_, a, b := hosts(t)
	says(t, a(script(fmt.Sprintf(`mkdir -p src many; echo code > src/main; cd many; seq %d | xargs mkdir`, maxFiles))), "")
	says(t, b(`cat src/main`), "code")
}

func TestALinkOutOfTheWorkspaceCarriesNoContent(t *testing.T) {
	db, a, _ := hosts(t)
	a(`echo outside > ../private; ln -s ../private link; ln -s .. up`)
	records, err := db.Range(t.Context(), store.Range{})
	if err != nil || len(records) != 3 {
		t.Fatalf("%d records, %v", len(records), err)
	}
	says(t, string(records[0].Value)+" "+string(records[1].Value), "../private ..")
}

func TestSweepRemovesOnlyIdleWorkspaces(t *testing.T) {
	db, a, b := hosts(t)
	a(`echo 1 > file`)
	for _, step := range []struct {
		age  time.Duration
		want string
	}{{time.Hour, "file"}, {-time.Hour, ""}} {
		if err := Sweep(t.Context(), db, time.Now().Add(-step.age)); err != nil {
			t.Fatal(err)
		}
		says(t, b(`ls`), step.want)
	}
}
