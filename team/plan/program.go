package plan

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"
)

// hyphen is a letter that stands in for "-" within names while expr-lang parses them.
const hyphen = "ǂ"

var (
	quotedOrHyphenated = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|` + "`[^`]*`" +
		`|\d[\d._]*[eE]-|[\pL_][\pL\pN_]*(-[\pL\pN_]+)+(\.[eos])?`)
	notAName = regexp.MustCompile("^[\"'`0-9]" + `|^[^-]+-\d+$`)
)

// hideHyphens makes run-tests one name. n-1 and a - b remain subtractions.
func hideHyphens(source string) string {
	return quotedOrHyphenated.ReplaceAllStringFunc(source, func(match string) string {
		if notAName.MatchString(match) {
			return match
		}
		return strings.ReplaceAll(match, "-", hyphen)
	})
}

func restoreHyphens(text string) string { return strings.ReplaceAll(text, hyphen, "-") }

func compileProgram(source string, asFilter bool) (*program, error) {
	config := conf.CreateNew()
	tree, err := parser.ParseWithConfig(hideHyphens(source), config)
	if err != nil {
		return nil, expressionError(source, err)
	}
	r := rewriter{byNode: map[ast.Node]*operand{}, locals: map[string]bool{}}
	walk(&tree.Node, r.noteLocal)
	walk(&tree.Node, r.rewrite)
	p := &program{source: source, operands: r.operands}
	if whole := r.byNode[tree.Node]; whole != nil {
		whole.asData = true
		return p, nil
	}
	if asFilter {
		r.guard(&tree.Node, true)
	}
	if _, err = checker.Check(tree, config); err == nil {
		p.code, err = compiler.Compile(tree, config)
	}
	if err != nil {
		return nil, expressionError(source, err)
	}
	return p, nil
}

type visitor func(*ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

// walk visits children before their parent.
func walk(node *ast.Node, visit visitor) { ast.Walk(node, visit) }

// rewriter replaces each name, with the constant fields after it, by an operand.
type rewriter struct {
	operands []*operand
	byNode   map[ast.Node]*operand
	locals   map[string]bool
}

func (r *rewriter) noteLocal(node *ast.Node) {
	if let, ok := (*node).(*ast.VariableDeclaratorNode); ok {
		r.locals[let.Name] = true
	}
}

func (r *rewriter) rewrite(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if !r.locals[n.Value] {
			o := &operand{name: "$" + strconv.Itoa(len(r.operands)), ref: Ref{restoreHyphens(n.Value)}}
			r.operands, r.byNode[n], n.Value = append(r.operands, o), o, o.name
		}
	case *ast.StringNode:
		n.Value = restoreHyphens(n.Value)
	case *ast.MemberNode:
		r.absorbField(node, n)
	case *ast.ChainNode:
		if r.byNode[n.Node] != nil {
			*node = n.Node
		}
	case *ast.BuiltinNode:
		if takesData(n) {
			r.operand(n.Arguments[0]).asData = true
		}
	case *ast.UnaryNode:
		r.operand(n.Node).asData = true
	case *ast.ConditionalNode:
		r.operand(n.Cond).asData = true
		r.allowNil(&n.Exp1)
		r.allowNil(&n.Exp2)
	case *ast.BinaryNode:
		r.noteUse(&n.Left, n.Operator, n.Right)
		r.noteUse(&n.Right, n.Operator, n.Left)
		if n.Operator == "in" {
			r.operand(n.Right).asData = true
		}
	}
}

// operand returns the operand that node stands for, or a throwaway.
func (r *rewriter) operand(node ast.Node) *operand {
	if o := r.byNode[node]; o != nil {
		return o
	}
	return &operand{}
}

func (r *rewriter) absorbField(node *ast.Node, member *ast.MemberNode) {
	o := r.byNode[member.Node]
	if o == nil || member.Method {
		return
	}
	o.nullable = o.nullable || member.Optional
	switch property := member.Property.(type) {
	case *ast.StringNode:
		o.ref, *node = append(o.ref, property.Value), member.Node
	case *ast.IntegerNode:
		o.ref, *node = append(o.ref, strconv.Itoa(property.Value)), member.Node
	default:
		o.asData = true
	}
}

func takesData(call *ast.BuiltinNode) bool {
	if len(call.Arguments) > 1 {
		if _, ok := call.Arguments[1].(*ast.PredicateNode); ok {
			return true
		}
	}
	onData := []string{"len", "first", "last", "take", "join", "keys", "values", "sum", "min", "max", "sort", "uniq", "flatten", "reverse"}
	return len(call.Arguments) > 0 && slices.Contains(onData, call.Name)
}

// noteUse learns from an operator and its other side how one side is meant.
func (r *rewriter) noteUse(side *ast.Node, operator string, other ast.Node) {
	switch other.(type) {
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
		r.operand(*side).asData = true
	case *ast.NilNode:
		r.allowNil(side)
	}
	switch {
	case operator == "??":
		r.allowNil(side)
	case isLogical(operator), strings.ContainsAny(operator, "<>"):
		r.operand(*side).asData = true
	}
}

func (r *rewriter) allowNil(node *ast.Node) {
	walk(node, func(inner *ast.Node) { r.operand(*inner).nullable = true })
}

func isLogical(operator string) bool {
	return operator == "&&" || operator == "and" || operator == "||" || operator == "or"
}

// guard makes each comparison that lacks an operand count against the whole
// condition: as false where true is wanted, and as true under a negation.
func (r *rewriter) guard(node *ast.Node, wanted bool) {
	switch n := (*node).(type) {
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			r.guard(&n.Node, !wanted)
			return
		}
	case *ast.BinaryNode:
		if isLogical(n.Operator) {
			r.guard(&n.Left, wanted)
			r.guard(&n.Right, wanted)
			return
		}
	}
	guarded := *node
	walk(node, func(inner *ast.Node) {
		if o := r.byNode[*inner]; o != nil && !o.nullable {
			absent := &ast.BinaryNode{Operator: "==", Left: &ast.IdentifierNode{Value: o.name}, Right: &ast.NilNode{}}
			guarded = &ast.ConditionalNode{Ternary: true, Cond: absent, Exp1: &ast.BoolNode{Value: !wanted}, Exp2: guarded}
		}
	})
	*node = guarded
}
