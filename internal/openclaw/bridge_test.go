package openclaw_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tutti/tutti/gateway"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakeopenclaw"
	"github.com/tutti/tutti/team"
)

const bridged = `
listen: 127.0.0.1:0
models:
  default: {provider: openai-compatible, model: unused, base_url: "http://127.0.0.1:1/v1"}
  claw: {provider: openclaw, base_url: "%s", api_key: %s, price: {input: 1, output: 2}, %s}
principal: {id: lead, soul: You lead.}
specialists:
  - {id: ops, soul: You run production., model: claw, tools: [shell]}
  - {id: writer, soul: You write., model: claw}
pipelines:
  pair:
    - {id: look, agent: ops, task: Look around.}
    - {id: tell, agent: writer, task: "Report: {look.output}"}
`

const gated = "approval: {from: [operator]}"

// bridge is a gateway whose specialists are on OpenClaw.
type bridge struct {
	*testing.T
	*gateway.Client
	gateway *gateway.Gateway
	ctx     context.Context
	log     *lines
}

type lines struct {
	sync.Mutex
	text strings.Builder
}

func (l *lines) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(p)
}

func (l *lines) count(part string) int {
	l.Lock()
	defer l.Unlock()
	return strings.Count(l.text.String(), part)
}

func parse(t *testing.T, config string) *team.Team {
	t.Helper()
	loaded, err := team.Parse([]byte(config), team.Source{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func open(t *testing.T, loaded *team.Team) bridge {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	log := &lines{}
	g, err := gateway.Open(loaded, gateway.Options{Log: log, Server: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		_ = g.Close(ctx)
	})
	return bridge{t, g.Operator(), g, ctx, log}
}

func withFake(t *testing.T, settings string, ops fakeopenclaw.Agent) (bridge, *fakeopenclaw.Server) {
	t.Helper()
	fake := fakeopenclaw.New(t, map[string]fakeopenclaw.Agent{"ops": ops, "writer": func(r *fakeopenclaw.Run) (string, error) { return r.Message, nil }})
	return open(t, parse(t, fmt.Sprintf(bridged, fake.URL, fakeopenclaw.Token, settings))), fake
}

func (b bridge) start(r gateway.Request) string {
	b.Helper()
	id, err := b.Start(b.ctx, r)
	if err != nil {
		b.Fatal(err)
	}
	return id
}

func (b bridge) until(id string, types ...string) view.Event {
	b.Helper()
	for e, err := range b.Events(b.ctx, id, 0) {
		if err != nil {
			b.Fatal(err)
		}
		if strings.Contains(strings.Join(types, " "), e.Type) {
			return e
		}
	}
	b.Fatalf("the run ended with no event of %v", types)
	return view.Event{}
}

func (b bridge) ends(id string, status view.Status, text string) view.Run {
	b.Helper()
	r := *b.until(id, view.RunFinished).Run
	if r.Status != status || !strings.Contains(r.Output+r.Error, text) {
		b.Fatalf("got %s with %q and %q, want %s with %q", r.Status, r.Output, r.Error, status, text)
	}
	return r
}

func (b bridge) asked(id, command string) view.Wait {
	b.Helper()
	r := b.until(id, view.RunStalled, view.RunFinished).Run
	if len(r.Waits) != 1 || r.Waits[0].Calls[0].Args["command"] != command {
		b.Fatalf("it waits for %+v, having said %q %q", r.Waits, r.Output, r.Error)
	}
	return r.Waits[0]
}

func (b bridge) answer(w view.Wait, option string) {
	b.Helper()
	if _, err := b.Answer(b.ctx, w.ID, option, ""); err != nil {
		b.Fatal(err)
	}
}

var task = gateway.Request{Agent: "ops", Message: "/reset the disk"}

func asks(commands ...string) fakeopenclaw.Agent {
	return func(r *fakeopenclaw.Run) (said string, _ error) {
		for _, command := range commands {
			said += fmt.Sprintf("%s=%v ", command, r.Ask(command))
		}
		return said, nil
	}
}

func TestSessionsFollowConversations(t *testing.T) {
	long := strings.Repeat("word ", 2000) + "end"
	b, fake := withFake(t, "", func(*fakeopenclaw.Run) (string, error) { return long, nil })
	for _, conversation := range []string{"a", "a", "b"} {
		request := task
		request.Conversation = conversation
		if r := b.ends(b.start(request), view.Completed, long); r.InputTokens != 120 || *r.USD != 134e-6 {
			t.Errorf("it cost %+v", r.Cost)
		}
	}
	runs := fake.Started()
	if len(runs) != 3 || runs[0].Session != runs[1].Session || runs[0].Session == runs[2].Session {
		t.Fatalf("the runs are %+v", runs)
	}
	if r := runs[0]; r.Owner || r.Message[0] == '/' || !strings.Contains(r.Message, task.Message) || !strings.Contains(r.System, "You run production.") {
		t.Errorf("the first run is %+v", r)
	}
	if !strings.Contains(runs[1].Message, "Earlier in the chat") || fake.Devices() != 1 {
		t.Errorf("a follow-up says %.80q, from one of %d devices", runs[1].Message, fake.Devices())
	}
}

func TestStreamsAndOutlivesABrokenConnection(t *testing.T) {
	seen := make(chan struct{})
	b, fake := withFake(t, "", func(r *fakeopenclaw.Run) (string, error) {
		// Text is live only, so it goes on changing until the test has seen some.
		for i := 0; ; i++ {
			select {
			case <-seen:
				return "half and half", nil
			case <-time.After(time.Millisecond):
				r.Write(fmt.Sprint("half and ", i))
			}
		}
	})
	id := b.start(task)
	if e := b.until(id, view.TextWritten); !strings.HasPrefix(e.Text, "half") {
		t.Errorf("it streamed %q", e.Text)
	}
	fake.Drop()
	close(seen)
	b.ends(id, view.Completed, "half and half")
	if len(fake.Started()) != 1 || b.log.count("OpenClaw connected") != 2 || b.log.count("OpenClaw disconnected") != 1 {
		t.Errorf("%d runs started, and the log says %s", len(fake.Started()), &b.log.text)
	}
}

func TestApprovalsPassTheGate(t *testing.T) {
	b, fake := withFake(t, gated, asks("df", "rm"))
	id := b.start(task)
	first := b.asked(id, "df")
	fake.Drop()
	b.answer(first, "approve")
	b.answer(b.asked(id, "rm"), "deny")
	b.ends(id, view.Completed, "df=true rm=false")
	if runs := fake.Started(); len(runs) != 1 || runs[0].Owner {
		t.Errorf("the runs are %+v", runs)
	}
}

func TestWithoutAPolicyNothingIsApproved(t *testing.T) {
	b, _ := withFake(t, "", asks("rm"))
	b.ends(b.start(task), view.Completed, "rm=false")
}

func TestAnApprovalOutlivesOurRestart(t *testing.T) {
	b, fake := withFake(t, gated, asks("df"))
	id := b.start(task)
	w := b.asked(id, "df")
	if err := b.gateway.Close(b.ctx); err != nil {
		t.Fatal(err)
	}
	b = open(t, b.gateway.Team())
	b.answer(w, "approve")
	b.ends(id, view.Completed, "df=true")
	if len(fake.Started()) != 1 || fake.Devices() != 2 {
		t.Errorf("%d runs started, from %d devices", len(fake.Started()), fake.Devices())
	}
}

func TestItsRestartRepeatsOnlyWorkThatAskedForNothing(t *testing.T) {
	working := make(chan *fakeopenclaw.Run)
	var first sync.Once
	b, fake := withFake(t, gated, func(r *fakeopenclaw.Run) (string, error) {
		lost := false
		if first.Do(func() { lost = true }); lost || strings.Contains(r.Message, "deploy") && r.Ask("deploy") {
			working <- r
			<-r.Done()
		}
		return "all well", nil
	})
	id := b.start(gateway.Request{Pipeline: "pair"})
	<-working
	fake.Restart()
	b.ends(id, view.Completed, "Report: all well")

	id = b.start(gateway.Request{Agent: "ops", Message: "deploy"})
	b.answer(b.asked(id, "deploy"), "approve")
	<-working
	fake.Restart()
	b.ends(id, view.Failed, "check what it did")
	if n := len(fake.Started()); n != 4 {
		t.Errorf("%d runs started", n)
	}
}

func TestARunThatItFailedToBeginStartsAgain(t *testing.T) {
	for failures, want := range map[int32]view.Status{7: view.Completed, 8: view.Failed} {
		var started atomic.Int32
		b, _ := withFake(t, gated, func(*fakeopenclaw.Run) (string, error) {
			if started.Add(1) <= failures {
				return "", errors.New("the session changed while starting work | SESSION_WORK_START_CHANGED")
			}
			return "all well", nil
		})
		if b.ends(b.start(task), want, ""); started.Load() != 8 {
			t.Errorf("%d runs started", started.Load())
		}
	}
}

func TestCancellingStopsTheRunThere(t *testing.T) {
	for _, waiting := range []bool{false, true} {
		started := make(chan *fakeopenclaw.Run, 1)
		b, _ := withFake(t, gated, func(r *fakeopenclaw.Run) (string, error) {
			if started <- r; waiting && r.Ask("rm") {
				t.Error("the command ran")
			}
			<-r.Done()
			return "", nil
		})
		id := b.start(task)
		r := <-started
		if waiting {
			b.asked(id, "rm")
		}
		if err := b.Cancel(b.ctx, id); err != nil {
			t.Fatal(err)
		}
		b.ends(id, view.Cancelled, "")
		select {
		case <-r.Done():
		case <-b.ctx.Done():
			t.Fatal("the run was left going")
		}
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	fake := fakeopenclaw.New(t, map[string]fakeopenclaw.Agent{
		"ops": func(*fakeopenclaw.Run) (string, error) { return "", errors.New("out of credit") },
		"slow": func(r *fakeopenclaw.Run) (string, error) {
			<-r.Done()
			return "", nil
		},
	})
	for want, settings := range map[string][2]string{
		"out of credit":         {fakeopenclaw.Token, ""},
		"token mismatch":        {"another-token", ""},
		`unknown agent id "no"`: {fakeopenclaw.Token, "model: no"},
		"no answer within 50ms": {fakeopenclaw.Token, "model: slow, timeout: 50ms"},
	} {
		b := open(t, parse(t, fmt.Sprintf(bridged, fake.URL, settings[0], settings[1])))
		b.ends(b.start(task), view.Failed, want)
	}
}
