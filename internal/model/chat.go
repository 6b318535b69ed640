package model

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"regexp"
)

// chat speaks Chat Completions, as many servers do in their own ways.
type chat struct {
	endpoint
	cfg Config
	// OpenAI's reasoning models refuse max_tokens, the only name that some other
	// servers know. The newest also refuse tools here unless reasoning is off.
	reasons, toolsNeedNoReasoning bool
}

func newChat(cfg Config) (provider, error) {
	e, err := openAIEndpoint(cfg, "", "chat/completions")
	return &chat{
		endpoint: e, cfg: cfg,
		reasons:              regexp.MustCompile(`^(o\d|gpt-[5-9])`).MatchString(cfg.Model),
		toolsNeedNoReasoning: regexp.MustCompile(`^gpt-(5\.[6-9]|[6-9])`).MatchString(cfg.Model),
	}, err
}

type chatRequest struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	MaxTokens           int           `json:"max_tokens,omitzero"`
	MaxCompletionTokens int           `json:"max_completion_tokens,omitzero"`
	ReasoningEffort     string        `json:"reasoning_effort,omitzero"`
	Tools               []chatTool    `json:"tools,omitzero"`
	Messages            []chatMessage `json:"messages"`
	Format              struct {
		Type   string       `json:"type"`
		Schema schemaFormat `json:"json_schema"`
	} `json:"response_format,omitzero"`
}

type chatTool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type chatMessage struct {
	Role    Role       `json:"role"`
	Content any        `json:"content"` // text or parts
	Calls   []chatCall `json:"tool_calls,omitzero"`
	CallID  string     `json:"tool_call_id,omitzero"`
	chatReasoning
}

// chatReasoning has the names under which servers send reasoning, and want it
// back beside tool calls.
type chatReasoning struct {
	ReasoningContent string           `json:"reasoning_content,omitzero"`
	Reasoning        string           `json:"reasoning,omitzero"`
	Details          []map[string]any `json:"reasoning_details,omitzero"`
}

type chatCall struct {
	Index    *int   `json:"index,omitzero"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	Extra jsontext.Value `json:"extra_content,omitzero"` // Gemini's thought signature
}

// chatNative is what an assistant's message had besides its text and calls.
type chatNative struct {
	chatReasoning
	CallExtras map[string]jsontext.Value `json:"call_extras,omitempty"`
}

func (p *chat) request(req Request) (*chatRequest, error) {
	r := &chatRequest{Model: p.cfg.Model, Stream: true, MaxTokens: p.cfg.MaxTokens}
	r.StreamOptions.IncludeUsage = true
	if p.reasons {
		r.MaxTokens, r.MaxCompletionTokens = 0, p.cfg.MaxTokens
	}
	if p.toolsNeedNoReasoning && len(req.Tools) > 0 {
		r.ReasoningEffort = "none"
	}
	if req.Schema != nil {
		r.Format.Type, r.Format.Schema = "json_schema", openAIFormat(req.Schema)
	}
	for _, t := range req.Tools {
		r.Tools = append(r.Tools, chatTool{"function", function{Name: t.Name, Description: t.Description, Parameters: toolSchema(t.Schema)}})
	}
	r.Messages = make([]chatMessage, 0, len(req.Messages)+1)
	if req.System != "" {
		r.Messages = append(r.Messages, chatMessage{Role: "system", Content: req.System})
	}
	for _, m := range req.Messages {
		var native chatNative
		if data := m.nativeFrom(p.cfg.nativeSource()); data != nil {
			if err := json.Unmarshal(data, &native, jsonOptions); err != nil {
				return nil, err
			}
		}
		r.Messages = appendChatMessages(r.Messages, m, native)
	}
	return r, nil
}

func appendChatMessages(messages []chatMessage, m Message, native chatNative) []chatMessage {
	for _, r := range m.Results {
		messages = append(messages, chatMessage{Role: "tool", CallID: r.ID, Content: r.flagged()})
	}
	text, files := m.readable()
	out := chatMessage{Role: m.Role, chatReasoning: native.chatReasoning}
	if files != nil {
		out.Content = chatParts(text, files)
	} else if text != "" {
		out.Content = text
	}
	for _, c := range m.Calls {
		call := chatCall{ID: c.ID, Type: "function", Extra: native.CallExtras[c.ID]}
		call.Function.Name, call.Function.Arguments = c.Name, argsObject(c.Args)
		out.Calls = append(out.Calls, call)
	}
	if out.Content == nil && out.Calls == nil {
		return messages
	}
	return append(messages, out)
}

func chatParts(text string, files []File) (parts []map[string]any) {
	for _, f := range files {
		if f.MIME == pdfType {
			parts = append(parts, map[string]any{"type": "file", "file": map[string]string{"filename": cmp.Or(f.Name, "file.pdf"), "file_data": f.dataURL()}})
		} else {
			parts = append(parts, map[string]any{"type": "image_url", "image_url": map[string]string{"url": f.dataURL()}})
		}
	}
	if text != "" {
		parts = append(parts, map[string]any{"type": "text", "text": text})
	}
	return parts
}

func (p *chat) generate(ctx context.Context, req Request, onText func(string)) (answer, error) {
	request, err := p.request(req)
	if err != nil {
		return answer{}, err
	}
	s := &chatStream{text: growingText{onText: onText}}
	err = p.stream(ctx, request, s.handle)
	a := answer{usage: s.usage}
	if err == nil {
		err = s.finish(&a, p.cfg.nativeSource())
	}
	return a, err
}
