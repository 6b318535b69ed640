// Package webhooks verifies, filters and maps the deliveries of a signed route.
// It stores nothing and starts nothing.
package webhooks

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

// Route is safe for concurrent use.
type Route struct {
	config team.Webhook
	sender sender
	vars   []string // sorted, so that the same delivery gets the same refusal
}

// Delivery is a verified request, reduced to what its run needs.
type Delivery struct {
	// Key is the same for a redelivery to this route, and differs for anything
	// else. It is empty if the sender gave no way to tell.
	Key string
	// Vars are JSON-like, with numbers as json.Number.
	Vars map[string]any
	// Requester is the sender's login, if the route asks for one and there is one.
	Requester string
	// Ignored says why no run should start. If it is set, only Event and Alert are too,
	// and the Key of an alert that has resolved.
	Ignored string
	// Event is the sender's name for what happened, if it has one.
	Event string
	// Alert is set if the delivery is news of an alert.
	Alert *Alert
}

// Refusal is an HTTP status other than success, with a reason that is safe to show.
type Refusal struct {
	Status int
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

func refuse(status int, format string, args ...any) error {
	return &Refusal{status, fmt.Sprintf(format, args...)}
}

// New prepares a route of a loaded team.
func New(route team.Webhook) (*Route, error) {
	if route.Secret == "" {
		return nil, fmt.Errorf("the route %s has no secret", route.Path)
	}
	s, err := newSender(route.Verify, string(route.Secret))
	if err != nil {
		return nil, fmt.Errorf("the route %s: %w", route.Path, err)
	}
	return &Route{config: route, sender: s, vars: slices.Sorted(maps.Keys(route.Vars))}, nil
}

// Read takes in a request. Its error is a *Refusal. Nothing is parsed before the
// signature has been checked.
func (rt *Route) Read(r *http.Request) (Delivery, error) {
	if r.Method != http.MethodPost {
		return Delivery{}, refuse(http.StatusMethodNotAllowed, "this route takes POST")
	}
	raw, err := readBody(r, rt.sender.limit)
	if err != nil {
		return Delivery{}, err
	}
	if err := rt.sender.verify(r.Header, raw); err != nil {
		return Delivery{}, refuse(http.StatusUnauthorized, "%v", err)
	}
	body, err := parseBody(r.Header, raw)
	if err != nil {
		return Delivery{}, refuse(http.StatusBadRequest, "%v", err)
	}
	m := message{header: r.Header, raw: raw, body: body}
	d, err := rt.evaluate(m)
	if err != nil {
		return Delivery{}, refuse(http.StatusBadRequest, "%v", err)
	}
	if d.Ignored == "" || d.Alert != nil && d.Alert.Resolved {
		if id := rt.sender.id(m); id != "" {
			d.Key = rt.config.Path + ":" + digest([]byte(id))
		}
	}
	return d, nil
}

func readBody(r *http.Request, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return refuse(http.StatusRequestEntityTooLarge, "the body is larger than %d MB", limit>>20)
	}
	if r.ContentLength > limit {
		return nil, tooLarge()
	}
	// A stated length is trusted only so far: its sender is not yet known.
	const trusted = 64 << 10
	buffer := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), trusted)+bytes.MinRead))
	_, err := buffer.ReadFrom(http.MaxBytesReader(nil, r.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge()
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body did not arrive in full")
	}
	return buffer.Bytes(), nil
}

// message is a verified request.
type message struct {
	header http.Header
	raw    []byte
	body   document
}

func (rt *Route) evaluate(m message) (Delivery, error) {
	d := Delivery{Event: rt.sender.event(m), Alert: rt.sender.alert(m)}
	if d.Event != "" && d.Event == rt.sender.ping {
		d.Ignored = "this is a ping"
		return d, nil
	}
	scope := plan.Params(nil).Scope(map[string]any{"body": m.body, "headers": headers{m.header, string(rt.config.Secret)}})
	if when := rt.config.When; when != "" {
		holds, err := plan.Matches(when, scope)
		if err != nil {
			return d, fmt.Errorf("when: %w", err)
		}
		if !holds {
			d.Ignored = "the route's when is false: " + strings.TrimSpace(when)
			return d, nil
		}
	}
	var err error
	if d.Vars, err = rt.variables(scope); err != nil || rt.config.Requester == "" {
		return d, err
	}
	login, err := plan.Eval(rt.config.Requester, scope)
	if err != nil {
		return d, fmt.Errorf("requester: %w", err)
	}
	if login != nil {
		d.Requester = fmt.Sprint(login)
	}
	return d, nil
}

func (rt *Route) variables(scope plan.Scope) (map[string]any, error) {
	vars := make(map[string]any, len(rt.vars))
	var faults []string
	for _, name := range rt.vars {
		expression := rt.config.Vars[name]
		value, err := plan.Eval(expression, scope)
		switch {
		case err != nil:
			faults = append(faults, fmt.Sprintf("the variable %s: %v", name, err))
		case value == nil && !strings.Contains(expression, "?."):
			faults = append(faults, fmt.Sprintf("the variable %s is missing: this delivery has no %s", name, expression))
		}
		vars[name] = value
	}
	if faults != nil {
		return nil, errors.New(strings.Join(faults, "; "))
	}
	return vars, nil
}
