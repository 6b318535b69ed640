package team

import "github.com/tutti/tutti/team/plan"

// Webhook is a signed route that starts Pipeline, or sends Message, a template
// over Vars, through the classifier.
type Webhook struct {
	Path   string `json:"path" key:"required"`
	Verify string `json:"verify" key:"required" enum:"github,gitlab,bearer,grafana,pagerduty,standard"`
	Secret Secret `json:"secret" key:"required"`
	// When, Vars and Requester are expressions over body and headers.
	When      string            `json:"when,omitempty"`
	Vars      map[string]string `json:"vars,omitempty"`
	Requester string            `json:"requester,omitempty"`
	Pipeline  string            `json:"pipeline,omitempty" key:"name"`
	Message   string            `json:"message,omitempty"`
	Roles     []string          `json:"roles,omitempty" key:"name"`
	Notify    string            `json:"notify,omitempty"`
	// Budget, if set, takes the place of the team's budgets.
	Budget *Caps `json:"budget,omitempty"`
	// Callback is where the run's result is posted.
	Callback *Callback `json:"callback,omitempty"`
	// GitHub lets the route ask for the deliveries that it missed.
	GitHub *GitHubHook `json:"github,omitempty"`
}

// Callback is a URL that takes results, signed as Standard Webhooks.
type Callback struct {
	URL    string `json:"url" key:"required,url"`
	Secret Secret `json:"secret" key:"required"`
}

// GitHubHook names a hook of a repository ("owner/name") or an organisation.
type GitHubHook struct {
	Token  Secret `json:"token" key:"required"`
	Repo   string `json:"repo,omitempty"`
	Org    string `json:"org,omitempty"`
	HookID string `json:"hook_id" key:"required,id"`
	APIURL string `json:"api_url,omitempty" key:"url" default:"https://api.github.com"`
}

// Job runs Steps, Pipeline or Message on a schedule. Its templates can read
// {now}, {last.output} and {last.time}.
type Job struct {
	Schedule string         `json:"schedule" key:"required"`
	Timezone string         `json:"timezone,omitempty"` // empty means UTC
	Steps    []plan.Step    `json:"steps,omitempty"`
	Pipeline string         `json:"pipeline,omitempty" key:"name"`
	Vars     map[string]any `json:"vars,omitempty"`
	Message  string         `json:"message,omitempty"`
	Roles    []string       `json:"roles,omitempty" key:"name"`
	Notify   string         `json:"notify,omitempty"`
	Budget   *Caps          `json:"budget,omitempty"`
}
