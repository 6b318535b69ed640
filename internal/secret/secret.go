// Package secret keeps configured secrets out of text.
package secret

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"net/url"
	"slices"
	"strings"
)

// Mask stands in for a secret.
const Mask = "[secret]"

// MinLength is the shortest value that is masked. Shorter ones turn up in
// ordinary words, where masking would garble the text and give them away.
const MinLength = 6

// placeholders are what people give local model servers that want no key.
var placeholders = []string{"ollama", "not-needed", "lm-studio", "unused", "sk-no-key-required"}

// lax takes all that encoding/json does, such as the raw arguments that a model wrote.
var lax = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// Masker is safe for concurrent use.
type Masker struct {
	forms []string // each secret as written, in a URL and in JSON; longest first
}

// New returns a masker for the values.
func New(values []string) *Masker {
	var forms []string
	for _, v := range values {
		if v = strings.TrimSpace(v); len(v) < MinLength || slices.Contains(placeholders, v) {
			continue
		}
		quoted, _ := jsontext.AppendQuote(nil, v)
		forms = append(forms, v, url.QueryEscape(v), url.PathEscape(v), string(quoted[1:len(quoted)-1]))
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return &Masker{forms: slices.Compact(forms)}
}

// Text masks every secret in s.
func (m *Masker) Text(s string) string {
	for _, form := range m.forms {
		s = strings.ReplaceAll(s, form, Mask)
	}
	return s
}

// Bytes masks every secret in b.
func (m *Masker) Bytes(b []byte) []byte {
	for _, form := range m.forms {
		if bytes.Contains(b, []byte(form)) {
			b = bytes.ReplaceAll(b, []byte(form), []byte(Mask))
		}
	}
	return b
}

// Partial masks text that is still arriving. It holds back an ending that could
// be the start of a secret.
func (m *Masker) Partial(s string) string {
	s = m.Text(s)
	end := len(s)
	for _, form := range m.forms {
		for i := max(0, len(s)-len(form)+1); i < end; i++ {
			if s[i] == form[0] && strings.HasPrefix(form, s[i:]) {
				end = i
			}
		}
	}
	return s[:end]
}

// JSON masks the string values of a JSON text, and reports whether any changed.
func (m *Masker) JSON(data []byte) ([]byte, bool) {
	// HTML-safe encoders write & < > as \u escapes, which hide a secret from a search.
	if !bytes.Contains(data, []byte(`\u`)) && bytes.Equal(m.Bytes(data), data) {
		return data, false
	}
	var out bytes.Buffer
	dec, enc := jsontext.NewDecoder(bytes.NewBuffer(data), lax...), jsontext.NewEncoder(&out, lax...)
	changed := false
	for {
		token, err := dec.ReadToken()
		if err != nil {
			break
		}
		if kind, n := dec.StackIndex(dec.StackDepth()); token.Kind() == '"' && (kind != '{' || n%2 == 0) {
			if s := token.String(); m.Text(s) != s {
				token, changed = jsontext.String(m.Text(s)), true
			}
		}
		_ = enc.WriteToken(token) // The decoder has accepted the same token.
	}
	if !changed {
		return data, false
	}
	return bytes.TrimSpace(out.Bytes()), true
}
