package gateway

import (
	"testing"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/service"
)

func TestRetentionKeepsWhatIsStillNeeded(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "{from: ben}")
	w.deploy = func(map[string]any) {}
	w.start(0, false)
	brief := w.team()
	brief.Limits.Retention.Duration = time.Hour
	w.must(w.Reload(w.ctx, brief))
	c := w.Operator()
	finished, err := c.Do(w.ctx, Request{Agent: "writer", Message: "hi", Key: "once"})
	w.must(err)
	waiting, err := c.Start(w.ctx, Request{Agent: "ops", Message: "ship", Files: []File{{"log.txt", []byte("needed later")}}})
	w.must(err)
	wait, _ := w.nextWait(waiting)
	unheard, _, err := w.service.Start(w.ctx, service.Order{Agent: "writer", By: c.by, Text: "hi", Chat: "telegram:1"})
	w.must(err)
	for tick := time.Tick(time.Millisecond); len(must(w.Undelivered(w.ctx, 1))) == 0; <-tick {
		w.must(w.ctx.Err())
	}
	repeats := func() bool {
		return must(c.Start(w.ctx, Request{Agent: "writer", Message: "hi", Key: "once"})) == finished.ID
	}

	w.must(w.service.Sweep(w.ctx, time.Now().AddDate(0, 0, 6)))
	if _, err := c.Run(w.ctx, finished.ID); view.CodeOf(err) != view.NotFound || !repeats() {
		t.Errorf("after six days the run should be gone and its key kept: %v", err)
	}
	w.must(w.service.Sweep(w.ctx, time.Now().AddDate(1, 0, 0)))
	if repeats() || len(must(c.Run(w.ctx, unheard)).Undelivered) != 1 || len(must(c.Audit(w.ctx, view.AuditFilter{}))) != 1 {
		t.Error("after a year the key should be gone, and the undelivered message and the audit trail kept")
	}
	must(w.as("ben").Answer(w.ctx, wait.ID, "approve", ""))
	if w.nextWait(waiting); must(c.Run(w.ctx, waiting)).Status != view.Completed {
		t.Errorf("the waiting run ended as %v", must(c.Run(w.ctx, waiting)).Steps)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestARetryOutlivesItsParentWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "{from: ben}")
	w.deploy = func(map[string]any) {}
	w.start(0, false)
	c := w.Operator()
	first := must(c.Start(w.ctx, Request{Agent: "ops", Message: "ship", Files: []File{{"log.txt", []byte("needed later")}}}))
	w.nextWait(first)
	w.must(c.Cancel(w.ctx, first))
	var between time.Time // Ids tell the time to the millisecond.
	for tick := time.Tick(time.Millisecond); between.IsZero() || time.Now().Before(between); <-tick {
		if r := must(c.Run(w.ctx, first)); r.Status.Over() {
			between = r.Ended.Add(2 * time.Millisecond)
		}
	}
	retry := must(c.Retry(w.ctx, first))
	wait, _ := w.nextWait(retry)

	w.must(w.service.Sweep(w.ctx, between.AddDate(0, 0, 8)))
	if _, err := c.Retry(w.ctx, first); view.CodeOf(err) != view.Conflict {
		t.Errorf("a second retry, a week later: %v", err)
	}
	w.must(w.service.Sweep(w.ctx, between.Add(w.Team().Limits.Retention.Duration-time.Millisecond)))
	if _, err := c.Run(w.ctx, first); view.CodeOf(err) != view.NotFound {
		t.Errorf("the parent should be gone: %v", err)
	}
	must(w.as("ben").Answer(w.ctx, wait.ID, "approve", ""))
	if w.nextWait(retry); must(c.Run(w.ctx, retry)).Status != view.Completed {
		t.Errorf("the retry ended with %q", must(c.Run(w.ctx, retry)).Error)
	}
}
