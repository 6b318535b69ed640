package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/rig"
)

// costly makes each call cost a dollar.
func costly(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
	reply := rig.Obedient(ctx, req)
	reply.Usage = &fakemodel.Usage{Input: 1_000_000}
	return reply
}

func TestARunPausesAtItsCapAndAsksOnceForAllItsSteps(t *testing.T) {
	r := start(t, costly)
	r.Configure(`
budgets: {run: 1, from: [ana]}
pipelines: {p: [{id: a, agent: ops, task: a}, {id: b, agent: ops, task: b}, {id: c, agent: ops, task: c, depends_on: a}, {id: d, agent: ops, task: d, depends_on: [b, c]}]}`)
	run := pipeline(r, "p")
	equal(t, fmt.Sprint(len(run.Waits), r.Model.Count()), "1 1")
	holds(t, run.Waits[0].Card, "Budget reached", "raises that to $2.00")
	r.Exec(0, "approvals", "approve", run.Waits[0].ID, "--as", "ana")
	holds(t, r.Exec(0, "approvals", "deny", show(r, run.ID).Waits[0].ID, "--as", "ana"), "going over this run's budget of $2.00 was denied")
	equal(t, r.Model.Count(), 3)
}

func TestADaysCapWarnsPausesAndSparesATriggersOwnBudget(t *testing.T) {
	r := start(t, costly, "telegram")
	s := r.Start(smallTools + fmt.Sprintf(`
budgets: {day: 4.5, from: [ana]}
pipelines: {plain: {allow: member, steps: [{tool: echo, args: {text: free}}]}}
webhooks: [{path: /alert, verify: bearer, secret: %s, message: "@ops look", budget: {day: 10}}]`, rig.Secret))
	ben, ana := r.Direct(0, "ben"), r.Direct(0, "ana")
	for i := range 5 {
		ben.Say("ben", fmt.Sprint("@writer ", i)).Sees(fmt.Sprint("writer says: ", i))
	}
	equal(t, ben.Count("of the team's budget for today is spent"), 1)
	ana.Sees("89% of the team's budget for today")
	ben.Say("ben", "@writer first over")
	ben.Say("ben", "@writer second over")
	r.Until("both to ask", func() bool { return ana.Count("Budget reached") == 2 })
	ben.Say("ben", "/run plain").Sees("free")
	holds(t, r.Bearer(s.URL+"/alert?wait=1m", "{}").Body, "ops says: look")
	equal(t, r.Model.Count(), 6)
	ana.Press("ana", ana.Card("raises that to $9.00"), "Approve")
	ben.Sees("writer says: first over")
	ben.Sees("writer says: second over")
	spend := rig.JSON[view.Spend](r, "costs")
	equal(t, fmt.Sprint(spend.Total, spend.ByPerson[0].Name, spend.ByPerson[0]), "$8.00ben$7.00")
}

func TestAPersonsCapStopsOnlyThem(t *testing.T) {
	r := start(t, costly)
	r.Configure("budgets: {person: 1, month: 100}")
	r.Exec(0, "run", "--as", "ben", "@writer a")
	holds(t, r.Exec(3, "run", "--as", "ben", "unclassified"), "ben's budget for today")
	r.Exec(0, "run", "--as", "ana", "@writer b")
	equal(t, r.Model.Count(), 2)
}

func TestABudgetNeedsAPrice(t *testing.T) {
	r := start(t, costly)
	r.Configure(fmt.Sprintf("budgets: {day: 5}\nmodels: {default: {provider: openai-compatible, model: m, base_url: %q}}", r.Model.URL))
	holds(t, r.Exec(2, "validate"), "models.default", "price is unknown")
}

// waited fails unless the wait that a run has been through is left out of its last step's time.
func waited(r *rig.Rig, id string) {
	r.T.Helper()
	if steps := show(r, id).Steps; steps[len(steps)-1].WaitedMS == 0 {
		r.T.Error("the wait counts against the step's timeout")
	}
}

func TestAWaitForBudgetIsNoPartOfAStepsTimeout(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(fmt.Sprintf(`
models: {default: {provider: openai-compatible, model: m, base_url: %q, price: {input: 1000000, output: 1000000}}}
budgets: {run: 0.5, from: oncall, quorum: 2}
pipelines:
  p: [{agent: writer, task: One.}, {agent: writer, task: Two., timeout: 1ms}]`, r.Model.URL))
	first := pipeline(r, "p")
	r.Pipe("", "approvals", "approve", first.Waits[0].ID, "--as", "ana")
	equal(t, show(r, first.ID).Status, view.Waiting)
	r.Pipe("", "approvals", "approve", first.Waits[0].ID, "--as", "cat")
	waited(r, first.ID)
}

func TestACapThatIsLiftedAndPutBackAsksAgain(t *testing.T) {
	r := start(t, costly)
	capped := func(usd int) {
		r.Configure(fmt.Sprintf(`
budgets: {run: %d, from: [ana]}
pipelines:
  p:
    - {id: a, agent: ops, task: a}
    - {id: b, agent: ops, task: b}
    - {id: first, question: Ready?, depends_on: []}
    - {id: second, question: More?, depends_on: [b, first]}
    - {id: c, agent: ops, task: c}`, usd))
	}
	capped(1)
	id := pipeline(r, "p").ID
	answer := func() {
		waits := show(r, id).Waits
		r.Pipe("", "approvals", "answer", waits[slices.IndexFunc(waits, func(w view.Wait) bool { return w.Kind == "question" && w.Outcome == "" })].ID, "yes")
	}
	capped(10)
	answer()
	equal(t, r.Model.Count(), 2)
	capped(1)
	answer()
	equal(t, show(r, id).Status, view.Waiting)
}

func TestRaisingACapInTheFileLetsAPausedRunGoOn(t *testing.T) {
	r := start(t, costly, "telegram")
	const steps = "\npipelines: {p: {allow: member, steps: [{agent: writer, task: one}, {agent: writer, task: two}]}}"
	s := r.Start("budgets: {run: 1, from: [ana]}" + steps)
	dm := r.Direct(0, "ana").Say("ana", "/run p")
	dm.Card("Budget reached")
	r.Configure("budgets: {run: 5, from: [ana]}" + steps)
	s.Reload()
	dm.Sees("writer says: two")
}
