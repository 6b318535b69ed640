package service

import (
	"context"
	"slices"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
)

const up, connecting, standby = "up", "connecting", "standby"

// ChannelStandby notes that another replica listens to a channel.
func (s *Service) ChannelStandby(name string) {
	if old, _ := s.health.Swap(name, standby); old != standby {
		s.Log.Info().Str("channel", name).Msg("channel is on standby: another replica listens")
	}
}

// down says what is wrong with a channel, if anything is.
func (s *Service) down(name string) string {
	state, known := s.health.Load(name)
	if !known || state == up || state == connecting || state == standby {
		return ""
	}
	return state.(string)
}

// ChannelHealth notes that a channel is up, or why it is not.
func (s *Service) ChannelHealth(name string, err error) {
	state := up
	if err != nil {
		state = s.Crew().Mask.Text(err.Error())
	}
	if old, _ := s.health.Swap(name, state); old == state {
		return
	}
	if err != nil {
		s.Log.Error().Err(err).Str("channel", name).Msg("channel is down")
	} else {
		s.Log.Info().Str("channel", name).Msg("channel is up")
	}
}

// Health says whether work is taken. A broken channel shows, but stops nothing else.
func (s *Service) Health(ctx context.Context) view.Health {
	h := view.Health{Channels: map[string]string{}, Retrying: s.outbox.Stuck()}
	h.Working, h.Backlog = s.scheduler.Load()
	for _, name := range s.Team().Channels.Names() {
		state, _ := s.health.LoadOrStore(name, connecting)
		h.Channels[name] = state.(string)
	}
	var err error
	if h.Undelivered, err = s.Undelivered(ctx, "", 20); err == nil {
		err = s.scheduler.Room(ctx)
	}
	if h.Ready = err == nil; err != nil {
		h.Problem = s.Crew().Mask.Text(err.Error())
	}
	return h
}

// HealthFor is Health without other people's chats, unless the caller is an admin
// or the team has none.
func (s *Service) HealthFor(ctx context.Context, by run.Caller) view.Health {
	h := s.Health(ctx)
	if !s.Oversees(ctx, by) {
		h.Retrying = nil
		h.Undelivered = slices.DeleteFunc(h.Undelivered, func(u view.Undelivered) bool {
			_, err := s.visible(ctx, by, u.Run)
			return err != nil
		})
	}
	return h
}

// Oversees reports whether the caller may see how the gateway as a whole is doing:
// an admin, or anyone in a team without admins.
func (s *Service) Oversees(ctx context.Context, by run.Caller) bool {
	return s.IsAdmin(ctx, by) || !s.Team().HasAdmins()
}
