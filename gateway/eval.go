package gateway

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/eval"
	"github.com/tutti/tutti/internal/service"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/team"
)

// Suite is a file of eval cases, checked against a team.
type Suite struct {
	view.Suite
	team  *team.Team
	suite *eval.Suite
}

// SuiteOptions may be left zero. Repeat and Concurrency replace the suite's own.
type SuiteOptions struct {
	// Params that the suite does not declare are ignored.
	Params              map[string]string
	Repeat, Concurrency int
	// Only keeps the cases whose names hold this text, in any letter case.
	Only string
}

// SuiteFiles lists the files in the evals folder beside a team's configuration.
func SuiteFiles(t *team.Team) (files []string, err error) {
	dir := filepath.Join(t.Dir, "evals")
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		if ext := strings.ToLower(filepath.Ext(e.Name())); (ext == ".yaml" || ext == ".yml") && !e.IsDir() && e.Name()[0] != '.' {
			files = append(files, filepath.Join(dir, e.Name()))
		}
	}
	return files, nil
}

// Suites describes those files. One that cannot be run has a Problem.
func Suites(t *team.Team) ([]view.Suite, error) {
	files, err := SuiteFiles(t)
	suites := make([]view.Suite, len(files))
	for i, file := range files {
		if s, err := LoadSuite(t, file, SuiteOptions{}); err != nil {
			suites[i] = view.Suite{Name: eval.Name(file), File: file, Problem: err.Error()}
		} else {
			suites[i] = s.Suite
		}
	}
	return suites, err
}

// LoadSuite reads a suite. The error is team.Faults if the file has any.
func LoadSuite(t *team.Team, file string, o SuiteOptions) (*Suite, error) {
	tools, err := toolNames(t)
	if err != nil {
		return nil, err
	}
	s, err := eval.Load(file, t, tools, o.Params)
	if err != nil {
		return nil, err
	}
	s.Repeat, s.Concurrency = cmp.Or(max(o.Repeat, 0), s.Repeat), cmp.Or(max(o.Concurrency, 0), s.Concurrency)
	s.Cases = slices.DeleteFunc(s.Cases, func(c eval.Case) bool { return !strings.Contains(strings.ToLower(c.Name), strings.ToLower(o.Only)) })
	return &Suite{Suite: s.View(), team: t, suite: s}, nil
}

// toolNames lists all that an eval can stub.
func toolNames(t *team.Team) ([]string, error) {
	names := map[string]bool{}
	for server := range t.MCP {
		names[server+team.ServerSeparator+"*"] = true
	}
	for _, m := range t.Models {
		if m.Provider == eval.AgentTool {
			names[eval.AgentTool] = true
		}
	}
	note := func(one tool.Tool) tool.Tool {
		names[one.Spec().Name] = true
		return one
	}
	_, err := (&Gateway{log: zerolog.Nop(), options: Options{wrap: note}}).assemble(t)
	return slices.Sorted(maps.Keys(names)), err
}

// Declares reports whether the suite has a param.
func (s *Suite) Declares(param string) bool {
	_, ok := s.suite.Params[param]
	return ok
}

// Run runs the suite in a scratch store, on the team's real models. each, which
// may be nil, gets the cases' results as they come, one at a time. A suite can
// run commands and approve real tools, so it needs the trust of an admin.
func (s *Suite) Run(ctx context.Context, each func(view.CaseResult)) view.SuiteResult {
	open := func(stubs *eval.Stubs) (*eval.Scratch, error) { return openScratch(*s.team, stubs) }
	return eval.Runner{Team: s.team, Open: open, Each: each}.Run(ctx, s.suite)
}

// openScratch opens a copy of a team that can reach nobody, and to which the day
// of the week makes no difference.
func openScratch(t team.Team, stubs *eval.Stubs) (_ *eval.Scratch, err error) {
	options := Options{wrap: stubs.Tool, wrapAgent: stubs.Agent, deviceDir: localDir(&t), adapt: func(db store.Store) store.Store { return unsynced{db} }}
	if t.Store, err = os.MkdirTemp("", "tutti-eval-"); err != nil {
		return nil, err
	}
	t.Channels, t.Cron, t.Freezes, t.Webhooks = team.Channels{}, nil, nil, slices.Clone(t.Webhooks)
	for i := range t.Webhooks {
		t.Webhooks[i].Callback, t.Webhooks[i].GitHub = nil, nil
	}
	g, err := Open(&t, options)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(t.Store))
	}
	a := *g.current.Load()
	a.channels = map[string]channel{eval.Channel: {Channel: silence{}}}
	g.current.Store(&a)
	return &eval.Scratch{
		Service: g.service,
		Tell: func(ctx context.Context, o service.Order) (answer, runID string, err error) {
			return say(ctx, g.service, o)
		},
		Close: func() error {
			ctx, cancel := context.WithTimeout(context.Background(), flushTime)
			defer cancel()
			return errors.Join(g.Close(ctx), os.RemoveAll(t.Store))
		},
	}, nil
}

// unsynced is a store that is about to be deleted, so need not survive a power cut.
type unsynced struct{ store.Store }

func (u unsynced) Commit(ctx context.Context, b *store.Batch) error {
	b.Sync = false
	return u.Store.Commit(ctx, b)
}

// silence is a chat in which every message comes to nothing.
type silence struct{ channels.Channel }

func (silence) Render(channels.Message) []channels.Part { return nil }
func (silence) Pace(channels.Address) channels.Pace     { return channels.Pace{} }

// RecordCase writes a run as a suite of one case, in YAML.
func (c *Client) RecordCase(ctx context.Context, id string) ([]byte, error) {
	return eval.Record(ctx, c.service, c.by, id)
}

// JUnit writes results in the XML that CI servers read.
func JUnit(results []view.SuiteResult) []byte { return eval.JUnit(results) }

// Compare says which cases have changed since an earlier run of a suite.
func Compare(earlier, now view.SuiteResult) *view.Comparison { return eval.Compare(earlier, now) }
