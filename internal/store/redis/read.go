package redis

import (
	"context"
	"math"
	"strconv"

	"github.com/tutti/tutti/internal/store"
)

// Read implements [store.Store].
func (s *Store) Read(ctx context.Context, stream string, from, limit int) (entries [][]byte, length int, err error) {
	reply, err := s.call(ctx, "read", stream, from, limit).Slice()
	if err != nil {
		return nil, 0, explain(err)
	}
	for _, entry := range reply[1].([]any) {
		entries = append(entries, []byte(entry.(string)))
	}
	return entries, int(reply[0].(int64)), nil
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, key string) (store.Record, error) {
	fields, err := s.client.HMGet(ctx, prefix+"record:"+key, "version", "value").Result()
	if err != nil || fields[0] == nil {
		return store.Record{Key: key}, explain(err)
	}
	return record(key, fields[0].(string), fields[1].(string))
}

func record(key, version, value string) (store.Record, error) {
	n, err := strconv.ParseInt(version, 10, 64)
	return store.Record{Key: key, Version: n, Value: []byte(value)}, explain(err)
}

// Range implements [store.Store].
func (s *Store) Range(ctx context.Context, r store.Range) ([]store.Record, error) {
	low, high := r.Bounds()
	command, from, to := "ZRANGEBYLEX", "["+low, "("+high
	if high == "" {
		to = "+"
	}
	if r.Reverse {
		command, from, to = "ZREVRANGEBYLEX", to, from
	}
	if r.Limit <= 0 {
		r.Limit = math.MaxInt32
	}
	fields, err := s.call(ctx, "range", command, from, to, r.Limit).StringSlice()
	if err != nil {
		return nil, explain(err)
	}
	records := make([]store.Record, len(fields)/3)
	for i := range records {
		if records[i], err = record(fields[3*i], fields[3*i+1], fields[3*i+2]); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Counters implements [store.Store].
func (s *Store) Counters(ctx context.Context, group string) (map[string]int64, error) {
	fields, err := s.client.HGetAll(ctx, prefix+"counters:"+group).Result()
	if err != nil {
		return nil, explain(err)
	}
	counters := make(map[string]int64, len(fields))
	for name, value := range fields {
		if counters[name], err = strconv.ParseInt(value, 10, 64); err != nil {
			return nil, explain(err)
		}
	}
	return counters, nil
}
