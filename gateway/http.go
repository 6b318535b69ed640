package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tutti/tutti/gateway/agui"
	"github.com/tutti/tutti/gateway/console"
	"github.com/tutti/tutti/gateway/httpapi"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/eval"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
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

// ConsoleLink returns the path of a link that signs this client's person in to the
// console, once, within ten minutes.
func (c *Client) ConsoleLink(ctx context.Context) (string, error) { return c.service.Invite(ctx, c.by) }

// maxRepeat bounds what one request can spend on a suite.
const maxRepeat = 100

// evals lets admins run the team's suites, one at a time.
type evals struct {
	service *service.Service
	running sync.Mutex
}

func (e *evals) allowed(ctx context.Context, by run.Caller) error {
	if !e.service.IsAdmin(ctx, by) {
		return view.Errorf(view.Forbidden, "Only an admin can use evals.")
	}
	return nil
}

func (e *evals) List(ctx context.Context, by run.Caller) ([]view.Suite, error) {
	if err := e.allowed(ctx, by); err != nil {
		return nil, err
	}
	return Suites(e.service.Team())
}

func (e *evals) load(name string, r view.EvalRequest) (*Suite, error) {
	if r.Repeat < 0 || r.Repeat > maxRepeat {
		return nil, view.Errorf(view.Invalid, "repeat can be up to %d.", maxRepeat)
	}
	t := e.service.Team()
	files, err := SuiteFiles(t)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(files, func(file string) bool { return eval.Name(file) == name })
	if i < 0 {
		return nil, view.Errorf(view.NotFound, "There is no such suite.")
	}
	suite, err := LoadSuite(t, files[i], SuiteOptions{Params: r.Params, Only: r.Only, Repeat: r.Repeat})
	if err != nil {
		return nil, view.Errorf(view.Invalid, "%s", err)
	}
	for param := range r.Params {
		if !suite.Declares(param) {
			return nil, view.Errorf(view.Invalid, "The suite has no param %q.", param)
		}
	}
	if suite.Cases == 0 {
		return nil, view.Errorf(view.Invalid, "No case's name holds %q.", r.Only)
	}
	return suite, nil
}

func (e *evals) Run(ctx context.Context, by run.Caller, name string, r view.EvalRequest, tell func(view.EvalEvent)) error {
	if err := e.allowed(ctx, by); err != nil {
		return err
	}
	suite, err := e.load(name, r)
	if err != nil {
		return err
	}
	if !e.running.TryLock() {
		return view.Errorf(view.Conflict, "A suite is running already.")
	}
	defer e.running.Unlock()
	e.service.Log.Info().Str("suite", name).Stringer("by", by).Msg("running an eval suite")
	tell(view.EvalEvent{Suite: &suite.Suite})
	result := suite.Run(ctx, func(c view.CaseResult) { tell(view.EvalEvent{Case: &c}) })
	tell(view.EvalEvent{Result: &result})
	return nil
}
