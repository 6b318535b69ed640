package model

import (
	"encoding/json/jsontext"
	"maps"
	"slices"
)

// anthropicStream puts an answer together from the Messages API's events.
type anthropicStream struct {
	text   growingText
	blocks map[int]*growingBlock
	usage  anthropicUsage
	reason string
	ended  bool
}

type growingBlock struct {
	block
	body []byte // the text, thinking or arguments
}

type anthropicEvent struct {
	Type  string `json:"type"`
	Index int    `json:"index"`
	Block *block `json:"content_block"`
	Delta struct {
		Text       string `json:"text"`
		Thinking   string `json:"thinking"`
		Signature  string `json:"signature"`
		JSON       string `json:"partial_json"`
		StopReason string `json:"stop_reason"`
	} `json:"delta"`
	Message struct {
		Usage anthropicUsage `json:"usage"`
	} `json:"message"`
	Usage anthropicUsage `json:"usage"`
}

type anthropicUsage struct {
	Input      int `json:"input_tokens"`
	Output     int `json:"output_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
}

// raise takes in a later count. Counts are running totals, and may be left out.
func (u *anthropicUsage) raise(to anthropicUsage) {
	*u = anthropicUsage{max(u.Input, to.Input), max(u.Output, to.Output), max(u.CacheRead, to.CacheRead), max(u.CacheWrite, to.CacheWrite)}
}

func (u anthropicUsage) neutral() *Usage {
	if u == (anthropicUsage{}) {
		return nil
	}
	return &Usage{Input: u.Input + u.CacheRead + u.CacheWrite, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite}
}

func (s *anthropicStream) handle(name string, data []byte) (done bool, err error) {
	if name == "ping" || name == "content_block_stop" {
		return false, nil
	}
	var e anthropicEvent
	if err := decodeEvent(data, &e); err != nil {
		return false, err
	}
	switch b := s.blocks[e.Index]; {
	case e.Type == "error":
		return false, streamFailure(data)
	case e.Type == "message_start":
		s.usage.raise(e.Message.Usage)
	case e.Type == "content_block_start" && e.Block != nil:
		if len(s.blocks) == maxParts {
			return false, tooManyParts()
		}
		s.blocks[e.Index] = &growingBlock{*e.Block, []byte(e.Block.Text)}
		s.text.add(e.Block.Text)
	case e.Type == "content_block_delta" && b != nil:
		b.body = append(b.body, e.Delta.Text+e.Delta.Thinking+e.Delta.JSON...)
		if e.Delta.Signature != "" {
			b.Signature = e.Delta.Signature
		}
		s.text.add(e.Delta.Text)
	case e.Type == "message_delta":
		s.usage.raise(e.Usage)
		s.reason = e.Delta.StopReason
	case e.Type == "message_stop":
		s.ended = true
	}
	return s.ended, nil
}

func (s *anthropicStream) finish(a *answer, source string) (err error) {
	if !s.ended {
		return cutOff()
	}
	stop := StopDone
	switch s.reason {
	case "end_turn", "stop_sequence", "tool_use":
	case "max_tokens", "model_context_window_exceeded":
		stop = StopLength
	case "refusal":
		stop = StopRefused
	default:
		return &failure{text: "the model stopped early: " + s.reason, temporary: true}
	}
	a.Text = s.text.String()
	var content []block
	signed := false
	for _, index := range slices.Sorted(maps.Keys(s.blocks)) {
		switch b := s.blocks[index]; {
		case b.Type == "text":
			content = append(content, textBlocks(string(b.body))...)
		case b.Type == "thinking" || b.Type == "redacted_thinking":
			if b.Type == "thinking" {
				b.Thinking = new(string(b.body))
			}
			content, signed = append(content, b.block), true
		case b.Type == "tool_use" && s.reason == "tool_use":
			if len(b.body) == 0 {
				b.body = b.Input
			}
			a.Calls = append(a.Calls, Call{ID: b.ID, Name: b.Name, Args: string(b.body)})
			b.Input = jsontext.Value(argsObject(string(b.body)))
			content = append(content, b.block)
		}
	}
	a.settle(stop)
	if signed && stop == StopDone && (a.Text != "" || a.Calls != nil) {
		a.Native, err = newNative(source, content)
	}
	return err
}
