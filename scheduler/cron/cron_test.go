package cron

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/store/sqlite"
	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/team"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newCron(t *testing.T, jobs string) *Cron {
	t.Helper()
	loaded := must(team.Parse([]byte("models: {default: {provider: script, script: r}}\nprincipal: {id: lead, soul: Lead.}\ncron: {"+jobs+"}"), team.Source{}))
	db := must(sqlite.Open(t.TempDir(), sqlite.Options{}))
	t.Cleanup(func() { _ = db.Close() })
	return &Cron{Store: db, Team: func() *team.Team { return loaded }}
}

func TestNowIsInTheJobsZone(t *testing.T) {
	for keys, offset := range map[string]string{
		"schedule: 0 8 * * *, timezone: utc":        "Z",
		"schedule: 0 8 * * *, timezone: Asia/Tokyo": "+09:00",
		"schedule: CRON_TZ=Asia/Tokyo 0 8 * * *":    "+09:00",
	} {
		c := newCron(t, "j: {message: '{now}', "+keys+"}")
		c.Start = func(_ context.Context, req run.Request, _ string, _ func(*store.Tx, string)) (string, error) {
			if !strings.HasSuffix(req.Text, offset) {
				t.Errorf("with %s, now is %s", keys, req.Text)
			}
			return "", nil
		}
		must(c.RunNow(t.Context(), "j"))
	}
}

func TestNoIntervalIsMadeInChat(t *testing.T) {
	for _, line := range []string{"@every 1s", "@EVERY 1s", " @every 1s", "TZ=UTC @every 1s"} {
		if _, err := (Tool{}).Prepare(map[string]any{"cron": line, "task": "Report."}); err == nil {
			t.Errorf("%q was taken", line)
		}
	}
}

// maker returns a function that makes a job for a person in a chat.
func maker(t *testing.T, c *Cron) func(key, task string) error {
	t.Helper()
	tx := store.Begin(t.Context(), c.Store)
	accepted := run.Event{Type: run.Accepted, Request: &run.Request{Chat: "telegram:1", By: run.Caller{Person: "ana", Via: "telegram", ID: "1"}}}
	tx.Appends = []store.Append{{Stream: run.Stream("r"), Entries: [][]byte{tx.Encode(&accepted)}}}
	if err := tx.Commit(); err != nil {
		t.Fatal(err)
	}
	return func(key, task string) error {
		args := must(Tool{}.Prepare(map[string]any{"cron": "0 8 * * *", "task": task}))
		_, err := Tool{Store: c.Store}.Run(t.Context(), tool.Call{Run: "r", Key: key, Args: args})
		return err
	}
}

func TestAJobNeverReplacesItsNamesake(t *testing.T) {
	var first, second string
	for i, seen := 0, map[string]string{}; first == ""; i++ {
		second = strconv.Itoa(i)
		short := run.Hash(second)[:6]
		first, seen[short] = seen[short], second
	}
	c := newCron(t, "")
	schedule := maker(t, c)
	for _, key := range []string{first, second, first, second} {
		if err := schedule(key, "Task "+key); err != nil {
			t.Fatal(err)
		}
	}
	if jobs := must(c.Jobs(t.Context())); len(jobs) != 2 {
		t.Errorf("got %+v", jobs)
	}
}

func TestARerunDoesNotCountAgainstTheLimit(t *testing.T) {
	schedule := maker(t, newCron(t, ""))
	for i := range maxMade {
		if err := schedule(strconv.Itoa(i), "Report."); err != nil {
			t.Fatal(err)
		}
	}
	if again, another := schedule("0", "Report."), schedule("another", "Report."); again != nil || another == nil {
		t.Errorf("a rerun gave %v, and one more %v", again, another)
	}
}
