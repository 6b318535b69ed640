package rig

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/tutti/tutti/internal/fake/fakemodel"
)

var speaker = regexp.MustCompile(`You are (.+?) on the team`)

// Who names the caller of a model: an agent's name, classifier or summary.
func Who(req *fakemodel.Request) string {
	if strings.Contains(string(req.Schema), `"strategy"`) {
		return "classifier"
	}
	if m := speaker.FindStringSubmatch(req.System); m != nil {
		return m[1]
	}
	return "summary"
}

// Task is the last paragraph of an agent's prompt, which is where its task stands.
func Task(req *fakemodel.Request) string {
	text := req.LastText()
	return strings.TrimSpace(text[max(0, strings.LastIndex(text, "\n\n")):])
}

// Plan is a classifier's answer, with a step for each agent.
func Plan(strategy string, agents ...string) fakemodel.Reply {
	var steps []string
	for i, agent := range agents {
		steps = append(steps, fmt.Sprintf(`{"id":"s%d","agent":%q,"task":"part %[1]d","depends_on":[]}`, i+1, agent))
	}
	return fakemodel.Text(fmt.Sprintf(`{"reason":"It fits.","strategy":%q,"steps":[%s]}`, strategy, strings.Join(steps, ",")))
}

var order = regexp.MustCompile(`(?m)^call (\S+)(?: (\{.*\}))?$`)

// Obedient is a model that does as its task says. Each line "call TOOL {ARGS}" is a
// call, whose results it then reports. Any other task is repeated after its name.
// As a classifier, it gives every message to the principal.
func Obedient(_ context.Context, req *fakemodel.Request) fakemodel.Reply {
	who := Who(req)
	if who == "classifier" {
		return fakemodel.Text(`{"strategy":"single","steps":[{"id":"a","agent":"lead"}]}`)
	}
	if results := req.Results(); len(results) > 0 {
		text := who + " got:"
		for _, r := range results {
			text += " " + r.Text
		}
		return fakemodel.Text(text)
	}
	var calls []fakemodel.Call
	for _, m := range order.FindAllStringSubmatch(Task(req), -1) {
		calls = append(calls, fakemodel.Call{Name: m[1], Args: m[2]})
	}
	if calls != nil {
		return fakemodel.Reply{Chunks: []string{"You asked for it."}, Calls: calls}
	}
	return fakemodel.Text(who + " says: " + Task(req))
}

// Gated is Obedient, except that an agent's task with "slowly" in it waits until open is closed.
func Gated(open <-chan struct{}) fakemodel.Handler {
	return func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		if strings.Contains(Task(req), "slowly") && Who(req) != "classifier" {
			select {
			case <-open:
			case <-ctx.Done():
			}
		}
		return Obedient(ctx, req)
	}
}
