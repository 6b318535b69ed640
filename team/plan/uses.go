package plan

// Use is a reference in one of a step's keys.
type Use struct {
	Ref          Ref
	Key          string
	InExpression bool
}

// Uses lists what a step's templates and expressions refer to. An expression that
// does not compile refers to nothing.
func (s *Step) Uses() (uses []Use) {
	templates := func(key string, value any) {
		for _, ref := range Placeholders(value) {
			uses = append(uses, Use{Ref: ref, Key: key})
		}
	}
	expression := func(key, source string) {
		if source != "" {
			refs, _ := Reads(source)
			for _, ref := range refs {
				uses = append(uses, Use{ref, key, true})
			}
		}
	}
	templates("task", s.Task)
	for name, value := range s.Args {
		templates("args."+name, value)
	}
	for name, value := range s.Vars {
		templates("vars."+name, value)
	}
	if s.Approval != nil {
		templates("approval.text", s.Approval.Text)
	}
	if s.Question != nil {
		templates("question.text", s.Question.Text)
	}
	expression("when", s.When)
	expression("for_each", s.ForEach)
	return uses
}
