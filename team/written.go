package team

import (
	"cmp"
	"path/filepath"

	"github.com/tutti/tutti/team/plan"
)

// writtenPipeline is a pipeline as users write it: as steps, or as a mode.
type writtenPipeline struct {
	Pipeline
	Name    string `json:"name"`
	Version string `json:"version"`
	mode
}

// decodePipeline reads a pipeline, or the name of a file that holds one.
func (l *loader) decodePipeline(n *node, at place) Pipeline {
	if n.kind == scalarNode {
		if n = l.readPipelineFile(l.expand(n.text, at), at); n == nil {
			l.unread[at] = true
			return Pipeline{}
		}
		l.positions[at] = n.position
	}
	pipeline, _ := l.decodePipelineBody(n, at)
	return pipeline
}

func (l *loader) readPipelineFile(name string, at place) *node {
	path := l.absolute(name)
	data, err := readFile(path)
	if err != nil {
		l.fault(at, "must be a pipeline or the name of a file that holds one: %v", err)
		return nil
	}
	if filepath.IsLocal(name) {
		path = filepath.Join(filepath.Dir(l.source.Name), name)
	}
	return l.parse(path, data)
}

func (l *loader) decodePipelineBody(n *node, at place) (p Pipeline, name string) {
	var written writtenPipeline
	if n.kind == listNode {
		l.positions[at.key("steps")] = n.position
		written.Steps = l.decodeSteps(n, at.key("steps"))
	} else {
		l.decodeInto(n, &written, at)
	}
	l.expandMode(&written, at)
	return written.Pipeline, written.Name
}

// writtenStep adds the spellings of Obora's workflow files to a step.
type writtenStep struct {
	plan.Step
	Name  string `json:"name" key:"alias"`
	Input struct {
		Task string `json:"task"`
	} `json:"input" key:"alias"`
	Config struct {
		RepairLoop *repairLoop `json:"repair_loop"`
		Validation struct {
			Enabled    bool `json:"enabled"`
			Structured bool `json:"emit_structured_result"`
		} `json:"validation"` // on_fail already makes a step a validator
	} `json:"config" key:"alias"`
}

type repairLoop struct {
	Enabled          bool   `json:"enabled" default:"true"`
	ValidationStep   string `json:"validation_step" key:"required"`
	NoProgress       int    `json:"max_no_progress_iterations"`
	RepeatedCritical int    `json:"repeated_critical_issue_ceiling"`
}

func (l *loader) decodeSteps(n *node, at place) []plan.Step {
	if len(n.items) > maxSteps {
		l.unreadable(at, "a pipeline has at most %d steps", maxSteps)
		return nil
	}
	var written []writtenStep
	l.decodeInto(n, &written, at)
	steps, loops := make([]plan.Step, len(written)), map[string]*plan.Loop{}
	for i, w := range written {
		if w.Task != "" && w.Input.Task != "" {
			l.fault(at.item(i), "give task or input.task, not both")
		}
		if w.ID != "" && w.Name != "" {
			l.fault(at.item(i), "name is another word for id; give one of them")
		}
		steps[i] = w.Step
		steps[i].ID, steps[i].Task = cmp.Or(w.ID, w.Name), cmp.Or(w.Task, w.Input.Task)
		if w.OnFail != nil {
			loops[steps[i].ID] = w.OnFail
		}
	}
	for i, w := range written {
		if repair := w.Config.RepairLoop; repair != nil && repair.Enabled {
			l.applyRepairLoop(*repair, loops, at.item(i).key("config.repair_loop.validation_step"))
		}
	}
	return steps
}

func (l *loader) applyRepairLoop(repair repairLoop, loops map[string]*plan.Loop, at place) {
	loop := loops[repair.ValidationStep]
	if loop == nil {
		l.unknown(at, "step with on_fail", repair.ValidationStep, func() []string { return keys(loops) })
		return
	}
	loop.NoProgress = cmp.Or(loop.NoProgress, repair.NoProgress)
	loop.RepeatedCritical = cmp.Or(loop.RepeatedCritical, repair.RepeatedCritical)
}
