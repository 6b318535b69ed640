package service

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/scheduler"
	"github.com/tutti/tutti/team/plan"
)

// Fork makes a new run of an old one's plan, as the file has it today, with the
// caller's own rights. It does the step From and all that follows it anew, and keeps
// the rest. No approval carries over, and it says nothing in the old run's chat.
func (s *Service) Fork(ctx context.Context, by run.Caller, id string, f view.Fork) (string, error) {
	st, err := s.steward(ctx, by, id)
	if err != nil {
		return "", err
	}
	if st.Root.Result == nil || st.Plan() == nil {
		return "", view.Errorf(view.Conflict, "Only a run that had a plan, and has ended, can be forked.")
	}
	old := st.Request
	req := run.Request{
		By: by, Parent: st.ID, Aside: true, Conversation: old.Conversation, Model: cmp.Or(strings.ToLower(f.Model), old.Model),
		Text: cmp.Or(f.Message, old.Text), Quoted: old.Quoted, Files: old.Files,
	}
	if _, ok := s.Team().Models[req.Model]; !ok && f.Model != "" {
		return "", view.Errorf(view.Invalid, "There is no model %q. There are: %s.", f.Model, strings.Join(slices.Sorted(maps.Keys(s.Team().Models)), ", "))
	}
	if err := s.replan(ctx, &req, st, f); err != nil {
		return "", err
	}
	seed := []run.Event{{Type: run.Began, History: st.History}}
	if f.From != "" {
		redone, err := downstream(req.Plan, f.From)
		if err != nil {
			return "", err
		}
		if err := keptStepsHold(req, st.Planned.Vars, redone); err != nil {
			return "", err
		}
		seed = append(seed, slices.DeleteFunc(scheduler.Reusable(st), func(e run.Event) bool {
			step := e.Path[:strings.IndexAny(e.Path+"/", "/#")]
			return redone[step] || !slices.ContainsFunc(req.Plan.Steps, func(s plan.Step) bool { return s.ID == step })
		})...)
	}
	id, _, err = s.submitChild(ctx, scheduler.Submission{Request: req, Seed: seed})
	return id, err
}

func (s *Service) replan(ctx context.Context, req *run.Request, st *run.State, f view.Fork) error {
	old := st.Plan()
	req.Vars = maps.Collect(maps.All(st.Planned.Vars))
	if req.Vars["message"] == st.Request.Text && f.Message != "" { // A router takes the words as an input.
		req.Vars["message"] = f.Message
	}
	maps.Copy(req.Vars, f.Vars)
	if _, named := s.Team().Plan(old.Name); named {
		return s.withPipeline(ctx, req, old.Name)
	}
	if len(f.Vars) > 0 {
		return view.Errorf(view.Invalid, "That run is not of a pipeline, so it has no inputs.")
	}
	p := *cmp.Or(s.Team().JobPlan(old.Name), old)
	p.Steps = slices.Clone(p.Steps)
	for i, step := range p.Steps {
		if step.Literal && f.Message != "" && (step.ID == f.From || len(p.Steps) == 1) {
			p.Steps[i].Task = f.Message
		}
	}
	req.Plan = &p
	return s.mayStart(ctx, req.By, req.Plan)
}

// keptStepsHold refuses a fork in which a step that was done with one input would pass for done with another.
func keptStepsHold(req run.Request, old map[string]any, redone map[string]bool) error {
	for _, step := range req.Plan.Steps {
		if redone[step.ID] || step.Standby || step.Literal || step.Approval != nil {
			continue
		}
		for _, u := range step.Uses() {
			if name := u.Ref[0]; run.JSON(req.Vars[name]) != run.JSON(old[name]) {
				return view.Errorf(view.Invalid, "The step %s used the old %s, so it cannot be kept. Fork from there, or from no step.", step.ID, name)
			}
		}
	}
	return nil
}

// downstream returns a step, the loop that it is in, and all that come after them.
func downstream(p *plan.Plan, from string) (map[string]bool, error) {
	var ids []string
	after := map[string]bool{from: true}
	for _, step := range p.Steps {
		if ids = append(ids, step.ID); step.OnFail != nil && slices.Contains(p.LoopBody(step.ID), from) {
			after[step.OnFail.Goto] = true
		}
	}
	if !slices.Contains(ids, from) {
		return nil, view.Errorf(view.Invalid, "The plan has no step %q. It has: %s.", from, strings.Join(ids, ", "))
	}
	for _, step := range p.Steps {
		if slices.ContainsFunc(step.DependsOn, func(id string) bool { return after[id] }) {
			after[step.ID] = true
		}
	}
	return after, nil
}
