package service

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/scheduler"
)

const maxLocks = 100

// Control throws a switch: lock or unlock, which take a name, or freeze, unfreeze,
// pause or resume. It says in words what now holds.
func (s *Service) Control(ctx context.Context, by run.Caller, verb, name, reason string) (said string, err error) {
	name = strings.ToLower(name)
	hold := control.Hold{By: by.String(), Reason: s.Crew().Mask.Text(clip.Line(reason, 300)), Since: time.Now()}
	record := view.Record{Action: "control", Actor: hold.By, Outcome: strings.TrimSpace(verb + " " + name), Text: hold.Reason}
	allowed := s.mayControl(ctx, by, verb == "lock" || verb == "freeze" || verb == "pause")
	err = store.Update(ctx, s.Store, func(tx *store.Tx) (err error) {
		if !allowed {
			record.Action = "refused"
			s.audit(tx, record)
			return nil
		}
		board := control.Read(tx)
		if said, err = throw(board, verb, name, hold); err == nil {
			control.Write(tx, board)
			s.audit(tx, record)
		}
		return err
	})
	if err == nil && !allowed {
		return "", view.Errorf(view.Forbidden, "You may not %s. That is for admins, and those in admin.controls.", verb)
	}
	return said, err
}

// mayControl lets anyone who approves things stop them too, but not lift a stop.
// In a team with no admins, they may do both.
func (s *Service) mayControl(ctx context.Context, by run.Caller, stops bool) bool {
	t, people := s.Team(), s.Crew().People
	if s.IsAdmin(ctx, by) || people.Is(ctx, by, t.Admin.Controls...) {
		return true
	}
	headless := len(t.Admin.Controls) == 0 && !t.HasAdmins()
	return (stops || headless) && people.Is(ctx, by, t.Approvers()...)
}

func throw(b *control.Board, verb, name string, hold control.Hold) (string, error) {
	invalid := func(text string) (string, error) { return "", view.Errorf(view.Invalid, "%s", text) }
	_, locked := b.Locks[name]
	_, badGlob := path.Match(name, "")
	switch {
	case verb == "lock" && (name == "" || hold.Reason == ""):
		return invalid("Give the name of a lock or a tool, and a reason: lock deploy-prod migrating the database")
	case verb == "lock" && (badGlob != nil || len(name) > 100 || len(b.Locks) >= maxLocks):
		return invalid("A lock's name is a name or glob of up to 100 characters, and there can be 100 locks.")
	case verb == "freeze" && hold.Reason == "":
		return invalid("Give a reason: freeze the sale is on")
	case verb == "unlock" && !locked:
		return invalid("Nobody has locked that by hand. A run gives up its own lock when it ends or is cancelled.")
	case verb == "unfreeze" && b.Freeze == nil:
		return invalid("Nobody has frozen anything by hand. A freeze in the file is changed there.")
	case verb == "resume" && b.Pause == nil:
		return invalid("Tutti is not paused.")
	}
	switch verb {
	case "lock":
		b.Locks = maps.Collect(maps.All(b.Locks))
		b.Locks[name] = hold
		return name + " is locked. Runs that need it wait until it is unlocked.", nil
	case "unlock":
		delete(b.Locks, name)
		return name + " is unlocked.", nil
	case "freeze":
		b.Freeze = &hold
		return "Frozen. Until it is unfrozen, a risky call needs an override besides its own approval.", nil
	case "unfreeze":
		b.Freeze = nil
		return "The freeze is lifted.", nil
	case "pause":
		b.Pause = &hold
		return "Paused. No side effect starts until someone resumes. One that is running is left to finish, unless its run is cancelled.", nil
	case "resume":
		b.Pause = nil
		return "Resumed.", nil
	}
	return invalid("There is no control named " + verb + ".")
}

// Holds lists what stands in the way of side effects now.
func (s *Service) Holds(ctx context.Context) ([]view.Hold, error) {
	tx, holds := store.Begin(ctx, s.Store), []view.Hold{}
	add := func(kind, name string, h *control.Hold) {
		if h != nil {
			holds = append(holds, view.Hold{Kind: kind, Name: name, By: h.By, Reason: h.Reason, Since: h.Since})
		}
	}
	board := control.Read(tx)
	add("pause", "", board.Pause)
	add("freeze", "", board.Freeze)
	for _, window := range s.Team().Freezes {
		if until, open := window.At(time.Now()); open {
			holds = append(holds, view.Hold{Kind: "freeze", Name: strings.Join(window.Only, ", "), By: "the file", Reason: window.Reason, Until: until})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(board.Locks)) {
		add("lock", name, new(board.Locks[name]))
	}
	prefix := scheduler.LockPrefix + scheduler.NamedLock
	for _, r := range tx.Range(store.Range{Prefix: prefix, Limit: maxLocks}) {
		var queue []scheduler.Place
		if tx.Fail(store.Decode(r.Value, &queue)); len(queue) > 0 {
			first := queue[0]
			holds = append(holds, view.Hold{Kind: "lock", Name: strings.TrimPrefix(r.Key, prefix), By: first.Who, Run: first.Run, Since: first.Since, Waiting: len(queue) - 1})
		}
	}
	tx.Appends = nil // It only looks.
	return holds, tx.Commit()
}

// OnCall says who has each role that changes hands.
func (s *Service) OnCall(ctx context.Context) []view.Shift {
	crew, shifts := s.Crew(), []view.Shift{}
	for _, name := range slices.Sorted(maps.Keys(crew.Team.Roles)) {
		role, shift := crew.Team.Roles[name], view.Shift{Role: name}
		if role.Rota == nil && len(role.Run) == 0 {
			continue
		}
		var err error
		if shift.People, err = crew.People.Members(ctx, []string{name}); err != nil {
			shift.Problem = crew.Mask.Text(err.Error())
		}
		if role.Rota != nil {
			_, shift.Until = role.Rota.At(time.Now())
			shift.Next, _ = role.Rota.At(shift.Until)
		}
		shifts = append(shifts, shift)
	}
	return shifts
}
