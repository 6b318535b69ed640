package model

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"
)

const openAIURL = "https://api.openai.com/v1"

// responses speaks OpenAI's Responses API, and has it store nothing.
type responses struct {
	endpoint
	cfg Config
}

func newResponses(cfg Config) (provider, error) {
	e, err := openAIEndpoint(cfg, openAIURL, "responses")
	return &responses{e, cfg}, err
}

type responsesRequest struct {
	Model        string     `json:"model"`
	Stream       bool       `json:"stream"`
	Store        bool       `json:"store"`
	Include      []string   `json:"include,omitzero"`
	MaxTokens    int        `json:"max_output_tokens,omitzero"`
	Instructions string     `json:"instructions,omitzero"`
	Tools        []function `json:"tools,omitzero"`
	Input        []any      `json:"input"` // items, or their JSON
	Text         struct {
		Format schemaFormat `json:"format"`
	} `json:"text,omitzero"`
}

// function is a tool, in both of OpenAI's APIs.
type function struct {
	Type        string         `json:"type,omitzero"`
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Parameters  jsontext.Value `json:"parameters"`
	Strict      *bool          `json:"strict,omitzero"`
}

type inputItem struct {
	Type      string  `json:"type,omitzero"`
	Role      Role    `json:"role,omitzero"`
	Content   any     `json:"content,omitzero"`
	CallID    string  `json:"call_id,omitzero"`
	Name      string  `json:"name,omitzero"`
	Arguments string  `json:"arguments,omitzero"`
	Output    *string `json:"output,omitzero"`
}

func (p *responses) request(req Request) (*responsesRequest, error) {
	r := &responsesRequest{Model: p.cfg.Model, Stream: true, MaxTokens: p.cfg.MaxTokens, Instructions: req.System}
	// The models from before reasoning refuse to be asked for it.
	if !strings.Contains(r.Model, "gpt-4") && !strings.Contains(r.Model, "gpt-3") {
		r.Include = []string{"reasoning.encrypted_content"}
	}
	if req.Schema != nil {
		r.Text.Format = openAIFormat(req.Schema)
		r.Text.Format.Type = "json_schema"
	}
	for _, t := range req.Tools {
		// Strict mode would make every optional argument required.
		r.Tools = append(r.Tools, function{"function", t.Name, t.Description, toolSchema(t.Schema), new(false)})
	}
	for _, m := range req.Messages {
		native := m.nativeFrom(p.cfg.nativeSource())
		if native == nil {
			r.Input = appendItems(r.Input, m)
			continue
		}
		var items []jsontext.Value
		if err := json.Unmarshal(native, &items, jsonOptions); err != nil {
			return nil, err
		}
		for _, item := range items {
			r.Input = append(r.Input, item)
		}
	}
	return r, nil
}

func appendItems(items []any, m Message) []any {
	for _, r := range m.Results {
		items = append(items, &inputItem{Type: "function_call_output", CallID: r.ID, Output: new(r.flagged())})
	}
	text, files := m.readable()
	var parts []map[string]string
	for _, f := range files {
		if f.MIME == pdfType {
			parts = append(parts, map[string]string{"type": "input_file", "filename": cmp.Or(f.Name, "file.pdf"), "file_data": f.dataURL()})
		} else {
			parts = append(parts, map[string]string{"type": "input_image", "image_url": f.dataURL(), "detail": "auto"})
		}
	}
	if parts != nil {
		if text != "" {
			parts = append(parts, map[string]string{"type": "input_text", "text": text})
		}
		items = append(items, &inputItem{Role: m.Role, Content: parts})
	} else if text != "" {
		items = append(items, &inputItem{Role: m.Role, Content: text})
	}
	for _, c := range m.Calls {
		items = append(items, &inputItem{Type: "function_call", CallID: c.ID, Name: c.Name, Arguments: argsObject(c.Args)})
	}
	return items
}

func (p *responses) generate(ctx context.Context, req Request, onText func(string)) (answer, error) {
	request, err := p.request(req)
	if err != nil {
		return answer{}, err
	}
	s := &responsesStream{text: growingText{onText: onText}}
	if err := p.stream(ctx, request, s.handle); err != nil {
		return s.answer, err
	}
	if s.stop == "" {
		return s.answer, cutOff()
	}
	if s.encrypted && (s.stop == StopCalls || s.stop == StopDone && s.Text != "") {
		s.Native, err = newNative(p.cfg.nativeSource(), s.items)
	}
	return s.answer, err
}

// responsesStream puts an answer together from the Responses API's events.
type responsesStream struct {
	answer
	text      growingText
	items     []jsontext.Value
	encrypted bool
	refused   bool
}

type responsesEvent struct {
	Type     string         `json:"type"`
	Delta    string         `json:"delta"`
	Item     jsontext.Value `json:"item"`
	Response struct {
		Incomplete struct {
			Reason string `json:"reason"`
		} `json:"incomplete_details"`
		Usage struct {
			Input   int          `json:"input_tokens"`
			Output  int          `json:"output_tokens"`
			Details cacheDetails `json:"input_tokens_details"`
		} `json:"usage"`
	} `json:"response"`
}

// cacheDetails is the part of the input tokens that OpenAI's cache handled.
type cacheDetails struct {
	Read  int `json:"cached_tokens"`
	Write int `json:"cache_write_tokens"`
}

func (d cacheDetails) usage(input, output int) *Usage {
	if input <= 0 && output <= 0 {
		return nil
	}
	return &Usage{Input: max(input, 0), Output: max(output, 0), CacheRead: max(d.Read, 0), CacheWrite: max(d.Write, 0)}
}

func (s *responsesStream) handle(name string, data []byte) (done bool, err error) {
	switch name {
	case "", "error", "response.output_text.delta", "response.refusal.delta", "response.output_item.done",
		"response.completed", "response.incomplete", "response.failed":
	default:
		return false, nil // the others repeat these, and are not worth decoding
	}
	var e responsesEvent
	if err := decodeEvent(data, &e); err != nil {
		return false, err
	}
	if u := e.Response.Usage; u.Input > 0 || u.Output > 0 {
		s.usage = u.Details.usage(u.Input, u.Output)
	}
	switch name = cmp.Or(e.Type, name); name {
	case "response.output_text.delta":
		s.text.add(e.Delta)
	case "response.refusal.delta":
		s.refused = true
		s.text.add(e.Delta)
	case "response.output_item.done":
		return false, s.addItem(e.Item)
	case "error", "response.failed":
		return false, streamFailure(data)
	case "response.completed", "response.incomplete":
		stop := StopDone
		if s.refused || e.Response.Incomplete.Reason == "content_filter" {
			stop = StopRefused
		} else if name == "response.incomplete" {
			stop = StopLength
		}
		s.Text = s.text.String()
		s.settle(stop)
		return true, nil
	}
	return false, nil
}

func (s *responsesStream) addItem(raw jsontext.Value) error {
	var item struct {
		Type      string `json:"type"`
		CallID    string `json:"call_id"`
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
		Encrypted string `json:"encrypted_content"`
	}
	if err := decodeEvent(raw, &item); err != nil {
		return err
	}
	switch {
	case len(s.items) == maxParts:
		return tooManyParts()
	case item.Type == "function_call":
		s.Calls = append(s.Calls, Call{ID: item.CallID, Name: item.Name, Args: item.Arguments})
	case item.Type == "reasoning" && item.Encrypted == "":
		return nil // the server could not look it up again
	case item.Type == "reasoning":
		s.encrypted = true
	}
	s.items = append(s.items, raw)
	return nil
}
