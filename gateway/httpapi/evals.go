package httpapi

import (
	"context"
	"net/http"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/sse"
)

// Evals lists and runs a team's suites. Run returns an error only before its first event.
type Evals interface {
	List(context.Context, run.Caller) ([]view.Suite, error)
	Run(ctx context.Context, by run.Caller, suite string, r view.EvalRequest, tell func(view.EvalEvent)) error
}

type suiteList struct {
	Suites []view.Suite `json:"suites"`
}

// EvalOperations are the routes for evals.
func EvalOperations(evals Evals) []Operation {
	return []Operation{
		returning(Operation{Pattern: "GET /v1/evals", ID: "listSuites", Summary: "List the eval suites (admin)"}, http.StatusOK,
			func(r *http.Request, by run.Caller) (suiteList, error) {
				suites, err := evals.List(r.Context(), by)
				return suiteList{suites}, err
			}),
		{
			Pattern: "POST /v1/evals/{suite}", ID: "runSuite", Summary: "Run a suite, and stream its results (admin)",
			Body: view.EvalRequest{}, Replies: map[int]any{http.StatusOK: Events{view.EvalEvent{}}},
			Serve: func(w http.ResponseWriter, r *http.Request, by run.Caller) error {
				var body view.EvalRequest
				if err := readBody(r, &body); err != nil {
					return err
				}
				var stream *sse.Stream
				return evals.Run(r.Context(), by, r.PathValue("suite"), body, func(e view.EvalEvent) {
					name := "case"
					if e.Suite != nil {
						name, stream = "suite", sse.Open(w)
					} else if e.Result != nil {
						name = "result"
						defer stream.Close()
					}
					_ = stream.Send(0, name, e) // A client that has gone ends the context.
				})
			},
		},
	}
}
