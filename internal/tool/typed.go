package tool

import (
	"context"

	"github.com/tutti/tutti/team/plan"
)

// Page is how many bytes of a long text a tool returns at once. A model gets that much uncut.
const Page = 15_000

// Typed is a [Tool] made of typed params and a function.
type Typed struct {
	Name        string
	Description string
	Params      plan.Params
	// Check, if not nil, refuses arguments of the right types before anyone is asked to approve them.
	Check func(args map[string]any) error
	Do    func(ctx context.Context, call Call) (Result, error)
}

// Spec implements [Tool].
func (t Typed) Spec() Spec {
	return Spec{Name: t.Name, Description: t.Description, Schema: t.Params.Schema()}
}

// Prepare implements [Tool].
func (t Typed) Prepare(args map[string]any) (map[string]any, error) {
	args, err := t.Params.Check(args)
	if err == nil && t.Check != nil {
		err = t.Check(args)
	}
	if err != nil {
		return nil, err
	}
	return args, nil
}

// Run implements [Tool]. It checks again, as the configuration may have changed since the call was prepared.
func (t Typed) Run(ctx context.Context, call Call) (_ Result, err error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	if call.Args, err = t.Prepare(call.Args); err != nil {
		return Result{}, err
	}
	return t.Do(ctx, call)
}
