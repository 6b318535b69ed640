package model

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"net/http"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

const anthropicURL = "https://api.anthropic.com"

// anthropic speaks the Messages API.
type anthropic struct {
	endpoint
	cfg     Config
	listing func() Listing
}

func newAnthropic(cfg Config, listing func() Listing) (provider, error) {
	base, query, err := parseEndpoint(cfg, anthropicURL)
	// NewClient would add credentials from the environment and from files.
	client := &sdk.Client{Options: []option.RequestOption{
		option.WithBaseURL(strings.TrimSuffix(base, "/v1")), option.WithAPIKey(cfg.APIKey),
		option.WithHTTPClient(sender{}), option.WithMaxRetries(0), option.WithoutOpenTelemetry(),
	}}
	post := func(ctx context.Context, body []byte, into **http.Response) error {
		return client.Post(ctx, "v1/messages"+query, body, into)
	}
	return &anthropic{endpoint{post, cfg.Extra}, cfg, listing}, err
}

type anthropicRequest struct {
	Model     string             `json:"model"`
	MaxTokens int                `json:"max_tokens"`
	Stream    bool               `json:"stream"`
	Tools     []anthropicTool    `json:"tools,omitzero"`
	System    []block            `json:"system,omitzero"`
	Messages  []anthropicMessage `json:"messages"`
	Output    struct {
		Format schemaFormat `json:"format"`
	} `json:"output_config,omitzero"`
}

type anthropicTool struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Schema      jsontext.Value `json:"input_schema"`
}

type anthropicMessage struct {
	Role    Role `json:"role"`
	Content any  `json:"content"` // blocks, or their JSON
}

// block is a piece of a message's content, of any type.
type block struct {
	Type      string         `json:"type"`
	Text      string         `json:"text,omitzero"`
	Thinking  *string        `json:"thinking,omitzero"`
	Signature string         `json:"signature,omitzero"`
	Data      string         `json:"data,omitzero"`
	ID        string         `json:"id,omitzero"`
	Name      string         `json:"name,omitzero"`
	Input     jsontext.Value `json:"input,omitzero"`
	CallID    string         `json:"tool_use_id,omitzero"`
	Content   []block        `json:"content,omitzero"`
	IsError   bool           `json:"is_error,omitzero"`
	Source    *fileSource    `json:"source,omitzero"`
	Cache     *block         `json:"cache_control,omitzero"`
}

type fileSource struct {
	Type string `json:"type"`
	MIME string `json:"media_type"`
	Data []byte `json:"data"`
}

func (p *anthropic) request(req Request) *anthropicRequest {
	r := &anthropicRequest{Model: p.cfg.Model, MaxTokens: p.cfg.MaxTokens, Stream: true}
	if r.MaxTokens == 0 {
		// The API demands a figure. A model's maximum would crowd out its input.
		r.MaxTokens = min(cmp.Or(p.listing().MaxTokens, 8192), 16384)
	}
	if req.Schema != nil {
		if schema, ok := closedSchema(req.Schema, anthropicDialect); ok {
			r.Output.Format = schemaFormat{Type: "json_schema", Schema: schema}
		} else {
			req = withSchemaInPrompt(req)
		}
	}
	for _, t := range req.Tools {
		r.Tools = append(r.Tools, anthropicTool{t.Name, t.Description, toolSchema(t.Schema)})
	}
	cacheUpToHere := &block{Type: "ephemeral"}
	if r.System = textBlocks(req.System); r.System != nil {
		r.System[0].Cache = cacheUpToHere
	}
	for i, m := range req.Messages {
		if native := m.nativeFrom(p.cfg.nativeSource()); native != nil {
			r.Messages = append(r.Messages, anthropicMessage{m.Role, jsontext.Value(native)})
		} else if blocks := contentBlocks(m); blocks != nil {
			// Writing the cache costs extra, so a lone question is left out of it.
			if i == len(req.Messages)-1 && (i > 0 || len(req.Tools) > 0) {
				blocks[len(blocks)-1].Cache = cacheUpToHere
			}
			r.Messages = append(r.Messages, anthropicMessage{m.Role, blocks})
		}
	}
	return r
}

// textBlocks is nil for blank text, which the API refuses.
func textBlocks(text string) []block {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	return []block{{Type: "text", Text: text}}
}

func contentBlocks(m Message) (blocks []block) {
	for _, r := range m.Results {
		if r.IsError && strings.TrimSpace(r.Text) == "" {
			r.Text = r.flagged()
		}
		blocks = append(blocks, block{Type: "tool_result", CallID: plainID(r.ID), Content: textBlocks(r.Text), IsError: r.IsError})
	}
	text, files := m.readable()
	for _, f := range files {
		kind := "image"
		if f.MIME == pdfType {
			kind = "document"
		}
		blocks = append(blocks, block{Type: kind, Source: &fileSource{"base64", f.MIME, f.Data}})
	}
	blocks = append(blocks, textBlocks(text)...)
	for _, c := range m.Calls {
		blocks = append(blocks, block{Type: "tool_use", ID: plainID(c.ID), Name: c.Name, Input: jsontext.Value(argsObject(c.Args))})
	}
	return blocks
}

// plainID fits another provider's call id to the characters that the API allows.
func plainID(id string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, id)
}

func (p *anthropic) generate(ctx context.Context, req Request, onText func(string)) (answer, error) {
	s := &anthropicStream{text: growingText{onText: onText}, blocks: map[int]*growingBlock{}}
	err := p.stream(ctx, p.request(req), s.handle)
	a := answer{usage: s.usage.neutral()}
	if err == nil {
		err = s.finish(&a, p.cfg.nativeSource())
	}
	return a, err
}
