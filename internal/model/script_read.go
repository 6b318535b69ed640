package model

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
)

const maxScript = 1 << 20

func readScript(path string) (provider, error) {
	if path == "" {
		return nil, errors.New("script is missing: name the file that holds the rules")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	source, err := io.ReadAll(io.LimitReader(file, maxScript+1))
	if err != nil {
		return nil, err
	}
	s, err := parseScript(source)
	if located, ok := errors.AsType[yaml.Error](err); ok && located.GetToken() != nil {
		at := located.GetToken().Position
		return nil, fmt.Errorf("%s:%d:%d: %s", path, at.Line, at.Column, located.GetMessage())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func parseScript(source []byte) (*script, error) {
	if len(source) > maxScript {
		return nil, errors.New("a script may be at most 1 MB")
	}
	source = bytes.ReplaceAll(bytes.TrimPrefix(source, []byte("\uFEFF")), []byte("\r\n"), []byte("\n"))
	file, err := parser.ParseBytes(source, 0)
	if err != nil {
		return nil, err
	}
	if len(file.Docs) != 1 || file.Docs[0].Body == nil {
		return nil, errors.New("a script is one YAML document with a list of rules")
	}
	if aliases := ast.FilterFile(ast.AliasType, file); len(aliases) > 0 {
		return nil, errorAt(aliases[0], "aliases are not allowed in a script")
	}
	var s script
	if err := yaml.NodeToValue(file.Docs[0].Body, &s, yaml.Strict()); err != nil {
		return nil, err
	}
	for i, r := range s.Rules {
		if !r.hasAnswer() { // an empty item never reaches UnmarshalYAML
			return nil, fmt.Errorf("rule %d is empty", i+1)
		}
	}
	if len(s.Rules) == 0 {
		return nil, errors.New("the script has no rules")
	}
	return &s, nil
}

func errorAt(node ast.Node, message string) error {
	return &yaml.SyntaxError{Message: message, Token: node.GetToken()}
}

// rule is ruleFields that have been checked.
type rule struct{ ruleFields }

func (r *rule) hasAnswer() bool {
	return r.Text != nil || r.JSON != nil || len(r.Calls) > 0 || r.Error != ""
}

func (r *rule) UnmarshalYAML(node ast.Node) error {
	err := yaml.NodeToValue(node, &r.ruleFields, yaml.Strict())
	if unknown, ok := errors.AsType[*yaml.UnknownFieldError](err); ok {
		unknown.Message += "; a rule takes caller, system, match, result, failed, text, json, calls (each with tool and args), error, delay and pace"
	}
	if mistyped, ok := errors.AsType[*yaml.TypeError](err); ok && mistyped.Token != nil && mistyped.Token.Value == "{" {
		return &yaml.SyntaxError{Message: "put quotes around text that starts with {", Token: mistyped.Token}
	}
	switch {
	case err != nil:
		return err
	case !r.hasAnswer():
		return errorAt(node, "the rule needs an answer: text, json, calls or error")
	case r.JSON != nil && r.Text != nil, r.Error != "" && (r.JSON != nil || r.Text != nil || r.Calls != nil):
		return errorAt(node, "the rule has more than one answer; only calls may be combined with text")
	}
	for _, call := range r.Calls {
		if call.Tool == "" {
			return errorAt(node, "each call needs a tool")
		}
	}
	return nil
}

type pattern struct{ *regexp.Regexp }

func (p *pattern) UnmarshalYAML(node ast.Node) error {
	return parseScalar(node, &p.Regexp, regexp.Compile)
}

type duration time.Duration

func (d *duration) UnmarshalYAML(node ast.Node) error {
	return parseScalar(node, (*time.Duration)(d), time.ParseDuration)
}

func parseScalar[T any](node ast.Node, into *T, parse func(string) (T, error)) error {
	var text string
	err := yaml.NodeToValue(node, &text)
	if err != nil {
		return err
	}
	if *into, err = parse(text); err != nil {
		return errorAt(node, err.Error())
	}
	return nil
}
