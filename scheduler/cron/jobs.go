package cron

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/schedule"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

const (
	madePrefix = "cron/made/"
	// maxMade is how many jobs one person can make in chat.
	maxMade = 50
)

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

// Tool makes a job for whoever asked, in the chat where they asked. It is a tool
// so that their confirmation is an approval like any other.
type Tool struct {
	Name  string
	Store store.Store
}

var toolParams = plan.Params{
	"cron":     {Description: "A five-field cron line."},
	"timezone": {Description: "An IANA time zone.", Default: "UTC"},
	"task":     {Description: "What to do each time."},
}

// Spec describes the tool.
func (t Tool) Spec() tool.Spec {
	return tool.Spec{Name: t.Name, Description: "Have a task done on a schedule, with the result posted in this chat.", Schema: toolParams.Schema()}
}

// Prepare checks the schedule.
func (Tool) Prepare(args map[string]any) (map[string]any, error) {
	args, err := toolParams.Check(args)
	if err != nil {
		return nil, err
	}
	if line := args["cron"].(string); strings.HasPrefix(line, "@every") || strings.TrimSpace(args["task"].(string)) == "" {
		return nil, errors.New("it needs a five-field cron line and a task")
	}
	_, err = schedule.Parse(args["cron"].(string), args["timezone"].(string))
	return args, err
}

// Run stores the job. Its name comes from the call's key, so a rerun adds no other.
func (t Tool) Run(ctx context.Context, call tool.Call) (tool.Result, error) {
	s, err := run.Load(ctx, t.Store, call.Run)
	if err != nil {
		return tool.Result{}, err
	}
	req := s.Request
	if req.Chat == "" || req.By.IsTrigger() || req.Job != "" {
		return tool.Result{}, errors.New("only a person in a chat can make a schedule")
	}
	job := Job{
		Name: "job-" + run.Hash(call.Key)[:6], By: req.By, Chat: req.Chat, Private: req.Private,
		Schedule: call.Args["cron"].(string), Timezone: call.Args["timezone"].(string), Task: call.Args["task"].(string),
	}
	owned := 0
	for item, err := range store.Scan[Job](ctx, t.Store, store.Range{Prefix: madePrefix}) {
		if err != nil {
			return tool.Result{}, err
		}
		if item.Value.By.Identity() == req.By.Identity() {
			owned++
		}
	}
	if owned >= maxMade {
		return tool.Result{}, fmt.Errorf("one person can have %d schedules; remove one first", maxMade)
	}
	now := time.Now()
	tx := store.Begin(ctx, t.Store)
	tx.Save(madePrefix+job.Name, job)
	tx.Save(clockKey(job.Name), clock{Schedule: job.spec(), Tick: now})
	tx.Task(store.Wake, queue, job.Name, job.Next(now))
	output := fmt.Sprintf("Scheduled as %s. It first runs on %s. `/schedules` lists and removes schedules.", job.Name, job.Next(now).Format("Monday 2 January at 15:04 MST"))
	return tool.Result{Output: output}, tx.Commit()
}
