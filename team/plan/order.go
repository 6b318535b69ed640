package plan

import (
	"fmt"
	"slices"
	"strings"
)

// Cycle is the error of steps that wait for each other. It starts and ends with
// the same ID.
type Cycle []string

func (c Cycle) Error() string {
	return "steps depend on each other in a circle: " + strings.Join(c, " → ")
}

// Order returns the steps so that each comes after its dependencies, and
// otherwise as they were listed. It refuses repeated ids, unknown dependencies
// and a Cycle.
func Order(steps []Step) ([]Step, error) {
	o := ordering{waiting: make(map[string]*Step, len(steps)), placed: make(map[string]bool, len(steps)), ordered: make([]Step, 0, len(steps))}
	for i, s := range steps {
		if o.waiting[s.ID] != nil {
			return nil, fmt.Errorf("two steps have the id %q", clip(s.ID))
		}
		o.waiting[s.ID] = &steps[i]
	}
	for _, s := range steps {
		if err := o.place(s.ID); err != nil {
			return nil, err
		}
	}
	return o.ordered, nil
}

type ordering struct {
	waiting map[string]*Step
	trail   []string // the steps being placed, each a dependency of the one before
	placed  map[string]bool
	ordered []Step
}

func (o *ordering) place(id string) error {
	if o.placed[id] {
		return nil
	}
	step := o.waiting[id]
	if step == nil {
		if start := slices.Index(o.trail, id); start >= 0 {
			return Cycle(append(o.trail[start:], id))
		}
		return fmt.Errorf("step %q depends on %q, which is no step", clip(o.trail[len(o.trail)-1]), clip(id))
	}
	delete(o.waiting, id)
	o.trail = append(o.trail, id)
	for _, dependency := range step.DependsOn {
		if err := o.place(dependency); err != nil {
			return err
		}
	}
	o.trail = o.trail[:len(o.trail)-1]
	o.placed[id], o.ordered = true, append(o.ordered, *step)
	return nil
}
