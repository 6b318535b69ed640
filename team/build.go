package team

import (
	"bytes"
	"encoding/json/v2"
)

// Build validates a team that is written in Go, as Load does a file, and returns
// it with its defaults filled in. A zero field takes its default, so a nil list
// does and an empty one does not. Paths start at t.Dir, and no text is taken for a variable.
func Build(t Team) (*Team, error) {
	reveal := json.MarshalFunc(func(s Secret) ([]byte, error) { return json.Marshal(string(s)) })
	whole := json.MarshalFunc(func(p Price) ([]byte, error) { return json.Marshal(p) }) // A price of 0 is no default.
	data, err := json.Marshal(t, json.WithMarshalers(json.JoinMarshalers(reveal, whole)), json.OmitZeroStructFields(true))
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
