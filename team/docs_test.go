package team

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// backdrop holds the sections that an example may lean on. Each is added to an
// example that lacks it, and relies on none of the others.
var backdrop = map[string]string{
	"models":      "{default: {provider: script, script: rules.yaml}}",
	"people":      "{ana: {telegram: 1001, slack: U01ANA, roles: [oncall, admin]}, ben: {telegram: 1002, roles: oncall}}",
	"principal":   "{id: lead, soul: Lead.}",
	"specialists": "[{id: ops, soul: Operate.}, {id: writer, soul: Write.}]",
	"tools":       "{deploy: {run: x, params: {version: string}, approval: none}, rollback: {run: x, approval: none}, health_check: {run: x, approval: none}}",
	"channels":    "{telegram: {token: x, group: -1, allow: everyone}, slack: {bot_token: x, app_token: x, allow: everyone}, discord: {token: x, server: 1, allow: everyone}}",
	"pipelines":   `{release: [{question: "{version}"}]}`,
}

var (
	yamlBlock = regexp.MustCompile("(?ms)^```ya?ml\n(.*?)^```")
	topKey    = regexp.MustCompile(`(?m)^(\w+):`)
	otherFile = regexp.MustCompile(`^# \S+\.ya?ml\n`)
)

func manual(t *testing.T) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob("../docs/*.md")
	readme, _ := filepath.Glob("../README.md")
	pages := map[string]string{}
	for _, path := range append(paths, readme...) {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[filepath.Base(path)] = strings.ReplaceAll(string(data), "\r\n", "\n")
	}
	return pages
}

// An example is a configuration if it has one of its top-level keys, unless its
// first line names another file, as "# rules.yaml" does.
func TestExamplesInTheDocsLoad(t *testing.T) {
	sections, loaded := fieldNames(fieldsOf(reflect.TypeFor[Team]())), 0
	for name, page := range manual(t) {
		for _, at := range yamlBlock.FindAllStringSubmatchIndex(page, -1) {
			text := page[at[2]:at[3]]
			var given []string
			for _, key := range topKey.FindAllStringSubmatch(text, -1) {
				given = append(given, key[1])
			}
			isOther := otherFile.MatchString(text) && !strings.HasPrefix(text, "# tutti.")
			if isOther || !slices.ContainsFunc(given, func(key string) bool { return slices.Contains(sections, key) }) {
				continue
			}
			for key, value := range backdrop {
				if !slices.Contains(given, key) {
					text += fmt.Sprintf("%s: %s\n", key, value)
				}
			}
			sameLines := strings.Repeat("\n", strings.Count(page[:at[2]], "\n"))
			if _, err := Parse([]byte(sameLines+text), Source{Name: name, Getenv: plausible(text)}); err != nil {
				t.Error(err)
			}
			loaded++
		}
	}
	if loaded == 0 {
		t.Error("the docs have no examples")
	}
}

// plausible sets each variable that has no default to a value that suits its name.
func plausible(text string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		switch {
		case strings.Contains(text, "${"+name+":-"):
			return "", false
		case strings.Contains(name, "REDIS_URL"):
			return "redis://example.com", true
		case strings.HasSuffix(name, "URL"):
			return "https://example.com", true
		}
		return fmt.Sprintf("%016d", strings.Index(text, name)), true // an id, a token and base64 alike
	}
}

func TestEveryKeyIsInTheDocs(t *testing.T) {
	var all string
	for _, page := range manual(t) {
		all += page
	}
	seen := map[reflect.Type]bool{}
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		for typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice || typ.Kind() == reflect.Map {
			typ = typ.Elem()
		}
		if typ.Kind() != reflect.Struct || seen[typ] {
			return
		}
		seen[typ] = true
		for _, f := range fieldsOf(typ) {
			if !regexp.MustCompile("[`{]" + f.name + "[`:]").MatchString(all) {
				t.Errorf("no page names the key %s of %s", f.name, typ.Name())
			}
			check(f.typ)
		}
	}
	check(reflect.TypeFor[Team]())
	check(reflect.TypeFor[writtenPipeline]())
}
