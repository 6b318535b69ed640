package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tutti/tutti/internal/store"
)

// Benchmark measures the store's share of one chat message: 6 commits with 25
// writes between them, and 4 reads.
func Benchmark(b *testing.B, backend Backend) {
	for _, chats := range []int{1, 64} {
		b.Run(fmt.Sprintf("chats=%d", chats), func(b *testing.B) {
			s, err := backend.Open(backend.New(b))
			if err != nil {
				b.Fatal(err)
			}
			defer s.Close()
			b.ReportAllocs()
			b.ResetTimer()
			var sent atomic.Int64
			var wg sync.WaitGroup
			for chat := range chats {
				wg.Go(func() {
					for n := sent.Add(1); n <= int64(b.N); n = sent.Add(1) {
						if err := message(b.Context(), s, fmt.Sprint("chat/", chat), fmt.Sprintf("%016d", n)); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			wg.Wait()
			b.StopTimer()
		})
	}
}

func message(ctx context.Context, s store.Store, chat, id string) error {
	value := bytes.Repeat([]byte("x"), 200)
	length := 0
	events := func(n int) *store.Batch {
		a := store.Append{Stream: "run/" + id, At: length, Entries: [][]byte{value, value}[:n]}
		length += n
		return &store.Batch{Appends: []store.Append{a}}
	}
	lock, err1 := s.Get(ctx, "lock/"+chat)
	_, turns, err2 := s.Read(ctx, chat, -10, 0)

	accept := events(1)
	accept.Puts = []store.Put{{Key: "seen/" + id, Value: []byte(id)}, {Key: "index/" + id, Value: value}}
	accept.Replace(lock, []byte(id))
	accept.Task(store.Take, "runs", id, noTime)
	err3 := errors.Join(s.Commit(ctx, accept), s.Commit(ctx, events(2)), s.Commit(ctx, events(2)), s.Commit(ctx, events(2)))

	lock, err4 := s.Get(ctx, "lock/"+chat)
	finish := events(2)
	finish.Appends = append(finish.Appends, store.Append{Stream: chat, At: turns, Entries: [][]byte{value, value}})
	finish.Replace(lock, nil)
	finish.Set("index/"+id, value)
	finish.Set("outbox/"+id, value)
	finish.Adds = []store.Add{{Group: "day", Name: "tokens", Delta: 100}, {Group: "day", Name: "runs", Delta: 1}}
	finish.Task(store.Release, "runs", id, noTime)
	finish.Task(store.Take, "outbox", chat, noTime)
	err5 := s.Commit(ctx, finish)

	delivery, err6 := s.Get(ctx, "outbox/"+id)
	sent := &store.Batch{}
	sent.Replace(delivery, nil)
	sent.Task(store.Release, "outbox", chat, noTime)
	return errors.Join(err1, err2, err3, err4, err5, err6, s.Commit(ctx, sent))
}
