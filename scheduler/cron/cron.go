// Package cron fires scheduled jobs durably: each tick starts one run, in
// whichever process gets to it, and downtime is made up for by one late run.
package cron

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/schedule"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

const (
	queue = "cron"
	// lateAfter is the delay past which a run is marked late.
	lateAfter = time.Minute
)

// Cron is safe for concurrent use.
type Cron struct {
	Store store.Store
	Team  func() *team.Team
	// Start stores a run once for each key, with whatever with adds.
	Start func(ctx context.Context, req run.Request, key string, with func(tx *store.Tx, id string)) (string, error)
	// Missed adds to a batch the report that a job did not run.
	Missed func(tx *store.Tx, job Job, why string)
	Log    zerolog.Logger
}

// clock is how far a job's schedule has been followed.
type clock struct {
	Schedule string    `json:"schedule"`
	Tick     time.Time `json:"tick"`
}

// Last is a job's latest run, and the latest one that had an output.
type Last struct {
	Run     string    `json:"run"`
	Started time.Time `json:"started"`
	Open    bool      `json:"open,omitempty"`
	Output  string    `json:"output,omitempty"`
	Time    time.Time `json:"time,omitzero"`
}

func clockKey(name string) string { return "cron/clock/" + name }
func lastKey(name string) string  { return "cron/last/" + name }

// Sync has the file's jobs looked at anew. Call it at start and after a reload.
func (c *Cron) Sync(ctx context.Context) error {
	tx := store.Begin(ctx, c.Store)
	for name := range c.Team().Cron {
		tx.Task(store.Wake, queue, name, time.Now())
	}
	return tx.Commit()
}

// Serve fires jobs until ctx ends.
func (c *Cron) Serve(ctx context.Context) {
	const batch = 64
	var names []string
	// A job that is claimed must be seen through, or it would wait for this process to end.
	steady := context.WithoutCancel(ctx)
	for ctx.Err() == nil {
		claimed, err := c.Store.Claim(steady, queue, batch)
		var failed []string
		for _, name := range slices.Compact(slices.Sorted(slices.Values(append(names, claimed...)))) {
			err := store.Update(steady, c.Store, func(tx *store.Tx) error { return c.tick(steady, tx, name, time.Now()) })
			if err != nil {
				c.Log.Error().Err(err).Str("job", name).Msg("cannot start the job; trying again")
				failed = append(failed, name)
			}
		}
		var again <-chan time.Time
		if names = failed; err != nil || len(failed) > 0 {
			again = time.After(time.Second)
		} else if len(claimed) == batch {
			continue
		}
		select {
		case <-c.Store.Due(queue):
		case <-again:
		case <-ctx.Done():
		}
	}
	tx := store.Begin(steady, c.Store)
	for _, name := range names {
		tx.Task(store.Release, queue, name, time.Now())
	}
	_ = tx.Commit() // Closing the store gives them up too.
}

// tick starts a job if it is due, and sets its timer. A crash between the two
// starts nothing twice, since the tick is the run's de-duplication key.
func (c *Cron) tick(ctx context.Context, tx *store.Tx, name string, now time.Time) error {
	job, err := c.Job(ctx, name)
	if errors.Is(err, ErrNoJob) {
		tx.Delete(clockKey(name))
		tx.Task(store.Release, queue, name, time.Time{})
		return nil
	}
	if err != nil {
		return err
	}
	var at clock
	record := tx.Load(clockKey(name), &at)
	if at.Schedule != job.spec() {
		at = clock{Schedule: job.spec(), Tick: now}
	}
	if due := job.Next(at.Tick); !due.IsZero() && !due.After(now) {
		var late time.Time
		if at.Tick = due; now.Sub(due) > lateAfter || !job.Next(due).After(now) {
			at.Tick, late = now, due
		}
		_, err := c.start(ctx, job, fmt.Sprint("cron:", name, ":", due.Unix()), late)
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			c.Missed(tx, job, refusal.Error())
		} else {
			tx.Fail(err)
		}
	}
	tx.Replace(record, tx.Encode(at)) // A replica that was paused must not set the clock back.
	tx.Task(store.Release, queue, name, job.Next(at.Tick))
	return nil
}

// Refusal is a reason not to run that trying again would not mend.
type Refusal struct{ Err error }

func (r *Refusal) Error() string { return r.Err.Error() }
func (r *Refusal) Unwrap() error { return r.Err }

// RunNow starts a job out of turn.
func (c *Cron) RunNow(ctx context.Context, name string) (string, error) {
	job, err := c.Job(ctx, name)
	if err != nil {
		return "", err
	}
	return c.start(ctx, job, "", time.Time{})
}

func (c *Cron) start(ctx context.Context, job Job, key string, late time.Time) (string, error) {
	last, err := c.Last(ctx, job.Name)
	if err != nil {
		return "", err
	}
	req, err := c.request(job, last)
	if err != nil {
		return "", &Refusal{err}
	}
	req.Late = late
	return c.Start(ctx, req, key, func(tx *store.Tx, id string) {
		var last Last
		record := tx.Load(lastKey(job.Name), &last)
		if last.Open {
			tx.Fail(&Refusal{fmt.Errorf("its last run has not ended (%s)", last.Run)})
		}
		last.Run, last.Started, last.Open = id, time.Now(), true
		tx.Replace(record, tx.Encode(last))
	})
}

func (c *Cron) request(job Job, last Last) (run.Request, error) {
	req := run.Request{By: job.By, Text: job.Task, Job: job.Name, Chat: job.Chat, Conversation: job.Chat, Private: job.Private}
	if job.Task != "" {
		if last.Output != "" {
			req.Quoted = "The last run, at " + last.Time.Format(time.RFC3339) + ", said:\n" + last.Output
		}
		return req, nil
	}
	when, err := schedule.Parse(job.Schedule, job.Timezone)
	if err != nil {
		return req, err
	}
	t, zone := c.Team(), when.Zone()
	previous := map[string]any{"output": last.Output, "time": ""}
	if !last.Time.IsZero() {
		previous["time"] = last.Time.In(zone).Format(time.RFC3339)
	}
	vars := map[string]any{"now": time.Now().In(zone).Format(time.RFC3339), "last": previous}
	scope := plan.Params(nil).Scope(vars)
	configured := t.Cron[job.Name]
	switch req.Plan = t.JobPlan(job.Name); {
	case req.Plan == nil:
		req.Text, err = plan.Fill(configured.Message, scope)
	case configured.Pipeline == "":
		req.Vars = vars
	default:
		if req.Vars, err = plan.FillValues(configured.Vars, scope); err == nil {
			req.Vars, err = req.Plan.Inputs.Check(req.Vars)
		}
	}
	return req, err
}

// Ended adds the end of a job's run to the batch that finishes it.
func Ended(tx *store.Tx, s *run.State) {
	last := Last{Run: s.ID, Started: s.Root.Began}
	var before Last
	tx.Load(lastKey(s.Request.Job), &before)
	if last.Output, last.Time = before.Output, before.Time; s.Root.Result.OK() {
		last.Output, last.Time = s.Root.Result.Output, s.Root.Began
	}
	tx.Save(lastKey(s.Request.Job), last)
}

// Last returns what is known of a job's earlier runs.
func (c *Cron) Last(ctx context.Context, name string) (last Last, err error) {
	_, err = store.Load(ctx, c.Store, lastKey(name), &last)
	return last, err
}
