package team

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// field is a key of the file, as a struct field's tags describe it. A new key is
// a new field; decoding, defaults and the JSON Schema follow from its tags:
//
//	json:"name"     the key
//	default:"30m"   the value when the key is absent; {} for a struct's own defaults
//	enum:"a,b"      the values allowed
//	min:"1" max:"9" a number's bounds
//	key:"…"         any of the options below
//
// The options are: - (not for users), required, short (a lone value in the
// struct's place goes here), name (a name in any case, or a list of them, or a
// map by them), id (a platform's id), url, socket (a url that may be ws://), path
// (relative to the file), signed (may be negative) and alias (read, but never suggested).
type field struct {
	name     string
	folded   string
	index    []int
	typ      reflect.Type
	options  []string
	fallback string
	enum     []string
	min, max string
}

func (f field) is(option string) bool { return slices.Contains(f.options, option) }

var fieldCache sync.Map // reflect.Type to []field

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for _, sf := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(sf.Tag.Get("json"), ",")
		f := field{
			name: name, folded: foldKey(name), index: sf.Index, typ: sf.Type, options: commaList(sf.Tag.Get("key")),
			fallback: sf.Tag.Get("default"), enum: commaList(sf.Tag.Get("enum")), min: sf.Tag.Get("min"), max: sf.Tag.Get("max"),
		}
		if name != "" && name != "-" && !f.is("-") {
			fields = append(fields, f)
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

func commaList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}

// foldKey makes depends_on, Depends-On and dependsOn the same.
func foldKey(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(key))
}

// fieldNames lists the keys to suggest, which leaves out other tools' spellings.
func fieldNames(fields []field) (names []string) {
	for _, f := range fields {
		if !f.is("alias") {
			names = append(names, f.name)
		}
	}
	return names
}
