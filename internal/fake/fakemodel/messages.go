package fakemodel

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// messagesWire is Anthropic's Messages API.
type messagesWire struct{}

// key takes either header, as version 2 of Anthropic's SDK sends a bearer token.
func (messagesWire) key(h http.Header) string { return cmp.Or(h.Get("X-Api-Key"), openAIWire{}.key(h)) }

func (messagesWire) errorBody(status int, message string) string {
	kind := cmp.Or(map[int]string{
		400: "invalid_request_error", 401: "authentication_error", 403: "permission_error", 404: "not_found_error",
		413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
	}[status], "api_error")
	return fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":%s}}`, kind, quote(message))
}

func (m messagesWire) tooLong() string {
	return m.errorBody(http.StatusBadRequest, "prompt is too long: 250000 tokens > 200000 maximum")
}

func (m messagesWire) parse(p *parser, body gjson.Result) {
	f := p.fields(body, "max_tokens messages system output_config thinking stop_sequences cache_control")
	p.require(p.Header.Get("Anthropic-Version") != "", "the anthropic-version header is required")
	p.require(f["max_tokens"].Int() > 0, "max_tokens is required")
	p.require(bytes.Count(p.Body, []byte(`"cache_control":{`)) <= 4, "at most 4 blocks may have cache_control")
	p.System = textIn(f["system"])
	for _, tool := range f["tools"].ForEach {
		p.addTool(tool, "input_schema")
	}
	if format := f["output_config"].Get("format"); format.Exists() {
		p.Schema = []byte(format.Get("schema").Raw)
		p.require(format.Get("type").Str == "json_schema", "output_config.format.type must be json_schema")
		p.checkStrict(format.Get("schema"), "output_config.format.schema")
	}
	for _, message := range f["messages"].ForEach {
		role, content := message.Get("role").Str, message.Get("content")
		if content.Type == gjson.String {
			content = gjson.Parse(`[{"type":"text","text":` + content.Raw + `}]`)
		}
		p.require(content.Get("0").IsObject(), "messages must have content")
		for _, block := range content.ForEach {
			m.parseBlock(p, role, block)
		}
	}
	p.require(len(p.Messages) == 0 || p.Messages[len(p.Messages)-1].Role == user, "the conversation must end with a user message")
}

func (messagesWire) parseBlock(p *parser, role string, block gjson.Result) {
	m := p.turn(role)
	switch kind := block.Get("type").Str; {
	case kind == "text":
		text := block.Get("text").Str
		p.require(strings.TrimSpace(text) != "", "text blocks must not be blank")
		join(&m.Text, text)
	case kind == "image" || kind == "document":
		p.addFile(role, block.Get("source.media_type").Str, block.Get("source.data").Str, kind == "image")
	case kind == "thinking" && role == assistant:
		m.Thinking = block.Get("thinking").Str
		p.require(block.Get("signature").Str == p.sign(m.Thinking), "invalid `signature` in `thinking` block")
	case kind == "tool_use" && role == assistant:
		id, input := block.Get("id").Str, block.Get("input")
		p.require(plainName.MatchString(id), "invalid tool_use id", id)
		p.require(input.IsObject(), "tool_use input must be an object", id)
		m.Calls = append(m.Calls, Call{id, block.Get("name").Str, input.Raw})
	case kind == "tool_result" && role == user:
		text, isError := textIn(block.Get("content")), block.Get("is_error").Bool()
		p.require(text != "" || !isError, "content cannot be empty if is_error is true")
		p.addResult(block.Get("tool_use_id").Str, text, isError)
	default:
		p.require(false, "unexpected content block", role, kind)
	}
}

func (messagesWire) message(a *answer, content, stopReason string, output int) string {
	u := a.Usage
	return fmt.Sprintf(`{"id":"msg_%s","type":"message","role":"assistant","model":%s,"content":[%s],"stop_reason":%s,"stop_sequence":null,`+
		`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,"output_tokens":%d}}`,
		a.id, quote(a.req.Model), content, stopReason, u.Input-u.CacheRead-u.CacheWrite, u.CacheRead, u.CacheWrite, output)
}

func (messagesWire) stopReason(a *answer) string {
	return quote(a.stopReason("end_turn", "tool_use", "max_tokens", "refusal"))
}

func (messagesWire) toolUse(c Call, input string) string {
	return fmt.Sprintf(`{"type":"tool_use","id":%s,"name":%s,"input":%s}`, quote(c.ID), quote(c.Name), input)
}

func (m messagesWire) whole(a *answer) string {
	var blocks []string
	if a.Thinking != "" {
		blocks = append(blocks, fmt.Sprintf(`{"type":"thinking","thinking":%s,"signature":%q}`, quote(a.Thinking), a.req.sign(a.Thinking)))
	}
	if a.text != "" {
		blocks = append(blocks, `{"type":"text","text":`+quote(a.text)+`}`)
	}
	for _, c := range a.Calls {
		blocks = append(blocks, m.toolUse(c, c.Args))
	}
	return m.message(a, strings.Join(blocks, ","), m.stopReason(a), a.Usage.Output)
}

func (m messagesWire) stream(a *answer) {
	index := 0
	start := func(block string) { a.event("content_block_start", `"index":%d,"content_block":%s`, index, block) }
	delta := func(kind, field, value string) {
		a.event("content_block_delta", `"index":%d,"delta":{"type":"%s_delta","%s":%s}`, index, kind, field, value)
	}
	stop := func() { a.event("content_block_stop", `"index":%d`, index); index++ }

	a.event("message_start", `"message":%s`, m.message(a, "", "null", 1))
	a.event("ping", "")
	if a.Thinking != "" {
		start(`{"type":"thinking","thinking":"","signature":""}`)
		for _, half := range halves(a.Thinking) {
			delta("thinking", "thinking", half)
		}
		delta("signature", "signature", quote(a.req.sign(a.Thinking)))
		stop()
	}
	if len(a.Chunks) > 0 {
		start(`{"type":"text","text":""}`)
		for chunk := range a.eachChunk {
			delta("text", "text", chunk)
		}
		stop()
	}
	for _, c := range a.Calls {
		start(m.toolUse(c, "{}"))
		for _, half := range halves(c.Args) {
			delta("input_json", "partial_json", half)
		}
		stop()
	}
	if a.Error != "" {
		a.event("error", `"error":{"type":"overloaded_error","message":%s}`, quote(a.Error))
	}
	if !a.breaksOff() {
		a.event("message_delta", `"delta":{"stop_reason":%s,"stop_sequence":null},"usage":{"output_tokens":%d}`, m.stopReason(a), a.Usage.Output)
		a.event("message_stop", "")
	}
}
