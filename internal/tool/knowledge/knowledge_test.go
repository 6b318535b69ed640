package knowledge

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tutti/tutti/internal/tool/tooltest"
)

type args = tooltest.Args

const search, read = "knowledge_search", "knowledge_read"

func runbooks(t testing.TB, files map[string]string) (*Base, tooltest.Kit, string) {
	dir := tooltest.Write(t, filepath.Join(t.TempDir(), "runbooks"), files)
	b := New([]string{dir})
	return b, tooltest.Kit{TB: t, Tools: b.Tools()}, dir
}

func TestSearchCitesPassages(t *testing.T) {
	b, k, _ := runbooks(t, map[string]string{
		"db/failover.md": "\uFEFF---\r\ntitle: Failover\r\ntags: [Postgres, on-call]\r\nauthor: {name: x}\r\n---\r\nIntro.\r\n\r\nPromote the replica.\r\n",
		"cache.md":       "---\ntags: redis, on-call\n---\n# Cache\n\nThe cache restarts with no failover, and the app copes.\n",
		"wide.txt":       "\xff\xfeU\x00T\x00F\x00",
		"ja.md":          "---\n---\nデータベースを再起動する",
		"notes.md":       "---\n# only a comment\n---\n",
		".git/x.md":      "replica",
		"data.yaml":      "replica",
	})
	tooltest.Must(t, b.Check())
	const failover = "runbooks/db/failover.md:8 Failover [postgres, on-call]\nPromote the replica."
	k.Gives(search, args{"query": "promoting replicas"}, failover)
	k.Gives(search, args{"query": "the replica", "tags": "#postgres, On-Call"}, failover)
	k.Gives(search, args{"query": "utf"}, "runbooks/wide.txt:1\nUTF")
	k.Gives(search, args{"query": "再起動"}, "runbooks/ja.md:3\nデータベースを再起動する")
	k.Gives(search, args{"query": "replica", "tags": "redis"}, "No page matches.")
	k.Refuses(search, args{"query": "?"}, "give words")
	for _, query := range []args{{"query": "failover"}, {"tags": "on-call"}} {
		if got := k.Output(search, query); strings.Count(got, "runbooks/") != 2 || query["query"] != nil && !strings.HasPrefix(got, "runbooks/db/") {
			t.Errorf("%v: got %s", query, got)
		}
	}
	k.Gives(read, args{"path": "runbooks/db/failover.md:8", "line": 8}, "Promote the replica.\n")
}

func TestOnlyPagesCanBeRead(t *testing.T) {
	_, k, dir := runbooks(t, map[string]string{"a.md": "a", ".env": "secret", "../other.md": "secret"})
	if err := os.Symlink(".env", filepath.Join(dir, "link.md")); err != nil {
		t.Skip(err)
	}
	for _, path := range []string{"runbooks/.env", "runbooks/../other.md", "runbooks/link.md", filepath.Join(dir, "../other.md")} {
		k.Refuses(read, args{"path": path}, "there is no page")
	}
	tooltest.Must(t, os.Rename(filepath.Join(dir, "link.md"), filepath.Join(dir, "a.md")))
	k.Refuses(read, args{"path": "runbooks/a.md"}, "runbooks/a.md")
}

func TestCheckNamesEachFault(t *testing.T) {
	b, k, dir := runbooks(t, map[string]string{
		"a.md": "---\r\ntitle: [x]\r\n\r\ntags: {a: b}\r\n---\r\nfindable",
		"b.md": "---\ntitle: x\n",
		"c.md": "---\ntitle: x\ndescription: a: b\n---\n",
		"d.md": "---\n- x\n---\n",
		"e.md": strings.Repeat("x", maxPage+1),
	})
	faults := strings.Split(fmt.Sprint(b.Check()), "\n")
	want := []string{"a.md:2: title must be text", "a.md:4: tags must be a list", "b.md:1: the front matter is never closed", "c.md:3: the front matter is not valid YAML", "d.md:2: the front matter must be keys", "e.md:1: it is larger"}
	for i := range want {
		if len(faults) != len(want) || !strings.HasPrefix(faults[i], filepath.Join(dir, want[i])) {
			t.Fatalf("want %s in %q", want[i], faults)
		}
	}
	k.Gives(search, args{"query": "findable"}, "runbooks/a.md:6\nfindable")
	if err := New([]string{filepath.Join(dir, "missing")}).Check(); err == nil {
		t.Error("a missing folder passed")
	}
}

func TestFoldersOfOneName(t *testing.T) {
	dir := tooltest.Write(t, t.TempDir(), map[string]string{"a/docs/x.md": "first", "b/docs/x.md": "second"})
	k := tooltest.Kit{TB: t, Tools: New([]string{dir + "/a/docs", dir + "/b/docs"}).Tools()}
	k.Gives(read, args{"path": "docs/x.md"}, "first")
	k.Gives(read, args{"path": "docs-2/x.md"}, "second")
}

func TestEditsAreNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, k, dir := runbooks(t, map[string]string{"a.md": "old", "b.md": "word"})
		k.Gives(search, args{"query": "word"}, "runbooks/b.md:1\nword")
		tooltest.Write(t, dir, map[string]string{"a.md": "word", "c.md": "new"})
		tooltest.Must(t, os.Remove(filepath.Join(dir, "b.md")))
		time.Sleep(rescanAfter)
		k.Gives(search, args{"query": "word new old"}, "runbooks/a.md:1\nword\n\nrunbooks/c.md:1\nnew")
	})
}

func TestALargeBaseFindsANewPageAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := map[string]string{}
		for n := range quickScan + 1 {
			files[fmt.Sprint(n, ".md")] = "old"
		}
		b, k, dir := runbooks(t, files)
		tooltest.Must(t, b.Check())
		tooltest.Write(t, dir, map[string]string{"a.md": "new"})
		time.Sleep(rescanAfter)
		k.Gives(search, args{"query": "new"}, "runbooks/a.md:1\nnew")
	})
}

// BenchmarkSearch has 10,000 pages of 400 words, whose frequencies fall off as a language's do.
func BenchmarkSearch(b *testing.B) {
	words, files := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 1, 50_000), map[string]string{}
	for n := range 10_000 {
		page := fmt.Appendf(nil, "---\ntitle: Page w%d\ntags: [t%d]\n---\n", words.Uint64(), n%20)
		for range 10 {
			for range 40 {
				page = fmt.Appendf(page, "w%d ", words.Uint64())
			}
			page = append(page, "\n\n"...)
		}
		files[fmt.Sprintf("d%d/p%d.md", n%100, n)] = string(page)
	}
	base, k, dir := runbooks(b, files)
	query := args{"query": "w1 w5 w40 w300 w2000 w9000"}
	b.Run("first index", func(b *testing.B) {
		for b.Loop() {
			tooltest.Must(b, New([]string{dir}).Check())
		}
	})
	tooltest.Must(b, base.Check())
	b.Run("search", func(b *testing.B) {
		for b.Loop() {
			k.Output(search, query)
		}
	})
	b.Run("search while looking for edits", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			x, _ := base.current(b.Context(), false)
			x.made = time.Time{}
			b.StartTimer()
			k.Output(search, query)
		}
	})
}

func FuzzFrontMatter(f *testing.F) {
	f.Add("---\ntitle: A\ndescription: >\n  b\ntags: [c, &d e, *d]\n---\n# F\ng")
	f.Fuzz(func(t *testing.T, text string) {
		front, body := split(text)
		if !strings.HasSuffix(text, body) {
			t.Errorf("the page's text became %q", body)
		}
		if front != "" {
			new(page).readFront(front)
		}
	})
}
