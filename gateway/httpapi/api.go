// Package httpapi is the way in over HTTP: the API, signed webhooks and health checks.
package httpapi

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
	"github.com/tutti/tutti/internal/sse"
	"github.com/tutti/tutti/webhooks"
)

// API serves one gateway.
type API struct {
	service *service.Service
	route   func(path string) *webhooks.Route
}

// New returns the API. route gives the webhook in force at a path, or nil.
func New(s *service.Service, route func(path string) *webhooks.Route) *API {
	return &API{service: s, route: route}
}

// Signed serves only what proves itself with a signature, and so may face the
// internet. platform gives the channel that takes posts at a path, or nil.
func (a *API) Signed(platform func(path string) http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { write(w, http.StatusOK, map[string]bool{"alive": true}) })
	mux.Handle("GET "+statusPath+"{id}", a.handle(a.status))
	mux.Handle("/", a.handle(func(w http.ResponseWriter, r *http.Request) error {
		if h := platform(r.URL.Path); h != nil {
			h.ServeHTTP(w, r)
			return nil
		}
		return a.webhook(w, r)
	}))
	return mux
}

// Handler serves the signed routes, and the API with more operations beside its own.
func (a *API) Handler(platform func(path string) http.Handler, more ...Operation) http.Handler {
	operations := append(a.operations(), more...)
	mux := http.NewServeMux()
	for _, op := range operations {
		mux.Handle(op.Pattern, a.handle(a.authenticated(op.Serve)))
	}
	document := sync.OnceValue(func() json.RawMessage { return openAPI(operations) })
	mux.HandleFunc("GET /v1/openapi.json", func(w http.ResponseWriter, _ *http.Request) { write(w, http.StatusOK, document()) })
	mux.HandleFunc("GET /readyz", a.ready)
	mux.Handle("/", a.Signed(platform))
	return mux
}

func (a *API) caller(r *http.Request) (run.Caller, bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return run.Caller{}, false
	}
	return a.service.Bearer(strings.TrimSpace(token))
}

func (a *API) authenticated(serve func(http.ResponseWriter, *http.Request, run.Caller) error) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		by, ok := a.caller(r)
		if !ok {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return view.Errorf(view.Unauthorized, "Send a person's token, as Authorization: Bearer TOKEN.")
		}
		w.Header().Set("Cache-Control", "no-store")
		watched, done := sse.While(r, func() bool {
			now, _ := a.caller(r)
			return now == by
		})
		defer done()
		return serve(w, watched, by)
	}
}

// readiness is the part of a view.Health that anyone may see.
type readiness struct {
	Ready bool `json:"ready"`
	// Channels holds "up", "down", or "standby" where another replica listens.
	Channels    map[string]string `json:"channels,omitempty"`
	Retrying    int               `json:"retrying"`
	Undelivered int               `json:"undelivered"`
}

func (a *API) ready(w http.ResponseWriter, r *http.Request) {
	h, status := a.service.Health(r.Context()), http.StatusOK
	if !h.Ready {
		status = http.StatusServiceUnavailable
	}
	if by, ok := a.caller(r); ok {
		write(w, status, a.service.HealthFor(r.Context(), by))
		return
	}
	for name, state := range h.Channels {
		if state != "up" && state != "standby" {
			h.Channels[name] = "down"
		}
	}
	write(w, status, readiness{Ready: h.Ready, Channels: h.Channels, Retrying: len(h.Retrying), Undelivered: len(h.Undelivered)})
}

type failure struct {
	Error view.Error `json:"error"`
}

// handle renders a handler's error. One that is not meant for the caller is logged.
func (a *API) handle(h func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := h(w, r)
		if err == nil {
			return
		}
		public, ok := errors.AsType[*view.Error](err)
		if !ok {
			public = &view.Error{Code: view.Unavailable, Message: "The gateway cannot take this now. Try again."}
		}
		status := public.Code.HTTPStatus()
		if refusal, refused := errors.AsType[*webhooks.Refusal](err); refused {
			status, public = refusal.Status, &view.Error{Code: view.Invalid, Message: refusal.Reason}
			if status == http.StatusUnauthorized {
				public.Code = view.Unauthorized
			}
		} else if !ok && r.Context().Err() == nil {
			a.service.Log.Error().Err(err).Str("path", r.URL.Path).Msg("cannot serve a request")
		}
		if status == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "5")
		}
		write(w, status, failure{*public})
	})
}

func write(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v) // The client has gone.
}
