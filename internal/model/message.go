package model

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"
)

const pdfType = "application/pdf"

// readable returns the files that models can read, and the message's text with
// a note about each of the others.
func (m Message) readable() (text string, files []File) {
	text = m.Text
	for _, f := range m.Files {
		switch f.MIME {
		case "image/png", "image/jpeg", "image/gif", "image/webp", pdfType:
			files = append(files, f)
		default:
			text += fmt.Sprintf("\n[The attachment %q (%s) is of a type that you cannot read.]", f.Name, f.MIME)
		}
	}
	return text, files
}

func (f File) dataURL() string {
	return "data:" + f.MIME + ";base64," + base64.StdEncoding.EncodeToString(f.Data)
}

// nativeFrom returns the message's own form, if that came from source.
func (m Message) nativeFrom(source string) []byte {
	if m.Native == nil || m.Native.Source != source {
		return nil
	}
	return m.Native.Data
}

func newNative(source string, value any) (*Native, error) {
	data, err := json.Marshal(value, jsonOptions)
	return &Native{Source: source, Data: data}, err
}

// nativeSource tells models apart, since none can read another's signatures.
func (c Config) nativeSource() string { return c.Provider + "/" + c.Model }

// argsObject is the arguments as servers want them back. Many refuse a history
// in which they are not an object, even though their own model wrote that.
func argsObject(args string) string {
	if v := jsontext.Value(args); v.Kind() != '{' || !v.IsValid(jsonOptions) {
		return "{}"
	}
	return args
}

// flagged is the text of a result for APIs that have no error flag.
func (r Result) flagged() string {
	if r.IsError {
		return "Error: " + r.Text
	}
	return r.Text
}

// settle sets the stop reason. Calls count only when the model finished its
// turn, and each gets arguments and an id of its own.
func (a *answer) settle(stop Stop) {
	a.stop = stop
	if stop != StopDone {
		a.Calls = nil
	}
	for i := range a.Calls {
		a.stop = StopCalls
		call := &a.Calls[i]
		if call.ID == "" || slices.ContainsFunc(a.Calls[:i], func(c Call) bool { return c.ID == call.ID }) {
			call.ID = "call_" + rand.Text()
		}
		if strings.TrimSpace(call.Args) == "" {
			call.Args = "{}"
		}
	}
}

// maxParts bounds the calls or content blocks in one answer.
const maxParts = 1024

func tooManyParts() error {
	return &failure{text: fmt.Sprintf("the answer has more than %d parts", maxParts)}
}

// growingText is an answer's text, which tells its listener as it grows.
type growingText struct {
	strings.Builder
	onText func(string)
}

func (t *growingText) add(more string) {
	if more != "" {
		t.WriteString(more)
		t.onText(t.String())
	}
}
