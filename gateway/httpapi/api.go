// Package httpapi is the way in over HTTP: signed webhooks and health checks.
package httpapi

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/service"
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

// Handler serves everything.
func (a *API) Handler(platform func(path string) http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		health, status := a.service.Health(r.Context()), http.StatusOK
		if !health.Ready {
			status = http.StatusServiceUnavailable
		}
		write(w, status, health)
	})
	mux.Handle("/", a.Signed(platform))
	return mux
}

var statuses = map[view.Code]int{
	view.Invalid: http.StatusBadRequest, view.Forbidden: http.StatusForbidden, view.NotFound: http.StatusNotFound,
	view.Conflict: http.StatusConflict, view.Overloaded: http.StatusServiceUnavailable, view.Unavailable: http.StatusServiceUnavailable,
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
		status := statuses[public.Code]
		if refusal, refused := errors.AsType[*webhooks.Refusal](err); refused {
			status, public = refusal.Status, &view.Error{Code: view.Invalid, Message: refusal.Reason}
		} else if !ok && r.Context().Err() == nil {
			a.service.Log.Error().Err(err).Str("path", r.URL.Path).Msg("cannot serve a request")
		}
		if status == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "5")
		}
		write(w, status, map[string]any{"error": public})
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
