package team

import (
	"fmt"
	"io"
	"net/url"
	"reflect"
	"slices"
	"strings"
)

const mask = "********"

// Secret is a credential. It prints and marshals as a mask; string(s) is the value.
type Secret string

func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return mask
}

// Format prints the mask under every verb.
func (s Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, s.String()) }

// MarshalText returns the mask, for JSON and YAML alike.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Secrets returns the value of every Secret and every password in a URL,
// longest first.
func (t *Team) Secrets() []string {
	if t.secrets == nil {
		return findSecrets(t)
	}
	return slices.Clone(t.secrets)
}

func findSecrets(root any) []string {
	found := []string{}
	eachString(reflect.ValueOf(root), func(v reflect.Value) {
		if v.Type() == reflect.TypeFor[Secret]() {
			found = append(found, v.String())
		}
		found = append(found, passwords(v.String())...)
	})
	return longestFirst(found)
}

func longestFirst(texts []string) []string {
	slices.Sort(texts)
	texts = slices.DeleteFunc(slices.Compact(texts), func(text string) bool { return text == "" })
	slices.SortStableFunc(texts, func(a, b string) int { return len(b) - len(a) })
	return texts
}

// passwords returns a URL's password, as written and as decoded.
func passwords(text string) []string {
	_, rest, isURL := strings.Cut(text, "://")
	if !isURL {
		return nil
	}
	if end := strings.IndexAny(rest, "/?# \n"); end >= 0 {
		rest = rest[:end]
	}
	_, written, _ := strings.Cut(rest[:max(strings.LastIndex(rest, "@"), 0)], ":")
	decoded, _ := url.PathUnescape(written)
	return []string{written, decoded}
}

func eachString(v reflect.Value, visit func(reflect.Value)) {
	switch v.Kind() {
	case reflect.String:
		visit(v)
	case reflect.Pointer, reflect.Interface:
		eachString(v.Elem(), visit)
	case reflect.Slice:
		for i := range v.Len() {
			eachString(v.Index(i), visit)
		}
	case reflect.Map:
		for entries := v.MapRange(); entries.Next(); {
			eachString(entries.Value(), visit)
		}
	case reflect.Struct:
		for _, f := range fieldsOf(v.Type()) {
			eachString(v.FieldByIndex(f.index), visit)
		}
	}
}

// masker hides secrets within other texts. A secret of a few characters, such
// as a local server's dummy key, would garble them and is left alone.
func masker(secrets []string) *strings.Replacer {
	const shortest = 6
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, ":"+secret+"@", ":"+mask+"@")
		if len(secret) >= shortest {
			pairs = append(pairs, secret, mask, strings.ToLower(secret), mask)
		}
	}
	return strings.NewReplacer(pairs...)
}
