package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"
)

var (
	compileExpression = cached(func(source string) (*program, error) { return compileProgram(source, false) })
	compileFilter     = cached(func(source string) (*program, error) { return compileProgram(source, true) })
)

// Eval returns the JSON-like value of an expr-lang expression over the names in
// s. A name or field that is missing is nil. A step's output is text, except
// where only data makes sense: on its own, under len or filter, after in, and
// beside a number.
func Eval(expression string, s Scope) (any, error) {
	p, err := compileExpression(expression)
	if err != nil {
		return nil, err
	}
	return p.run(s)
}

// Test evaluates a condition. nil counts as false.
func Test(expression string, s Scope) (bool, error) {
	value, err := Eval(expression, s)
	if err != nil {
		return false, err
	}
	return truth(expression, value)
}

// Matches is Test for data of many shapes, with SQL's logic: a comparison with a
// missing or null field holds neither as it is nor negated, unless it asks for
// nil or uses ?. or ??.
func Matches(expression string, s Scope) (bool, error) {
	p, err := compileFilter(expression)
	if err != nil {
		return false, err
	}
	value, err := p.run(s)
	if err != nil {
		if strings.Contains(err.Error(), "<nil>") { // a field missing inside any, filter and the like
			return false, nil
		}
		return false, err
	}
	return truth(expression, value)
}

// Reads checks an expression and lists what it refers to.
func Reads(expression string) ([]Ref, error) {
	p, err := compileExpression(expression)
	if err != nil {
		return nil, err
	}
	refs := make([]Ref, len(p.operands))
	for i, operand := range p.operands {
		refs[i] = operand.ref
	}
	return refs, nil
}

func truth(expression string, value any) (bool, error) {
	holds, ok := value.(bool)
	if !ok && value != nil {
		return false, fmt.Errorf("%s gives %s, not true or false", expression, clip(asText(value)))
	}
	return holds, nil
}

// program is an expression whose references were replaced by operands, so that
// only those are fetched.
type program struct {
	source   string
	code     *vm.Program // nil if the expression is just its one operand
	operands []*operand
}

type operand struct {
	name     string
	ref      Ref
	asData   bool
	nullable bool // the expression itself deals with nil
}

func (p *program) run(s Scope) (any, error) {
	env := make(map[string]any, len(p.operands))
	var missing error
	for _, o := range p.operands {
		value, err := s.read(o.ref, o.asData)
		if p.code == nil {
			return jsonLike(value), nil
		}
		missing = cmp.Or(missing, err)
		env[o.name] = mapLeaves(value, nativeNumber)
	}
	value, err := vm.Run(p.code, env)
	if err != nil && missing != nil {
		return nil, fmt.Errorf("%w (%w)", expressionError(p.source, err), missing)
	}
	if err != nil {
		return nil, expressionError(p.source, err)
	}
	return jsonLike(value), nil
}

// nativeNumber lets expr-lang calculate with a json.Number. An integer beyond
// 64 bits is left alone, so that it keeps its digits.
func nativeNumber(leaf any) any {
	number, ok := leaf.(json.Number)
	if !ok {
		return leaf
	}
	if whole, err := strconv.Atoi(string(number)); err == nil {
		return whole
	}
	if fraction, err := number.Float64(); err == nil && strings.ContainsAny(string(number), ".eE") {
		return fraction
	}
	return leaf
}

func expressionError(source string, err error) error {
	message := err.Error()
	if located, ok := errors.AsType[*file.Error](err); ok {
		message = located.Message
	}
	return fmt.Errorf("in %s: %s", clip(source), restoreHyphens(message))
}
