package team

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/tutti/tutti/team/plan"
)

// decode reads n into v. It carries on past faults, so that all are reported.
func (l *loader) decode(n *node, v reflect.Value, at place, f field) {
	if _, known := l.positions[at]; !known {
		l.positions[at] = n.position
	}
	if n.braced {
		l.unreadable(at, `put quotes around the placeholder: "{%s}"`, n.text)
		return
	}
	if l.decodeOwnForm(n, v.Addr().Interface(), at) {
		return
	}
	_, isText := v.Addr().Interface().(encoding.TextUnmarshaler)
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		l.decode(n, v.Elem(), at, f)
	case kind == reflect.Interface:
		l.decodeAny(n, v, at)
	case kind == reflect.Struct && !isText:
		l.decodeStruct(n, v, at)
	case kind == reflect.Map:
		l.decodeMap(n, v, at, f)
	case kind == reflect.Slice:
		l.decodeList(n, v, at, f)
	case n.kind == mapNode:
		l.unreadable(at, `must be a single value, not a mapping; put quotes around text with ": " or braces in it`)
	case n.kind == listNode:
		l.unreadable(at, "must be a single value, not a list")
	default:
		l.decodeScalar(n, v, at, f)
	}
}

// decodeOwnForm reads the types that users write differently from their structs.
func (l *loader) decodeOwnForm(n *node, target any, at place) bool {
	switch t := target.(type) {
	case *Pipeline:
		*t = l.decodePipeline(n, at)
	case *[]plan.Step:
		*t = l.decodeSteps(n, at)
	case *Approval:
		if n.kind != scalarNode {
			return false
		}
		t.None = l.word(n, at, "or a policy such as {from: [oncall]}", "none") == "none"
	case *plan.OnError:
		if n.kind != scalarNode {
			return false
		}
		t.Skip = l.word(n, at, "{agent: ID} or {run: STEP}", "abort", "skip") == "skip"
	default:
		return false
	}
	return true
}

func (l *loader) word(n *node, at place, otherwise string, words ...string) string {
	word := strings.ToLower(strings.TrimSpace(l.expand(n.text, at)))
	if !slices.Contains(words, word) {
		l.unreadable(at, "must be %s, %s", listed(words), otherwise)
	}
	return word
}

func (l *loader) decodeInto(n *node, target any, at place) {
	l.decode(n, reflect.ValueOf(target).Elem(), at, field{})
}

func (l *loader) decodeStruct(n *node, v reflect.Value, at place) {
	fields, pairs := fieldsOf(v.Type()), n.pairs
	if n.kind == scalarNode || n.kind == listNode {
		short := slices.IndexFunc(fields, func(f field) bool { return f.is("short") })
		if short < 0 {
			l.unreadable(at, "must be a mapping of keys to values (allowed: %s)", listed(fieldNames(fields)))
			return
		}
		pairs = []pair{{key: fields[short].name, at: n.position, value: n}}
	}
	given := l.matchKeys(pairs, fields, at)
	for i, f := range fields {
		p := given[i]
		if p == nil && f.fallback == "" && !f.is("required") {
			continue
		}
		target, here := v.FieldByIndex(f.index), at.key(f.name)
		if p != nil {
			l.positions[here] = p.at
		}
		switch {
		case p != nil && p.value.kind != nullNode:
			l.decode(p.value, target, here, f)
		case f.fallback == "{}":
			l.decode(&node{position: n.position}, target, here, f)
		case f.fallback != "":
			l.decode(&node{position: n.position, kind: scalarNode, text: f.fallback}, target, here, f)
		}
		if f.is("required") && (p == nil || p.value.kind == nullNode || isEmpty(target)) {
			l.unreadable(here, "is required%s", oneOf(f.enum))
		}
	}
}

func isEmpty(v reflect.Value) bool {
	kind := v.Kind()
	return (kind == reflect.String || kind == reflect.Slice || kind == reflect.Map) && v.Len() == 0
}

func oneOf(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return " (one of " + listed(values) + ")"
}

// matchKeys returns the pair that sets each field. A misspelt key is a fault,
// but is read as the key that was meant, so that no other fault follows from it.
func (l *loader) matchKeys(pairs []pair, fields []field, at place) []*pair {
	given := make([]*pair, len(fields))
	find := func(key string) int {
		folded := foldKey(key)
		return slices.IndexFunc(fields, func(f field) bool { return f.folded == folded })
	}
	var unknown []*pair
	for i := range pairs {
		p := &pairs[i]
		switch f := find(p.key); {
		case f < 0 && at == "" && strings.HasPrefix(p.key, "x-"): // a home for anchors
		case f < 0:
			unknown = append(unknown, p)
		case given[f] == nil:
			given[f] = p
		case !p.merged:
			l.faultAt(p.at, at, "%s is given twice; the first is on line %d", fields[f].name, given[f].at.line)
		}
	}
	for _, p := range unknown {
		if l.full() {
			break
		}
		key, names := keyName(p.key), fieldNames(fields)
		l.faultAt(p.at, at, "%s%s", notAmong("key", key, names), keyHint(p))
		if f := find(nearest(key, names)); f >= 0 && given[f] == nil {
			given[f] = p
		}
	}
	return given
}

var keyStart = regexp.MustCompile(`^[\pL\pN_.$-]*`)

// keyName is the start of a key, which is safe to print: in {token:abc}, YAML
// takes the secret for part of the key.
func keyName(key string) string { return fmt.Sprintf("%.40s", keyStart.FindString(key)) }

func keyHint(p *pair) string {
	switch {
	case p.value.kind != nullNode:
		return ""
	case strings.ContainsAny(p.key, ":="):
		return `; a key is followed by ": ", with the space`
	}
	return "; inside { }, put quotes around text with a comma in it"
}

func (l *loader) decodeMap(n *node, v reflect.Value, at place, f field) {
	if n.kind != mapNode && n.kind != nullNode {
		l.unreadable(at, "must be a mapping of names to values")
		return
	}
	v.Set(reflect.MakeMapWithSize(v.Type(), len(n.pairs)))
	lines := make(map[string]int, len(n.pairs))
	for _, p := range n.pairs {
		key := p.key
		if f.is("name") {
			key = strings.ToLower(key)
		}
		if first, twice := lines[key]; twice {
			if !p.merged {
				l.faultAt(p.at, at, "%s is given twice; the first is on line %d", keyName(key), first)
			}
			continue
		}
		if p.value.kind == nullNode && strings.ContainsAny(key, ":= ") {
			l.faultAt(p.at, at, "%s has no value%s", keyName(key), keyHint(&p))
			continue
		}
		lines[key], l.positions[at.key(key)] = p.at.line, p.at
		value := reflect.New(v.Type().Elem()).Elem()
		l.decode(p.value, value, at.key(key), field{})
		v.SetMapIndex(reflect.ValueOf(key), value)
	}
}

func (l *loader) decodeList(n *node, v reflect.Value, at place, f field) {
	items := n.asList()
	if n.kind == scalarNode && f.is("name") { // ana, ben
		items = nil
		for _, name := range commaList(l.expand(n.text, at)) {
			items = append(items, &node{position: n.position, kind: scalarNode, text: strings.ReplaceAll(name, "${", "$${")})
		}
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		l.decode(item, v.Index(i), at.item(i), f)
		if item.kind == nullNode && v.Index(i).Kind() == reflect.String {
			l.unreadable(at.item(i), `is empty; for empty text write "", and put quotes around text that starts with #`)
		}
	}
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,3})?$`)

// decodeAny reads a JSON-like value. Only what JSON would write as a number is
// one, so 007 and 12:30 stay text.
func (l *loader) decodeAny(n *node, v reflect.Value, at place) {
	var value any
	switch word := strings.ToLower(n.text); {
	case n.kind == nullNode:
		return
	case n.kind == mapNode:
		var object map[string]any
		l.decodeInto(n, &object, at)
		value = object
	case n.kind == listNode:
		var list []any
		l.decodeInto(n, &list, at)
		value = list
	case !n.quoted && (word == "true" || word == "false"):
		value = word == "true"
	case !n.quoted && jsonNumber.MatchString(n.text):
		value = json.Number(n.text)
	default:
		value = l.expand(n.text, at)
	}
	v.Set(reflect.ValueOf(value))
}
