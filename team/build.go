package team

import (
	"bytes"
	"encoding/json/v2"
)

// Build validates a team that is written in Go, as Load does a file, and returns
// it with its defaults filled in. A zero field takes its default. Paths start at
// t.Dir, and no text is taken for a variable.
func Build(t Team) (*Team, error) {
	reveal := json.MarshalFunc(func(s Secret) ([]byte, error) { return json.Marshal(string(s)) })
	data, err := json.Marshal(t, json.WithMarshalers(reveal), json.OmitZeroStructFields(true))
	if err != nil {
		return nil, err
	}
	source := Source{Name: "team", Dir: t.Dir, Functions: map[string]Func{}}
	for name, tool := range t.Tools {
		if tool.Func != nil {
			source.Functions[name] = tool.Func
		}
	}
	return Parse(bytes.ReplaceAll(data, []byte("${"), []byte("$${")), source)
}
