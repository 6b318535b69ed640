package team

import "path/filepath"

// Decode reads another of Tutti's files, such as a suite of evals, into a struct
// whose tags describe it. The rules are those of tutti.yaml, except that ${NAME}
// is text. Then check can add faults, at paths such as cases[0].name. The error
// is Faults, unless the file cannot be read at all.
func Decode(path string, target any, check func(Checker)) error {
	data, err := readFile(path)
	if err != nil {
		return err
	}
	l := newLoader(Source{Name: path, Dir: filepath.Dir(path)}, &Team{})
	l.verbatim = true
	if root := l.parse(path, data); root != nil {
		l.decodeInto(root, target, "")
		check(Checker{&l.report})
	}
	return l.finish()
}

// Checker records the faults of a file that Decode has read.
type Checker struct{ report *report }

// Fault records a fault at the line of the value with that path.
func (c Checker) Fault(at, format string, args ...any) { c.report.fault(place(at), format, args...) }

// Unknown records that name is none of the known things of its kind.
func (c Checker) Unknown(at, kind, name string, known []string) {
	c.report.unknown(place(at), kind, name, func() []string { return known })
}
