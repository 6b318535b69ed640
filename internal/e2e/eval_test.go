package e2e

import (
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/rig"
)

const routes = `
plan_only: true
cases:
  - {message: "@ops restart it", expect: {agents: ops}}
  - {message: "@ops scale it", expect: {agents: ops}}
  - {message: write it up, expect: {agents: writer}}
`

func TestAnEvalOfTheWrongAgentFailsWithADiff(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure("")
	holds(t, r.Exec(2, "eval"), "there is no suite")
	r.Write("evals/routes.yaml", routes)
	holds(t, r.Exec(0, "eval", "--only", "restart"), "1 passed")
	holds(t, r.Exec(1, "eval", "--save", "out/before.json", "--junit", "out/junit.xml"),
		"✗ write it up", "- want: writer", "+ got:  lead", "2 of 3 right (67%). Always choosing ops: 2", "lead (1)", "2 passed, 1 failed")

	var junit struct {
		Failures []string `xml:"testsuite>testcase>failure"`
	}
	r.Must(xml.Unmarshal([]byte(r.Read("out/junit.xml")), &junit))
	equal(t, len(junit.Failures), 1)
	holds(t, junit.Failures[0], "want: writer")

	r.Configure("specialists: [{id: ops, soul: x}, {id: writer, soul: x}]\nprincipal: {id: lead, soul: x, can_delegate_to: writer}")
	after := rig.JSON[[]view.SuiteResult](r, "eval", "--compare", "out/before.json", "--repeat", "2")[0]
	equal(t, fmt.Sprint(after.Failed, after.Comparison.SuiteChanged, after.Comparison.Worse), "6 false [@ops restart it @ops scale it]")

	r.Configure("specialists: [{id: ops, soul: x}, {id: author, soul: x}]")
	holds(t, r.Exec(0, "validate"), "warning: tutti eval cannot run", "routes.yaml:6", "writer")
}

func TestAnEvalNeverDeploys(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	r.Configure(deploy + `
pipelines: {release: [{tool: deploy, args: {version: "{version}"}}]}
webhooks: [{path: /push, verify: bearer, secret: ` + rig.Secret + `, pipeline: release, vars: {version: body.after}}]`)
	r.Write("evals/ship.yaml", `
params: {version: "1"}
setup: [touch, set-up]
teardown: [mv, set-up, torn-down]
cases:
  - as: ben
    steps:
      - message: '`+callDeploy("{version}")+`'
        expect: {approval: deploy, not_called: deploy}
      - {answer: approve, as: ben, expect: {status: refused}}
      - {answer: approve, as: ana, expect: {called: {tool: deploy, args: {version: 2}}, max_cost: 0.01}}
  - tools: {deploy: {fail: true, output: no room}}
    steps:
      - {webhook: /push, body: {after: abc}, expect: {pipeline: release}}
      - {answer: approve, expect: {status: failed, contains: no room}}
`)
	holds(t, r.Exec(0, "eval", "--param", "version=2"), "2 passed")
	r.Must(os.Remove(r.Dir + "/torn-down"))
	ran(r)
	equal(t, r.Direct(0, "ana").Count(""), 0)
	equal(t, len(rig.JSON[[]view.Summary](r, "runs")), 0)

	r.Write("real.yaml", "real: deploy\ncases: [{steps: [{pipeline: release, vars: {version: '3'}}, {answer: approve}]}]")
	r.Exec(0, "eval", "real.yaml")
	ran(r, "deploy 3")
}

func TestAJudgesErrorIsNoPass(t *testing.T) {
	r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		switch _, criterion, _ := strings.Cut(req.LastText(), "The criterion: "); criterion {
		case "":
			return rig.Obedient(ctx, req)
		case "It is brief":
			return fakemodel.Text(`{"reason": "Three words.", "verdict": "pass"}`)
		}
		return fakemodel.Text("Sure, pass!")
	})
	r.Configure("")
	r.Write("evals/judged.yaml", `cases: [{message: "@writer hi", expect: {criteria: [It is brief, It is kind]}}]`)
	holds(t, r.Exec(1, "eval"), "want: It is kind", "the judge gave no verdict", "0 passed, 0 failed, 1 in error")
	grades := rig.JSON[[]view.SuiteResult](r, "eval")[0].Results[0].Steps[0].Grades
	equal(t, grades[0], view.Grade{Criterion: "It is brief", Verdict: view.Passed, Reason: "Three words."})
}

func TestARecordedRunIsACaseForTheAPI(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	s, dm := r.Start(deploy), r.Direct(0, "ana")
	dm.Say("ana", callDeploy("7"))
	dm.Press("ana", dm.Card(), "Approve")
	dm.Sees("ops got: 7 is out")
	recorded := r.Exec(0, "eval", "record", ended(r, rig.JSON[[]view.Summary](r, "runs")[0].ID).ID)
	holds(t, recorded, "as: ana", "answer: approve", "7 is out")
	r.Write("evals/seven.yaml", recorded)

	holds(t, r.Send(http.MethodGet, s.URL+"/v1/evals", "", rig.As("ana")...).Body, `"name":"seven"`)
	holds(t, r.Send(http.MethodPost, s.URL+"/v1/evals/seven", "{}", rig.As("ana")...).Body, "event: case", "event: result", `"passed":1`)
	ran(r, "deploy 7")
}

func TestHostileSuitesAreRefused(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure("")
	bomb := "x-0: &a0 [lol]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for why, suite := range map[string]string{
		"aliases":     bomb + "cases: [{message: hi, expect: {vars: {a: *a30}}}]",
		"8 MB":        strings.Repeat("# padding\n", 1<<20),
		"nested":      "cases: " + strings.Repeat("[", 100_000),
		"writer":      "cases: [{message: hi, expect: {agents: writter}}]",
		"with params": "params: {a: " + strings.Repeat("x", 1<<20) + "}\ncases: [{message: '" + strings.Repeat("{a}", 100_000) + "'}]",
	} {
		r.Write("suite.yaml", suite)
		holds(t, r.Exec(2, "eval", "suite.yaml"), why)
	}
	equal(t, r.Model.Count(), 0)
}

func BenchmarkEvalOfAThousandCases(b *testing.B) {
	r := rig.New(b, rig.Obedient)
	r.Configure(deploy + "models: {default: {provider: script, script: rules.yaml}}")
	r.Write("rules.yaml", `
rules:
  - {caller: classifier, match: 'deploy \d+', json: {route: ops}}
  - {caller: classifier, json: {route: writer}}
  - {caller: ops, match: 'deploy (\d+)', calls: [{tool: deploy, args: {version: "{1}"}}]}
  - {caller: ops, result: "", text: Deployed.}
  - {text: "Words on {text}"}`)
	suite := "cases:\n"
	for i := range 500 {
		suite += fmt.Sprintf(`
  - {message: describe %d, expect: {agents: writer, contains: describe %[1]d}}
  - steps:
      - {message: deploy %[1]d, expect: {agents: ops, approval: deploy}}
      - {answer: approve, expect: {called: {tool: deploy, args: {version: %[1]d}}}}`, i)
	}
	r.Write("evals/thousand.yaml", suite)
	for b.Loop() {
		holds(b, r.Exec(0, "eval"), "1000 passed")
	}
}
