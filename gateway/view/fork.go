package view

// Fork says how a new run differs from its parent. Every field is optional.
type Fork struct {
	// From is the first step to do anew. Without it, all are.
	From string `json:"from,omitempty"`
	// Model replaces every agent's model.
	Model string `json:"model,omitempty"`
	// Message replaces the person's words, and Vars some of a pipeline's inputs.
	Message string         `json:"message,omitempty"`
	Vars    map[string]any `json:"vars,omitempty"`
}
