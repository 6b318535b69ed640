package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/run"
)

// maxBody leaves room for 10 MB of files in base64, and 1 MB each of text and variables.
const maxBody = 16 << 20

// Operation is a route that needs a person's token, and its entry in the OpenAPI document.
type Operation struct {
	// Pattern is a method and a path, as for http.ServeMux.
	Pattern     string
	ID, Summary string
	Params      []Param
	// Body and the values of Replies, by status, stand for their types. A reply of
	// type Events or Media is not JSON.
	Body    any
	Replies map[int]any
	Serve   func(http.ResponseWriter, *http.Request, run.Caller) error
}

// Param is a parameter in the query or, if its name is capitalised, a header.
type Param struct{ Name, Type, About string }

// Events stands for a stream of server-sent events, whose data has the type of Of.
type Events struct{ Of any }

// Media stands for a reply of this content type.
type Media string

// returning serves a function's result as JSON.
func returning[T any](op Operation, status int, do func(*http.Request, run.Caller) (T, error)) Operation {
	op.Replies = map[int]any{status: *new(T)}
	op.Serve = func(w http.ResponseWriter, r *http.Request, by run.Caller) error {
		// A misspelt filter would otherwise give a wrong answer that looks right.
		for _, name := range slices.Sorted(maps.Keys(r.URL.Query())) {
			if !slices.ContainsFunc(op.Params, func(p Param) bool { return p.Name == name }) {
				return view.Errorf(view.Invalid, "There is no parameter %q here.", clip.Line(name, 60))
			}
		}
		v, err := do(r, by)
		if err == nil {
			write(w, status, v)
		}
		return err
	}
	return op
}

// readBody decodes a body with no unknown fields. An empty one leaves v alone.
func readBody(r *http.Request, v any) error {
	data, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	switch {
	case err != nil:
		return view.Errorf(view.Invalid, "The body could not be read.")
	case len(data) > maxBody:
		return view.Errorf(view.Invalid, "The body is over %d MB.", maxBody>>20)
	case len(data) == 0:
		return nil
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	d.DisallowUnknownFields()
	err = d.Decode(v)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Type == reflect.TypeFor[[]byte]() {
		return view.Errorf(view.Invalid, "%s must be base64.", wrong.Field)
	} else if ok && wrong.Field != "" {
		return view.Errorf(view.Invalid, "%s cannot be a JSON %s.", wrong.Field, wrong.Value)
	} else if ok || err == nil && len(bytes.TrimSpace(data[d.InputOffset():])) > 0 {
		return view.Errorf(view.Invalid, "The body must be one JSON object.")
	} else if err != nil {
		return view.Errorf(view.Invalid, "The body: %s.", clip.Line(strings.TrimPrefix(err.Error(), "json: "), 200))
	}
	return nil
}

// query reads parameters, and keeps the first fault.
type query struct {
	url.Values
	err error
}

func (q *query) number(name string, otherwise, least, most int) int {
	if q.Get(name) == "" {
		return otherwise
	}
	n, err := strconv.Atoi(q.Get(name))
	if (err != nil || n < least || n > most) && q.err == nil {
		q.err = view.Errorf(view.Invalid, "%s takes a whole number from %d to %d.", name, least, most)
	}
	return n
}

var limitParam = Param{"limit", "integer", "How many to return: 50, or up to 500."}

func (q *query) limit() int { return q.number("limit", 50, 1, 500) }

func (q *query) time(name string) time.Time {
	t, err := time.Parse(time.RFC3339, q.Get(name))
	if err != nil && q.Get(name) != "" && q.err == nil {
		q.err = view.Errorf(view.Invalid, "%s takes a time such as 2030-01-31T08:00:00Z.", name)
	}
	return t
}
