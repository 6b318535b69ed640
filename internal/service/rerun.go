package service

import (
	"context"
	"slices"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/scheduler"
)

// rerunKey starts the de-duplication keys that must last as long as the run that they name.
const rerunKey = "rerun:"

// RunPlan carries out the plan that a dry run made, once.
func (s *Service) RunPlan(ctx context.Context, by run.Caller, id string) (string, error) {
	st, err := s.steward(ctx, by, id)
	if err != nil {
		return "", err
	}
	if !st.Request.DryRun || st.Plan() == nil {
		return "", view.Errorf(view.Invalid, "That run has no plan waiting to be run.")
	}
	req := again(st)
	req.DryRun = false
	return s.rerun(ctx, scheduler.Submission{Request: req, Keys: []string{rerunKey + "plan:" + st.ID}}, "That plan has already been run")
}

// Retry carries on from where a run went wrong, as a new run with the same rights.
// Finished steps are not done again, and no approval carries over.
func (s *Service) Retry(ctx context.Context, by run.Caller, id string) (string, error) {
	st, err := s.steward(ctx, by, id)
	if err != nil {
		return "", err
	}
	if r := st.Root.Result; r == nil || r.Status == run.Completed {
		return "", view.Errorf(view.Conflict, "That run is %s, so there is nothing to retry.", st.Status())
	}
	sub := scheduler.Submission{Request: again(st), Seed: scheduler.Reusable(st), Keys: []string{rerunKey + "retry:" + st.ID}}
	sub.Spent += st.Root.Cost.USD
	return s.rerun(ctx, sub, "That run has already been retried")
}

func again(st *run.State) run.Request {
	req := st.Request
	req.Parent, req.Job, req.Album = st.ID, "", false
	if st.Gathered {
		req.Attachments, req.ReadThread = nil, false
	}
	if st.Planned != nil && st.Planned.Text == "" {
		req.Plan, req.Vars = st.Plan(), st.Planned.Vars
	}
	return req
}

func (s *Service) rerun(ctx context.Context, sub scheduler.Submission, repeated string) (string, error) {
	if !sub.By.IsTrigger() && !s.Crew().People.Current(ctx, sub.By) {
		return "", view.Errorf(view.Forbidden, "%s, who asked for it, no longer has access.", sub.By)
	}
	if err := s.mayStart(ctx, sub.By, sub.Plan); err != nil {
		return "", err
	}
	id, repeat, err := s.submitChild(ctx, sub)
	if repeat {
		return "", view.Errorf(view.Conflict, "%s, as %s.", repeated, id)
	}
	return id, err
}

// submitChild starts a run that follows from an older one. It gets copies of that
// run's files, which retention removes with their first owner.
func (s *Service) submitChild(ctx context.Context, sub scheduler.Submission) (id string, repeat bool, err error) {
	tx, owner := store.Begin(ctx, s.Store), run.NewID(time.Now())
	sub.Files = slices.Clone(sub.Files)
	for i, f := range sub.Files {
		record, err := s.Store.Get(ctx, f.Key)
		if tx.Fail(err); record.Version != 0 {
			sub.Files[i] = run.PutFile(&tx.Batch, owner, f.Name, f.MIME, record.Value)
		}
	}
	if err = tx.Commit(); err == nil {
		id, repeat, err = s.scheduler.Submit(ctx, sub)
	}
	return id, repeat, public(err)
}
