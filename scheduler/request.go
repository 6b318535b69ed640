package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti/tutti/classifier"
	"github.com/tutti/tutti/internal/run"
)

// advance takes a run as far as it can go now.
func (p *pass) advance() {
	defer func() {
		if value := recover(); value != nil {
			p.fault(p.d.recovered(value))
			p.finish(failed("%s", p.state.Cancel))
		}
	}()
	s := p.state
	if s.Root.Result != nil {
		return
	}
	f := frame{reply: true}
	if s.Cancel != "" {
		f.stop = &run.Result{Status: run.Cancelled, Error: s.Cancel}
	}
	if r := p.request(f); r != nil {
		p.finish(r)
	} else if len(s.Open) > 0 || s.Replied != "" {
		p.leaveConversation("")
	}
}

func (p *pass) request(f frame) *run.Result {
	s := p.state
	if s.Planned == nil {
		if f.stop != nil {
			for _, j := range p.d.jobs {
				j.cancel()
			}
			return f.stop
		}
		if !p.takeTurn() {
			return nil
		}
		if r, ok := p.gather(f); !ok {
			return r
		}
		if !p.recall(f) {
			return nil
		}
		if r, ok := p.classify(f); !ok {
			return r
		}
	}
	switch {
	case s.Planned.Plan == nil:
		return s.Planned.Result
	case s.Request.DryRun:
		return completed(s.Planned.Plan.Text())
	}
	return p.pipeline(f, s.Planned.Plan, s.Planned.Vars)
}

// gather fetches what came with the request. That is left until now so that the
// channel could be answered quickly.
func (p *pass) gather(f frame) (_ *run.Result, ok bool) {
	req := p.state.Request
	if p.state.Gathered || len(req.Attachments) == 0 && !req.ReadThread {
		return nil, true
	}
	if quiet := p.state.Attached.Add(albumPause); req.Album && p.now.Before(quiet) {
		p.wakeAt(quiet)
		return nil, false
	}
	type gathered struct {
		request run.Request
		err     error
	}
	// A late part of an album starts the fetch over.
	got, ok := await(p, f, "~gather"+strconv.Itoa(len(req.Attachments)), func() func(context.Context) gathered {
		return func(ctx context.Context) (g gathered) {
			g.request, g.err = p.d.Gather(ctx, req)
			return g
		}
	})
	if !ok {
		return nil, false
	}
	if got.err != nil {
		return failed("%s", got.err), false
	}
	p.emit(run.Event{Type: run.Gathered, Request: &got.request})
	return nil, true
}

func (p *pass) classify(f frame) (_ *run.Result, ok bool) {
	req, crew := p.state.Request, p.crew
	d := classifier.Decision{Plan: req.Plan, Vars: req.Vars}
	if d.Plan == nil {
		const key = "~classify"
		var in classifier.Input
		if !p.running(key) {
			in = p.message()
			d, ok = crew.Classifier.Obvious(in)
		}
		if !ok && !p.running(key) {
			if r, ok := p.afford(); !ok {
				return r, false
			}
		}
		if !ok {
			d, ok = await(p, f, key, func() func(context.Context) classifier.Decision {
				return func(ctx context.Context) classifier.Decision {
					in.Pipelines = crew.Startable(ctx, req.By, in.Pipelines)
					if d, ok := crew.Classifier.Obvious(in); ok {
						return d
					}
					return crew.Classifier.Classify(ctx, in)
				}
			})
		}
		if !ok {
			return nil, false
		}
	}
	e := run.Event{Type: run.Planned, Plan: d.Plan, Vars: d.Vars, Text: d.Fallback, Spent: d.Spent, Spender: "classifier"}
	if d.Plan == nil {
		e.Result = completed(d.Reply)
	}
	p.emit(e)
	return nil, true
}

// message is the classifier's input. It lists every pipeline, since finding out
// which ones the sender may start can take time.
func (p *pass) message() classifier.Input {
	req := p.state.Request
	in := classifier.Input{
		Text: req.Text, Quoted: req.Quoted, Recent: p.history().Entries, Pipelines: p.crew.Team.PlanNames(),
		MaySchedule: req.Chat != "" && req.Job == "" && !req.By.IsTrigger(),
	}
	for _, f := range req.Files {
		in.Files = append(in.Files, fmt.Sprintf("%s (%s)", f.Name, f.MIME))
	}
	return in
}

// Startable returns those of the named pipelines that the caller may start.
func (c *Crew) Startable(ctx context.Context, by run.Caller, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, allow := c.Team.Startable(name)
		return !c.People.May(ctx, by, allow...)
	})
}

// finish ends the run, with the notes that its steps have left for the person.
func (p *pass) finish(r *run.Result) {
	final := *r
	if p.state.Cancel != "" && !r.OK() {
		final.Status, final.Error = run.Cancelled, p.state.Cancel
	} else if p.state.Obsolete != "" && r.Refused {
		final.Status, final.Error = run.Cancelled, p.state.Obsolete
	}
	p.letGo()
	var notes []string
	for _, n := range append(slices.Clip(p.state.Steps), &run.Node{Result: r}) {
		if n.Result != nil && n.Result.Note != "" && !slices.Contains(notes, n.Result.Note) {
			notes = append(notes, n.Result.Note)
		}
	}
	final.Note = strings.Join(notes, "\n")
	p.emit(run.Event{Type: run.Finished, Result: &final})
	r = p.state.Root.Result
	answer := r.Output
	if r.Status != run.Completed {
		answer = strings.TrimSpace(fmt.Sprintf("%s\n(%s: %s)", answer, r.Status, r.Error))
	}
	p.leaveConversation(cmp.Or(answer, "(done)"))
}

// letGo closes what the run as a whole had open, such as a wait for more budget.
func (p *pass) letGo() {
	for _, n := range slices.Clone(p.state.Open) {
		if n.Wait != nil {
			p.decide(n, run.Withdrawn, cmp.Or(p.state.Cancel, "the run has ended"))
		} else {
			p.block(n.Path, "")
		}
	}
	for _, n := range p.state.Locks {
		if n.Path != TurnPath {
			p.release(n.Path)
		}
	}
}
