package team

import (
	"errors"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	maxDepth = 64
	maxKeys  = 20_000 // in one mapping
	// maxWeight bounds a file with its aliases written out: the bytes of its text,
	// and nodeWeight for each value.
	maxWeight  = 64 << 20
	nodeWeight = 64
)

type nodeKind int

const (
	nullNode nodeKind = iota
	scalarNode
	listNode
	mapNode
)

// node is a YAML value with its aliases and merges resolved. Scalars keep their
// text, so that an id loses no digit and "no" is whatever the field needs.
type node struct {
	position
	kind   nodeKind
	text   string
	quoted bool
	items  []*node
	pairs  []pair
	// braced marks {word}, which YAML reads as a mapping, with word in text.
	braced        bool
	weight, depth int
}

type pair struct {
	key    string
	at     position
	value  *node
	merged bool // through <<, so that a key of the mapping's own overrides it
}

// parseYAML returns nil if the text is not YAML, and says why.
func (r *report) parseYAML(file, text string) *node {
	root, err := buildTree(file, text)
	if err == nil {
		return root
	}
	line, message := 0, err.Error()
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		line = syntax.GetToken().Position.Line
		message = explainSyntax(syntax.GetMessage(), text, line)
	}
	if own, ok := errors.AsType[*lineError](err); ok {
		line = own.line
	}
	r.faultAt(position{file, line}, "", "%s", message)
	return nil
}

type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return e.message }

func errorAt(t *token.Token, format string, args ...any) error {
	return &lineError{t.Position.Line, fmt.Sprintf(format, args...)}
}

func buildTree(file, text string) (*node, error) {
	tokens := lexer.Tokenize(strings.TrimSuffix(text, "\n") + "\n") // the lexer loses a tag at the very end
	if err := checkShape(tokens); err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, err
	}
	b := builder{file: file, anchors: map[string]*node{}}
	root := &node{position: position{file, 1}}
	for _, document := range parsed.Docs {
		if document.Body == nil || document.Body.Type() == ast.DirectiveType {
			continue
		}
		if root.kind != nullNode {
			return nil, errorAt(document.Body.GetToken(), "a second YAML document starts here; remove the --- above")
		}
		if root, err = b.build(document.Body); err != nil {
			return nil, err
		}
	}
	return root, nil
}

type builder struct {
	file    string
	anchors map[string]*node
}

func (b *builder) build(source ast.Node) (*node, error) {
	t := source.GetToken()
	n := &node{position: position{b.file, t.Position.Line}, kind: scalarNode, text: t.Value, weight: nodeWeight}
	var err error
	switch s := source.(type) {
	case *ast.AnchorNode:
		n, err = b.build(s.Value)
		b.anchors[s.Name.GetToken().Value] = n
		return n, err
	case *ast.AliasNode:
		if target := b.anchors[s.Value.GetToken().Value]; target != nil {
			return target, nil
		}
		return nil, errorAt(t, "this alias has no anchor above it; if it is text that starts with *, put quotes around it")
	case *ast.TagNode:
		if n, err = b.build(s.Value); err != nil {
			return nil, err
		}
		tagged := *n
		tagged.quoted = true
		return &tagged, nil
	case *ast.NullNode:
		n.kind, n.text = nullNode, ""
	case *ast.LiteralNode:
		n.text, n.quoted = s.Value.Value, true
	case *ast.SequenceNode:
		err = b.buildList(n, s.Values)
	case *ast.MappingNode:
		err = b.buildMap(n, s.Values)
		if s.IsFlowStyle && len(s.Values) == 1 && s.Values[0].Key.GetToken().NextType() == token.MappingEndType {
			n.text = s.Values[0].Key.GetToken().Value
			n.braced = n.text == keyName(n.text)
		}
	case *ast.MappingValueNode:
		err = b.buildMap(n, []*ast.MappingValueNode{s})
	case ast.ScalarNode:
		n.quoted = t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType
		if written := strings.TrimSpace(t.Origin); !n.quoted && strings.ReplaceAll(written, "\t", "") == t.Value {
			n.text = written // the lexer drops tabs between words
		}
	default:
		err = errorAt(t, "this kind of YAML is not supported")
	}
	switch n.weight += len(n.text); {
	case err != nil:
		return nil, err
	case n.weight > maxWeight:
		return nil, errorAt(t, "with its aliases written out, the file is too large")
	case n.depth > maxDepth:
		return nil, errorAt(t, "values are nested more than %d deep", maxDepth)
	}
	return n, nil
}

func (b *builder) child(parent *node, source ast.Node) (*node, error) {
	n, err := b.build(source)
	if err == nil {
		parent.weight, parent.depth = parent.weight+n.weight, max(parent.depth, n.depth+1)
	}
	return n, err
}

func (b *builder) buildList(n *node, values []ast.Node) (err error) {
	n.kind, n.text, n.items = listNode, "", make([]*node, len(values))
	for i := 0; i < len(values) && err == nil; i++ {
		n.items[i], err = b.child(n, values[i])
	}
	return err
}

func (b *builder) buildMap(n *node, entries []*ast.MappingValueNode) error {
	n.kind, n.text = mapNode, ""
	var merged []pair
	for _, entry := range entries {
		value, err := b.child(n, entry.Value)
		if err != nil || n.weight > maxWeight {
			return err
		}
		if entry.Key.IsMergeKey() {
			for _, source := range value.asList() {
				if source.kind != mapNode {
					return errorAt(entry.Key.GetToken(), "<< takes a mapping or a list of mappings")
				}
				merged = append(merged, source.pairs...)
			}
			continue
		}
		key, err := b.child(n, entry.Key)
		if err != nil {
			return err
		}
		if key.kind != scalarNode {
			return errorAt(entry.Key.GetToken(), `a key must be a word; put quotes around null, and around a value such as "{{name}}"`)
		}
		n.pairs = append(n.pairs, pair{key: key.text, at: key.position, value: value})
	}
	for _, p := range merged {
		p.merged = true
		n.pairs = append(n.pairs, p)
	}
	return nil
}

// asList takes a lone value for a list of one.
func (n *node) asList() []*node {
	if n.kind == listNode {
		return n.items
	}
	return []*node{n}
}
