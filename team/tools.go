package team

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tutti/tutti/team/plan"
)

// Tool is a command, an HTTP request or a Go function.
type Tool struct {
	Description string `json:"description,omitempty"`
	// Run is an argument list with {param} placeholders, never a shell line.
	Run    []string    `json:"run,omitempty"`
	HTTP   *HTTP       `json:"http,omitempty"`
	Func   Func        `json:"-"`
	Params plan.Params `json:"params,omitempty"`
	Process
	Timeout plan.Duration `json:"timeout,omitzero" default:"30m"`
	// Idempotent lets a call whose outcome is unknown run again unasked.
	Idempotent bool     `json:"idempotent,omitempty"`
	Approval   Approval `json:"approval,omitzero"`
	// Roles, if set, lists the only people and roles for whom it runs.
	Roles []string `json:"roles,omitempty" key:"name"`
	// Preview and Recheck are commands like Run that change nothing. The first is
	// shown on the card, and both must say the same when the call is about to start.
	Preview []string `json:"preview,omitempty"`
	Recheck []string `json:"recheck,omitempty"`
	// Lock is a template over the parameters.
	Lock string `json:"lock,omitempty"`
}

// Func is a tool written in Go. Its arguments have been checked against Params,
// with numbers as json.Number. key is the call's idempotency key.
type Func func(ctx context.Context, key string, args map[string]any) (string, error)

// Process is where a program runs, and with what environment.
type Process struct {
	Dir string            `json:"dir,omitempty" key:"path" default:"."`
	Env map[string]string `json:"env,omitempty"`
	// Secrets are environment variables whose values are masked everywhere.
	Secrets map[string]Secret `json:"secrets,omitempty"`
}

// Environment returns Env and Secrets together.
func (p Process) Environment() map[string]string {
	all := Reveal(p.Secrets)
	maps.Copy(all, p.Env)
	return all
}

// Reveal returns the values of secrets.
func Reveal(secrets map[string]Secret) map[string]string {
	values := make(map[string]string, len(secrets))
	for name, value := range secrets {
		values[name] = string(value)
	}
	return values
}

// HTTP is a request whose URL, Headers and Body hold {param} placeholders.
type HTTP struct {
	Method  string  `json:"method,omitempty" enum:"GET,HEAD,POST,PUT,PATCH,DELETE" default:"GET"`
	URL     string  `json:"url" key:"required"`
	Headers Headers `json:"headers,omitempty"`
	Body    any     `json:"body,omitzero"`
}

// Headers are HTTP headers. Those whose names speak of credentials are secrets.
type Headers map[string]string

// MCPServer is a program to start, or a URL. Its tools are named SERVER__TOOL.
type MCPServer struct {
	Run []string `json:"run,omitempty"`
	Process
	URL      string        `json:"url,omitempty" key:"url"`
	Headers  Headers       `json:"headers,omitempty"`
	Timeout  plan.Duration `json:"timeout,omitzero" default:"5m"`
	Approval Approval      `json:"approval,omitzero"`
	// Exempt lists, by name or glob, its tools that need no approval.
	Exempt []string `json:"exempt,omitempty" key:"name"`
	Roles  []string `json:"roles,omitempty" key:"name"`
}

// Fetch says where the fetch tool may go.
type Fetch struct {
	Hosts []string `json:"hosts,omitempty" key:"short,name"`
}

// Sandbox is what an agent's shell gets besides its workspace.
type Sandbox struct {
	Network bool              `json:"network,omitempty"`
	Read    []string          `json:"read,omitempty" key:"path"`
	Env     map[string]string `json:"env,omitempty"`
	Timeout plan.Duration     `json:"timeout,omitzero"`
}

// Approval is a tool's policy. Users write a policy or the word none.
type Approval struct {
	None bool `json:"none,omitempty"`
	// When is an expression over args. A call for which it is false needs no approval.
	When string `json:"when,omitempty"`
	plan.Policy
}

// The built-in tools that the scheduler carries out itself.
const (
	AskTool      = "ask"
	DelegateTool = "delegate"
)

// OpenClawTool is the tool through which an OpenClaw agent's approvals pass.
const OpenClawTool = "openclaw_exec"

// ServerSeparator comes between an MCP server's name and its tool's.
const ServerSeparator = "__"

var (
	toolGroups = map[string][]string{
		"group:fs":      {"read", "write", "edit", "list", "search", "attach"},
		"group:runtime": {"shell"},
		"group:web":     {"fetch"},
	}
	knowledgeTools = []string{"knowledge_search", "knowledge_read"}
	builtinTools   = slices.Concat(toolGroups["group:fs"], knowledgeTools, []string{"shell", "fetch", AskTool, DelegateTool})
)

// ToolRules hold names, globs and groups. Deny wins, and nothing is allowed by default.
type ToolRules struct {
	Allow []string `json:"allow,omitempty" key:"short,name"`
	Deny  []string `json:"deny,omitempty" key:"name"`
}

// Permits reports whether the rules let an agent use a tool.
func (r ToolRules) Permits(name string) bool {
	return Matches(r.Allow, name) && !Matches(r.Deny, name)
}

// Reaches reports whether the rules could permit any of an MCP server's tools.
func (r ToolRules) Reaches(server string) bool {
	prefix := server + ServerSeparator
	return slices.ContainsFunc(r.Allow, func(glob string) bool {
		fixed := glob[:strings.IndexAny(glob+"*", "*?[")]
		return strings.HasPrefix(fixed, prefix) || fixed != glob && strings.HasPrefix(prefix, fixed)
	})
}

// Matches reports whether a name fits one of the globs or groups, in any letter case.
func Matches(globs []string, name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(globs, func(glob string) bool {
		ok, _ := path.Match(strings.ToLower(glob), name)
		return ok || slices.Contains(toolGroups[glob], name)
	})
}

// ReachesOut reports whether one of an agent's built-in tools can change anything
// beyond the conversation's own workspace.
func (a Agent) ReachesOut(tool string) bool {
	writes := tool == "write" || tool == "edit" || tool == "shell"
	return writes && a.Workspace != "" || tool == "shell" && a.Sandbox.Network
}

// NeedsApproval reports whether one of an agent's built-in tools waits for a yes.
func (a Agent) NeedsApproval(tool string) bool { return !a.Approval.None && a.ReachesOut(tool) }
