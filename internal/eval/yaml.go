package eval

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tutti/tutti/internal/run"
)

// asYAML writes a value by its JSON form. The YAML library would write some text
// that it does not read back the same, and some numbers with other digits.
func asYAML(comment string, v any) []byte {
	return []byte("# " + comment + block(gjson.Parse(run.JSON(v)), "\n") + "\n")
}

// block writes what follows a colon or a dash. newline holds the indentation.
func block(v gjson.Result, newline string) string {
	var b strings.Builder
	for key, item := range v.ForEach {
		switch {
		case v.IsObject():
			b.WriteString(newline + scalar(key) + ":" + block(item, newline+"  "))
		case v.IsArray():
			b.WriteString(newline + "- " + strings.TrimSpace(block(item, newline+"  ")))
		}
	}
	if b.Len() == 0 {
		return " " + scalar(v)
	}
	return b.String()
}

var plainText = regexp.MustCompile(`^[A-Za-z][\w ./-]*\w$`)

func scalar(v gjson.Result) string {
	switch {
	case v.Type != gjson.String:
		return v.Raw
	case plainText.MatchString(v.Str) && !slices.Contains([]string{"true", "false", "null"}, strings.ToLower(v.Str)):
		return v.Str
	}
	return strings.ReplaceAll(strconv.Quote(v.Str), "\uFFFD", `\uFFFD`)
}
