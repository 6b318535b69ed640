package gateway

import (
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/tutti/tutti/gateway/agui"
	"github.com/tutti/tutti/gateway/console"
	"github.com/tutti/tutti/gateway/httpapi"
	"github.com/tutti/tutti/webhooks"
)

func (s *server) startHTTP() {
	api, suites := httpapi.New(s.service, func(path string) *webhooks.Route { return s.current.Load().routes[path] }), &evals{service: s.service}
	mux := http.NewServeMux()
	mux.Handle("/", api.Handler(s.platform, append(httpapi.EvalOperations(suites),
		httpapi.Operation{
			Pattern: "POST /v1/agui", ID: "runAgent", Summary: "Run the team as an AG-UI 1.0 agent", Serve: agui.Handler{Service: s.service}.Serve,
			Body: agui.RunAgentInput{}, Replies: map[int]any{http.StatusOK: httpapi.Events{Of: map[string]any{}}},
		},
		httpapi.Operation{
			Pattern: "GET /metrics", ID: "getMetrics", Summary: "Read this process's metrics, for Prometheus", Serve: s.serveMetrics,
			Replies: map[int]any{http.StatusOK: httpapi.Media("text/plain")},
		},
	)...))
	mux.Handle("/console/", (&console.Console{Service: s.service, Evals: suites, Say: say}).Handler())
	mux.Handle("GET /{$}", http.RedirectHandler("/console/", http.StatusFound))
	s.serveHTTP(s.main, mux)
	if s.hooks != nil {
		s.serveHTTP(s.hooks, api.Signed(s.platform))
	}
}

func (s *server) serveHTTP(l net.Listener, h http.Handler) {
	srv := &http.Server{Handler: h, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}
	s.http = append(s.http, srv)
	go func() {
		if err := srv.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error().Err(err).Msg("the HTTP server has stopped")
		}
	}()
}

// platform returns the channel whose platform posts to a path, or nil.
func (s *server) platform(path string) http.Handler {
	for _, c := range s.current.Load().channels {
		if c.path == path && path != "" {
			return c.Channel.(http.Handler)
		}
	}
	return nil
}
