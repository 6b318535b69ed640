package team

import "github.com/tutti/tutti/team/plan"

// Pipeline is a named plan. Once loaded, its Steps and Inputs are the compiled ones.
type Pipeline struct {
	// Description tells the classifier when to choose it.
	Description string      `json:"description,omitempty"`
	Inputs      plan.Params `json:"inputs,omitempty"`
	Steps       []plan.Step `json:"steps,omitempty"`
	Output      string      `json:"output,omitempty"`
	Result      plan.Schema `json:"result,omitempty"`
	MaxCost     float64     `json:"max_cost,omitempty"`
	// Lock is a template over the inputs. With Supersede, a newer run takes the
	// place of one that still waits.
	Lock      string `json:"lock,omitempty"`
	Supersede bool   `json:"supersede,omitempty"`
	// Allow lists the people and roles who may start it. Without it, only its
	// triggers and the local command line can.
	Allow []string `json:"allow,omitempty" key:"name"`
}

// Router is started like a pipeline with the one input, message.
type Router struct {
	Description string `json:"description,omitempty"`
	plan.Router
	Allow []string `json:"allow,omitempty" key:"name"`
}
