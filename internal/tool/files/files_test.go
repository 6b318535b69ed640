//go:build unix

package files

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/internal/tool/tooltest"
)

type args = tooltest.Args

var must = tooltest.Must

func workspace(t *testing.T) tooltest.Kit {
	return tooltest.Kit{TB: t, Tools: Tools(Config{}), Workspace: filepath.Join(t.TempDir(), "new")}
}

func TestWorkingOnFiles(t *testing.T) {
	k := workspace(t)
	k.Gives("list", nil, "The folder is empty.")
	k.Gives("write", args{"path": "src/a/main.go", "content": "one\ntwo\ntwo\n"}, "Wrote 12 bytes.")
	k.Gives("write", args{"path": "empty", "content": ""}, "Wrote 0 bytes.")
	k.Gives("read", args{"path": "empty"}, "")
	k.Refuses("edit", args{"path": "src/a/main.go", "old": "two", "new": "2"}, "occurs 2 times")
	k.Refuses("edit", args{"path": "src/a/main.go", "old": "six", "new": "6"}, "does not occur")
	k.Gives("edit", args{"path": "src/a/main.go", "old": "two", "new": "2", "all": true}, "Replaced 2.")
	k.Gives("read", args{"path": "./src/../src/a/main.go", "line": 2}, "2\n2\n")
	k.Refuses("read", args{"path": "src/a/main.go", "line": 4}, "only 3 lines")
	k.Refuses("read", args{"path": "no/such"}, "no/such: file does not exist")
	k.Refuses("write", args{"path": "src", "content": ""}, "it is a folder")
	k.Gives("list", nil, "empty (0 bytes)\nsrc/\n")
	k.Gives("list", args{"path": "src", "recursive": true}, "src/a/\nsrc/a/main.go (8 bytes)\n")
	k.Gives("search", args{"pattern": "(?i)^ONE$"}, "src/a/main.go:1: one\n")
	k.Gives("search", args{"pattern": "one", "path": "src/a/main.go"}, "src/a/main.go:1: one\n")
	k.Refuses("search", args{"pattern": "("}, "missing closing )")
	if got, err := k.Call("attach", args{"path": "src/a/main.go"}); err != nil || got.Files[0].Name != "main.go" || string(got.Files[0].Data) != "one\n2\n2\n" {
		t.Errorf("attached %v, %v", got, err)
	}
}

func TestEditKeepsLineEndsModeAndLinks(t *testing.T) {
	k := workspace(t)
	script := filepath.Join(tooltest.Write(t, k.Workspace, map[string]string{"bin/run": "a\r\nb\r\n", "sub/x": ""}), "bin/run")
	must(t, os.Chmod(script, 0o755))
	must(t, os.Symlink("../bin/run", filepath.Join(k.Workspace, "sub/link")))
	k.Output("edit", args{"path": "sub/link", "old": "a\nb", "new": "c\nd"})
	k.Gives("read", args{"path": "bin/run"}, "c\r\nd\r\n")
	if info, _ := os.Stat(script); info.Mode() != 0o755 {
		t.Errorf("the mode is now %v", info.Mode())
	}
}

func TestEditsSideBySideAllCount(t *testing.T) {
	k := workspace(t)
	k.Output("write", args{"path": "f", "content": "abcdefgh"})
	var edits sync.WaitGroup
	for letter := range strings.SplitSeq("abcdefgh", "") {
		edits.Go(func() { k.Output("edit", args{"path": "f", "old": letter, "new": strings.ToUpper(letter)}) })
	}
	edits.Wait()
	k.Gives("read", args{"path": "f"}, "ABCDEFGH")
}

func refusesEverything(k tooltest.Kit, prefix, path, why string) {
	k.Helper()
	for name, more := range map[string]args{"read": {}, "list": {}, "attach": {}, "write": {"content": "x"}, "edit": {"old": "secret", "new": "x"}, "search": {"pattern": "."}} {
		more["path"] = path
		k.Refuses(prefix+name, more, why)
	}
}

func TestNothingOutsideIsInReach(t *testing.T) {
	k := workspace(t)
	outside := tooltest.Write(t, filepath.Dir(k.Workspace), map[string]string{"other": "secret", "new/own": ""})
	for link, target := range map[string]string{"up": "..", "relative": "../other", "absolute": outside + "/other", "loop": "loop"} {
		must(t, os.Symlink(target, filepath.Join(k.Workspace, link)))
	}
	for _, path := range []string{"../other", "a/../../other", outside + "/other", "up/other", "up", "relative", "absolute"} {
		refusesEverything(k, "", path, "outside the workspace")
	}
	refusesEverything(k, "", "loop", "too many")
	k.Gives("search", args{"pattern": "secret"}, "No line matches.")
}

func TestHiddenFilesHaveNoOtherName(t *testing.T) {
	dir := tooltest.Write(t, t.TempDir(), map[string]string{"tutti.yaml": "secret", ".tutti/db": "secret", ".tutti/workspaces/a/own": "mine", "sub/plain": "text"})
	in := func(name string) string { return filepath.Join(dir, name) }
	hidden := []string{in("tutti.yaml"), in(".env"), in(".tutti")}
	for link, target := range map[string]string{"sub/config": "../tutti.yaml", "sub/env": "../.env", "sub/store": "../.tutti", "sub/top": ".."} {
		must(t, os.Symlink(target, in(link)))
	}
	for link, target := range map[string]string{"hard": "tutti.yaml", "hard-db": ".tutti/db", "twin": "sub/plain", ".tutti/workspaces/a/db": ".tutti/db", ".tutti/workspaces/a/twin": ".tutti/workspaces/a/own"} {
		must(t, os.Link(in(target), in(link)))
	}
	k := tooltest.Kit{TB: t, Tools: Tools(Config{Prefix: "repo", Dir: dir, Hidden: hidden})}
	for _, path := range []string{"tutti.yaml", ".env", ".ENV", ".env/x", ".tutti", ".tutti/db", ".tutti/new", "sub/config", "sub/env", "sub/store/db", "sub/top/.env", "hard", "hard-db"} {
		refusesEverything(k, "repo_", path, "out of reach")
	}
	k.Gives("repo_list", nil, "sub/\ntwin (4 bytes)\n")
	k.Gives("repo_search", args{"pattern": "."}, "sub/plain:1: text\ntwin:1: text\n")

	k = tooltest.Kit{TB: t, Tools: Tools(Config{Hidden: hidden}), Workspace: in(".tutti/workspaces/a")}
	k.Gives("search", args{"pattern": "."}, "own:1: mine\ntwin:1: mine\n")
	k.Tools = Tools(Config{Dir: in("sub/store/workspaces"), Hidden: hidden})
	k.Refuses("list", nil, "out of reach")
}

func TestOddFilesGetRefusalsOrBoundedOutput(t *testing.T) {
	k := workspace(t)
	tooltest.Write(t, k.Workspace, map[string]string{"binary": "a\x00b", "huge": "", "lines": strings.Repeat("123456789\n", 5000), "wide": strings.Repeat("é", 50_000) + "\nnext"})
	must(t, syscall.Mkfifo(filepath.Join(k.Workspace, "pipe"), 0o600))
	must(t, os.Truncate(filepath.Join(k.Workspace, "huge"), 2<<30))
	k.Refuses("read", args{"path": "pipe"}, "not a regular file")
	k.Refuses("write", args{"path": "pipe", "content": ""}, "not a regular file")
	k.Refuses("list", args{"path": "pipe"}, "not a folder")
	k.Refuses("read", args{"path": "binary"}, "not a text file")
	k.Refuses("read", args{"path": "huge"}, "over the limit")
	k.Refuses("attach", args{"path": "huge"}, "over the limit of 20 MB")
	k.Refuses("edit", args{"path": "lines", "old": "1", "new": strings.Repeat("x", 5000), "all": true}, "over the limit of 10 MB")
	k.Gives("read", args{"path": "lines"}, strings.Repeat("123456789\n", tool.Page/10)+fmt.Sprintf("[more from line %d]", tool.Page/10+1))
	if got := k.Output("read", args{"path": "wide"}); len(got) > tool.Page || !strings.HasSuffix(got, "é… [line cut]\nnext") {
		t.Errorf("got %d bytes", len(got))
	}
	if got := k.Output("search", args{"pattern": "."}); len(got) > tool.Page+500 || !strings.HasPrefix(got, "huge: not searched") || !strings.HasSuffix(got, "narrow it down]") {
		t.Errorf("got %d bytes: %.100s", len(got), got)
	}
}

func TestReadOnly(t *testing.T) {
	for name, want := range map[string]bool{"read": true, "my_repo_attach": true, "write": false, "read_edit": false} {
		if ReadOnly(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}
