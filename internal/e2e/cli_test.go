package e2e

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/rig"
)

func TestTheDemoNeedsNothing(t *testing.T) {
	r := start(t, rig.Obedient)
	holds(t, r.Exec(0, "demo"), "script provider", "Plan: parallel", "Approval needed", "wrote 1.4.2", "1.4.2 is live", "cost $")
}

func TestWithNoFileTheEnvironmentsModelIsUsedAndHelloIsSmall(t *testing.T) {
	t.Parallel()
	for _, variable := range []string{"ANTHROPIC", "OPENAI", "OLLAMA"} {
		t.Run(variable, func(t *testing.T) {
			r := start(t, func(context.Context, *fakemodel.Request) fakemodel.Reply { return fakemodel.Text(`{"reply":"Hello!"}`) })
			holds(t, r.Exec(2, "run", "hello"), "ANTHROPIC_API_KEY")
			r.Env = []string{variable + "_API_KEY=a-key-for-tests", variable + "_BASE_URL=" + r.Model.URL}
			if variable == "OLLAMA" {
				r.Env = []string{"OLLAMA_HOST=" + r.Model.URL, "TUTTI_MODEL=m"}
			}
			equal(t, r.Pipe("", "run", "hello").Stdout, "Hello!\n")
			if equal(t, r.Model.Count(), 1); r.Model.Requests()[0].Size >= 4096 {
				t.Errorf("hello sent %d bytes", r.Model.Requests()[0].Size)
			}
		})
	}
}

func TestTheFourStrategies(t *testing.T) {
	t.Parallel()
	for strategy, want := range map[string]struct{ output, sees, misses string }{
		"single":     {"ops says: part 1", "", ""},
		"parallel":   {"lead says:", "", "part 1\n"},
		"sequential": {"lead says: part 3", "ops says: part 1", ""},
		"pipeline":   {"lead says: part 3", "writer says: part 2", "ops says"},
	} {
		t.Run(strategy, func(t *testing.T) {
			agents := map[string][]string{"single": {"ops"}, "parallel": {"ops", "writer"}}[strategy]
			if agents == nil {
				agents = []string{"ops", "writer", "lead"}
			}
			r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
				if rig.Who(req) == "classifier" {
					return rig.Plan(strategy, agents...)
				}
				return rig.Obedient(ctx, req)
			})
			r.Configure("")
			holds(t, r.Exec(0, "run", "--dry-run", "do it"), "ops")
			equal(t, r.Model.Count(), 1)
			run := rig.JSON[view.Run](r, "run", "do it")
			equal(t, fmt.Sprint(run.Status, " ", run.Strategy, " ", *run.USD > 0), "completed "+strategy+" true")
			holds(t, run.Output, want.output)
			last := asked(r, agents[len(agents)-1])[0].LastText()
			if holds(t, last, "do it", want.sees); want.misses != "" {
				lacks(t, last, want.misses)
			}
		})
	}
}

func TestARunEndsTruthfully(t *testing.T) {
	r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		switch who, text := rig.Who(req), req.LastText(); {
		case who == "classifier" && strings.Contains(text, "ghost"):
			return rig.Plan("single", "ghost")
		case who == "classifier" && strings.Contains(text, "dead"):
			return fakemodel.Reply{Status: http.StatusBadRequest, Error: "no"}
		case who == "classifier":
			return rig.Plan("parallel", "ops", "writer")
		case who == "ops" && strings.Contains(text, "circles"):
			return fakemodel.CallTool("look", "{}")
		case who == "ops":
			return fakemodel.Reply{Chunks: []string{"half an ans"}, Cut: true}
		}
		return rig.Obedient(ctx, req)
	})
	r.Configure(fmt.Sprintf("tools: {look: {run: [echo, same], approval: none}}\nmodels: {default: {provider: openai-compatible, model: m, base_url: %q, retries: 0}}", r.Model.URL))
	for _, words := range []string{"ask the ghost", "it is dead"} {
		run := rig.JSON[view.Run](r, "run", words)
		equal(t, run.Output, "lead says: "+words)
		holds(t, run.Fallback, "classifier")
		equal(t, run.USD, nil)
	}
	partial := rig.JSON[view.Run](r, "run", "both")
	equal(t, partial.Status, view.Partial)
	holds(t, partial.Output, "writer says: part 2")
	lacks(t, r.Exec(1, "run", "--agent", "ops", "go"), "half an ans")
	circling := rig.JSON[view.Run](r, "run", "@ops circles")
	holds(t, circling.Error, "going round in circles")
	equal(t, circling.InputTokens > 0, true)
	holds(t, r.Exec(2, "run", "--agent", "nobody", "go"), "ops, writer")
}

func TestAFallbackModelTakesOver(t *testing.T) {
	var refused atomic.Int32
	r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		if req.Model == "first" {
			refused.Add(1)
			return fakemodel.Reply{Status: http.StatusServiceUnavailable, Error: "overloaded"}
		}
		return rig.Obedient(ctx, req)
	})
	r.Configure(fmt.Sprintf(`models:
  default: {provider: anthropic, model: first, api_key: a-key-for-tests, base_url: %q, retries: 0, fallback: spare}
  spare: {provider: openai, model: second, api_key: a-key-for-tests, base_url: %[1]q}`, r.Model.URL))
	holds(t, r.Exec(0, "run", "@writer hi"), "writer says: hi")
	equal(t, refused.Load(), 1)
}

func TestSignedReasoningGoesBackAndIsNeverShown(t *testing.T) {
	r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		reply := rig.Obedient(ctx, req)
		reply.Thinking = "private thoughts"
		return reply
	})
	r.Configure(deploy + fmt.Sprintf("models: {default: {provider: anthropic, model: m, api_key: a-key-for-tests, base_url: %q}}", r.Model.URL))
	waiting := rig.JSON[view.Run](r, "run", callDeploy("1"))
	lacks(t, waiting.Waits[0].Card+r.Exec(0, "approvals", "approve", waiting.Waits[0].ID, "--as", "ana"), "private thoughts")
	equal(t, asked(r, "ops")[1].Messages[1].Thinking, "private thoughts")
}

func TestChatTakesApprovalsAtThePrompt(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure("tools:" + deployTool + "    approval: {from: [operator]}")
	o := r.Pipe(strings.Join([]string{"/agents", callDeploy("1"), "y", callDeploy("2"), "no, not today", "@writer bye"}, "\r\n"), "chat")
	holds(t, o.Stdout, "@ops", "Approve? [y/N]", "ops got: 1 is out", "who said: not today", "writer says: bye")
	ran(r, "deploy 1")
}

func TestABadFileIsReportedWhole(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure("tools:\n  deploy:\n    run: [x, {version}]\n    aproval: none")
	holds(t, r.Exec(2, "validate"), "tutti.yaml:3", `"{version}"`, "tutti.yaml:4", "approval")
	holds(t, r.Exec(2, "serve"), "tutti.yaml:3")
}

func TestDoctorNamesTheFix(t *testing.T) {
	r := start(t, rig.Obedient, "telegram", "slack", "discord")
	r.Configure("tools: {gone: {run: [./missing.sh], approval: none}, blind: {run: [echo], preview: [./unseen.sh], approval: {from: ana}}}")
	holds(t, r.Exec(1, "doctor"), "✗ tool blind", "✓ model default", "✓ telegram", "✓ slack", "✓ discord", "✗ tool gone", "chmod +x")
	holds(t, r.Exec(0, "export", "slack-manifest"), "/tutti")
}

func TestAWaitingRunPrintsACommandThatAnswersIt(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure("pipelines: {ask: [{question: Why}], sign: [{approval: {text: Go, from: [oncall]}}]}")
	for _, c := range []struct{ args, from, hint string }{
		{"ask", "operator or admin", "answer ID TEXT"},
		{"ask --as ben", "ben or operator or admin", "answer ID TEXT --as ben"},
		{"sign --as ben", "oncall", "approve ID --as NAME"},
	} {
		said := r.Exec(3, strings.Fields("run --pipeline "+c.args)...)
		id := regexp.MustCompile(`ID (\w+)`).FindStringSubmatch(said)[1]
		holds(t, said, "Waiting for "+c.from+": tutti approvals "+strings.Replace(c.hint, "ID", id, 1)+"\n")
	}
}

func TestAnUnknownShellGetsNoCompletions(t *testing.T) {
	r := start(t, rig.Obedient)
	holds(t, r.Exec(0, "completion", "bash"), "__start_tutti")
	holds(t, r.Exec(2, "completion", "tcsh"), "tcsh")
}

func TestInitDropsNoFlag(t *testing.T) {
	r := start(t, rig.Obedient)
	for _, flag := range []string{"--person", "--user-id", "--notify"} {
		holds(t, r.Exec(2, "init", flag, "1"), "--channel")
	}
}

func TestAMistypedHeadIsNotABrokenChain(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure("")
	r.Exec(0, "controls", "pause")
	head := rig.JSON[view.Verification](r, "audit", "verify").Head
	r.Exec(0, "audit", "verify", "--head", strings.ToUpper(head))
	holds(t, r.Exec(2, "audit", "verify", "--head", head[:12]), "64")
}
