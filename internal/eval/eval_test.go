package eval_test

import (
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tutti/tutti/gateway"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/team"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture loads a copy of the team in testdata, after replacing pairs of texts in
// it. Its chat app, tools and callback are a server that nothing may reach.
func fixture(t testing.TB, replacements ...string) *team.Team {
	t.Helper()
	outside := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the eval reached %s", r.URL) }))
	t.Cleanup(outside.Close)
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	config := strings.NewReplacer(replacements...).Replace(string(must(os.ReadFile("testdata/tutti.yaml"))))
	return must(team.Parse([]byte(config), team.Source{Dir: dir, Getenv: func(string) (string, bool) { return outside.URL, true }}))
}

func load(loaded *team.Team, suite string) (*gateway.Suite, error) {
	file := filepath.Join(loaded.Dir, "suite.yaml")
	if err := os.WriteFile(file, []byte(suite), 0o600); err != nil {
		return nil, err
	}
	return gateway.LoadSuite(loaded, file, gateway.SuiteOptions{})
}

func passes(t testing.TB, r view.SuiteResult) {
	t.Helper()
	for _, c := range r.Results {
		if c.Verdict != view.Passed {
			t.Errorf("%s:\n%s", c.Name, strings.Join(c.Why(), "\n"))
		}
	}
	if !r.OK() {
		t.Errorf("%d of %d passed. %s", r.Passed, r.Cases, r.Error)
	}
}

func needShell(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("it needs sh")
	}
}

func TestEveryKindOfStepPassesAndLeavesNoTrace(t *testing.T) {
	needShell(t)
	loaded, scratch := fixture(t), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	options := gateway.SuiteOptions{Params: map[string]string{"version": "2.5"}, Repeat: 2}
	seen := 0
	r := must(gateway.LoadSuite(loaded, "testdata/passing.yaml", options)).Run(t.Context(), func(view.CaseResult) { seen++ })
	if passes(t, r); seen != 32 || r.Routing != nil || *r.USD == 0 {
		t.Errorf("it reported %d cases, the routing %+v and the cost %v", seen, r.Routing, r.Cost)
	}
	if first, second := r.Results[0], r.Results[16]; second.Round != 2 || first.InputTokens != second.InputTokens {
		t.Errorf("a repetition was cached: %+v and %+v", first, second)
	}
	if own, left := must(os.ReadDir(loaded.Dir)), must(os.ReadDir(scratch)); len(own) != 3 || len(left) > 0 {
		t.Errorf("it left %v and %v", own, left)
	}
}

func TestFailuresSayWhy(t *testing.T) {
	needShell(t)
	loaded := fixture(t)
	for one, want := range map[string]string{
		`message: a poem, expect: {agents: ops}`:                                "fail: step 1, route:\n  - want: ops\n  + got:  writer (It is about words.)",
		`message: garble, expect: {agents: lead}`:                               "got:  the classifier's plan was unusable",
		`message: a poem, expect: {strategy: parallel, agents: writer}`:         "strategy:\n  - want: parallel\n  + got:  single",
		`message: release 1, expect: {vars: {version: 2}}`:                      `got:  {"version":"1"}`,
		`message: greet, expect: {called: deploy}`:                              "want: deploy\n  + got:  greet",
		`message: greet, expect: {not_called: greet}`:                           "want: no greet",
		`message: greet, expect: {approval: deploy}`:                            "want: one for deploy\n  + got:  nothing",
		`message: deploy 1, expect: {approval: no}`:                             "want: none\n  + got:  approval:",
		`message: hello, expect: {question: true}`:                              "question:",
		`message: hello, expect: {contains: bye, not_contains: hi, matches: x}`: "want: bye\n  + got:  Hi!\nstep 1, not_contains:\n  - want: no hi\n  + got:  Hi!\nstep 1, matches:",
		`message: "caf\u00e9", expect: {not_contains: "cafe\u0301"}`:            "not_contains:",
		`message: hello, expect: {schema: {type: object}}`:                      "schema:",
		`message: hello, expect: {max_cost: 0}`:                                 "want: at most $0",
		`message: "@remote go", tools: {openclaw: {fail: true, output: down}}`:  "want: completed or waiting\n  + got:  failed",
		`message: hello, expect: {criteria: [It greets, It rhymes]}`:            "fail: step 1, criterion:\n  - want: It rhymes\n  + got:  Nothing shows it.",
		`message: hello, expect: {criteria: It breaks}`:                         "error: step 1, criterion:\n  - want: It breaks\n  + got:  the judge failed",
		`message: hello, expect: {criteria: It rambles}`:                        "error: step 1, criterion",
		`message: hello, expect: {criteria: It is bare}`:                        "error: step 1, criterion",
		`message: slowly, timeout: 20ms`:                                        "error: it was stopped after 20ms",
		`message: hello, setup: [sh, -c, "echo no room; exit 3"]`:               "error: setup: exit status 3\nno room",
		`message: hello, teardown: ["false"]`:                                   "error: teardown",
	} {
		r := must(load(loaded, "cases: [{"+one+"}]")).Run(t.Context(), nil)
		if got := fmt.Sprintf("%s: %s", r.Results[0].Verdict, strings.Join(r.Results[0].Why(), "\n")); r.OK() || !strings.Contains(got, want) {
			t.Errorf("%s gave\n%s\nwant\n%s", one, got, want)
		}
	}
}

func TestAnInterruptTearsDown(t *testing.T) {
	needShell(t)
	loaded := fixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	r := must(load(loaded, "concurrency: 1\nteardown: [touch, torn]\ncases: [{message: hello}, {message: slowly}]")).Run(ctx, func(view.CaseResult) { cancel() })
	if _, err := os.Stat(filepath.Join(loaded.Dir, "torn")); err != nil || r.OK() || len(r.Results) != 1 {
		t.Errorf("got %v and %+v", err, r)
	}
}

func TestAccuracyStandsBesideItsBaseline(t *testing.T) {
	server := must(fakemodel.Start(fakemodel.Options{}, func(_ context.Context, req *fakemodel.Request) fakemodel.Reply {
		return fakemodel.Text(`{"route":"` + strings.Fields(req.LastText())[1] + `"}`)
	}))
	defer server.Close()
	loaded := fixture(t, "provider: script, script: rules.yaml", "provider: openai-compatible, model: echo, base_url: "+server.URL)
	r := must(load(loaded, `
plan_only: true
cases:
  - {message: ops 1, expect: {agents: ops}}
  - {message: writer 2, expect: {agents: ops}}
  - {message: writer 3, expect: {agents: writer}}
  - {message: ops 4, expect: {agents: writer, or: {agents: ops}}}
  - {message: nobody 5, expect: {agents: lead}}
  - {message: ops 6}
  - {message: lead 7, setup: [no-such-program], expect: {agents: lead}}
`)).Run(t.Context(), nil)
	want := &view.Routing{Right: 3, Total: 6, Baseline: 3, Commonest: "ops", Confusion: map[string]map[string]int{
		"ops": {"ops": 1, "writer": 1}, "writer": {"writer": 2}, "lead": {"fallback": 1, "error": 1},
	}}
	if !reflect.DeepEqual(r.Routing, want) || r.Model != "echo" || len(server.Requests()) != 6 {
		t.Errorf("got %+v from %s in %d calls", r.Routing, r.Model, len(server.Requests()))
	}
}

func TestCompareAndJUnit(t *testing.T) {
	loaded := fixture(t)
	before := must(load(loaded, "cases: [{name: a, message: hello}, {name: b, message: /nope}, {name: c, message: hello}]")).Run(t.Context(), nil)
	after := must(load(loaded, `cases: [{name: a, message: hello, expect: {contains: "<\x01&"}}, {name: b, message: hello}, {name: d, message: hello}]`)).Run(t.Context(), nil)
	want := &view.Comparison{SuiteChanged: true, Worse: []string{"a"}, Better: []string{"b"}, Added: []string{"d"}, Removed: []string{"c"}}
	if got := gateway.Compare(before, after); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	var file struct {
		Suite struct {
			Tests    int      `xml:"tests,attr"`
			Failures int      `xml:"failures,attr"`
			Why      []string `xml:"testcase>failure"`
		} `xml:"testsuite"`
	}
	err := xml.Unmarshal(gateway.JUnit([]view.SuiteResult{after}), &file)
	if s := file.Suite; err != nil || s.Tests != 3 || s.Failures != 1 || !strings.Contains(s.Why[0], "want: <") {
		t.Errorf("got %+v and %v", file, err)
	}
}

func TestARecordedRunPasses(t *testing.T) {
	needShell(t)
	const odd = " a: \"b\" #c\n\t- ${D} {e} \\ \u00a0\u2028 \U0001F600 \x1b[0m\r\nno"
	loaded := fixture(t, `channels:`, `x-channels:`, `, to: ["telegram:-100"]`, "", "    notify: telegram:-100\n", "",
		`http: {method: POST, url: "${OUTSIDE}/deploy/{version}"}`, "run: [cat, greeting]")
	greeting := filepath.Join(loaded.Dir, "greeting")
	if err := os.WriteFile(greeting, []byte(odd), 0o600); err != nil {
		t.Fatal(err)
	}
	g := must(gateway.Open(loaded, gateway.Options{}))
	defer g.Close(context.Background())
	ctx, c := t.Context(), g.Operator()
	var id string
	for _, message := range []string{"hello", "deploy 1.10"} {
		id = must(c.Start(ctx, gateway.Request{Message: message, Conversation: "chat"}))
		for e, err := range c.Events(ctx, id, 0) {
			if must(e, err).Type == view.WaitOpened {
				must(must(g.As("ana")).Answer(ctx, e.Wait.ID, "approve", ""))
				must(must(g.As("ben")).Answer(ctx, e.Wait.ID, "approve", ""))
			}
		}
	}
	suite := string(must(c.RecordCase(ctx, id)))
	if err := os.Remove(greeting); err != nil {
		t.Fatal(err)
	}
	for _, part := range []string{"user: hello", "approval: deploy", "as: ben", "- ops", "tool: deploy", "status: completed"} {
		if !strings.Contains(suite, part) {
			t.Errorf("it lacks %q:\n%s", part, suite)
		}
	}
	r := must(load(loaded, suite)).Run(ctx, nil)
	if passes(t, r); r.Results[0].Steps[2].Output != must(c.Run(ctx, id)).Output {
		t.Errorf("it replayed as %q:\n%s", r.Results[0].Steps[2].Output, suite)
	}
}

// BenchmarkThousandCases reads and runs 1,000 cases, of which a quarter each are
// direct replies, one agent, a parallel plan, and a deploy that two people approve.
func BenchmarkThousandCases(b *testing.B) {
	loaded := fixture(b)
	suite := []byte("cases:\n")
	for i := range 250 {
		suite = fmt.Appendf(suite, `
  - {message: hello %[1]d, expect: {strategy: reply}}
  - {message: a poem %[1]d, expect: {agents: writer, contains: Words}}
  - {message: both %[1]d, expect: {agents: [ops, writer]}}
  - steps: [{message: deploy %[1]d, expect: {approval: deploy}}, {answer: approve, expect: {called: deploy}}]`, i)
	}
	for b.Loop() {
		passes(b, must(load(loaded, string(suite))).Run(b.Context(), nil))
	}
}
