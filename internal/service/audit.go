package service

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/audit"
	"github.com/tutti/tutti/internal/cards"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
)

// sealAfter gathers a burst of records into one write.
const sealAfter = 50 * time.Millisecond

func (s *Service) audit(tx *store.Tx, r view.Record) {
	r.Text = s.Crew().Mask.Text(r.Text)
	audit.Add(tx, r)
	tx.Committed(func() {
		if !s.sealDue.Swap(true) {
			time.AfterFunc(sealAfter, s.seal)
		}
	})
}

// seal may fail, since the next one makes up for it.
func (s *Service) seal() {
	s.sealing.Lock()
	defer s.sealing.Unlock()
	if s.sealDue.Swap(false) {
		_ = audit.Seal(context.Background(), s.Store)
	}
}

// auditEvent records the events that tell who asked, decided or ran something.
func (s *Service) auditEvent(tx *store.Tx, st *run.State, e run.Event) {
	n := st.Node(e.Path)
	var r view.Record
	switch e.Type {
	case run.Asked:
		opened := *n
		opened.Answers, opened.Decision = nil, nil
		r = view.Record{Action: "asked", Outcome: string(n.Wait.Kind), Text: cards.Wait(st, &opened).Text}
	case run.Nudged:
		r = view.Record{Action: "asked", Outcome: e.Text, Text: strings.Join(n.People, ", ")}
	case run.Answered:
		r = view.Record{Action: "answered", Actor: e.Answer.By.String(), Outcome: string(e.Answer.Choice), Text: e.Answer.Text}
	case run.Decided:
		r = view.Record{Action: "decided", Actor: e.Decision.Names(), Outcome: string(e.Decision.Choice), Text: e.Decision.Text}
	case run.Launched, run.Returned:
		if n.Call.Harmless {
			return
		}
		r = view.Record{Action: "started", Calls: callViews(*n.Call)}
		if grant := st.Node(n.Launch.Grant); grant.Decision != nil {
			r.Wait, r.Actor = grant.Wait.ID, grant.Decision.Names()
		}
		if e.Type == run.Returned {
			r.Action, r.Outcome, r.Text = "ended", string(e.Result.Status), clip.Middle(e.Result.Error, 1000)
		}
	case run.Cancelling:
		r = view.Record{Action: "control", Outcome: "cancel", Text: e.Text}
	default:
		return
	}
	r.At = e.At
	s.audit(tx, about(r, st, n))
}

func about(r view.Record, st *run.State, n *run.Node) view.Record {
	r.Run, r.Requester = st.ID, st.Request.By.String()
	if n.Wait != nil {
		r.Wait, r.Calls = n.Wait.ID, callViews(n.Wait.Calls...)
	}
	for i := range r.Calls {
		r.Calls[i].Preview = "" // The card holds it.
	}
	return r
}

func callViews(calls ...run.Call) (views []view.Call) {
	for _, c := range calls {
		views = append(views, view.Call{Tool: c.Tool, Args: c.Args, Preview: c.Preview})
	}
	return views
}

// auditRefusal records an answer that did not count. A flood of them is thinned.
func (s *Service) auditRefusal(ctx context.Context, st *run.State, n *run.Node, a run.Answer, why error) error {
	if !s.refusals.Allow() {
		return nil
	}
	tx := store.Begin(ctx, s.Store)
	s.audit(tx, about(view.Record{Action: "refused", Actor: a.By.String(), Outcome: string(a.Choice), Text: why.Error()}, st, n))
	return tx.Commit()
}

// Audit lists records of the audit trail for an admin, newest first.
func (s *Service) Audit(ctx context.Context, by run.Caller, f view.AuditFilter) ([]view.Record, error) {
	list, want := []view.Record{}, f.Limit
	for {
		page, err := s.AuditPage(ctx, by, f)
		if list = append(list, page.Records...); err != nil || page.Next == 0 || want > 0 && len(list) == want {
			return list, err
		}
		f.Before, f.Limit = page.Next, max(want-len(list), 0)
	}
}

func matches(f view.AuditFilter, r view.Record) bool {
	names := strings.FieldsFunc(r.Actor+" "+r.Requester, func(c rune) bool { return c == ' ' || c == ',' })
	switch {
	case f.Run != "" && r.Run != f.Run, f.Action != "" && r.Action != f.Action:
	case f.Person != "" && !slices.Contains(names, f.Person):
	case f.Tool != "" && !slices.ContainsFunc(r.Calls, func(c view.Call) bool { return strings.EqualFold(c.Tool, f.Tool) }):
	case r.At.Before(f.Since), !f.Until.IsZero() && !r.At.Before(f.Until):
	default:
		return true
	}
	return false
}

// VerifyAudit checks the audit trail's hash chain, and that it passes through a
// known link if one is given.
func (s *Service) VerifyAudit(ctx context.Context, known string) (view.Verification, error) {
	return audit.Verify(ctx, s.Store, known)
}
