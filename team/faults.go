package team

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const maxFaults = 200

// Fault is one thing wrong with a file. It holds no secret.
type Fault struct {
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	Path    string `json:"path,omitempty"` // such as specialists[0].tools
	Message string `json:"message"`
}

func (f Fault) String() string {
	text := f.File
	if f.Line > 0 {
		text += fmt.Sprintf(":%d", f.Line)
	}
	if f.Path != "" {
		text += ": " + f.Path
	}
	return text + ": " + f.Message
}

// Faults is the error of a file that does not load: all that is wrong with it,
// in the order of its lines.
type Faults []Fault

func (fs Faults) Error() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

// place is the path to a value, such as specialists[0].tools.
type place string

func (p place) key(name string) place {
	if p == "" {
		return place(name)
	}
	return p + "." + place(name)
}

func (p place) item(i int) place { return place(fmt.Sprintf("%s[%d]", p, i)) }

func (p place) parent() place { return p[:max(strings.LastIndexAny(string(p), ".["), 0)] }

type position struct {
	file string
	line int
}

// report gathers faults, and knows where each value was written.
type report struct {
	faults    Faults
	positions map[place]position
	// unread holds the values that could not be decoded. Nothing more is said of
	// them, so that one mistake makes one fault.
	unread map[place]bool
}

// fault records a fault at the line of a value, or of the nearest one around it.
func (r *report) fault(at place, format string, args ...any) {
	var where position
	for p := at; ; p = p.parent() {
		if r.unread[p] {
			return
		}
		if where = cmp.Or(where, r.positions[p]); p == "" {
			break
		}
	}
	r.faultAt(where, at, format, args...)
}

// unreadable records a fault after which the value is unknown.
func (r *report) unreadable(at place, format string, args ...any) {
	r.fault(at, format, args...)
	r.unread[at] = true
}

func (r *report) faultAt(where position, at place, format string, args ...any) {
	if !r.full() {
		r.faults = append(r.faults, Fault{where.file, where.line, string(at), fmt.Sprintf(format, args...)})
	}
}

func (r *report) full() bool { return len(r.faults) >= maxFaults }

// unknown records that name is none of the things of its kind. The candidates
// are listed only then, so that a check costs little when it passes.
func (r *report) unknown(at place, kind, name string, candidates func() []string) {
	if !r.full() {
		r.fault(at, "%s", notAmong(kind, name, candidates()))
	}
}

func notAmong(kind, name string, candidates []string) string {
	message := fmt.Sprintf("unknown %s %q", kind, name)
	if near := nearest(name, candidates); near != "" {
		return fmt.Sprintf("%s; did you mean %q? (allowed: %s)", message, near, listed(candidates))
	}
	return fmt.Sprintf("%s (allowed: %s)", message, listed(candidates))
}

// nearest returns the candidate that name is most likely a slip for, or "".
func nearest(name string, candidates []string) (best string) {
	const longest = 100
	if len(name) > longest {
		return ""
	}
	tooFar := min(len(name)/2, 3) + 1
	for _, candidate := range candidates {
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); d < tooFar {
			best, tooFar = candidate, d
		}
	}
	return best
}

// err returns the faults, if any, with the secrets in them masked.
func (r *report) err(secrets []string) error {
	if len(r.faults) == 0 {
		return nil
	}
	hide, faults := masker(secrets), r.faults
	for i := range faults {
		faults[i].Message = hide.Replace(faults[i].Message)
	}
	slices.SortStableFunc(faults, func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message))
	})
	if faults = slices.Compact(faults); r.full() {
		faults = append(faults, Fault{File: faults[0].File, Message: "too many faults; there may be more"})
	}
	return faults
}
