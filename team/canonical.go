package team

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"io"

	"github.com/goccy/go-yaml"

	"github.com/tutti/tutti/team/plan"
)

// JSON prints the team as it was understood: defaults filled in, pipelines
// compiled, and secrets masked wherever they appear.
func (t *Team) JSON() ([]byte, error) { return t.maskedJSON(t) }

// Masked returns a copy of a plan to print, with the team's secrets masked.
func (t *Team) Masked(p *plan.Plan) (masked *plan.Plan, err error) {
	data, err := t.maskedJSON(p)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&masked)
	return masked, err
}

func (t *Team) maskedJSON(value any) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	hide := masker(t.Secrets())
	decoder, encoder := jsontext.NewDecoder(bytes.NewReader(data)), jsontext.NewEncoder(&out, jsontext.WithIndent("  "))
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return out.Bytes(), nil
		}
		if err != nil {
			return nil, err
		}
		if parent, read := decoder.StackIndex(decoder.StackDepth()); token.Kind() == '"' && (parent != '{' || read%2 == 0) {
			token = jsontext.String(hide.Replace(token.String()))
		}
		if err := encoder.WriteToken(token); err != nil {
			return nil, err
		}
	}
}

// YAML prints what JSON does, as YAML.
func (t *Team) YAML() ([]byte, error) {
	data, err := t.JSON()
	if err != nil {
		return nil, err
	}
	var ordered any
	if err := yaml.UnmarshalWithOptions(data, &ordered, yaml.UseOrderedMap()); err != nil {
		return nil, err
	}
	return yaml.MarshalWithOptions(ordered, yaml.IndentSequence(true), yaml.UseLiteralStyleIfMultiline(true))
}
