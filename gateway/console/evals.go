package console

import (
	"bytes"
	"context"
	"html/template"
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

func (v visit) evals() error {
	suites, err := v.Evals.List(v.ctx, v.by)
	if err != nil {
		return err
	}
	return v.render(page{Name: "evals", Title: "Evals", Data: suites})
}

// runSuite sends the page piece by piece, as the cases end.
func (v visit) runSuite() error {
	const gap = "<!-- the results -->"
	name := v.r.PathValue("suite")
	frame, err := v.frame(page{Name: "evals", Title: name, Body: template.HTML(gap)})
	if err != nil {
		return err
	}
	head, tail, _ := bytes.Cut(frame, []byte(gap))
	sse.Linger(v.w)
	v.w.Header().Set("X-Accel-Buffering", "no")
	return v.Evals.Run(v.ctx, v.by, name, view.EvalRequest{}, func(e view.EvalEvent) {
		// A browser that has gone ends the context, so failures to write need no handling.
		if e.Suite != nil {
			v.w.Header().Set("Content-Type", htmlType)
			_, _ = v.w.Write(head)
		}
		_ = templates().ExecuteTemplate(v.w, "eval-event", e)
		if e.Result != nil {
			_, _ = v.w.Write(tail)
		}
		_ = http.NewResponseController(v.w).Flush()
	})
}
