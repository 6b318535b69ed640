package gateway

import (
	"context"
	"slices"
	"sync"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/eval"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
)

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
