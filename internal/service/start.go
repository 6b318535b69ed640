package service

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tutti/tutti/classifier"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/scheduler"
	"github.com/tutti/tutti/team/plan"
)

// maxText bounds a request's words, and its variables. Longer text fits in a file.
const maxText = 1 << 20

// Order asks for a run: of Pipeline, by Agent, or else as the classifier sees fit.
type Order struct {
	run.Request
	Agent, Pipeline string
	// Uploads are files that came with it.
	Uploads []Upload
	// Key, if set, makes a repeat of the order start nothing.
	Key string
	// With adds to the batch that stores the run.
	With func(tx *store.Tx, id string)
}

// Within puts the order in a conversation, and gives it a key, that the caller
// has named. Either may be empty. Two callers' names never meet.
func (o Order) Within(conversation, key string) Order {
	scoped := func(name string) string { return o.By.Via + ":" + run.Hash([]string{o.By.Identity(), name}) }
	if conversation != "" {
		o.Conversation, o.Ordered, o.Private = scoped(conversation), true, true
	}
	if key != "" {
		o.Key = scoped(key)
	}
	return o
}

// Start stores a run and returns its id. For a repeat, that is the first one's.
func (s *Service) Start(ctx context.Context, o Order) (id string, repeat bool, err error) {
	sub, err := s.submission(ctx, o)
	if err != nil {
		return "", false, err
	}
	id, repeat, err = s.scheduler.Submit(ctx, sub)
	return id, repeat, public(err)
}

func (s *Service) submission(ctx context.Context, o Order) (sub scheduler.Submission, err error) {
	sub = scheduler.Submission{Request: o.Request, With: o.With}
	if o.Key != "" {
		sub.Keys = []string{o.Key}
	}
	sub.Text = strings.ToValidUTF8(strings.TrimSpace(sub.Text), "\uFFFD")
	switch {
	case len(sub.Text) > maxText || len(sub.Vars) > 0 && len(run.JSON(sub.Vars)) > maxText:
		return sub, view.Errorf(view.Invalid, "That is over 1 MB of text. Send it as a file.")
	case o.Pipeline != "":
		err = s.withPipeline(ctx, &sub.Request, o.Pipeline)
	case sub.Text == "" && len(sub.Attachments)+len(o.Uploads) == 0 && sub.Plan == nil:
		return sub, view.Errorf(view.Invalid, "The message is empty.")
	case o.Agent != "":
		err = s.withAgent(&sub.Request, o.Agent)
	}
	if err == nil && len(o.Uploads) > 0 {
		sub.Files, err = s.storeFiles(ctx, o.Uploads)
	}
	return sub, err
}

func (s *Service) withAgent(req *run.Request, name string) error {
	t := s.Team()
	var known []string
	for _, a := range t.Agents() {
		if req.By.Via != run.ViaTerminal && a.ID != t.Principal.ID && !slices.Contains(t.Principal.CanDelegateTo, a.ID) {
			continue
		}
		if known = append(known, a.ID); strings.EqualFold(a.ID, name) {
			req.Plan = classifier.Direct(a.ID, req.Text, "Asked for by name.")
			return nil
		}
	}
	return view.Errorf(view.Invalid, "There is no agent %q. There are: %s.", name, strings.Join(known, ", "))
}

func (s *Service) withPipeline(ctx context.Context, req *run.Request, name string) (err error) {
	var ok bool
	if req.Plan, ok = s.Team().Plan(name); !ok {
		if names := s.Pipelines(ctx, req.By); len(names) > 0 {
			return view.Errorf(view.Invalid, "There is no pipeline %q. There are: %s.", name, strings.Join(names, ", "))
		}
		return view.Errorf(view.Invalid, "There is no pipeline %q.", name)
	}
	if err := s.mayStart(ctx, req.By, req.Plan); err != nil {
		return err
	}
	if req.Vars, err = req.Plan.Inputs.Check(req.Vars); err != nil {
		return view.Errorf(view.Invalid, "The inputs of %s: %s.", name, err)
	}
	return nil
}

// mayStart checks a pipeline's allow list. A trigger was given its pipeline by the file.
func (s *Service) mayStart(ctx context.Context, by run.Caller, p *plan.Plan) error {
	if p == nil || p.Name == "" || by.IsTrigger() || p.Name == s.Team().Classifier.Router {
		return nil
	}
	if len(s.Crew().Startable(ctx, by, []string{p.Name})) == 0 {
		return view.Errorf(view.Forbidden, "You may not start %s.", p.Name)
	}
	return nil
}

// Pipelines names the pipelines that the caller may start.
func (s *Service) Pipelines(ctx context.Context, by run.Caller) []string {
	crew := s.Crew()
	return crew.Startable(ctx, by, crew.Team.PlanNames())
}

// StartPart is Start for one message of an album. The first starts a run, and
// the others join it.
func (s *Service) StartPart(ctx context.Context, o Order, album string) error {
	o.Album = true
	sub, err := s.submission(ctx, o)
	if err != nil {
		return err
	}
	sub.Keys = []string{album, o.Key}
	id, repeat, err := s.scheduler.Submit(ctx, sub)
	if err == nil && repeat {
		err = s.scheduler.Attach(ctx, id, o.Key, run.Request{Text: sub.Text, Attachments: sub.Attachments})
	}
	if errors.Is(err, scheduler.ErrLate) || errors.Is(err, run.ErrNotFound) {
		_, _, err = s.Start(ctx, o)
	}
	return public(err)
}
