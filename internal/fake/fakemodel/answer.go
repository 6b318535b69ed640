package fakemodel

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// answer is a Reply on its way out. The formats write their JSON by hand, which
// keeps the fake cheap and independent of the client's structs.
type answer struct {
	Reply
	req    *Request
	w      http.ResponseWriter
	id     string
	text   string
	unsent []byte
}

// signedCall marks the ids of calls that came with reasoning.
const signedCall = "_signed"

func newAnswer(w http.ResponseWriter, req *Request, reply Reply, serial int64) *answer {
	a := &answer{Reply: reply, req: req, w: w, id: strconv.FormatInt(serial, 10), text: strings.Join(reply.Chunks, "")}
	output := len(a.text) + len(a.Thinking)
	a.Calls = slices.Clone(a.Calls)
	for i, c := range a.Calls {
		id := fmt.Sprintf("call_%s_%d", a.id, i)
		if a.Thinking != "" {
			id += signedCall
		}
		a.Calls[i] = Call{cmp.Or(c.ID, id), c.Name, cmp.Or(c.Args, "{}")}
		output += len(c.Name) + len(c.Args)
	}
	if a.Usage == nil {
		a.Usage = &Usage{Input: req.Size / 4, Output: output/4 + 1}
	}
	return a
}

// event queues a named event, whose data has that type and these further fields.
func (a *answer) event(name, fields string, args ...any) {
	a.unsent = fmt.Appendf(a.unsent, "event: %s\ndata: {\"type\":\"%[1]s\"", name)
	if fields != "" {
		a.unsent = fmt.Appendf(append(a.unsent, ','), fields, args...)
	}
	a.unsent = append(a.unsent, "}\n\n"...)
}

func (a *answer) data(text string) { a.unsent = fmt.Appendf(a.unsent, "data: %s\n\n", text) }

func (a *answer) send(now bool) {
	_, _ = a.w.Write(a.unsent)
	a.unsent = a.unsent[:0]
	if now {
		_ = http.NewResponseController(a.w).Flush()
	}
}

// eachChunk yields the chunks as JSON strings.
func (a *answer) eachChunk(yield func(string) bool) {
	for i, chunk := range a.Chunks {
		if a.BeforeChunk != nil {
			a.send(true)
			a.BeforeChunk(i)
		}
		if !yield(quote(chunk)) {
			return
		}
	}
}

func (a *answer) breaksOff() bool { return a.Cut || a.Drop || a.Error != "" }

// stopReason picks among a format's names for them.
func (a *answer) stopReason(done, calls, length, refused string) string {
	switch {
	case a.Truncated:
		return length
	case a.Refused:
		return refused
	case len(a.Calls) > 0:
		return calls
	}
	return done
}

func quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text)
	return string(quoted)
}

// halves splits text into two JSON strings, as streams send it in fragments.
func halves(text string) []string {
	middle := len(text) / 2
	for middle > 0 && !utf8.RuneStart(text[middle]) {
		middle--
	}
	return []string{quote(text[:middle]), quote(text[middle:])}
}

// sign binds reasoning to the model and, for Anthropic, to the start of the prompt.
func (r *Request) sign(thinking string) string {
	bound := []string{r.Model, thinking}
	if r.Format == Anthropic {
		bound = append(bound, r.System)
		for _, t := range r.Tools {
			bound = append(bound, t.Name, t.Description, string(t.Schema))
		}
	}
	sum := sha256.Sum256([]byte(strings.Join(bound, "\x00")))
	return hex.EncodeToString(sum[:16])
}
