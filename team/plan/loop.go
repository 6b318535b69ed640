package plan

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// Why a loop stops without a pass.
const (
	NoProgress       = "no progress"
	RepeatedCritical = "repeated critical issue"
	Exhausted        = "exhausted"
)

// Stop says why the loop must end, or "" if it may go round again. failures
// holds every failed verdict so far, the latest last. Repeats count whether or
// not they are adjacent, so two failures that take turns are caught.
func (l *Loop) Stop(failures []Verdict) string {
	if len(failures) == 0 {
		return ""
	}
	signatures, critical := map[string]int{}, map[string]int{}
	for _, v := range failures {
		signatures[v.signature()]++
		for _, check := range v.identities(true) {
			critical[check]++
		}
	}
	latest := failures[len(failures)-1]
	repeated := func(check string) bool { return critical[check] > l.RepeatedCritical }
	switch {
	// The narrower rule goes first, so that both can fire when their ceilings are equal.
	case l.RepeatedCritical > 0 && slices.ContainsFunc(latest.identities(true), repeated):
		return RepeatedCritical
	case l.NoProgress > 0 && signatures[latest.signature()] > l.NoProgress:
		return NoProgress
	case len(failures) > l.MaxIterations:
		return Exhausted
	}
	return ""
}

// signature is the same for two failures of the same checks, however worded.
func (v Verdict) signature() string {
	return cmp.Or(strings.Join(v.identities(false), "\n"), v.Signature, v.ErrorCode, words(v.Summary))
}

func (v Verdict) identities(criticalOnly bool) []string {
	var all []string
	for _, c := range v.FailedChecks {
		if !criticalOnly || c.Severity == "error" {
			all = append(all, words(c.Name)+"@"+c.File)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// words drops case and punctuation.
func words(text string) string {
	between := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(text), between), " ")
}

// LoopBody returns, in order, the steps on a dependency path from a validator's
// Goto to the validator, both included. It is nil if there is no such path.
func (p *Plan) LoopBody(validatorID string) []string {
	end := slices.IndexFunc(p.Steps, func(s Step) bool { return s.ID == validatorID })
	if end < 0 || p.Steps[end].OnFail == nil {
		return nil
	}
	start := p.Steps[end].OnFail.Goto
	leadsToValidator := map[string]bool{validatorID: true}
	first := end
	for ; first >= 0 && p.Steps[first].ID != start; first-- {
		if s := &p.Steps[first]; leadsToValidator[s.ID] {
			for _, id := range s.DependsOn {
				leadsToValidator[id] = true
			}
		}
	}
	if first < 0 || !leadsToValidator[start] {
		return nil
	}
	body, inBody := []string{start}, map[string]bool{start: true}
	for _, s := range p.Steps[first+1 : end+1] {
		if leadsToValidator[s.ID] && slices.ContainsFunc(s.DependsOn, func(id string) bool { return inBody[id] }) {
			body, inBody[s.ID] = append(body, s.ID), true
		}
	}
	return body
}
