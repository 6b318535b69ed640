package cron

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/schedule"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/team"
)

const madePrefix = "cron/made/"

// ErrNoJob means that no job has that name.
var ErrNoJob = errors.New("no such job")

// Job is a job from the file, or one that a person made in chat. Only the second
// kind has a Task, and it runs with that person's rights.
type Job struct {
	Name     string     `json:"name"`
	Schedule string     `json:"schedule"`
	Timezone string     `json:"timezone"`
	By       run.Caller `json:"by"`
	Task     string     `json:"task"`
	Chat     string     `json:"chat"`
	Private  bool       `json:"private,omitempty"`
}

func fromFile(name string, j team.Job) Job {
	return Job{Name: name, Schedule: j.Schedule, Timezone: j.Timezone, Chat: j.Notify, By: run.Caller{Via: run.ViaCron, ID: name}}
}

func (j Job) spec() string { return j.Timezone + " " + j.Schedule }

// Next is the job's first tick after t.
func (j Job) Next(t time.Time) time.Time {
	s, err := schedule.Parse(j.Schedule, j.Timezone)
	if err != nil {
		return time.Time{} // It was checked when the job was made.
	}
	return s.Next(t)
}

// Job returns a job by name.
func (c *Cron) Job(ctx context.Context, name string) (job Job, err error) {
	if j, ok := c.Team().Cron[name]; ok {
		return fromFile(name, j), nil
	}
	record, err := store.Load(ctx, c.Store, madePrefix+name, &job)
	if err == nil && record.Version == 0 {
		err = ErrNoJob
	}
	return job, err
}

// Jobs returns every job, those from the file first.
func (c *Cron) Jobs(ctx context.Context) ([]Job, error) {
	var jobs []Job
	configured := c.Team().Cron
	for _, name := range slices.Sorted(maps.Keys(configured)) {
		jobs = append(jobs, fromFile(name, configured[name]))
	}
	for item, err := range store.Scan[Job](ctx, c.Store, store.Range{Prefix: madePrefix}) {
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, item.Value)
	}
	return jobs, nil
}

// Remove deletes a job that was made in chat.
func (c *Cron) Remove(ctx context.Context, name string) error {
	tx := store.Begin(ctx, c.Store)
	tx.Delete(madePrefix + name)
	tx.Delete(lastKey(name))
	tx.Task(store.Wake, queue, name, time.Now())
	return tx.Commit()
}
