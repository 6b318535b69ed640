package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/scheduler"
	"github.com/tutti/tutti/scheduler/cron"
)

// ServeJobs fires scheduled jobs until ctx ends.
func (s *Service) ServeJobs(ctx context.Context) { s.cron.Serve(ctx) }

func (s *Service) startJob(ctx context.Context, req run.Request, key string, with func(*store.Tx, string)) (string, error) {
	if via := req.By.Via; !req.By.IsTrigger() && via != run.ViaTerminal && via != run.ViaAPI {
		if ok, err := s.Crew().People.Admits(ctx, req.By); err != nil {
			return "", err
		} else if !ok {
			return "", &cron.Refusal{Err: fmt.Errorf("%s, who made it, no longer has access", req.By)}
		}
	}
	sub := scheduler.Submission{Request: req, With: with}
	if key != "" {
		sub.Keys = []string{key}
	}
	id, _, err := s.scheduler.Submit(ctx, sub)
	if errors.Is(err, store.ErrFull) {
		err = &cron.Refusal{Err: err}
	}
	return id, err
}

func (s *Service) missedJob(tx *store.Tx, job cron.Job, why string) {
	s.Log.Warn().Str("job", job.Name).Msg("job did not run: " + why)
	s.Say(tx, job.Chat, channels.Message{Text: "**Missed:** the job " + channels.Code(job.Name) + " did not run: " + channels.Escape(why) + "."})
	s.announce(tx, announceKey, "The job "+job.Name+" did not run: "+why+".", job.Chat)
}

// RunJob starts a scheduled job now.
func (s *Service) RunJob(ctx context.Context, by run.Caller, name string) (string, error) {
	if !s.IsAdmin(ctx, by) {
		return "", view.Errorf(view.Forbidden, "Only an admin can run a job out of turn.")
	}
	id, err := s.cron.RunNow(ctx, name)
	if _, refused := errors.AsType[*cron.Refusal](err); refused {
		return "", view.Errorf(view.Conflict, "%s cannot run: %s.", name, err)
	}
	return id, public(err)
}

// Jobs lists the file's jobs, and those made in chat that are the caller's or
// belong to the given chat. An admin sees all.
func (s *Service) Jobs(ctx context.Context, by run.Caller, chat string) ([]view.Job, error) {
	jobs, err := s.cron.Jobs(ctx)
	if err != nil {
		return nil, err
	}
	list, admin := []view.Job{}, s.IsAdmin(ctx, by)
	for _, j := range jobs {
		if j.Task != "" && !admin && j.Chat != chat && !s.Crew().People.Same(by, j.By) {
			continue
		}
		last, err := s.cron.Last(ctx, j.Name)
		if err != nil {
			return nil, err
		}
		next := j.Next(time.Now())
		v := view.Job{Name: j.Name, Schedule: j.Schedule, Timezone: next.Location().String(), Next: next, Task: j.Task, Chat: j.Chat, LastRun: last.Run, LastAt: last.Started}
		if j.Task != "" {
			v.Owner = j.By.String()
		}
		list = append(list, v)
	}
	return list, nil
}

// RemoveJob removes a job that was made in chat.
func (s *Service) RemoveJob(ctx context.Context, by run.Caller, name string) error {
	job, err := s.cron.Job(ctx, name)
	switch {
	case err != nil:
		return public(err)
	case job.Task == "":
		return view.Errorf(view.Invalid, "%s is in the configuration file, so it is removed there.", name)
	case !s.Crew().People.Same(by, job.By) && !s.IsAdmin(ctx, by):
		return view.Errorf(view.Forbidden, "That schedule belongs to %s. Only they or an admin can remove it.", job.By)
	}
	return s.cron.Remove(ctx, name)
}
