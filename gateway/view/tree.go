package view

import (
	"iter"
	"path"
)

// Tree yields a run's steps with their depths, each followed by those within it.
func (r Run) Tree() iter.Seq2[Step, int] {
	known, below := map[string]bool{".": true}, map[string][]Step{}
	for _, s := range r.Steps {
		parent := path.Dir(s.Path)
		for !known[parent] {
			parent = path.Dir(parent)
		}
		known[s.Path], below[parent] = true, append(below[parent], s)
	}
	return func(yield func(Step, int) bool) {
		var walk func(parent string, depth int) bool
		walk = func(parent string, depth int) bool {
			for _, s := range below[parent] {
				if !yield(s, depth) || !walk(s.Path, depth+1) {
					return false
				}
			}
			return true
		}
		walk(".", 0)
	}
}
