package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/cards"
	"github.com/tutti/tutti/internal/conversation"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/webhooks"
)

// trial is one run of a case, in a chat of its own.
type trial struct {
	Case
	scratch *Scratch
	stubs   *Stubs
	box     *toolbox
	judge   string
	chat    string

	// runs are those that it has started, as last seen.
	runs       []view.Run
	judging    run.Cost
	transcript strings.Builder
}

func newTrial(scratch *Scratch, stubs *Stubs, s *Suite, c Case, number int) *trial {
	c.As, c.PlanOnly, c.Timeout = cmp.Or(c.As, s.As), cmp.Or(c.PlanOnly, s.PlanOnly, new(false)), cmp.Or(c.Timeout, s.Timeout)
	box := &toolbox{answers: map[string][]Stub{}, real: slices.Concat(s.Real, c.Real), used: map[string]int{}}
	for name, answers := range s.Tools {
		if !team.Matches(c.Real, name) {
			box.answers[name] = answers
		}
	}
	maps.Copy(box.answers, c.Tools)
	return &trial{
		Case: c, scratch: scratch, stubs: stubs, box: box,
		judge: cmp.Or(s.Judge, scratch.Team().Classifier.Model), chat: Channel + ":" + strconv.Itoa(number),
	}
}

// caller gives a person only their own rights, which the terminal would widen.
func caller(name string) run.Caller {
	if name == "" || name == team.Operator {
		return run.Caller{Person: team.Operator, Via: run.ViaTerminal}
	}
	return run.Caller{Person: name, Via: run.ViaAPI}
}

var operator = caller(team.Operator)

// play takes the steps until one goes wrong, since the rest would build on it.
func (t *trial) play(ctx context.Context, result *view.CaseResult) error {
	defer t.cancel(context.WithoutCancel(ctx))
	if err := t.recall(ctx); err != nil {
		return err
	}
	for _, step := range t.Steps {
		o, err := t.take(ctx, step)
		if err != nil {
			return err
		}
		r := step.Expect.check(o)
		if r.Input = step.String(); r.Diffs != nil {
			result.Verdict = view.Missed
		}
		fmt.Fprintf(&t.transcript, "person: %s\ntools run: %s\nteam: %s\n", step, cmp.Or(list(o.calls), "none"), r.Output)
		crew := t.scratch.Crew()
		for _, criterion := range step.Expect.Criteria {
			g, spent := grade(ctx, crew.Models[t.judge], crew.Mask.Text, t.transcript.String(), criterion)
			if r.Grades = append(r.Grades, g); result.Verdict == view.Passed {
				result.Verdict = g.Verdict
			}
			for _, u := range spent {
				t.judging.Add(u)
			}
		}
		if result.Steps = append(result.Steps, r); result.Verdict != view.Passed {
			break
		}
	}
	return nil
}

// recall writes the case's history into its conversation.
func (t *trial) recall(ctx context.Context) error {
	if len(t.History) == 0 {
		return nil
	}
	tx, start := store.Begin(ctx, t.scratch.Store), time.Now().Add(-time.Minute)
	for i, e := range t.History {
		entry := conversation.Entry{Who: caller(t.As).Person, Asked: e.User, Answer: e.Team}
		conversation.Add(tx, t.chat, start.Add(time.Duration(i)*time.Microsecond), entry)
		fmt.Fprintf(&t.transcript, "person: %s\nteam: %s\n", e.User, e.Team)
	}
	return tx.Commit()
}

// cancel ends the runs that still wait, which may hold locks that other cases need.
func (t *trial) cancel(ctx context.Context) {
	for _, v := range t.runs {
		if !v.Status.Over() {
			_ = t.scratch.Cancel(ctx, operator, v.ID) // It may just have ended.
		}
	}
}

func (t *trial) cost() view.Cost {
	sum := cards.Cost(t.judging)
	for _, v := range t.runs {
		add(&sum, v.Cost)
	}
	return sum
}

// take does what a step says, and waits for what comes of it.
func (t *trial) take(ctx context.Context, step Step) (o outcome, err error) {
	switch {
	case step.Answer != "":
		o.ID, err = t.answer(ctx, step)
	case step.Webhook != "":
		o.Run, err = t.deliver(ctx, step)
	default:
		order := t.fit(service.Order{
			Pipeline: step.Pipeline, By: caller(cmp.Or(step.As, t.As)), Text: step.Message, Vars: step.Vars, Ordered: true, Private: true,
		})
		o.Status, o.USD = view.Completed, new(0.0)
		o.Output, o.ID, err = t.scratch.Tell(ctx, order)
	}
	if refusal, ok := errors.AsType[*view.Error](err); ok {
		o.Status, o.Error, o.ID, err = refused, refusal.Message, "", nil
	}
	if err == nil && o.ID != "" {
		o.Run, err = t.settle(ctx, o.ID)
		o.route = routeOf(o.Run, t.scratch.Team().Classifier.Router)
	}
	o.calls = t.box.drain()
	return o, err
}

// fit puts an order in the trial's chat, and gives its run the trial's tools.
func (t *trial) fit(o service.Order) service.Order {
	o.Chat, o.Conversation, o.Key, o.DryRun = t.chat, t.chat, "", *t.PlanOnly
	o.With = func(_ *store.Tx, id string) { t.stubs.byRun.Store(id, t.box) }
	return o
}

// deliver sends a payload through a route's filter and mapping. The route is
// given a bearer token in place of its sender's signature.
func (t *trial) deliver(ctx context.Context, step Step) (v view.Run, err error) {
	route, _ := t.scratch.Route(step.Webhook)
	route.Verify, route.Secret = "bearer", team.Secret(run.NewCode())
	reader, err := webhooks.New(route)
	if err != nil {
		return v, err
	}
	body, isText := step.Body.(string)
	if !isText && step.Body != nil {
		body = run.JSON(step.Body)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(body))
	if err != nil {
		return v, err
	}
	for name, value := range step.Headers {
		request.Header.Set(name, value)
	}
	request.Header.Set("Authorization", "Bearer "+string(route.Secret))
	delivery, err := reader.Read(request)
	if err != nil {
		return v, view.Errorf(view.Invalid, "%s", err)
	}
	if delivery.Ignored != "" {
		v.Status, v.Output = ignored, delivery.Ignored
		return v, nil
	}
	order, err := t.scratch.OrderOf(route, delivery)
	if err == nil {
		v.ID, _, err = t.scratch.Start(ctx, t.fit(order))
	}
	return v, err
}

// answer answers the oldest wait of the newest run that has one. Unless the step
// names a person, all who may answer do so, until that settles it.
func (t *trial) answer(ctx context.Context, step Step) (runID string, err error) {
	var w view.Wait
	for _, v := range t.runs {
		if len(v.Waits) > 0 {
			w = v.Waits[0]
		}
	}
	if w.ID == "" {
		return "", view.Errorf(view.Conflict, "Nothing is waiting for an answer.")
	}
	answer := run.Answer{Choice: run.Choice(strings.ToLower(step.Answer))}
	if isQuestion(w) {
		answer = run.Answer{Choice: run.Reply, Text: step.Answer}
	}
	people := []string{step.As}
	if step.As == "" {
		people = append([]string{team.Operator}, slices.Sorted(maps.Keys(t.scratch.Team().People))...)
		people = slices.DeleteFunc(people, func(name string) bool { return !t.scratch.MayAnswer(ctx, caller(name), w.ID) })
	}
	if len(people) == 0 {
		return "", fmt.Errorf("none of the file's people may answer %q; an eval cannot ask a chat app who is in a group", w.Title)
	}
	for _, name := range people {
		answer.By = caller(name)
		if w, _, err = t.scratch.Answer(ctx, w.ID, service.Reply{Answer: answer}); err != nil || w.Outcome != "" {
			break
		}
	}
	return w.Run, err
}

// settle waits until a run has ended, or can go no further without a person.
func (t *trial) settle(ctx context.Context, id string) (view.Run, error) {
	i := slices.IndexFunc(t.runs, func(v view.Run) bool { return v.ID == id })
	if i < 0 {
		i, t.runs = len(t.runs), append(t.runs, view.Run{ID: id})
	}
	for e, err := range t.scratch.Follow(ctx, operator, id, t.runs[i].Seq) {
		if err != nil {
			return view.Run{}, err
		}
		if e.Type == view.RunFinished || e.Type == view.RunStalled {
			t.runs[i] = *e.Run
			break
		}
	}
	return t.runs[i], nil
}
