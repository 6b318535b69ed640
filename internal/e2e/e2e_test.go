// Package e2e tests the built binary as its users meet it. With
// TUTTI_TEST_STORE=redis the same tests run on Redis.
package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakechat"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func start(t *testing.T, handler fakemodel.Handler, platforms ...string) *rig.Rig {
	t.Parallel()
	return rig.New(t, handler, platforms...)
}

func onEachPlatform(t *testing.T, handler fakemodel.Handler, test func(*testing.T, *rig.Rig)) {
	t.Parallel()
	for _, name := range rig.Platforms {
		t.Run(name, func(t *testing.T) { test(t, start(t, handler, name)) })
	}
}

// deployTool notes each start in the file "ran". While a file hold-VERSION exists, it keeps running.
const deployTool = `
  deploy:
    description: Deploy a version.
    run: [sh, -c, 'echo "deploy $1" >> ran; while [ -e "hold-$1" ]; do sleep 0.02; done; echo "$1 is out"', --, "{version}"]
    params: {version: string}
`

const deploy = "tools:" + deployTool + "    approval: {from: [oncall]}\n"

func callDeploy(version string) string { return `@ops call deploy {"version":"` + version + `"}` }

func ran(r *rig.Rig, want ...string) {
	r.T.Helper()
	if got := strings.TrimSpace(r.Read("ran")); got != strings.Join(want, "\n") {
		r.T.Fatalf("the tools ran %q, not %q", got, want)
	}
}

func waitRan(r *rig.Rig, line string) {
	r.T.Helper()
	r.Until(line, func() bool { return strings.Contains(r.Read("ran"), line+"\n") })
}

func release(r *rig.Rig, version string) { r.Must(os.Remove(r.Dir + "/hold-" + version)) }

func holds(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func lacks(t testing.TB, text string, unwanted ...string) {
	t.Helper()
	for _, part := range unwanted {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

var cardID = regexp.MustCompile(`ID (\w{8})`)

func idOf(card fakechat.Message) string { return cardID.FindStringSubmatch(card.Text)[1] }

// asked returns the requests that one caller has made of the model.
func asked(r *rig.Rig, who string) (requests []*fakemodel.Request) {
	for _, req := range r.Model.Requests() {
		if rig.Who(req) == who {
			requests = append(requests, req)
		}
	}
	return requests
}

func show(r *rig.Rig, id string) view.Run { return rig.JSON[view.Run](r, "runs", "show", id) }

func ended(r *rig.Rig, id string) (run view.Run) {
	r.T.Helper()
	r.Until("the end of "+id, func() bool { run = show(r, id); return run.Status.Over() })
	return run
}

func pipeline(r *rig.Rig, name string, vars ...string) view.Run {
	r.T.Helper()
	args := []string{"run", "--pipeline", name}
	for _, v := range vars {
		args = append(args, "--var", v)
	}
	return rig.JSON[view.Run](r, args...)
}
