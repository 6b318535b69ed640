package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/secret"
	"github.com/tutti/tutti/internal/service"
	"github.com/tutti/tutti/team"
)

// Channel is the chat app of a scratch gateway, in which nobody listens.
const Channel = "eval"

const defaultTimeout = 10 * time.Minute

// Scratch is a gateway with a store of its own, and no way out but its models.
type Scratch struct {
	*service.Service
	// Tell treats a message as a chat would: it answers, or starts a run.
	Tell  func(context.Context, service.Order) (answer, runID string, err error)
	Close func() error
}

// Runner runs suites against one team.
type Runner struct {
	Team *team.Team
	Open func(*Stubs) (*Scratch, error)
	// Each, if set, gets the results as they come, one at a time.
	Each func(view.CaseResult)
}

// Run runs every case of a suite, or stops early when ctx ends.
func (r Runner) Run(ctx context.Context, s *Suite) view.SuiteResult {
	router := r.router()
	result := view.SuiteResult{Suite: s.View(), Model: cmp.Or(router.Model, router.Provider), Started: time.Now(), Results: []view.CaseResult{}}
	err := r.around(ctx, s.Setting, func() error {
		for round := 1; round <= s.Repeat; round++ {
			results, err := r.round(ctx, s, round)
			if result.Results = append(result.Results, results...); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		result.Error = err.Error()
	}
	result.USD = new(0.0)
	counts := map[view.Verdict]int{}
	for _, c := range result.Results {
		counts[c.Verdict]++
		add(&result.Cost, c.Cost)
	}
	result.Passed, result.Failed, result.Errors = counts[view.Passed], counts[view.Missed], counts[view.Errored]
	if !r.scripted(router) {
		result.Routing = routing(s.Cases, result.Results)
	}
	result.Seconds = time.Since(result.Started).Seconds()
	return result
}

// router is the model that decides where a message goes.
func (r Runner) router() team.Model {
	if router, ok := r.Team.Routers[r.Team.Classifier.Router]; ok {
		entry, _ := r.Team.Agent(router.Entry)
		return r.Team.Models[entry.Model]
	}
	return r.Team.Models[r.Team.Classifier.Model]
}

// scripted reports whether a script may answer, which says nothing of accuracy.
func (r Runner) scripted(m team.Model) bool {
	return m.Provider == "script" || m.Fallback != "" && r.scripted(r.Team.Models[m.Fallback])
}

// round has a gateway of its own, so that no repetition is answered from a cache.
func (r Runner) round(ctx context.Context, s *Suite, number int) ([]view.CaseResult, error) {
	stubs := &Stubs{}
	scratch, err := r.Open(stubs)
	if err != nil {
		return nil, err
	}
	results := make([]view.CaseResult, len(s.Cases))
	var reporting sync.Mutex
	var workers errgroup.Group
	workers.SetLimit(s.Concurrency)
	for i, c := range s.Cases {
		workers.Go(func() error {
			if ctx.Err() != nil {
				return nil
			}
			t := newTrial(scratch, stubs, s, c, i)
			if results[i] = r.try(ctx, t, number); r.Each != nil {
				reporting.Lock()
				defer reporting.Unlock()
				r.Each(results[i])
			}
			return nil
		})
	}
	_ = workers.Wait() // None fails.
	results = slices.DeleteFunc(results, func(c view.CaseResult) bool { return c.Verdict == "" })
	return results, errors.Join(context.Cause(ctx), scratch.Close())
}

func (r Runner) try(ctx context.Context, t *trial, round int) view.CaseResult {
	began := time.Now()
	result := view.CaseResult{Name: t.Name, Round: round, Verdict: view.Passed, Steps: []view.StepResult{}}
	err := r.around(ctx, t.Setting, func() error {
		ctx, cancel := limit(ctx, t.Setting)
		defer cancel()
		err := t.play(ctx, &result)
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return err
	})
	if err != nil {
		result.Verdict, result.Error = view.Errored, t.scratch.Crew().Mask.Text(err.Error())
	}
	result.Cost, result.Seconds = t.cost(), time.Since(began).Seconds()
	return result
}

func limit(ctx context.Context, s Setting) (context.Context, context.CancelFunc) {
	timeout := cmp.Or(s.Timeout.Duration, defaultTimeout)
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it was stopped after %s (timeout)", timeout))
}

// around tears down even after a failed set-up or an interrupt.
func (r Runner) around(ctx context.Context, s Setting, do func() error) error {
	err := r.command(ctx, s, "setup", s.Setup)
	if err == nil {
		err = do()
	}
	return errors.Join(err, r.command(context.WithoutCancel(ctx), s, "teardown", s.Teardown))
}

func (r Runner) command(ctx context.Context, s Setting, name string, args []string) error {
	if len(args) == 0 {
		return nil
	}
	ctx, cancel := limit(ctx, s)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.WaitDelay = r.Team.Dir, time.Second
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}
	// A set-up may leave a server behind, which holds its output open.
	if output, err := cmd.CombinedOutput(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		said := secret.New(r.Team.Secrets()).Text(string(output))
		return errors.New(strings.TrimSpace(fmt.Sprintf("%s: %v\n%s", name, cmp.Or(context.Cause(ctx), err), clip.Middle(said, 1000))))
	}
	return nil
}

// add leaves the sum's price unknown if any part's is.
func add(sum *view.Cost, c view.Cost) {
	sum.InputTokens += c.InputTokens
	sum.OutputTokens += c.OutputTokens
	if c.USD == nil {
		sum.USD = nil
	} else if sum.USD != nil {
		*sum.USD += *c.USD
	}
}
