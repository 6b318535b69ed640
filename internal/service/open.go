package service

import (
	"context"
	"slices"
	"strings"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/scheduler"
)

// maxOpen bounds each list that Open reads.
const maxOpen = 200

// Open lists the unfinished runs of a conversation and its threads, oldest first.
// Slack's commands come from a channel, while its runs live in threads.
func (s *Service) Open(ctx context.Context, conversation string) ([]view.Summary, error) {
	tx := store.Begin(ctx, s.Store)
	lock := scheduler.LockPrefix + scheduler.ConversationLock(conversation)
	var ids []string
	for _, r := range append(tx.Range(store.Range{Prefix: lock + "/", Limit: maxOpen}), store.Record{Key: lock}) {
		var queue []scheduler.Place
		tx.Load(r.Key, &queue)
		for _, place := range queue {
			ids = append(ids, place.Run)
		}
	}
	for _, next := range []string{" ", "/"} {
		for _, r := range tx.Range(store.Range{Prefix: openPrefix + conversation + next, Limit: maxOpen}) {
			ids = append(ids, r.Key[strings.LastIndexByte(r.Key, ' ')+1:])
		}
	}
	slices.Sort(ids)
	var runs []view.Summary
	for _, id := range slices.Compact(ids) {
		var v view.Summary
		if tx.Load(summaryPrefix+id, &v); !v.Status.Over() {
			runs = append(runs, v)
		}
	}
	return runs, tx.Commit()
}
