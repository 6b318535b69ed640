package service

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/scheduler/gate"
	"github.com/tutti/tutti/team/plan"
)

const (
	defaultPage = 50
	// scanTime bounds the search for one page. Indexes would cost every run a write.
	scanTime = 20 * time.Millisecond
	scanRows = 256
)

var statuses = []view.Status{view.Queued, view.Running, view.Waiting, view.Completed, view.Partial, view.Failed, view.Cancelled}

// listed is a run's summary as stored, with enough to tell who may see it.
type listed struct {
	view.Summary
	Owner run.Caller `json:"owner"`
	// Asked holds of each wait what its policy follows from.
	Asked []asked `json:"asked,omitempty"`
}

type asked struct {
	run.Wait
	Escalated bool `json:"escalated,omitempty"`
}

// from names those who may answer today.
func (a asked) from(g *gate.Gate) []string {
	if a.Escalated {
		return g.Policy(&a.Wait).Escalated().From
	}
	return g.Policy(&a.Wait).From
}

func summary(st *run.State) listed {
	l := listed{Summary: summaryView(st), Owner: st.Request.By}
	seen := map[string]bool{}
	for _, n := range st.Waits {
		w := asked{run.Wait{Kind: n.Wait.Kind, Agent: n.Wait.Agent, Pipeline: n.Wait.Pipeline, Step: n.Wait.Step}, n.Escalated}
		if w.Policy.From = n.Wait.Policy.From; n.Escalated {
			w.Policy.From = n.Wait.Policy.Escalated().From
		}
		for _, c := range n.Wait.Calls {
			call := run.Call{Tool: c.Tool}
			if c.Policy != nil {
				call.Policy = &plan.Policy{}
			}
			w.Calls = append(w.Calls, call)
		}
		if key := run.JSON(w); !seen[key] {
			seen[key], l.Asked = true, append(l.Asked, w)
		}
	}
	return l
}

// Runs is Page, carried on until it has f.Limit runs or there are no more.
func (s *Service) Runs(ctx context.Context, by run.Caller, f view.Filter) ([]view.Summary, error) {
	runs, want := []view.Summary{}, cmp.Or(max(f.Limit, 0), defaultPage)
	for {
		f.Limit = want - len(runs)
		page, err := s.Page(ctx, by, f)
		if runs = append(runs, page.Runs...); err != nil || page.Next == "" || len(runs) == want {
			return runs, err
		}
		f.Before = page.Next
	}
}

// Page lists the runs that the caller may see, newest first. It takes a bounded
// time however many are stored.
func (s *Service) Page(ctx context.Context, by run.Caller, f view.Filter) (view.Page, error) {
	page := view.Page{Runs: []view.Summary{}}
	if f.Status != "" && !slices.Contains(statuses, f.Status) {
		return page, view.Errorf(view.Invalid, "There is no status %q. There are: %s.", f.Status, strings.ReplaceAll(strings.Trim(fmt.Sprint(statuses), "[]"), " ", ", "))
	}
	f.Limit, f.Search = cmp.Or(max(f.Limit, 0), defaultPage), strings.ToLower(strings.TrimSpace(f.Search))
	r := store.Range{Prefix: summaryPrefix, Reverse: true, Limit: min(f.Limit+1, scanRows)}
	if f.Before != "" {
		r.After = summaryPrefix + f.Before
	}
	sees := s.sight(ctx, by)
	for began := time.Now(); ; r.Limit = scanRows {
		records, err := s.Store.Range(ctx, r)
		if err != nil {
			return page, err
		}
		for _, record := range records {
			var l listed
			if err := json.Unmarshal(record.Value, &l); err != nil {
				return page, err
			}
			if l.matches(f) && sees(&l) {
				if len(page.Runs) == f.Limit {
					page.Next = strings.TrimPrefix(r.After, summaryPrefix)
					return page, nil
				}
				page.Runs = append(page.Runs, l.Summary)
			}
			r.After = record.Key
		}
		if len(records) < r.Limit {
			return page, nil
		}
		if time.Since(began) > scanTime {
			page.Next = strings.TrimPrefix(r.After, summaryPrefix)
			return page, nil
		}
	}
}

func (l *listed) matches(f view.Filter) bool {
	return (f.Status == "" || l.Status == f.Status) && (f.Pipeline == "" || strings.EqualFold(l.Pipeline, f.Pipeline)) &&
		(f.Search == "" || strings.Contains(strings.ToLower(l.ID+" "+l.Title+" "+l.By), f.Search))
}

// sight is the rule of visible, for lists. It asks once about each owner and each
// policy, since a role may take a call to a platform.
func (s *Service) sight(ctx context.Context, by run.Caller) func(*listed) bool {
	if s.IsAdmin(ctx, by) {
		return func(*listed) bool { return true }
	}
	type question struct {
		owner run.Caller
		from  string
	}
	g, known := s.Crew().Gate, map[question]bool{}
	among := func(owner run.Caller, from []string) bool {
		q := question{owner, strings.Join(from, " ")}
		if _, ok := known[q]; !ok {
			known[q] = g.MayAnswer(ctx, owner, plan.Policy{From: from}, by)
		}
		return known[q]
	}
	return func(l *listed) bool {
		return among(l.Owner, g.Stewards(l.Owner)) ||
			slices.ContainsFunc(l.Asked, func(a asked) bool { return among(l.Owner, a.from(g)) })
	}
}
