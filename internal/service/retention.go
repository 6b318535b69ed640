package service

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/conversation"
	"github.com/tutti/tutti/internal/ledger"
	"github.com/tutti/tutti/internal/outbox"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/scheduler"
)

const (
	// keyLife outlasts every sender's retries.
	keyLife = 7 * 24 * time.Hour
	// deliveryLife outlasts the outbox's retries, which need a run's files.
	deliveryLife = 48 * time.Hour
	sweepPage    = 256
)

// Sweep removes what has outlived the retention period. It keeps every unfinished
// run, every undelivered message, and de-duplication keys for at least a week.
func (s *Service) Sweep(ctx context.Context, now time.Time) error {
	cutoff := now.Add(-s.Team().Limits.Retention.Duration)
	keep := map[string]bool{} // the runs, and the ids of their files, that are still needed
	if err := s.sweepRuns(ctx, cutoff, keep); err != nil {
		return err
	}
	stale := earlier(cutoff, now.Add(-keyLife))
	oldID := run.FirstID(earlier(cutoff, now.Add(-deliveryLife)))
	unneeded := func(prefix string) func(store.Record) (drop, stop bool) {
		return func(r store.Record) (bool, bool) {
			id, _, _ := strings.Cut(strings.TrimPrefix(r.Key, prefix), "/")
			return id < oldID && !keep[id], id >= oldID
		}
	}
	older := func(than time.Time) func(store.Record) (drop, stop bool) {
		return func(r store.Record) (bool, bool) {
			var v struct{ At time.Time }
			return store.Decode(r.Value, &v) == nil && v.At.Before(than), false
		}
	}
	var days store.Batch
	for i := range 60 {
		days.DropCounters = append(days.DropCounters, ledger.Group(now.AddDate(0, 0, -maxDays-i)))
	}
	return errors.Join(
		s.sweep(ctx, run.Files, unneeded(run.Files)),
		s.sweep(ctx, outbox.SentPrefix, unneeded(outbox.SentPrefix)),
		s.sweep(ctx, scheduler.SeenPrefix, func(r store.Record) (bool, bool) {
			if strings.HasPrefix(r.Key, scheduler.SeenPrefix+rerunKey) {
				return older(stale)(r)
			}
			return older(now.Add(-keyLife))(r)
		}),
		s.sweep(ctx, threadPrefix, older(stale)),
		s.sweep(ctx, conversation.Prefix, func(r store.Record) (bool, bool) { return conversation.Time(r.Key).Before(cutoff), false }),
		s.sweep(ctx, alertPrefix, older(stale)),
		s.sweep(ctx, outbox.AliasPrefix, older(stale)),
		s.sweep(ctx, deliveryPrefix, func(r store.Record) (bool, bool) {
			old := r.Key < deliveryPrefix+run.FirstID(now.Add(-keyLife))
			return old, !old
		}),
		s.sweepPasses(ctx, now),
		s.Store.Commit(ctx, &days),
	)
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func (s *Service) sweepRuns(ctx context.Context, cutoff time.Time, keep map[string]bool) error {
	failures, err := s.outbox.Failures(ctx, "", 0)
	if err != nil {
		return err
	}
	for _, f := range failures {
		keep[f.Run()] = true
	}
	var b store.Batch
	for item, err := range store.Scan[view.Summary](ctx, s.Store, store.Range{Prefix: summaryPrefix}) {
		if err != nil {
			return err
		}
		v := item.Value
		if v.Created.After(cutoff) {
			break
		}
		if !v.Status.Over() || v.Ended.After(cutoff) || keep[v.ID] {
			keep[v.ID] = true
			continue
		}
		b.Delete(item.Key)
		if b.DropStreams = append(b.DropStreams, run.Stream(v.ID)); len(b.DropStreams) == sweepPage {
			if err := s.Store.Commit(ctx, &b); err != nil {
				return err
			}
			b = store.Batch{}
		}
	}
	if err := s.keepFiles(ctx, keep); err != nil {
		return err
	}
	return s.Store.Commit(ctx, &b)
}

// keepFiles adds the ids under which the kept runs' attachments are stored.
func (s *Service) keepFiles(ctx context.Context, keep map[string]bool) error {
	var files []run.File
	for id := range keep {
		st, err := run.Load(ctx, s.Store, id)
		if err != nil && !errors.Is(err, run.ErrNotFound) {
			return err
		}
		files = append(files, st.Request.Files...)
	}
	for _, f := range files {
		id, _, _ := strings.Cut(strings.TrimPrefix(f.Key, run.Files), "/")
		keep[id] = true
	}
	return nil
}

// sweep deletes the records under a prefix that judge drops, until it says stop.
func (s *Service) sweep(ctx context.Context, prefix string, judge func(store.Record) (drop, stop bool)) error {
	r := store.Range{Prefix: prefix, Limit: sweepPage}
	if prefix == run.Files {
		r.Limit = 4 // Each may be megabytes.
	}
	for page, err := range store.Pages(ctx, s.Store, r) {
		tx, done := store.Begin(ctx, s.Store), false
		tx.Fail(err)
		for _, record := range page {
			drop, stop := judge(record)
			if drop {
				tx.Delete(record.Key)
			}
			done = done || stop
		}
		if err := tx.Commit(); err != nil || done {
			return err
		}
	}
	return nil
}

// SweepWorkspaces removes this host's idle workspaces, and returns the time before
// which one is idle.
func (s *Service) SweepWorkspaces(now time.Time) (cutoff time.Time, _ error) {
	cutoff = now.Add(-max(s.Team().Limits.Retention.Duration, keyLife))
	dir := scheduler.WorkspaceDir(s.Dir)
	entries, _ := os.ReadDir(dir) // There is none until a tool has used one.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.ModTime().Before(cutoff) {
			if err := os.RemoveAll(filepath.Join(dir, entry.Name())); err != nil {
				return cutoff, err
			}
		}
	}
	return cutoff, nil
}
