package model

import (
	"encoding/json/jsontext"
	"strings"
	"testing"
)

// FuzzStreams gives each line, as an event's name and data, to the reader of every format.
func FuzzStreams(f *testing.F) {
	f.Add(` {"choices":[{"delta":{"content":"<think>a</think>b","tool_calls":[{"index":0,"id":"c","function":{"name":"d","arguments":"{}"}}],"reasoning_details":[{"type":"reasoning.text","text":"e"}]},"finish_reason":"stop"}]}`)
	f.Add(`content_block_start {"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"a","name":"b"}}
content_block_delta {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{}"}}
message_delta {"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":1}}
message_stop {"type":"message_stop"}`)
	f.Add(`response.output_item.done {"type":"response.output_item.done","item":{"type":"function_call","call_id":"a","name":"b","arguments":"{}"}}
response.completed {"type":"response.completed","response":{"usage":{"input_tokens":1}}}`)
	f.Fuzz(func(t *testing.T, events string) {
		ignore := func(string) {}
		chat := &chatStream{text: growingText{onText: ignore}}
		anthropic := &anthropicStream{text: growingText{onText: ignore}, blocks: map[int]*growingBlock{}}
		responses := &responsesStream{text: growingText{onText: ignore}}
		for _, handle := range []func(string, []byte) (bool, error){chat.handle, anthropic.handle, responses.handle} {
			for line := range strings.Lines(events) {
				name, data, _ := strings.Cut(line, " ")
				if done, err := handle(name, []byte(data+"\n")); done || err != nil {
					break
				}
			}
		}
		for _, finish := range []func(*answer, string) error{chat.finish, anthropic.finish} {
			if a := new(answer); finish(a, "source") == nil && a.stop == "" {
				t.Error("an answer does not say why it ended")
			}
		}
	})
}

func FuzzSchema(f *testing.F) {
	f.Add(`{"type":"object","required":["a"],"properties":{"a":{"type":"array","minItems":2,"items":{"anyOf":[{"enum":[1]},{"pattern":"b"}]}}}}`)
	f.Fuzz(func(t *testing.T, schema string) {
		if !jsontext.Value(schema).IsValid() {
			return
		}
		for _, d := range []dialect{anthropicDialect, openAIDialect} {
			if closed, ok := closedSchema([]byte(schema), d); ok && !closed.IsValid(jsontext.AllowDuplicateNames(true)) {
				t.Errorf("not JSON: %s", closed)
			}
		}
	})
}
