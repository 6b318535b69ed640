package knowledge

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxPage  = 2 << 20
	maxFront = 16 << 10
	// headWeight is how many words of the text one in the title, tags or path counts as.
	headWeight = 4
)

var (
	opening = regexp.MustCompile(`\A---[ \t]*\n`)
	closing = regexp.MustCompile(`(?m)^(---|\.\.\.)[ \t]*$`)
	heading = regexp.MustCompile(`\A\s*# +(.+)`)
)

// page is what the index keeps of a file. Its text stays on disk.
type page struct {
	dir, name string
	path      string // as it is cited
	size      int64
	modified  time.Time

	title, description string
	tags               []string
	terms              terms
	words              int
	faults             []error
}

// text returns the file as UTF-8 with plain line ends.
func (p *page) text() (string, error) {
	root, err := os.OpenRoot(p.dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	file, err := root.OpenFile(p.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	opened, _ := file.Stat()
	if named, _ := root.Lstat(p.name); !os.SameFile(opened, named) || !named.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	if opened.Size() > maxPage {
		return "", fmt.Errorf("it is larger than %d MB", maxPage>>20)
	}
	data, err := io.ReadAll(io.LimitReader(file, maxPage))
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}

// split returns the front matter, with its opening line, and the rest. If it is never closed, all is body.
func split(text string) (front, body string) {
	if start := opening.FindString(text); start != "" {
		if end := closing.FindStringIndex(text[len(start):]); end != nil {
			return text[:len(start)+end[0]], text[len(start)+end[1]:]
		}
	}
	return "", text
}

func (p *page) fault(line int, cause string) {
	p.faults = append(p.faults, fmt.Errorf("%s:%d: %s", filepath.Join(p.dir, p.name), line, cause))
}

func (p *page) load() {
	text, err := p.text()
	if err != nil {
		p.fault(1, err.Error())
		return
	}
	front, body := split(text)
	switch {
	case len(front) > maxFront:
		p.fault(1, fmt.Sprintf("the front matter is longer than %d KB", maxFront>>10))
	case front != "":
		p.readFront(front)
	case opening.MatchString(text):
		p.fault(1, "the front matter is never closed with ---")
	}
	if match := heading.FindStringSubmatch(body); match != nil {
		p.title = cmp.Or(p.title, match[1])
	}
	p.title = strings.Clone(p.title) // or it would keep the whole text alive
	head := strings.Join(append([]string{p.title, p.description, strings.TrimSuffix(p.name, path.Ext(p.name))}, p.tags...), " ")
	p.terms, p.words = countTerms(strings.Repeat(head+" ", headWeight) + body)
}

// readFront takes title, description and tags. Other keys are other tools' business.
func (p *page) readFront(front string) {
	file, err := parser.ParseBytes([]byte(front), 0)
	if err != nil {
		line, cause := 1, err.Error()
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			line, cause = syntax.GetToken().Position.Line, syntax.GetMessage()
		}
		p.fault(line, "the front matter is not valid YAML: "+cause)
		return
	}
	if len(file.Docs) == 0 || file.Docs[0].Body == nil {
		return
	}
	fields, ok := file.Docs[0].Body.(*ast.MappingNode)
	if !ok {
		p.fault(2, "the front matter must be keys and values, such as title: Deploys")
		return
	}
	for _, field := range fields.Values {
		key, ok, want := strings.ToLower(field.Key.GetToken().Value), true, "text"
		switch key {
		case "title":
			p.title, ok = scalar(field.Value)
		case "description":
			p.description, ok = scalar(field.Value)
		case "tags":
			ok, want = p.readTags(field.Value), "a list of words, or words with commas between them"
		}
		if !ok {
			p.fault(field.Key.GetToken().Position.Line, key+" must be "+want)
		}
	}
}

func (p *page) readTags(node ast.Node) bool {
	items := []ast.Node{node}
	if list, ok := node.(*ast.SequenceNode); ok {
		items = list.Values
	}
	for _, item := range items {
		text, ok := scalar(item)
		if !ok {
			return false
		}
		p.tags = append(p.tags, splitTags(text)...)
	}
	return true
}

func splitTags(text string) (tags []string) {
	for tag := range strings.SplitSeq(strings.ToLower(text), ",") {
		if tag = strings.TrimPrefix(strings.TrimSpace(tag), "#"); tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}

// scalar returns a value as it was written, so that 1.10 stays 1.10.
func scalar(node ast.Node) (string, bool) {
	switch node := node.(type) {
	case *ast.NullNode:
		return "", true
	case *ast.LiteralNode:
		return strings.TrimSpace(node.Value.Value), true
	case *ast.AnchorNode:
		return scalar(node.Value)
	case ast.ScalarNode:
		return node.GetToken().Value, true
	}
	return "", false
}
