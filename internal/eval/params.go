package eval

import (
	"reflect"
	"regexp"
)

// maxFilled bounds what params add, since each use repeats the whole value.
const maxFilled = 64 << 20

var placeholder = regexp.MustCompile(`\{[^{}]+\}`)

// fillParams replaces the placeholders of declared params, once, and reports whether they all fitted.
func (s *Suite) fillParams(given map[string]string) bool {
	if len(s.Params) == 0 {
		return true
	}
	room := maxFilled
	valueOf := func(braced string) string {
		name := braced[1 : len(braced)-1]
		value, declared := s.Params[name]
		if other, ok := given[name]; ok && declared {
			value = other
		}
		if room -= len(value); !declared || room < 0 {
			return braced
		}
		return value
	}
	fill := func(text string) string { return placeholder.ReplaceAllStringFunc(text, valueOf) }
	rewrite(reflect.ValueOf(&s.Setting), fill)
	rewrite(reflect.ValueOf(s.Cases), fill)
	return room >= 0
}

// rewrite changes every string under v.
func rewrite(v reflect.Value, change func(string) string) {
	rewritten := func(original reflect.Value) reflect.Value {
		copied := reflect.New(original.Type()).Elem()
		copied.Set(original)
		rewrite(copied, change)
		return copied
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(change(v.String()))
	case reflect.Pointer:
		rewrite(v.Elem(), change)
	case reflect.Interface:
		if !v.IsNil() {
			v.Set(rewritten(v.Elem()))
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			rewrite(field, change)
		}
	case reflect.Slice:
		for i := range v.Len() {
			rewrite(v.Index(i), change)
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			v.SetMapIndex(key, rewritten(value))
		}
	}
}
