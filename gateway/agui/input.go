package agui

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
)

const (
	maxContext = 64 << 10
	maxParts   = 100
)

// RunAgentInput is what Tutti reads of a request. A client's state and tools are
// not among it, and of its transcript only the last message is: the history is
// the one that Tutti keeps for the thread.
type RunAgentInput struct {
	ThreadID string    `json:"threadId"`
	RunID    string    `json:"runId"`
	Messages []message `json:"messages"`
	Context  []struct {
		Description string `json:"description"`
		Value       string `json:"value"`
	} `json:"context,omitempty"`
	// ForwardedProps may hold agent, or pipeline and vars.
	ForwardedProps any           `json:"forwardedProps,omitempty"`
	Resume         []resumeEntry `json:"resume,omitempty"`
}

type message struct {
	Role    string          `json:"role"`
	Content json.RawMessage `json:"content,omitempty"`
}

type part struct {
	Type, Text string
	Source     struct{ Type, Value string }
	Metadata   any
}

// asked returns the last message if it is the user's.
func (in *RunAgentInput) asked() json.RawMessage {
	if n := len(in.Messages); n > 0 && in.Messages[n-1].Role == "user" {
		return in.Messages[n-1].Content
	}
	return nil
}

func (in *RunAgentInput) order(by run.Caller) (o service.Order, err error) {
	o.By = by
	props, _ := in.ForwardedProps.(map[string]any)
	o.Agent, _ = props["agent"].(string)
	if o.Pipeline, _ = props["pipeline"].(string); o.Pipeline != "" {
		o.Vars, _ = props["vars"].(map[string]any)
	}
	if in.asked() != nil {
		err = read(&o, in.asked())
	} else if o.Pipeline == "" {
		err = view.Errorf(view.Invalid, "The last message must be the user's.")
	}
	for _, c := range in.Context {
		o.Quoted += c.Description + ": " + c.Value + "\n"
	}
	o.Quoted = clip.Middle(strings.TrimSpace(o.Quoted), maxContext)
	return o.Within(in.ThreadID, run.Hash([]any{"agui", in.ThreadID, in.RunID, string(in.asked())})), err
}

func read(o *service.Order, content json.RawMessage) error {
	if json.Unmarshal(content, &o.Text) == nil {
		return nil
	}
	var parts []part
	if err := json.Unmarshal(content, &parts); err != nil || len(parts) > maxParts {
		return view.Errorf(view.Invalid, "A message's content is text, or a list of up to %d parts.", maxParts)
	}
	var texts []string
	for i, p := range parts {
		if p.Type == "text" {
			texts = append(texts, p.Text)
			continue
		}
		if !slices.Contains([]string{"image", "document"}, p.Type) || p.Source.Type != "data" {
			return view.Errorf(view.Invalid, "Part %d cannot be read. Send text, or an image or document whose source is data. Tutti fetches no URL.", i+1)
		}
		data, err := base64.StdEncoding.DecodeString(p.Source.Value)
		if err != nil {
			return view.Errorf(view.Invalid, "The data of part %d is not base64.", i+1)
		}
		metadata, _ := p.Metadata.(map[string]any)
		name, _ := metadata["filename"].(string)
		o.Uploads = append(o.Uploads, service.Upload{Name: cmp.Or(name, fmt.Sprint(p.Type, i+1)), Data: data})
	}
	o.Text = strings.Join(texts, "\n")
	return nil
}
