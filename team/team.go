// Package team reads and validates tutti.yaml: agents, people, tools, pipelines
// and the ways in which work arrives.
package team

import "github.com/tutti/tutti/team/plan"

// Team is a whole configuration. Once loaded it is valid, has its defaults
// filled in and its paths made absolute, and must not be changed.
type Team struct {
	Name string `json:"name,omitempty"`
	// Listen serves webhooks, the API and the console.
	Listen string `json:"listen,omitempty" default:"127.0.0.1:18800"`
	// WebhookListen, if set, serves the signed routes alone.
	WebhookListen string `json:"webhook_listen,omitempty"`
	PublicURL     string `json:"public_url,omitempty" key:"url"`
	// Store is a folder or a redis:// URL.
	Store string `json:"store,omitempty" default:".tutti"`

	Models     map[string]Model  `json:"models" key:"required,name"`
	Classifier Classifier        `json:"classifier,omitzero" default:"{}"`
	People     map[string]Person `json:"people,omitempty" key:"name"`
	Roles      map[string]Role   `json:"roles,omitempty" key:"name"`

	Principal   Agent                `json:"principal" key:"required"`
	Specialists []Agent              `json:"specialists,omitempty"`
	Tools       map[string]Tool      `json:"tools,omitempty" key:"name"`
	MCP         map[string]MCPServer `json:"mcp,omitempty" key:"name"`
	Fetch       Fetch                `json:"fetch,omitzero"`
	// Knowledge lists folders of pages that agents can search.
	Knowledge []string `json:"knowledge,omitempty" key:"path"`

	Channels  Channels            `json:"channels,omitzero"`
	Pipelines map[string]Pipeline `json:"pipelines,omitempty" key:"name"`
	Routers   map[string]Router   `json:"routers,omitempty" key:"name"`
	Webhooks  []Webhook           `json:"webhooks,omitempty"`
	Cron      map[string]Job      `json:"cron,omitempty" key:"name"`

	Budgets Budgets  `json:"budgets,omitzero"`
	Freezes []Freeze `json:"freezes,omitempty"`
	Admin   Admin    `json:"admin,omitzero" default:"{}"`
	Limits  Limits   `json:"limits,omitzero" default:"{}"`

	// Dir is the folder that relative paths start from.
	Dir string `json:"-"`
	// File is the path that it was loaded from, if any.
	File string `json:"-"`

	agents    map[string]Agent
	accounts  map[account]string
	holders   map[string][]string // the people of each role
	plans     map[string]*plan.Plan
	jobPlans  map[string]*plan.Plan
	secrets   []string
	hasBudget bool
}

// Model is one way to reach a language model.
type Model struct {
	Provider string `json:"provider" key:"required" enum:"anthropic,openai,openai-compatible,script,openclaw"`
	Model    string `json:"model,omitempty"`
	BaseURL  string `json:"base_url,omitempty" key:"url,socket"`
	APIKey   Secret `json:"api_key,omitempty"`
	// Script is the rules file of the script provider.
	Script string `json:"script,omitempty" key:"path"`
	Price  *Price `json:"price,omitzero"`
	// Context and MaxTokens are in tokens; 0 leaves them to the model's listing.
	Context   int           `json:"context,omitempty"`
	MaxTokens int           `json:"max_tokens,omitempty"`
	Timeout   plan.Duration `json:"timeout,omitzero" default:"5m"` // of one attempt
	Retries   *int          `json:"retries,omitempty" default:"2" max:"20"`
	// Fallback names the model to use when this one has failed.
	Fallback string `json:"fallback,omitempty" key:"name"`
	// Extra fields are added to each request's body.
	Extra map[string]any `json:"extra,omitempty"`
	// Approval is whose yes the commands of an OpenClaw agent need, where OpenClaw asks for one.
	Approval *Approval `json:"approval,omitempty"`
}

// Price is in USD per million tokens.
type Price struct {
	Input      float64  `json:"input" key:"required"`
	Output     float64  `json:"output" key:"required"`
	CacheRead  *float64 `json:"cache_read,omitempty"`
	CacheWrite *float64 `json:"cache_write,omitempty"`
}

// Classifier chooses a plan for each message.
type Classifier struct {
	Model string `json:"model,omitempty" key:"name"`
	// Instructions are added to its prompt.
	Instructions string        `json:"instructions,omitempty"`
	Timeout      plan.Duration `json:"timeout,omitzero" default:"30s"`
	// Router, if set, takes every message in the classifier's place.
	Router string `json:"router,omitempty" key:"name"`
}

// Person is one identity across every channel and the API.
type Person struct {
	Name     string `json:"name,omitempty"`
	Telegram string `json:"telegram,omitempty" key:"id"`
	Slack    string `json:"slack,omitempty" key:"id"`
	Discord  string `json:"discord,omitempty" key:"id"`
	GitHub   string `json:"github,omitempty" key:"id"`
	// Email is one more name by which a role's command can mean them.
	Email string   `json:"email,omitempty" key:"name"`
	Roles []string `json:"roles,omitempty" key:"name"`
	Token Secret   `json:"token,omitempty"`
}

// Agent is the principal or a specialist.
type Agent struct {
	ID            string    `json:"id" key:"required,name"`
	Name          string    `json:"name,omitempty"`
	Soul          string    `json:"soul" key:"required"`
	Capabilities  []string  `json:"capabilities,omitempty"`
	Model         string    `json:"model,omitempty" key:"name"`
	CanDelegateTo []string  `json:"can_delegate_to,omitzero" key:"name"`
	Tools         ToolRules `json:"tools,omitzero"`
	MaxTurns      int       `json:"max_turns,omitempty" default:"20" min:"1"`
	// Workspace is a folder for its built-in tools, instead of the conversation's own.
	Workspace string  `json:"workspace,omitempty" key:"path"`
	Sandbox   Sandbox `json:"sandbox,omitzero"`
	// Approval guards those of its built-in tools that reach beyond the conversation.
	Approval Approval `json:"approval,omitzero"`
}

// Limits bound the work that Tutti takes on.
type Limits struct {
	Concurrency int           `json:"concurrency,omitempty" default:"256" min:"1"` // runs at work at once
	Queue       int           `json:"queue,omitempty" default:"100" min:"1"`       // requests waiting in one conversation
	Backlog     int           `json:"backlog,omitempty" default:"100000" min:"1"`  // requests waiting for a free place
	Retention   plan.Duration `json:"retention,omitzero" default:"30d"`            // of finished runs
}
