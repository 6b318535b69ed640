package service

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/audit"
	"github.com/tutti/tutti/internal/run"
)

// AuditPage lists records of the audit trail for an admin, newest first. It takes
// a bounded time however many are stored.
func (s *Service) AuditPage(ctx context.Context, by run.Caller, f view.AuditFilter) (view.AuditPage, error) {
	page := view.AuditPage{Records: []view.Record{}}
	if !s.IsAdmin(ctx, by) {
		return page, view.Errorf(view.Forbidden, "Only an admin can read the audit trail.")
	}
	f.Run, f.Person, f.Tool, f.Action = strings.ToLower(f.Run), strings.ToLower(f.Person), strings.ToLower(f.Tool), strings.ToLower(f.Action)
	if f.Action != "" && !slices.Contains(view.AuditActions(), f.Action) {
		return page, view.Errorf(view.Invalid, "There is no action %q. There are: %s.", f.Action, strings.Join(view.AuditActions(), ", "))
	}
	began := time.Now()
	late := func() bool { return time.Since(began) > scanTime }
	// Most records are ruled out without being decoded.
	wanted := func(raw []byte) bool {
		return bytes.Contains(raw, []byte(f.Run)) && bytes.Contains(raw, []byte(f.Person)) && bytes.Contains(raw, []byte(f.Action)) || late()
	}
	for r, err := range audit.Newest(ctx, s.Store, f.Before, wanted) {
		// Replicas' clocks may differ a little, so the trail is only nearly in order of time.
		if err != nil || r.At.Before(f.Since.Add(-time.Hour)) {
			return page, err
		}
		if matches(f, r) {
			page.Records = append(page.Records, r)
		}
		if r.Seq > 1 && (f.Limit > 0 && len(page.Records) == f.Limit || late()) {
			page.Next = r.Seq
			break
		}
	}
	return page, nil
}
