package team

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tutti/tutti/team/plan"
)

const maxFileSize = 8 << 20

// Source says where a configuration came from.
type Source struct {
	// Name is the file's name in faults.
	Name string
	// Dir is where relative paths start and .env is looked for. If it is empty,
	// paths start in the working folder and no .env is read.
	Dir string
	// Getenv is asked before .env. If it is nil, os.LookupEnv is.
	Getenv func(string) (string, bool)
	// Functions carry out the tools that have neither run nor http.
	Functions map[string]Func
}

// Load reads and validates a file. The error is Faults, unless the file cannot
// be read at all.
func Load(path string) (*Team, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	t, err := Parse(data, Source{Name: path, Dir: filepath.Dir(path)})
	if err == nil {
		t.File = filepath.Join(t.Dir, filepath.Base(path))
	}
	return t, err
}

// Parse reads and validates a configuration. The error is Faults.
func Parse(data []byte, source Source) (*Team, error) {
	l := newLoader(source, &Team{})
	t := l.team
	t.Dir = l.dir
	if root := l.parse(l.source.Name, data); root != nil {
		l.decodeInto(root, t, "")
		l.checkTeam()
	}
	t.secrets = longestFirst(append(findSecrets(t), t.secrets...))
	if err := l.finish(); err != nil {
		return nil, err
	}
	return t, nil
}

// LoadPipeline reads and compiles a pipeline file. If t is nil, the agents,
// tools, people and pipelines that it names go unchecked.
func LoadPipeline(path string, t *Team) (*plan.Plan, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	l := newLoader(Source{Name: path, Dir: filepath.Dir(path)}, cmp.Or(t, &Team{}))
	l.unchecked = t == nil
	var compiled *plan.Plan
	if root := l.parse(path, data); root != nil {
		pipeline, name := l.decodePipelineBody(root, "")
		compiled = l.compilePipeline(cmp.Or(name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))), pipeline, "")
	}
	if err := l.finish(); err != nil {
		return nil, err
	}
	return compiled, nil
}

// loader holds the state of one load.
type loader struct {
	report
	source Source
	dir    string
	team   *Team
	// unchecked takes the names of agents, tools, people and pipelines on trust.
	unchecked bool
	// verbatim takes ${NAME} for text.
	verbatim bool

	getenv  func(string) (string, bool)
	dotenv  map[string]string
	fromEnv []string // any of them may be a secret

	compiling []string // the pipelines under way, each a child of the one before
	sizes     map[*plan.Plan]size
}

func newLoader(source Source, t *Team) *loader {
	source.Name = cmp.Or(source.Name, "tutti.yaml")
	l := &loader{source: source, team: t, getenv: source.Getenv, sizes: map[*plan.Plan]size{}}
	l.report = report{positions: map[place]position{"": {source.Name, 1}}, unread: map[place]bool{}}
	if l.getenv == nil {
		l.getenv = os.LookupEnv
	}
	var err error
	if l.dir, err = filepath.Abs(source.Dir); err != nil {
		l.fault("", "%v", err)
	}
	return l
}

func (l *loader) finish() error {
	if len(l.faults) == 0 {
		return nil
	}
	return l.err(longestFirst(slices.Concat(l.fromEnv, l.team.secrets)))
}

func (l *loader) parse(file string, data []byte) *node {
	text, ok := l.text(file, data)
	if !ok {
		return nil
	}
	return l.parseYAML(file, text)
}

// text decodes a file as UTF-8, or as its byte order mark says.
func (l *loader) text(file string, data []byte) (string, bool) {
	if len(data) > maxFileSize {
		l.faultAt(position{file: file}, "", "the file is larger than %d MB", maxFileSize>>20)
		return "", false
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	if bad := strings.IndexAny(text, "\x00\uFFFD"); bad >= 0 || err != nil {
		l.faultAt(position{file, 1 + strings.Count(text[:max(bad, 0)], "\n")}, "", "this is not UTF-8 text; save the file as UTF-8")
		return "", false
	}
	return text, true
}

// readFile reads just enough to tell that a file is too large.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the file: %w", err)
	}
	return data, nil
}
