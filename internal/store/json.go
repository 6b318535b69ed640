package store

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"fmt"
	"iter"
)

var storedJSON = jsonv2.JoinOptions(json.DefaultOptionsV1(), jsontext.EscapeForHTML(false))

// Decode reads stored JSON. Numbers of no fixed type become json.Number, so
// that an approved argument comes back with every digit.
func Decode(data []byte, v any) error {
	d := json.NewDecoder(bytes.NewBuffer(data))
	d.UseNumber()
	return d.Decode(v)
}

// Load decodes a record into v. A missing one leaves v alone, and has Version 0.
func Load(ctx context.Context, s Store, key string, v any) (Record, error) {
	r, err := s.Get(ctx, key)
	if err != nil || r.Version == 0 {
		return r, err
	}
	if err := Decode(r.Value, v); err != nil {
		return r, fmt.Errorf("reading %q: %w", key, err)
	}
	return r, nil
}

// Item is a record with its value decoded.
type Item[T any] struct {
	Record
	Value T
}

// Scan is Records with each value decoded.
func Scan[T any](ctx context.Context, s Store, r Range) iter.Seq2[Item[T], error] {
	return func(yield func(Item[T], error) bool) {
		for record, err := range Records(ctx, s, r) {
			item := Item[T]{Record: record}
			if err == nil {
				err = Decode(record.Value, &item.Value)
			}
			if !yield(item, err) || err != nil {
				return
			}
		}
	}
}

// Records yields the records in a range, reading Limit of them at a time.
func Records(ctx context.Context, s Store, r Range) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for page, err := range Pages(ctx, s, r) {
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, record := range page {
				if !yield(record, nil) {
					return
				}
			}
		}
	}
}

// Pages yields a range Limit records at a time, and ends after an error. The
// caller may reorder a page.
func Pages(ctx context.Context, s Store, r Range) iter.Seq2[[]Record, error] {
	if r.Limit == 0 {
		r.Limit = 256
	}
	return func(yield func([]Record, error) bool) {
		for more := true; more; {
			page, err := s.Range(ctx, r)
			if more = err == nil && len(page) == r.Limit; more {
				r.After = page[len(page)-1].Key
			}
			if !yield(page, err) {
				return
			}
		}
	}
}
