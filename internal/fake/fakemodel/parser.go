package fakemodel

import (
	"encoding/base64"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	user      = "user"
	assistant = "assistant"
)

var plainName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// parser builds a Request and remembers the first thing wrong with it.
type parser struct {
	*Request
	err error
}

func (p *parser) require(ok bool, problem string, subject ...string) {
	if !ok && p.err == nil {
		p.err = errors.New(strings.Join(append(subject, problem), ": "))
	}
}

// fields returns the body's fields, which must be among those known.
func (p *parser) fields(body gjson.Result, known string) map[string]gjson.Result {
	fields := body.Map()
	for name := range fields {
		p.require(strings.Contains(" model stream tools tool_choice metadata service_tier "+known+" ", " "+name+" "), "unknown parameter", name)
	}
	p.Model, p.Stream = fields["model"].Str, fields["stream"].Bool()
	p.require(p.Model != "", "model is required")
	return fields
}

// turn returns the newest message if it has this role, and otherwise a new one.
func (p *parser) turn(role string) *Message {
	p.require(role == user || role == assistant, "unknown role", role)
	if n := len(p.Messages); n == 0 || p.Messages[n-1].Role != role {
		p.Messages = append(p.Messages, Message{Role: role})
	}
	return &p.Messages[len(p.Messages)-1]
}

func join(text *string, more string) {
	if *text != "" && more != "" {
		*text += "\n\n"
	}
	*text += more
}

func (p *parser) addResult(id, text string, isError bool) {
	m := p.turn(user)
	p.require(m.Text == "" && m.Files == nil, "a tool result must directly follow its call", id)
	m.Results = append(m.Results, Result{id, text, isError})
}

func (p *parser) addTool(tool gjson.Result, schemaField string) {
	name, schema := tool.Get("name").Str, tool.Get(schemaField)
	p.require(plainName.MatchString(name), "invalid tool name", name)
	p.require(!slices.ContainsFunc(p.Tools, func(t Tool) bool { return t.Name == name }), "tool names must be unique", name)
	top := schema.Map()
	p.require(top["type"].Str == "object" && !top["anyOf"].Exists() && !top["oneOf"].Exists() && !top["allOf"].Exists(),
		"a tool's schema must be a plain object at the top", name)
	p.require(p.Format == Anthropic || top["properties"].IsObject(), "object schema missing properties", name)
	if tool.Get("strict").Bool() {
		p.checkStrict(schema, name)
	}
	p.Tools = append(p.Tools, Tool{name, tool.Get("description").Str, []byte(schema.Raw)})
}

func (p *parser) addFile(role, mime, data string, isImage bool) {
	_, err := base64.StdEncoding.DecodeString(data)
	p.require(err == nil && data != "" && role == user, "a file must be base64, in a user message")
	known := []string{"application/pdf"}
	if isImage {
		known = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}
	}
	p.require(slices.Contains(known, mime), "unsupported media type", mime)
	m := p.turn(role)
	m.Files = append(m.Files, mime)
}

func (p *parser) addDataURL(role, url string, isImage bool) {
	mime, data, _ := strings.Cut(strings.TrimPrefix(url, "data:"), ";base64,")
	p.addFile(role, mime, data, isImage)
}

// setOpenAISchema reads the json_schema format of both of OpenAI's APIs.
func (p *parser) setOpenAISchema(format gjson.Result, where string) {
	schema := format.Get("schema")
	p.Schema = []byte(schema.Raw)
	p.require(plainName.MatchString(format.Get("name").Str), "name is required", where)
	p.require(schema.Get("type").Str == "object", "the schema must be of type object", where)
	if format.Get("strict").Bool() {
		p.checkStrict(schema, where)
	}
}

// checkStrict applies the restrictions of constrained decoding.
func (p *parser) checkStrict(schema gjson.Result, where string) {
	s := schema.Map()
	unsupported := "oneOf not if patternProperties uniqueItems allOf"
	if p.Format == Anthropic {
		unsupported = "oneOf not if patternProperties uniqueItems minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems"
		p.require(s["minItems"].Int() <= 1, "minItems must be 0 or 1", where)
	}
	for keyword := range strings.FieldsSeq(unsupported) {
		p.require(!s[keyword].Exists(), "not supported", where, keyword)
	}
	if strings.Contains(s["type"].Raw, `"object"`) {
		p.require(s["additionalProperties"].Raw == "false", "additionalProperties must be false", where)
	}
	for name := range s["properties"].ForEach {
		required := slices.ContainsFunc(s["required"].Array(), func(r gjson.Result) bool { return r.Str == name.Str })
		p.require(required || p.Format == Anthropic, "every property must be required", where, name.Str)
	}
	for _, keyword := range []string{"properties", "$defs", "definitions", "anyOf"} {
		for _, inner := range s[keyword].ForEach {
			p.checkStrict(inner, where)
		}
	}
	if s["items"].Exists() {
		p.checkStrict(s["items"], where)
	}
}

// checkConversation demands that each call is answered, once, in the next turn.
func (p *parser) checkConversation() {
	p.require(len(p.Messages) > 0, "at least one message is required")
	var open []string
	for _, m := range p.Messages {
		for _, r := range m.Results {
			i := slices.Index(open, r.ID)
			if p.require(i >= 0, "a tool result has no call in the previous message", r.ID); i >= 0 {
				open = slices.Delete(open, i, i+1)
			}
		}
		p.require(len(open) == 0, "tool calls have no result in the next message", open...)
		for _, c := range m.Calls {
			p.require(c.ID != "" && !slices.Contains(open, c.ID), "tool call ids must be unique", c.ID)
			open = append(open, c.ID)
		}
	}
	p.require(len(open) == 0, "tool calls have no result", open...)
}

// textIn reads content that is a string or a list of text parts.
func textIn(content gjson.Result) (text string) {
	if !content.IsArray() {
		return content.Str
	}
	for _, part := range content.ForEach {
		join(&text, part.Get("text").Str)
	}
	return text
}
