package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Schema is a JSON Schema. It can refer to its own parts, but to no URL or file.
type Schema map[string]any

var compileSchema = cached(func(source string) (*jsonschema.Schema, error) {
	const location = "tutti:///schema"
	document, _ := wholeJSON(source)
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = mismatch(invalid.Err)
	}
	if _, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		err = errors.New("it refers to a URL or file, and none is ever loaded")
	}
	if err != nil {
		return nil, fmt.Errorf("the JSON Schema is not valid: %w", err)
	}
	return compiled, nil
})

// Valid reports what is wrong with the schema itself.
func (s Schema) Valid() error {
	if len(s) == 0 {
		return nil
	}
	_, err := compileSchema(asText(s))
	return err
}

// Check reports where a JSON-like value does not fit. An empty schema fits all.
func (s Schema) Check(v any) error {
	if len(s) == 0 {
		return nil
	}
	compiled, err := compileSchema(asText(s))
	if err != nil {
		return err
	}
	return mismatch(compiled.Validate(jsonLike(v)))
}

// mismatch puts the first few causes of a validation error on one line.
func mismatch(err error) error {
	const shown = 5
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	causes := leafCauses(invalid, message.NewPrinter(language.English), nil)
	slices.Sort(causes)
	if causes = slices.Compact(causes); len(causes) > shown {
		causes = append(causes[:shown], fmt.Sprintf("and %d more", len(causes)-shown))
	}
	return errors.New(strings.Join(causes, "; "))
}

func leafCauses(invalid *jsonschema.ValidationError, printer *message.Printer, causes []string) []string {
	for _, cause := range invalid.Causes {
		causes = leafCauses(cause, printer, causes)
	}
	if len(invalid.Causes) > 0 {
		return causes
	}
	cause := fmt.Sprintf("%.300s", invalid.ErrorKind.LocalizedString(printer))
	if len(invalid.InstanceLocation) > 0 {
		cause = Ref(invalid.InstanceLocation).String() + ": " + cause
	}
	return append(causes, cause)
}
