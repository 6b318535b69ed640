package plan

import (
	"fmt"
	"strings"
	"testing"
)

func TestForStrategy(t *testing.T) {
	three := []Step{{ID: "a", Tool: "dropped"}, {}, {ID: "c", DependsOn: []string{"a", "a"}}}
	for _, c := range []struct {
		strategy Strategy
		steps    []Step
		want     string // id, dependencies, what it sees, history
	}{
		{Single, three[:1], "a [] [] true;"},
		{Parallel, three[:1], "a [] [] true;"},
		{Parallel, three, "a [] [] true;step2 [] [] true;c [a] [a] false;synthesis [a step2 c] [a step2 c] false;"},
		{Sequential, three, "a [] [] true;step2 [a] [a] false;c [step2] [a step2] false;"},
		{Pipeline, three, "a [] [] true;step2 [a] [a] false;c [step2] [step2] false;"},
		{Pipeline, []Step{three[2], three[0]}, "a [] [] true;c [a] [a] false;"},
	} {
		p, err := ForStrategy(c.strategy, c.steps, "lead")
		if err != nil {
			t.Fatal(err)
		}
		var got string
		for _, s := range p.Steps {
			got += fmt.Sprintf("%s %v %v %v;", s.ID, s.DependsOn, s.Sees, s.History)
			equal(t, s.ID, []any{s.Literal, s.Tool, s.Synthesis}, []any{true, "", s.Agent == "lead"})
		}
		equal(t, c.strategy, got, c.want)
	}
	for want, steps := range map[string][]Step{
		"no steps":          nil,
		"the limit is 12":   make([]Step, 13),
		"two steps have":    {{ID: "a"}, {ID: "a"}},
		"which is no step":  three[2:],
		"circle: a → c → a": {{ID: "a", DependsOn: []string{"c"}}, three[2]},
	} {
		_, err := ForStrategy(Parallel, steps, "lead")
		wantError(t, "parallel", err, want)
	}
	_, err := ForStrategy(Single, three, "lead")
	wantError(t, "single", err, "one step")
}

func TestParseVerdict(t *testing.T) {
	v, err := ParseVerdict("Here:\n" + `{"status": "FAIL", "summary": "Two faults.", "error_code": 7,
		"issues": ["docs", {"name": "build", "message": "no main", "severity": "Critical", "file": "a.go"}]}`)
	equal(t, err, v.String(), "Failed. Two faults.\n- docs\n- build in a.go, error: no main\nError code: 7")
	for text, want := range map[string]bool{
		`{"passed": true, "failedChecks": [{"name": "a", "severity": "warning"}]}`: true,
		`{"passed": true, "failedChecks": [{"name": "a", "severity": "error"}]}`:   false,
		`{"status": "pass"}`: true,
	} {
		v, err := ParseVerdict(text)
		equal(t, text, []any{v.Passed, err}, []any{want, nil})
	}
	_, err = ParseVerdict(`{"summary": "Looks fine."}`)
	wantError(t, "no decision", err, `needs "passed"`)
	equal(t, "schema", VerdictSchema.Check(map[string]any{"passed": true, "summary": "", "failedChecks": []any{}}), nil)
}

func TestLoopStops(t *testing.T) {
	loop := Loop{MaxIterations: 5, NoProgress: 2, RepeatedCritical: 2}
	// Each word is a failed round; its letters are checks, and a capital is critical.
	for rounds, want := range map[string]string{
		"ab ba":       "",
		"ab ba ab":    NoProgress,
		"a b a b a":   NoProgress,
		"A A A":       RepeatedCritical,
		"Ab Ac Ad":    RepeatedCritical,
		"AB BC CD":    "",
		"a b c d e":   "",
		"a b c d e f": Exhausted,
	} {
		var failures []Verdict
		for i, round := range strings.Fields(rounds) {
			v := Verdict{Summary: fmt.Sprint("wording ", i)}
			for _, check := range round {
				severity := map[bool]string{true: "error", false: "warning"}[check < 'a']
				v.FailedChecks = append(v.FailedChecks, FailedCheck{Name: string(check), Message: v.Summary, Severity: severity})
			}
			failures = append(failures, v)
		}
		equal(t, rounds, loop.Stop(failures), want)
	}
}

var looping = &Plan{Strategy: Pipeline, Name: "mend", Steps: []Step{
	{ID: "setup", Tool: "clone"},
	{ID: "build", Agent: "dev", Task: "Build\x1b[2J\nit.", DependsOn: []string{"setup"}},
	{ID: "aside", Tool: "fetch", When: `a == "</b>"`},
	{ID: "test", Tool: "test", DependsOn: []string{"build", "aside"}},
	{ID: "judge", Agent: "qa", DependsOn: []string{"test"}, OnFail: &Loop{Goto: "build", MaxIterations: 3, NoProgress: 2}},
}}

func TestLoopBody(t *testing.T) {
	equal(t, "judge", looping.LoopBody("judge"), []string{"build", "test", "judge"})
	equal(t, "test", looping.LoopBody("test"), []string(nil))
}

func TestPrinting(t *testing.T) {
	printed := looping.Text() + looping.Mermaid()
	for _, want := range []string{
		"2. build: agent dev, after setup\n   Build [2J it.\n",
		"- no progress: the same checks fail 3 times\n",
		`s2["aside: tool fetch, when a #61;#61; #34;#60;#47;b#62;#34;"]`,
		"s1 --> s3\n", `s4 -.->|"on fail, at most 3 times, no-progress ceiling 2"| s1`,
	} {
		if !strings.Contains(printed, want) {
			t.Errorf("no %q in\n%s", want, printed)
		}
	}
}
