package model

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"strings"
)

// chatStream puts an answer together from Chat Completions chunks.
type chatStream struct {
	text   growingText
	inline inlineThinking
	calls  []*growingCall
	usage  *Usage
	reason string
	chunk  chatChunk // kept, to spare each event its allocations

	refused                     bool
	reasoningContent, reasoning []byte
	details                     []growingDetail
}

type growingCall struct {
	chatCall
	args []byte
}

type growingDetail struct {
	fields map[string]any
	text   []byte
}

type chatChunk struct {
	Choices []struct {
		Delta struct {
			Content string     `json:"content"`
			Refusal string     `json:"refusal"`
			Calls   []chatCall `json:"tool_calls"`
			chatReasoning
		} `json:"delta"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage *struct {
		Input   int          `json:"prompt_tokens"`
		Output  int          `json:"completion_tokens"`
		Total   int          `json:"total_tokens"`
		Details cacheDetails `json:"prompt_tokens_details"`
	} `json:"usage"`
	Error any `json:"error"`
}

func (s *chatStream) handle(_ string, data []byte) (done bool, err error) {
	if bytes.HasPrefix(data, []byte("[DONE]")) {
		return true, nil
	}
	if data[0] == '[' { // Gemini wraps its errors in an array
		return false, streamFailure(data)
	}
	chunk := &s.chunk
	*chunk = chatChunk{Choices: chunk.Choices[:0]}
	if err := decodeEvent(data, chunk); err != nil {
		return false, err
	}
	if u := chunk.Usage; u != nil {
		// Some servers count reasoning only in the total.
		s.usage = u.Details.usage(u.Input, max(u.Output, u.Total-u.Input))
	}
	if chunk.Error != nil {
		return false, streamFailure(data)
	}
	if len(chunk.Choices) == 0 {
		return false, nil
	}
	delta := &chunk.Choices[0].Delta
	s.reason = cmp.Or(chunk.Choices[0].FinishReason, s.reason)
	s.refused = s.refused || delta.Refusal != ""
	s.text.add(s.inline.strip(delta.Content) + delta.Refusal)
	s.addReasoning(delta.chatReasoning)
	for _, fragment := range delta.Calls {
		if s.addCall(fragment); len(s.calls) > maxParts {
			return false, tooManyParts()
		}
	}
	return false, nil
}

func (s *chatStream) addReasoning(r chatReasoning) {
	s.reasoningContent = append(s.reasoningContent, r.ReasoningContent...)
	s.reasoning = append(s.reasoning, r.Reasoning...)
	// A signature covers a whole text, which arrives in pieces.
	for _, fields := range r.Details {
		text, _ := fields["text"].(string)
		last := len(s.details) - 1
		if last < 0 || fields["type"] != "reasoning.text" || !s.details[last].isOpenText() {
			s.details = append(s.details, growingDetail{fields, []byte(text)})
			continue
		}
		s.details[last].text = append(s.details[last].text, text...)
		s.details[last].fields["signature"] = fields["signature"]
	}
}

func (d growingDetail) isOpenText() bool {
	signature, _ := d.fields["signature"].(string)
	return d.fields["type"] == "reasoning.text" && signature == ""
}

// addCall merges a fragment into its call. Some servers leave out the index or
// always send 0, so a new id, or a name with neither, also starts a new call.
func (s *chatStream) addCall(fragment chatCall) {
	var call *growingCall
	for _, c := range slices.Backward(s.calls) {
		if fragment.Index == nil || c.Index != nil && *c.Index == *fragment.Index {
			call = c
			break
		}
	}
	named := fragment.Function.Name != ""
	if call == nil || named && fragment.ID != "" && fragment.ID != call.ID || named && fragment.ID == "" && fragment.Index == nil {
		call = &growingCall{chatCall: fragment}
		s.calls = append(s.calls, call)
	}
	call.Function.Name = cmp.Or(call.Function.Name, fragment.Function.Name)
	call.args = append(call.args, fragment.Function.Arguments...)
	if fragment.Extra.Kind() == '{' {
		call.Extra = fragment.Extra
	}
}

func (s *chatStream) finish(a *answer, source string) (err error) {
	s.text.add(s.inline.rest())
	a.Text = s.text.String()
	for _, c := range s.calls {
		a.Calls = append(a.Calls, Call{ID: c.ID, Name: c.Function.Name, Args: string(c.args)})
	}
	switch {
	case s.reason == "" || s.reason == "error" || s.reason == "abort" || s.reason == "insufficient_system_resource":
		return cutOff()
	case s.refused || strings.HasPrefix(s.reason, "content_filter"):
		a.settle(StopRefused)
	case strings.HasSuffix(s.reason, "length"):
		a.settle(StopLength)
	default: // Gemini says "stop" after tool calls
		a.settle(StopDone)
	}
	if native, ok := s.native(a.Calls); ok {
		a.Native, err = newNative(source, native)
	}
	return err
}

// native returns the reasoning that must go back with the calls, if there is any.
func (s *chatStream) native(calls []Call) (n chatNative, ok bool) {
	if len(calls) == 0 {
		return n, false
	}
	n.ReasoningContent, n.Reasoning = string(s.reasoningContent), string(s.reasoning)
	for _, d := range s.details {
		if len(d.text) > 0 {
			d.fields["text"] = string(d.text)
		}
		n.Details = append(n.Details, d.fields)
	}
	n.CallExtras = map[string]jsontext.Value{}
	for i, call := range calls {
		if extra := s.calls[i].Extra; extra.Kind() == '{' {
			n.CallExtras[call.ID] = extra
		}
	}
	return n, len(n.ReasoningContent)+len(n.Reasoning)+len(n.Details)+len(n.CallExtras) > 0
}

// inlineThinking removes the <think> section that some servers leave at the
// start of the text.
type inlineThinking struct {
	state int
	held  string // what may be the start of a tag
}

const (
	beforeText = iota
	inThinking
	afterThinking
	inText
)

func (t *inlineThinking) strip(more string) string {
	const opening, closing = "<think>", "</think>"
	if t.state == inText {
		return more
	}
	more, t.held = t.held+more, ""
	if t.state == beforeText {
		start := strings.TrimLeft(more, "\n")
		if len(start) < len(opening) && strings.HasPrefix(opening, start) && len(more) < 64 {
			t.held = more
			return ""
		}
		if !strings.HasPrefix(start, opening) {
			t.state = inText
			return more
		}
		t.state = inThinking
	}
	if t.state == inThinking {
		_, after, closed := strings.Cut(more, closing)
		if !closed {
			t.held = more[max(len(more)-len(closing), 0):]
			return ""
		}
		t.state, more = afterThinking, after
	}
	if more = strings.TrimLeft(more, " \n"); more != "" {
		t.state = inText
	}
	return more
}

// rest returns text that was held back and turned out to be no tag.
func (t *inlineThinking) rest() string {
	if t.state == beforeText {
		return t.held
	}
	return ""
}
