package fakemodel

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// openAIWire is what OpenAI's two APIs share.
type openAIWire struct{}

func (openAIWire) key(h http.Header) string {
	return strings.TrimPrefix(h.Get("Authorization"), "Bearer ")
}

func (openAIWire) errorBody(status int, message string) string {
	kind := "invalid_request_error"
	if status == http.StatusTooManyRequests {
		kind = "rate_limit_exceeded"
	} else if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return fmt.Sprintf(`{"error":{"message":%s,"type":%q,"param":null,"code":null}}`, quote(message), kind)
}

func (openAIWire) tooLong() string {
	return `{"error":{"message":"The input is over this model's limit.","type":"invalid_request_error","code":"context_length_exceeded"}}`
}

func (openAIWire) addResult(p *parser, id string, content gjson.Result) {
	p.require(content.Type == gjson.String || content.IsArray(), "a tool result needs content", id)
	text := textIn(content)
	p.addResult(id, text, strings.HasPrefix(text, "Error: "))
}

// chatWire is Chat Completions. It signs reasoning as Gemini does, on the calls.
type chatWire struct{ openAIWire }

func (c chatWire) parse(p *parser, body gjson.Result) {
	f := p.fields(body, "messages stream_options max_tokens max_completion_tokens response_format reasoning_effort "+
		"temperature top_p n stop seed user store parallel_tool_calls frequency_penalty presence_penalty prompt_cache_key")
	p.require(p.Stream || !f["stream_options"].Exists(), "stream_options needs stream")
	p.require(!f["tools"].Exists() || f["tools"].Get("0").Exists(), "tools must not be empty")
	if strings.HasPrefix(p.Model, "gpt-5.6") {
		p.require(!f["max_tokens"].Exists(), "use max_completion_tokens in place of max_tokens")
		p.require(!f["tools"].Exists() || f["reasoning_effort"].Str == "none", "function tools need reasoning_effort none")
	}
	for _, tool := range f["tools"].ForEach {
		p.require(tool.Get("type").Str == "function", "a tool's type must be function")
		p.addTool(tool.Get("function"), "parameters")
	}
	if format := f["response_format"]; format.Get("type").Str == "json_schema" {
		p.setOpenAISchema(format.Get("json_schema"), "response_format")
	}
	for _, message := range f["messages"].ForEach {
		switch role := message.Get("role").Str; role {
		case "system", "developer":
			join(&p.System, textIn(message.Get("content")))
		case "tool":
			c.addResult(p, message.Get("tool_call_id").Str, message.Get("content"))
		default:
			c.parseMessage(p, role, message)
		}
	}
}

func (chatWire) parseMessage(p *parser, role string, message gjson.Result) {
	m, content, calls := p.turn(role), message.Get("content"), message.Get("tool_calls").Array()
	p.require(content.Type != gjson.Null || len(calls) > 0, "a message needs content or tool calls")
	join(&m.Text, textIn(content))
	if content.IsArray() {
		for _, part := range content.ForEach {
			switch kind := part.Get("type").Str; kind {
			case "image_url":
				p.addDataURL(role, part.Get("image_url.url").Str, true)
			case "file":
				p.require(part.Get("file.filename").Str != "", "a file needs a filename")
				p.addDataURL(role, part.Get("file.file_data").Str, false)
			default:
				p.require(kind == "text", "unexpected content part", kind)
			}
		}
	}
	for _, call := range calls {
		id, args := call.Get("id").Str, call.Get("function.arguments").Str
		p.require(role == assistant && call.Get("type").Str == "function" && gjson.Valid(args), "invalid tool call", id)
		if strings.HasSuffix(id, signedCall) {
			m.Thinking = message.Get("reasoning_content").Str
			p.require(call.Get("extra_content.google.thought_signature").Str == p.sign(m.Thinking), "missing or invalid thought_signature", id)
		}
		m.Calls = append(m.Calls, Call{id, call.Get("function.name").Str, args})
	}
}

func (chatWire) head(a *answer, object string) string {
	return fmt.Sprintf(`{"id":"chatcmpl-%s","object":%q,"created":1700000000,"model":%s,"choices":[`, a.id, object, quote(a.req.Model))
}

func (chatWire) usage(u *Usage) string {
	return fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d}}`,
		u.Input, u.Output, u.Input+u.Output, u.CacheRead, u.CacheWrite)
}

func (chatWire) callFields(a *answer, c Call, args string) string {
	fields := fmt.Sprintf(`"id":%s,"type":"function","function":{"name":%s,"arguments":%s}`, quote(c.ID), quote(c.Name), quote(args))
	if a.Thinking != "" {
		fields += fmt.Sprintf(`,"extra_content":{"google":{"thought_signature":%q}}`, a.req.sign(a.Thinking))
	}
	return fields
}

func (chatWire) finishReason(a *answer) string {
	return quote(a.stopReason("stop", "tool_calls", "length", "content_filter"))
}

func (c chatWire) whole(a *answer) string {
	message := `"role":"assistant","content":` + quote(a.text)
	if a.Thinking != "" {
		message += `,"reasoning_content":` + quote(a.Thinking)
	}
	var calls []string
	for _, call := range a.Calls {
		calls = append(calls, "{"+c.callFields(a, call, call.Args)+"}")
	}
	if calls != nil {
		message += `,"tool_calls":[` + strings.Join(calls, ",") + "]"
	}
	return fmt.Sprintf(`%s{"index":0,"message":{%s},"finish_reason":%s}],%s}`, c.head(a, "chat.completion"), message, c.finishReason(a), c.usage(a.Usage))
}

func (c chatWire) stream(a *answer) {
	head := c.head(a, "chat.completion.chunk")
	delta := func(fields, finishReason string) {
		a.data(head + `{"index":0,"delta":{` + fields + `},"finish_reason":` + finishReason + `}]}`)
	}
	delta(`"role":"assistant","content":""`, "null")
	if a.Thinking != "" {
		for _, half := range halves(a.Thinking) {
			delta(`"reasoning_content":`+half, "null")
		}
	}
	for chunk := range a.eachChunk {
		delta(`"content":`+chunk, "null")
	}
	for i, call := range a.Calls {
		delta(fmt.Sprintf(`"tool_calls":[{"index":%d,%s}]`, i, c.callFields(a, call, "")), "null")
		for _, half := range halves(call.Args) {
			delta(fmt.Sprintf(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, half), "null")
		}
	}
	if a.Error != "" {
		a.data(c.errorBody(http.StatusInternalServerError, a.Error))
	}
	if a.breaksOff() {
		return
	}
	delta("", c.finishReason(a))
	if gjson.GetBytes(a.req.Body, "stream_options.include_usage").Bool() {
		a.data(head + "]," + c.usage(a.Usage) + "}")
	}
	a.data("[DONE]")
}
