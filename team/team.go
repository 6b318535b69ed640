// Package team reads and validates tutti.yaml: agents, people, tools, pipelines
// and the ways in which work arrives.
package team

import "github.com/tutti/tutti/team/plan"

// Team is a whole configuration. Once loaded it is valid, has its defaults
// filled in and its paths made absolute, and must not be changed.
type Team struct {
	Name string `json:"name,omitempty"`
	// Listen serves webhooks, the API and the console.
	Listen string `json:"listen,omitempty"`
	// WebhookListen, if set, serves the signed routes alone.
	WebhookListen string `json:"webhook_listen,omitempty"`
	PublicURL     string `json:"public_url,omitempty"`
	// Store is a folder or a redis:// URL.
	Store string `json:"store,omitempty"`

	Models     map[string]Model  `json:"models"`
	Classifier Classifier        `json:"classifier,omitzero"`
	People     map[string]Person `json:"people,omitempty"`
	Roles      map[string]Role   `json:"roles,omitempty"`

	Principal   Agent           `json:"principal"`
	Specialists []Agent         `json:"specialists,omitempty"`
	Tools       map[string]Tool `json:"tools,omitempty"`

	Channels  Channels            `json:"channels,omitzero"`
	Pipelines map[string]Pipeline `json:"pipelines,omitempty"`
	Routers   map[string]Router   `json:"routers,omitempty"`
	Webhooks  []Webhook           `json:"webhooks,omitempty"`
	Cron      map[string]Job      `json:"cron,omitempty"`

	Limits Limits `json:"limits,omitzero"`

	// Dir is the folder that relative paths start from.
	Dir string `json:"-"`
}

// Secret is a credential. It prints and marshals as a mask; string(s) is the value.
type Secret string

// Model is one way to reach a language model.
type Model struct {
	Provider string `json:"provider"` // anthropic, openai, openai-compatible or script
	Model    string `json:"model,omitempty"`
	BaseURL  string `json:"base_url,omitempty"`
	APIKey   Secret `json:"api_key,omitempty"`
	// Script is the rules file of the script provider.
	Script string `json:"script,omitempty"`
	Price  *Price `json:"price,omitempty"`
	// Context and MaxTokens are in tokens; 0 leaves them to the model's listing.
	Context   int           `json:"context,omitempty"`
	MaxTokens int           `json:"max_tokens,omitempty"`
	Timeout   plan.Duration `json:"timeout,omitzero"`  // of one attempt; default 5m
	Retries   *int          `json:"retries,omitempty"` // default 2
	// Fallback names the model to use when this one has failed.
	Fallback string `json:"fallback,omitempty"`
	// Extra fields are added to each request's body.
	Extra map[string]any `json:"extra,omitempty"`
}

// Price is in USD per million tokens.
type Price struct {
	Input      float64  `json:"input"`
	Output     float64  `json:"output"`
	CacheRead  *float64 `json:"cache_read,omitempty"`
	CacheWrite *float64 `json:"cache_write,omitempty"`
}

// Classifier chooses a plan for each message.
type Classifier struct {
	Model string `json:"model,omitempty"`
	// Instructions are added to its prompt.
	Instructions string        `json:"instructions,omitempty"`
	Timeout      plan.Duration `json:"timeout,omitzero"` // default 30s
	// Router, if set, takes every message in the classifier's place.
	Router string `json:"router,omitempty"`
}

// Person is one identity across every channel and the API.
type Person struct {
	Name     string   `json:"name,omitempty"`
	Telegram string   `json:"telegram,omitempty"`
	Slack    string   `json:"slack,omitempty"`
	Discord  string   `json:"discord,omitempty"`
	GitHub   string   `json:"github,omitempty"`
	Roles    []string `json:"roles,omitempty"`
	Token    Secret   `json:"token,omitempty"`
}

// Role gives a role to more people than those who list it themselves.
type Role struct {
	Slack   string `json:"slack,omitempty"`   // a user group's id
	Discord string `json:"discord,omitempty"` // a role's id
}

// Agent is the principal or a specialist.
type Agent struct {
	ID            string    `json:"id"`
	Name          string    `json:"name,omitempty"`
	Soul          string    `json:"soul"`
	Capabilities  []string  `json:"capabilities,omitempty"`
	Model         string    `json:"model,omitempty"`
	CanDelegateTo []string  `json:"can_delegate_to,omitempty"`
	Tools         ToolRules `json:"tools,omitzero"`
	MaxTurns      int       `json:"max_turns,omitempty"` // default 20
}

// ToolRules hold names and globs. Deny wins, and nothing is allowed by default.
type ToolRules struct {
	Allow []string `json:"allow,omitempty"`
	Deny  []string `json:"deny,omitempty"`
}

// Tool is a command that agents and pipelines can run.
type Tool struct {
	Description string `json:"description,omitempty"`
	// Run is an argument list with {param} placeholders, never a shell line.
	Run     []string          `json:"run,omitempty"`
	Params  plan.Params       `json:"params,omitempty"`
	Dir     string            `json:"dir,omitempty"`
	Timeout plan.Duration     `json:"timeout,omitzero"` // default 30m
	Env     map[string]string `json:"env,omitempty"`
	// Secrets are environment variables whose values are masked everywhere.
	Secrets map[string]Secret `json:"secrets,omitempty"`
	// Idempotent lets a call whose outcome is unknown run again unasked.
	Idempotent bool     `json:"idempotent,omitempty"`
	Approval   Approval `json:"approval,omitzero"`
}

// Approval is a tool's policy. Users write a policy or the word none.
type Approval struct {
	None bool `json:"none,omitempty"`
	plan.Policy
}

// Limits bound the work that Tutti takes on.
type Limits struct {
	Concurrency int           `json:"concurrency,omitempty"` // runs at work at once; default 256
	Queue       int           `json:"queue,omitempty"`       // requests waiting in one conversation; default 100
	Backlog     int           `json:"backlog,omitempty"`     // requests waiting for a free place; default 100,000
	Retention   plan.Duration `json:"retention,omitzero"`    // of finished runs; default 30d
}
