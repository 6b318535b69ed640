package service

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/cards"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/conversation"
	"github.com/tutti/tutti/internal/people"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/team/plan"
)

const (
	summaryPrefix = "summary/"
	// openPrefix lists the unfinished runs of a conversation that have no place in its queue.
	openPrefix = "open/"
)

func (s *Service) load(ctx context.Context, id string) (*run.State, error) {
	st, err := run.Load(ctx, s.Store, strings.ToLower(strings.TrimSpace(id)))
	return st, public(err)
}

// IsAdmin reports whether the caller may see and do everything.
func (s *Service) IsAdmin(ctx context.Context, by run.Caller) bool {
	return s.Crew().People.May(ctx, by, people.Admin)
}

// steward loads a run that the caller may cancel or retry.
func (s *Service) steward(ctx context.Context, by run.Caller, id string) (*run.State, error) {
	st, err := s.load(ctx, id)
	if err != nil {
		return nil, err
	}
	if !s.isSteward(ctx, by, st.Request.By) {
		return nil, view.Errorf(view.Forbidden, "That run belongs to %s. Only they or an admin can do that.", st.Request.By)
	}
	return st, nil
}

func (s *Service) isSteward(ctx context.Context, by, owner run.Caller) bool {
	g := s.Crew().Gate
	return s.IsAdmin(ctx, by) || g.MayAnswer(ctx, owner, plan.Policy{From: g.Stewards(owner)}, by)
}

// visible loads a run that is the caller's, or that they may answer for.
func (s *Service) visible(ctx context.Context, by run.Caller, id string) (*run.State, error) {
	st, err := s.load(ctx, id)
	if err != nil || s.isSteward(ctx, by, st.Request.By) || by.IsTrigger() && by.Via == st.Request.By.Via && by.ID == st.Request.By.ID {
		return st, err
	}
	if slices.ContainsFunc(st.Waits, func(n *run.Node) bool { return s.mayAnswer(ctx, by, st, n) }) {
		return st, nil
	}
	return nil, public(run.ErrNotFound)
}

// Run returns a run that the caller may see.
func (s *Service) Run(ctx context.Context, by run.Caller, id string) (view.Run, error) {
	st, err := s.visible(ctx, by, id)
	if err != nil {
		return view.Run{}, err
	}
	v := s.view(st)
	v.Undelivered, err = s.Undelivered(ctx, st.ID, 100)
	return v, err
}

// File returns a file that a run made.
func (s *Service) File(ctx context.Context, by run.Caller, id, name string) ([]byte, error) {
	st, err := s.visible(ctx, by, id)
	if err != nil {
		return nil, err
	}
	for _, f := range slices.Backward(st.Files) {
		if f.Name == name {
			record, err := s.Store.Get(ctx, f.Key)
			return record.Value, err
		}
	}
	return nil, view.Errorf(view.NotFound, "That run made no file named %q.", name)
}

// Cancel stops a run.
func (s *Service) Cancel(ctx context.Context, by run.Caller, id string) error {
	st, err := s.steward(ctx, by, id)
	if err != nil {
		return err
	}
	return public(s.scheduler.Cancel(ctx, st.ID, "cancelled by "+by.String()))
}

func summaryView(st *run.State) view.Summary {
	by := st.Request.By
	v := view.Summary{
		ID: st.ID, Status: view.Status(st.Status()), Strategy: cards.Strategy(st), Title: clip.Line(title(st), 120),
		By: by.String(), Identity: by.Identity(), Via: by.Via, Chat: st.Request.Chat,
		Created: st.Root.Began, Ended: st.Root.Ended, Cost: cards.Cost(st.Root.Cost),
	}
	if p := st.Plan(); p != nil {
		v.Pipeline = p.Name
	}
	return v
}

// title writes a pipeline's inputs as they are typed in a chat.
func title(st *run.State) string {
	req := &st.Request
	if req.Text != "" || req.Job != "" || req.Plan == nil {
		return st.Title()
	}
	text := req.Plan.Name
	for _, name := range slices.Sorted(maps.Keys(req.Vars)) {
		value, plain := req.Vars[name].(string)
		if !plain || value == "" || strings.Contains(value, " ") {
			value = run.JSON(req.Vars[name])
		}
		text += " " + name + "=" + clip.Head(value, 120)
	}
	return text
}

func (s *Service) view(st *run.State) view.Run {
	v := view.Run{
		Summary: summaryView(st), Seq: st.Length, Request: st.Request.Text, Parent: st.Request.Parent, Late: !st.Request.Late.IsZero(),
		Steps: make([]view.Step, len(st.Steps)),
	}
	if e := st.Planned; e != nil {
		v.Plan, v.Vars, v.Fallback = e.Plan, e.Vars, e.Text
	}
	if r := st.Root.Result; r != nil {
		v.Output, v.Error, v.Note = r.Output, r.Error, r.Note
	}
	for i, n := range st.Steps {
		v.Steps[i] = stepView(st, n)
	}
	for _, n := range st.Open {
		if n.Wait != nil {
			v.Waits = append(v.Waits, s.waitView(st, n))
		} else {
			v.Blocked = append(v.Blocked, n.Blocked)
		}
	}
	for _, f := range st.Files {
		v.Files = append(v.Files, view.File{Name: f.Name, Size: f.Size})
	}
	return v
}

// firstStart is where, below a step, its tool call is first put to the gate.
const firstStart = "/start1"

func stepView(st *run.State, n *run.Node) view.Step {
	v := view.Step{
		Path: n.Path, Kind: string(n.Step.Kind), Name: n.Step.Name, Status: cards.StepStatus(st, n), Prompt: n.Step.Prompt,
		Reused: n.Reused, Started: n.Began, Ended: n.Ended, WaitedMS: n.Idle.Milliseconds(), Cost: cards.Cost(n.Cost),
	}
	for _, w := range st.Waits {
		if w.Decision != nil && strings.HasPrefix(w.Path, n.Path+"/") && stepAbove(st, w.Path) == n {
			v.Decision = cards.Outcome(w.Decision)
		}
	}
	if n.Step.Kind == run.KindTool {
		if call := st.Node(n.Path + firstStart).Call; call != nil {
			v.Prompt = run.JSON(call.Args)
		}
	}
	if r := n.Result; r != nil {
		v.Output, v.Error = r.Output, r.Error
	}
	return v
}

func stepAbove(st *run.State, at string) *run.Node {
	for at != "." && st.Node(at).Step == nil {
		at = path.Dir(at)
	}
	return st.Node(at)
}

// Exchanges returns a conversation's latest runs that the caller may see, oldest first.
func (s *Service) Exchanges(ctx context.Context, by run.Caller, name string, limit int) ([]view.Run, error) {
	open, err := s.Open(ctx, name) // It is read first, so that a run that ends meanwhile is in the history.
	if err != nil {
		return nil, err
	}
	history, err := conversation.Recent(ctx, s.Store, name)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, r := range open {
		ids = append(ids, r.ID)
	}
	for _, e := range history.Entries {
		ids = append(ids, e.Run)
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	var runs []view.Run
	for _, id := range ids[max(0, len(ids)-limit):] {
		if st, err := s.visible(ctx, by, id); err == nil {
			runs = append(runs, s.view(st))
		} else if view.CodeOf(err) != view.NotFound {
			return nil, err
		}
	}
	return runs, nil
}
