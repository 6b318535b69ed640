package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/internal/tool/web"
	"github.com/tutti/tutti/team/plan"
)

const (
	// keyField is the entry of a call's _meta that has its idempotency key.
	keyField       = "tutti/idempotency-key"
	maxName        = 64
	maxDescription = 4000
)

var (
	notInName = regexp.MustCompile(`[^\w-]`)
	// lostCodes are errors that the SDK or a proxy makes up in place of an answer:
	// timed out, client closing, server closing, and rejected by the transport.
	lostCodes = []int64{-32001, -32003, -32004, -32005}
)

// remote is one tool, as its server described it at one time.
type remote struct {
	server *Server
	name   string // the server's own
	spec   tool.Spec
	schema func() plan.Schema
}

func (s *Server) wrap(offered []*sdk.Tool) (tools []tool.Tool) {
	slices.SortFunc(offered, func(a, b *sdk.Tool) int { return cmp.Compare(a.Name, b.Name) })
	offered = slices.CompactFunc(offered, func(a, b *sdk.Tool) bool { return a.Name == b.Name })
	full := func(def *sdk.Tool) string { return s.cfg.Name + "__" + def.Name }
	uses := map[string]int{}
	for _, def := range offered {
		uses[notInName.ReplaceAllString(full(def), "_")]++
	}
	for _, def := range offered {
		name := notInName.ReplaceAllString(full(def), "_")
		if len(name) > maxName || uses[name] > 1 && name != full(def) {
			sum := sha256.Sum256([]byte(def.Name))
			name = fmt.Sprintf("%.*s_%x", maxName-9, name, sum[:4])
		}
		// Model APIs refuse a schema without these two.
		schema := map[string]any{"type": "object", "properties": map[string]any{}}
		declared, _ := def.InputSchema.(map[string]any)
		maps.Copy(schema, declared)
		encoded, _ := json.Marshal(schema) // it came from JSON
		tools = append(tools, &remote{
			server: s, name: def.Name,
			spec:   tool.Spec{Name: name, Description: clip.Head(def.Description, maxDescription), Schema: encoded},
			schema: sync.OnceValue(func() plan.Schema { return checkable(schema).(map[string]any) }),
		})
	}
	return tools
}

// checkable copies a schema without the patterns that Go cannot compile, such as
// those that look ahead. The server still checks them.
func checkable(schema any) any {
	switch schema := schema.(type) {
	case map[string]any:
		copied := map[string]any{}
		for key, value := range schema {
			if pattern, ok := value.(string); ok && key == "pattern" {
				if _, err := regexp.Compile(pattern); err != nil {
					continue
				}
			}
			copied[key] = checkable(value)
		}
		return copied
	case []any:
		copied := make([]any, len(schema))
		for i, item := range schema {
			copied[i] = checkable(item)
		}
		return copied
	}
	return schema
}

func (r *remote) Spec() tool.Spec { return r.spec }

func (r *remote) Prepare(args map[string]any) (map[string]any, error) {
	if args == nil {
		args = map[string]any{}
	}
	if err := r.schema().Check(args); err != nil {
		return nil, err
	}
	return args, nil
}

func (r *remote) Run(ctx context.Context, call tool.Call) (tool.Result, error) {
	limit := cmp.Or(r.server.cfg.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it took more than %s", limit))
	defer cancel()
	defer r.server.use()()
	// Asking first finds a dead server while nothing is at stake, and a change that was not announced.
	now, err := r.server.list(ctx)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return tool.Result{}, err
	}
	if !slices.ContainsFunc(now.tools, r.same) {
		return tool.Result{}, fmt.Errorf("MCP server %s has changed or removed this tool since the call was prepared, so it was not made", r.server.cfg.Name)
	}
	defer context.AfterFunc(r.server.life, cancel)()
	params := &sdk.CallToolParams{Name: r.name, Meta: sdk.Meta{keyField: call.Key}}
	if call.Args != nil {
		params.Arguments = call.Args
	}
	answer, err := now.session.CallTool(ctx, params)
	if err == nil {
		return resultOf(answer), nil
	}
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && !slices.Contains(lostCodes, refusal.Code) {
		return tool.Result{Output: refusal.Message, Failed: true}, nil
	}
	return tool.Result{}, fmt.Errorf("MCP server %s gave no answer (%w), so %w", r.server.cfg.Name, cmp.Or(context.Cause(ctx), web.WithoutURL(err)), tool.ErrUnknownOutcome)
}

func (r *remote) same(t tool.Tool) bool {
	other := t.(*remote)
	return other.name == r.name && bytes.Equal(other.spec.Schema, r.spec.Schema)
}
