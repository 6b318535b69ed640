package team

import (
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"
)

var variable = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)(:-[^}]*)?\})?`)

// expand fills ${NAME} and ${NAME:-default}, once. $${ stands for ${.
func (l *loader) expand(text string, at place) string {
	if l.verbatim || !strings.Contains(text, "${") {
		return text
	}
	var unset []string
	malformed := false
	expanded := variable.ReplaceAllStringFunc(text, func(match string) string {
		part := variable.FindStringSubmatch(match)
		name, fallback := part[1], part[2]
		if name == "" {
			malformed = malformed || match == "${"
			return "${"
		}
		if value := l.lookup(name); value != "" {
			l.fromEnv = append(l.fromEnv, value)
			return value
		}
		if fallback == "" && !slices.Contains(unset, name) {
			unset = append(unset, name)
		}
		return strings.TrimPrefix(fallback, ":-")
	})
	for _, name := range unset {
		l.fault(at, "${%s} is not set; give it a value in the environment or in .env beside the file", name)
	}
	if malformed {
		l.fault(at, "${ starts a variable, as in ${NAME} or ${NAME:-default}; for a literal ${, write $${")
	}
	if malformed || unset != nil {
		l.unread[at] = true
	}
	return expanded
}

// lookup prefers the environment to .env. An empty value counts as none.
func (l *loader) lookup(name string) string {
	if value, _ := l.getenv(name); value != "" {
		return value
	}
	if l.dotenv == nil {
		l.dotenv = map[string]string{}
		if l.source.Dir != "" {
			l.readDotenv()
		}
	}
	return l.dotenv[name]
}

func (l *loader) readDotenv() {
	file := filepath.Join(l.source.Dir, ".env")
	data, err := readFile(file)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			l.faultAt(position{file: file}, "", "%v", err)
		}
		return
	}
	text, ok := l.text(file, data)
	if !ok {
		return
	}
	// godotenv would drop the $WORD from pa$WORD, so only ${WORD} is left to it.
	const dollar = "\uE000"
	text = strings.NewReplacer("${", "${", "$", dollar).Replace(text) + "\n"
	values, err := godotenv.Unmarshal(text)
	if err != nil { // its text quotes the file, secrets and all
		l.faultAt(position{file, firstBadLine(text)}, "", "each line must be NAME=value or a # comment, with its quotes closed")
	}
	for name, value := range values {
		l.dotenv[name] = strings.ReplaceAll(value, dollar, "$")
	}
}

func firstBadLine(dotenv string) int {
	return 1 + slices.IndexFunc(slices.Collect(strings.Lines(dotenv)), func(line string) bool {
		_, err := godotenv.Unmarshal(line)
		return err != nil
	})
}
