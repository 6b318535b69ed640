// Package audit keeps the trail of what was asked, decided and run, for good.
//
// A record commits with the event that it tells of. Its link in the hash chain is
// added a moment later, so that runs never wait on one another for the chain's head.
package audit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/store"
)

const (
	records = "audit"
	// links holds, for each record, the SHA-256 of the link before it and the record.
	links = "audit/links"
	page  = 1024
)

// Add writes a record in a batch.
func Add(tx *store.Tx, r view.Record) {
	if r.At.IsZero() {
		r.At = time.Now()
	}
	r.At = r.At.UTC()
	tx.Appends = append(tx.Appends, store.Append{Stream: records, At: store.Any, Entries: [][]byte{tx.Encode(&r)}})
}

func link(previous, record []byte) []byte {
	sum := sha256.Sum256(slices.Concat(previous, record))
	return hex.AppendEncode(nil, sum[:])
}

// Seal chains the records that have no link yet. Any process may.
func Seal(ctx context.Context, db store.Store) error {
	for {
		last, sealed, err := db.Read(ctx, links, -1, 1)
		if err != nil {
			return err
		}
		entries, _, err := db.Read(ctx, records, sealed, page)
		if err != nil || len(entries) == 0 {
			return err
		}
		head := slices.Concat(last...)
		for i, entry := range entries {
			head = link(head, entry)
			entries[i] = head
		}
		err = db.Commit(ctx, &store.Batch{Appends: []store.Append{{Stream: links, At: sealed, Entries: entries}}})
		if err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// Newest yields records from the one before Seq before backwards, or with 0 from the last.
func Newest(ctx context.Context, db store.Store, before int, wanted func(raw []byte) bool) iter.Seq2[view.Record, error] {
	return func(yield func(view.Record, error) bool) {
		_, end, err := db.Read(ctx, records, -1, 1)
		if before > 0 {
			end = min(end, before-1)
		}
		for size := 64; end > 0 && err == nil; size = page {
			start := max(0, end-size)
			var entries, chain [][]byte
			if entries, _, err = db.Read(ctx, records, start, end-start); err == nil {
				chain, _, err = db.Read(ctx, links, start, end-start)
			}
			for i := len(entries) - 1; i >= 0 && err == nil; i-- {
				if !wanted(entries[i]) {
					continue
				}
				r := view.Record{Seq: start + i + 1}
				if err = store.Decode(entries[i], &r); i < len(chain) {
					r.Hash = string(chain[i])
				}
				if err == nil && !yield(r, nil) {
					return
				}
			}
			end = start
		}
		if err != nil {
			yield(view.Record{}, err)
		}
	}
}

// Verify follows the whole chain. If known is set, the chain must pass through that link.
func Verify(ctx context.Context, db store.Store, known string) (v view.Verification, err error) {
	// A slip in copying the link must not be reported as tampering.
	known = strings.ToLower(strings.TrimSpace(known))
	if sum, err := hex.DecodeString(known); known != "" && (err != nil || len(sum) != sha256.Size) {
		return v, view.Errorf(view.Invalid, "A head is the whole hash, of 64 hexadecimal digits.")
	}
	var head []byte
	seen := known == ""
	for {
		chain, sealed, err := db.Read(ctx, links, v.Records, page)
		if err != nil {
			return v, err
		}
		entries, length, err := db.Read(ctx, records, v.Records, page)
		if err != nil {
			return v, err
		}
		if len(chain) == 0 {
			if v.Unsealed = length - v.Records; sealed > v.Records {
				v.Problem = fmt.Sprintf("the link of record %d is missing", v.Records+1)
			} else if !seen {
				v.Problem = "the chain does not pass through " + known + ", so it has been cut short or rewritten"
			}
			return v, nil
		}
		for i, stored := range chain {
			if i >= len(entries) {
				v.Problem = fmt.Sprintf("record %d is missing", v.Records+1)
				return v, nil
			}
			if head = link(head, entries[i]); !slices.Equal(head, stored) {
				v.Problem = fmt.Sprintf("record %d has been altered or is missing", v.Records+1)
				return v, nil
			}
			v.Records, v.Head, seen = v.Records+1, string(head), seen || string(head) == known
		}
	}
}
