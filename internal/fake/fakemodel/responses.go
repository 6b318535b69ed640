package fakemodel

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// responsesWire is OpenAI's Responses API. It stores nothing, so reasoning must
// come back in its encrypted form.
type responsesWire struct{ openAIWire }

func (r responsesWire) parse(p *parser, body gjson.Result) {
	f := p.fields(body, "input instructions include store text reasoning max_output_tokens temperature top_p user "+
		"parallel_tool_calls truncation prompt_cache_key")
	p.System = f["instructions"].Str
	for _, tool := range f["tools"].ForEach {
		p.require(tool.Get("type").Str == "function", "a tool's type must be function")
		p.addTool(tool, "parameters")
	}
	if format := f["text"].Get("format"); format.Get("type").Str == "json_schema" {
		p.setOpenAISchema(format, "text.format")
	}
	if f["input"].Type == gjson.String {
		p.turn(user).Text = f["input"].Str
		return
	}
	for _, item := range f["input"].ForEach {
		r.parseItem(p, item)
	}
}

func (r responsesWire) parseItem(p *parser, item gjson.Result) {
	switch kind, role := item.Get("type").Str, item.Get("role").Str; {
	case kind == "function_call_output":
		r.addResult(p, item.Get("call_id").Str, item.Get("output"))
	case kind == "function_call":
		m, id := p.turn(assistant), item.Get("call_id").Str
		p.require(!strings.HasSuffix(item.Get("id").Str, signedCall) || m.Thinking != "", "the call was provided without its reasoning item", id)
		m.Calls = append(m.Calls, Call{id, item.Get("name").Str, item.Get("arguments").Str})
	case kind == "reasoning":
		encrypted := item.Get("encrypted_content").Str
		encoded, _, _ := strings.Cut(encrypted, ".")
		thinking, _ := hex.DecodeString(encoded)
		p.require(item.Get("summary").IsArray(), "a reasoning item needs a summary")
		p.require(encrypted == r.encrypt(p.Request, string(thinking)), "the encrypted content could not be verified")
		p.turn(assistant).Thinking = string(thinking)
	case kind != "" && kind != "message":
		p.require(false, "unexpected item", kind)
	case role == "system" || role == "developer":
		join(&p.System, textIn(item.Get("content")))
	default:
		r.parseContent(p, role, item.Get("content"))
	}
}

func (responsesWire) parseContent(p *parser, role string, content gjson.Result) {
	p.require(content.Type != gjson.Null, "a message needs content")
	join(&p.turn(role).Text, textIn(content))
	if !content.IsArray() {
		return
	}
	for _, part := range content.ForEach {
		switch kind := part.Get("type").Str; kind {
		case "input_image":
			p.addDataURL(role, part.Get("image_url").Str, true)
		case "input_file":
			p.require(part.Get("filename").Str != "", "a file needs a filename")
			p.addDataURL(role, part.Get("file_data").Str, false)
		default:
			p.require(role == user && kind == "input_text" || role == assistant && kind == "output_text", "unexpected content part", role, kind)
		}
	}
}

func (responsesWire) encrypt(req *Request, thinking string) string {
	return hex.EncodeToString([]byte(thinking)) + "." + req.sign(thinking)
}

func (r responsesWire) reasoningItem(a *answer) string {
	encrypted := "null"
	if strings.Contains(gjson.GetBytes(a.req.Body, "include").Raw, "reasoning.encrypted_content") {
		encrypted = quote(r.encrypt(a.req, a.Thinking))
	}
	return fmt.Sprintf(`{"id":"rs_%s","type":"reasoning","summary":[],"encrypted_content":%s}`, a.id, encrypted)
}

func (responsesWire) textPart(text string) string {
	return `{"type":"output_text","annotations":[],"text":` + quote(text) + `}`
}

func (responsesWire) messageItem(a *answer, status, part string) string {
	return fmt.Sprintf(`{"id":"msg_%s","type":"message","role":"assistant","status":%q,"content":[%s]}`, a.id, status, part)
}

func (responsesWire) callItem(c Call, status, args string) string {
	return fmt.Sprintf(`{"id":%s,"type":"function_call","status":%q,"call_id":%s,"name":%s,"arguments":%s}`,
		quote("fc_"+c.ID), status, quote(c.ID), quote(c.Name), quote(args))
}

func (responsesWire) response(a *answer, status, fields string) string {
	return fmt.Sprintf(`{"id":"resp_%s","object":"response","created_at":1700000000,"model":%s,"status":%q,%s}`, a.id, quote(a.req.Model), status, fields)
}

func (responsesWire) status(a *answer) string {
	return a.stopReason("completed", "completed", "incomplete", "incomplete")
}

func (r responsesWire) whole(a *answer) string {
	var items []string
	if a.Thinking != "" {
		items = append(items, r.reasoningItem(a))
	}
	if len(a.Chunks) > 0 {
		items = append(items, r.messageItem(a, "completed", r.textPart(a.text)))
	}
	for _, c := range a.Calls {
		items = append(items, r.callItem(c, "completed", c.Args))
	}
	u := a.Usage
	return r.response(a, r.status(a), fmt.Sprintf(`"error":null,"incomplete_details":%s,"output":[%s],"usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d,`+
		`"input_tokens_details":{"cached_tokens":%d,"cache_write_tokens":%d},"output_tokens_details":{"reasoning_tokens":0}}`,
		a.stopReason("null", "null", `{"reason":"max_output_tokens"}`, `{"reason":"content_filter"}`),
		strings.Join(items, ","), u.Input, u.Output, u.Input+u.Output, u.CacheRead, u.CacheWrite))
}

func (r responsesWire) stream(a *answer) {
	index := 0
	added := func(item string) { a.event("response.output_item.added", `"output_index":%d,"item":%s`, index, item) }
	done := func(item string) {
		a.event("response.output_item.done", `"output_index":%d,"item":%s`, index, item)
		index++
	}
	inText := func(name, field, value string) {
		a.event(name, `"item_id":"msg_%s","output_index":%d,"content_index":0,"%s":%s`, a.id, index, field, value)
	}

	a.event("response.created", `"response":%s`, r.response(a, "in_progress", `"output":[],"usage":null`))
	if a.Thinking != "" {
		added(fmt.Sprintf(`{"id":"rs_%s","type":"reasoning","summary":[]}`, a.id))
		done(r.reasoningItem(a))
	}
	if len(a.Chunks) > 0 {
		added(r.messageItem(a, "in_progress", ""))
		inText("response.content_part.added", "part", r.textPart(""))
		for chunk := range a.eachChunk {
			inText("response.output_text.delta", "delta", chunk)
		}
		inText("response.output_text.done", "text", quote(a.text))
		inText("response.content_part.done", "part", r.textPart(a.text))
		done(r.messageItem(a, "completed", r.textPart(a.text)))
	}
	for _, c := range a.Calls {
		added(r.callItem(c, "in_progress", ""))
		for _, half := range halves(c.Args) {
			a.event("response.function_call_arguments.delta", `"item_id":%s,"output_index":%d,"delta":%s`, quote("fc_"+c.ID), index, half)
		}
		done(r.callItem(c, "completed", c.Args))
	}
	if a.Error != "" {
		a.event("response.failed", `"response":%s`, r.response(a, "failed", `"output":[],"error":{"code":"server_error","message":`+quote(a.Error)+`}`))
	}
	if !a.breaksOff() {
		a.event("response."+r.status(a), `"response":%s`, r.whole(a))
	}
}
