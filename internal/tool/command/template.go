package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// The limits are just under what Linux and macOS allow.
const (
	maxArgument  = 120 << 10
	maxArguments = 512 << 10
)

var placeholder = regexp.MustCompile(`\{[^{}]+\}`)

// template is an argument list with placeholders.
type template struct {
	args [][]piece
	// chosen has each param's values that the tool's author wrote down, which may
	// therefore be flags.
	chosen map[string]map[string]bool
}

// piece is literal text, or the name of a param.
type piece struct {
	text    string
	isParam bool
}

func parseTemplate(run []string, schema []byte) (template, error) {
	t := template{chosen: map[string]map[string]bool{}}
	if len(run) == 0 || run[0] == "" {
		return t, errors.New("run needs a program")
	}
	for name, param := range gjson.GetBytes(schema, "properties").Map() {
		t.chosen[name] = map[string]bool{}
		for _, path := range []string{"enum", "items.enum"} {
			for _, value := range param.Get(path).Array() {
				t.chosen[name][value.String()] = true
			}
		}
	}
	for _, arg := range run {
		t.args = append(t.args, t.split(arg))
	}
	if len(t.args[0]) != 1 || t.args[0][0].isParam {
		return t, errors.New("a param cannot choose the program")
	}
	return t, nil
}

func (t template) split(arg string) (pieces []piece) {
	done := 0
	for _, at := range placeholder.FindAllStringIndex(arg, -1) {
		name := arg[at[0]+1 : at[1]-1]
		if t.chosen[name] == nil {
			continue
		}
		if at[0] > done {
			pieces = append(pieces, piece{text: arg[done:at[0]]})
		}
		pieces, done = append(pieces, piece{name, true}), at[1]
	}
	if done < len(arg) || pieces == nil {
		pieces = append(pieces, piece{text: arg[done:]})
	}
	return pieces
}

func (t template) expand(values map[string]any) (args []string, err error) {
	flagsEnded, flagLostItsValue, size := false, false, 0
	for _, pieces := range t.args {
		before := len(args)
		variants := []map[string]any{values}
		if items, ok := itemsOf(values[pieces[0].text]); ok && len(pieces) == 1 && pieces[0].isParam {
			variants = nil
			for _, item := range items {
				variants = append(variants, map[string]any{pieces[0].text: item})
			}
		}
		for _, variant := range variants {
			arg, present, err := t.fill(pieces, variant, flagsEnded)
			if err != nil {
				return nil, err
			}
			if present {
				const pointer = 9 // the system counts each argument's address and end mark
				args, size = append(args, arg), size+len(arg)+pointer
			}
			if size > maxArguments {
				return nil, fmt.Errorf("the arguments are longer than %d KB in all", maxArguments>>10)
			}
		}
		// A flag whose own value was dropped would take the "--" in its place.
		flagsEnded = flagsEnded || !flagLostItsValue && len(pieces) == 1 && pieces[0] == piece{text: "--"}
		flagLostItsValue = len(args) == before && strings.HasPrefix(args[before-1], "-")
	}
	return args, nil
}

// fill returns one argument, which is not present if one of its params is not.
func (t template) fill(pieces []piece, values map[string]any, flagsEnded bool) (arg string, present bool, err error) {
	for _, p := range pieces {
		if p.isParam && values[p.text] == nil {
			return "", false, nil
		}
	}
	var param string // the last one filled in
	for _, p := range pieces {
		text := p.text
		if p.isParam {
			param, text = p.text, textOf(values[p.text])
		}
		switch {
		case param == "":
		case strings.ContainsRune(text, 0):
			return "", false, fmt.Errorf("%s must not contain a NUL character", param)
		case len(arg)+len(text) > maxArgument:
			return "", false, fmt.Errorf("%s is longer than %d KB", param, maxArgument>>10)
		case arg != "" || flagsEnded || !strings.HasPrefix(text, "-"):
		case !p.isParam:
			return "", false, fmt.Errorf("%s must not be empty, as the command would read what follows it as a flag", param)
		case !t.chosen[param][text]:
			return "", false, fmt.Errorf(`%s must not start with "-", as the command would read it as a flag`, param)
		}
		arg += text
	}
	return arg, true, nil
}

func itemsOf(value any) (items []any, ok bool) {
	if texts, ok := value.([]string); ok {
		for _, text := range texts {
			items = append(items, text)
		}
		return items, true
	}
	items, ok = value.([]any)
	return items, ok
}

// textOf writes a string as it is, a list with commas, and anything else as JSON.
func textOf(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	if items, ok := itemsOf(value); ok {
		texts := make([]string, len(items))
		for i, item := range items {
			texts[i] = textOf(item)
		}
		return strings.Join(texts, ",")
	}
	encoded, _ := json.Marshal(value) // arguments come from JSON
	return string(encoded)
}
