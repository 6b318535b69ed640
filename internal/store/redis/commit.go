package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/tutti/tutti/internal/store"
)

var errUnreplicated = errors.New("store: Redis has no replica to confirm a decision or the start of a command")

// Commit implements [store.Store]. Once the batch is on its way, ctx is ignored,
// so that the caller learns the outcome if Redis does answer.
func (s *Store) Commit(ctx context.Context, b *store.Batch) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	var reply *goredis.Cmd
	var err error
	if args := encode(b, s.doubts.Load()); b.Sync {
		reply, err = s.commitSynced(ctx, s.args("commit", args...))
	} else {
		reply = s.call(ctx, "commit", args...)
	}
	if errors.Is(err, errUnreplicated) {
		return err
	}
	leases, replyErr := reply.StringSlice()
	if errors.Is(replyErr, goredis.Nil) {
		return store.ErrConflict
	}
	if err = cmp.Or(replyErr, err); err != nil {
		s.doubts.Add(1)
		return explain(err)
	}
	for i, task := range b.Tasks {
		task.Taken, task.Lease = leases[i] != "", leases[i]
	}
	return nil
}

// commitSynced uses a pipeline, since a wait covers only its own connection's
// writes. Its error says whether the batch, if it was applied, is also safe.
func (s *Store) commitSynced(ctx context.Context, args []any) (reply *goredis.Cmd, err error) {
	replicas := 0
	if s.durability.replica {
		if replicas, err = s.onlineReplicas(ctx); err == nil && replicas == 0 {
			err = errUnreplicated // Sent, it would be applied but not confirmed, and a call's start would be in doubt.
		}
		if err != nil {
			return goredis.NewCmdResult(nil, err), err
		}
	}
	for _, eval := range []func(context.Context, goredis.Scripter, []string, ...any) *goredis.Cmd{s.script.EvalSha, s.script.Eval} {
		var disk, replica *goredis.Cmd
		pipe := s.client.Pipeline()
		reply = eval(ctx, pipe, nil, args...)
		if s.durability.disk {
			disk = pipe.Do(ctx, "WAITAOF", 1, 0, syncTimeout.Milliseconds())
		}
		if s.durability.replica {
			replica = pipe.Do(ctx, "WAIT", replicas, syncTimeout.Milliseconds())
		}
		_, err = pipe.Exec(ctx)
		if goredis.HasErrorPrefix(reply.Err(), "NOSCRIPT") {
			continue // nothing has run
		}
		if err == nil && disk != nil {
			if synced, _ := disk.Int64Slice(); len(synced) == 0 || synced[0] == 0 {
				err = fmt.Errorf("a write did not reach the disk within %s", syncTimeout)
			}
		}
		if err == nil && replica != nil {
			reached, _ := replica.Int()
			err = s.reachedAll(ctx, reached, replicas)
		}
		break
	}
	return reply, err
}

// onlineReplicas must all have a write. Sentinel chooses among them by what it
// last heard, so it can promote any.
func (s *Store) onlineReplicas(ctx context.Context) (int, error) {
	info, err := s.client.Info(ctx, "replication").Result()
	return strings.Count(info, "state=online"), err
}

// reachedAll excuses a replica that has gone away during the wait, unless it was the last.
func (s *Store) reachedAll(ctx context.Context, reached, wanted int) (err error) {
	if reached < wanted {
		wanted, err = s.onlineReplicas(ctx)
		wanted = max(wanted, 1)
	}
	if err == nil && reached < wanted {
		err = fmt.Errorf("a write reached only %d of %d replicas within %s", reached, wanted, syncTimeout)
	}
	return err
}

// encode lays a batch out for store.lua: each list is its length and then its
// items' fields.
func encode(b *store.Batch, doubts int64) []any {
	if !slices.ContainsFunc(b.Tasks, func(t *store.Task) bool { return t.Op == store.Take }) {
		doubts = store.Any
	}
	args := make([]any, 0, 64)
	args = append(args, b.Sync, doubts, len(b.Leases))
	for _, t := range b.Leases {
		args = append(args, t.Queue, t.ID, t.Lease)
	}
	args = append(args, len(b.Appends))
	for _, a := range b.Appends {
		args = append(args, a.Stream, a.At, len(a.Entries))
		for _, entry := range a.Entries {
			args = append(args, entry)
		}
	}
	args = append(args, len(b.Puts))
	for _, p := range b.Puts {
		args = append(args, p.Key, p.Version, p.Value == nil, p.Value)
	}
	args = append(args, len(b.Adds))
	for _, a := range b.Adds {
		args = append(args, a.Group, a.Name, a.Delta)
	}
	args = append(args, len(b.Tasks))
	for _, t := range b.Tasks {
		var at any = ""
		if !t.At.IsZero() {
			at = t.At.UnixMicro()
		}
		args = append(args, [...]string{store.Wake: "wake", store.Take: "take", store.Release: "release"}[t.Op], t.Queue, t.ID, at)
	}
	args = append(args, len(b.DropStreams)+len(b.DropCounters))
	for _, stream := range b.DropStreams {
		args = append(args, "stream:"+stream)
	}
	for _, group := range b.DropCounters {
		args = append(args, "counters:"+group)
	}
	return args
}
