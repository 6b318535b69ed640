package cron

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/schedule"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/team/plan"
)

// maxMade is how many jobs one person can make in chat.
const maxMade = 50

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
	when, err := schedule.Parse(args["cron"].(string), args["timezone"].(string))
	if err != nil {
		return nil, err
	}
	if when.IsInterval() || strings.TrimSpace(args["task"].(string)) == "" {
		return nil, errors.New("it needs a five-field cron line and a task")
	}
	return args, nil
}

// Run stores the job.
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
		By: req.By, Chat: req.Chat, Private: req.Private,
		Schedule: call.Args["cron"].(string), Timezone: call.Args["timezone"].(string), Task: call.Args["task"].(string),
	}
	if job.Name, err = t.nameFor(ctx, job, call.Key); err != nil {
		return tool.Result{}, err
	}
	now := time.Now()
	tx := store.Begin(ctx, t.Store)
	tx.Save(madePrefix+job.Name, job)
	tx.Save(clockKey(job.Name), clock{Schedule: job.spec(), Tick: now})
	tx.Task(store.Wake, queue, job.Name, job.Next(now))
	output := fmt.Sprintf("Scheduled as %s. It first runs on %s. `/schedules` lists and removes schedules.", job.Name, job.Next(now).Format("Monday 2 January at 15:04 MST"))
	return tool.Result{Output: output}, tx.Commit()
}

// nameFor makes a short name that no other job has. It comes from the call's key, so
// a rerun adds no second job. It fails if the job's owner has too many.
func (t Tool) nameFor(ctx context.Context, job Job, key string) (string, error) {
	const shortest = len("job-000000")
	longest := "job-" + run.Hash(key)
	length, owned := shortest, 0
	for item, err := range store.Scan[Job](ctx, t.Store, store.Range{Prefix: madePrefix}) {
		if err != nil {
			return "", err
		}
		other := item.Value
		if strings.HasPrefix(longest, other.Name) {
			if job.Name = other.Name; job == other {
				return job.Name, nil
			}
			length = max(length, len(other.Name)+1)
		}
		if other.By.Identity() == job.By.Identity() {
			owned++
		}
	}
	if owned >= maxMade {
		return "", fmt.Errorf("one person can have %d schedules; remove one first", maxMade)
	}
	return longest[:min(length, len(longest))], nil
}
