package redis

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tutti/tutti/internal/store/redis/redistest"
)

// player counts the times that it has begun and ended a role's work.
type player struct {
	began, ended atomic.Int32
	stoodBy      atomic.Bool
	stop         context.CancelFunc
}

func play(t *testing.T, s *Store, r Role) *player {
	ctx, stop := context.WithCancel(t.Context())
	p := &player{stop: stop}
	r.Standby = func() { p.stoodBy.Store(true) }
	go s.Play(ctx, r, func(ctx context.Context) {
		p.began.Add(1)
		<-ctx.Done()
		p.ended.Add(1)
	})
	return p
}

func (p *player) reaches(t *testing.T, began, ended int32) {
	t.Helper()
	eventually(t, func() error { return unless(p.began.Load() == began && p.ended.Load() == ended, "it is not there yet") })
}

var shortLease = Options{Lease: 3 * time.Second}

func TestARolePassesOnWhenItsOwnerStopsOrLosesIt(t *testing.T) {
	t.Parallel()
	url, role := redistest.Start(t).URL, Role{Name: "poll"}
	a, b := open(t, url, shortLease), open(t, url, shortLease)
	first := play(t, a, role)
	first.reaches(t, 1, 0)
	second := play(t, b, role)
	eventually(t, func() error { return unless(second.stoodBy.Load(), "it is not on standby") })
	second.reaches(t, 0, 0)
	first.stop()
	second.reaches(t, 1, 0)
	must(t, a.client.Set(t.Context(), roleKey(role.Name), a.holder, 0).Err())
	second.reaches(t, 1, 1)
	must(t, a.Close())
	second.reaches(t, 2, 1)
}

func TestOnlyAStubbornRoleOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := open(t, server.URL, shortLease)
	careful, stubborn := play(t, s, Role{Name: "poll"}), play(t, s, Role{Name: "socket", Stubborn: true})
	careful.reaches(t, 1, 0)
	stubborn.reaches(t, 1, 0)
	server.Kill()
	careful.reaches(t, 1, 1)
	server.Restart()
	careful.reaches(t, 2, 1)
	stubborn.reaches(t, 1, 0)
}

func TestATopicReachesOthersOnly(t *testing.T) {
	t.Parallel()
	url := redistest.Start(t).URL
	a, b := open(t, url, Options{}), open(t, url, Options{})
	defer a.Hear("t", func([]byte) { t.Error("it heard itself") })()
	var got atomic.Value
	take := func(message []byte) { got.Store(string(message)) }
	first, second := b.Hear("t", take), b.Hear("t", take)
	first()
	eventually(t, func() error { return unless(a.Tell("t", []byte("hello")) && got.Load() == "hello", "nobody heard") })
	second()
	eventually(t, func() error { return unless(!a.Tell("t", nil), "someone still hears") })
}
