package model

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// script answers from rules, of which the first that matches wins.
type script struct {
	Rules []rule `yaml:"rules"`
}

type ruleFields struct {
	Caller string   `yaml:"caller"`
	System *pattern `yaml:"system"`
	Match  *pattern `yaml:"match"`
	Result *pattern `yaml:"result"`
	Failed *bool    `yaml:"failed"`

	Text  *string      `yaml:"text"`
	JSON  any          `yaml:"json"`
	Calls []scriptCall `yaml:"calls"`
	Error string       `yaml:"error"`
	Delay duration     `yaml:"delay"`
	Pace  duration     `yaml:"pace"`
}

type scriptCall struct {
	Tool string         `yaml:"tool"`
	Args map[string]any `yaml:"args"`
}

// situation is what rules look at.
type situation struct {
	Request
	text       string // the newest thing that a user wrote
	result     string
	hasResults bool
	failed     bool
}

func situationOf(req Request) situation {
	s := situation{Request: req}
	for _, m := range req.Messages {
		if m.Role == User && m.Text != "" {
			s.text = m.Text
		}
	}
	if n := len(req.Messages); n > 0 {
		var texts []string
		for _, r := range req.Messages[n-1].Results {
			texts = append(texts, strings.TrimSpace(r.Text))
			s.hasResults, s.failed = true, s.failed || r.IsError
		}
		s.result = strings.Join(texts, "\n")
	}
	return s
}

// values are what a rule's placeholders stand for.
type values map[string]string

func (r *rule) matches(s situation) (values, bool) {
	// A rule is for before tool results or for after them, so that a rule that
	// calls a tool does not go on calling it.
	if (r.Result != nil || r.Failed != nil) != s.hasResults ||
		r.Failed != nil && *r.Failed != s.failed || r.Caller != "" && r.Caller != s.Caller {
		return nil, false
	}
	v := values{"text": s.text, "result": s.result}
	return v, v.capture(r.System, s.System, false) && v.capture(r.Result, s.result, false) && v.capture(r.Match, s.text, true)
}

func (v values) capture(p *pattern, text string, numbered bool) bool {
	if p == nil {
		return true
	}
	groups := p.FindStringSubmatch(text)
	for i, group := range groups {
		if name := p.SubexpNames()[i]; name != "" {
			v[name] = group
		}
		if numbered {
			v[strconv.Itoa(i)] = group
		}
	}
	return groups != nil
}

var placeholder = regexp.MustCompile(`\{\w+\}`)

func (v values) fill(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		if value, ok := v[found[1:len(found)-1]]; ok {
			return value
		}
		return found
	})
}

// fillJSON fills the strings inside data before encoding it, so that no value
// can break out of its quotes.
func (v values) fillJSON(data any) (string, error) {
	fillStrings := json.WithMarshalers(json.MarshalFunc(func(s string) ([]byte, error) {
		return json.Marshal(v.fill(s), jsonOptions)
	}))
	encoded, err := json.Marshal(data, jsonOptions, fillStrings)
	return string(encoded), err
}

func (sc *script) generate(ctx context.Context, req Request, onText func(string)) (answer, error) {
	s := situationOf(req)
	for i := range sc.Rules {
		if v, ok := sc.Rules[i].matches(s); ok {
			a, err := sc.Rules[i].play(ctx, v, onText)
			if err == nil {
				a.usage = estimate(req, a.Message)
			}
			return a, err
		}
	}
	if s.hasResults {
		return answer{}, fmt.Errorf("no rule with result or failed matches caller %q and the tool result %.100q", req.Caller, s.result)
	}
	return answer{}, fmt.Errorf("no rule matches caller %q and the text %.100q", req.Caller, s.text)
}

func (r *rule) play(ctx context.Context, v values, onText func(string)) (a answer, err error) {
	if err := sleep(ctx, time.Duration(r.Delay)); err != nil {
		return a, err
	}
	switch {
	case r.Error != "":
		err = errors.New(v.fill(r.Error))
	case r.JSON != nil:
		a.Text, err = v.fillJSON(r.JSON)
	case r.Text != nil:
		a.Text = v.fill(*r.Text)
	}
	for _, call := range r.Calls {
		args, argsErr := v.fillJSON(call.Args)
		a.Calls, err = append(a.Calls, Call{Name: call.Tool, Args: args}), errors.Join(err, argsErr)
	}
	if err != nil {
		return a, err
	}
	text := growingText{onText: onText}
	for word := range strings.SplitAfterSeq(a.Text, " ") {
		text.add(word)
		if err := sleep(ctx, time.Duration(r.Pace)); err != nil {
			return a, err
		}
	}
	a.settle(StopDone)
	return a, nil
}

// estimate counts four bytes as a token, so that rehearsals can exercise budgets.
func estimate(req Request, reply Message) *Usage {
	size := func(m Message) int {
		n := len(m.Text)
		for _, c := range m.Calls {
			n += len(c.Name) + len(c.Args)
		}
		for _, r := range m.Results {
			n += len(r.Text)
		}
		return n
	}
	input := len(req.System)
	for _, m := range req.Messages {
		input += size(m)
	}
	return &Usage{Input: (input + 3) / 4, Output: (size(reply) + 3) / 4}
}
