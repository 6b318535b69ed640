package run

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/team/plan"
)

// State is the fold of a run's events. Only Apply changes it.
type State struct {
	ID string
	// Length counts the events applied.
	Length  int
	Request Request
	// Root is the node of the run itself. Its Result is set once the run is over.
	Root *Node

	Gathered bool
	Attached time.Time
	History  *History
	// Planned is the Planned event.
	Planned *Event
	// Cancel says who cancelled the run, or why.
	Cancel string
	// Obsolete says why the run should stop where it would have to wait.
	Obsolete string
	Reported bool
	// Allowance is the run's own cap, once someone has raised it.
	Allowance float64

	// Steps are the nodes with a Step, in the order in which they started.
	Steps []*Node
	// Waits are all the nodes with a Wait.
	Waits []*Node
	// Open are the nodes that wait for an answer, or are blocked.
	Open []*Node
	// Starts are all the nodes with a Launch, and Locks all that have queued for a lock.
	Starts, Locks []*Node
	// Said counts the waits opened and the early replies.
	Said int
	// Refused holds the intents of the calls that people have said no to.
	Refused map[string]bool
	// Replied is the output that was last sent early.
	Replied string
	Files   []File

	nodes map[string]*Node
}

// Node is everything known about one path.
type Node struct {
	Path         string
	Began, Ended time.Time
	Step         *Step
	Halt, Result *Result
	Reused       bool
	Replied      bool
	// Cost and Idle add up all the nodes below. Idle is time spent waiting.
	Cost Cost
	Idle time.Duration

	Turn   *Turn
	Call   *Call
	Void   string
	Launch *Launch

	Wait    *Wait
	Answers []Answer
	// Cards are the chats of each copy of the card, and People those last mentioned.
	Cards, People []string
	Reminded      time.Time
	Reminders     int
	Escalated     bool
	Decision      *Decision
	// Used holds the covered steps that have started on this approval, and
	// LastUsed is when it was given, or one of them last ended.
	Used     []string
	LastUsed time.Time

	Blocked      string
	blockedSince time.Time
	Lock         string
	Holds        bool
}

// Cost adds up usage. USD leaves out the Unpriced calls.
type Cost struct {
	USD           float64
	Input, Output int
	Calls         int
	Unpriced      int
}

// Add counts one call.
func (c *Cost) Add(u model.Usage) {
	c.Calls++
	c.Input += u.Input
	c.Output += u.Output
	if u.USD == nil {
		c.Unpriced++
	} else {
		c.USD += *u.USD
	}
}

// NewState returns the state of a run with no events.
func NewState(id string) *State {
	root := &Node{}
	return &State{ID: id, Root: root, nodes: map[string]*Node{"": root}}
}

// Node returns the node at path. It is empty if nothing has happened there, and
// later events show in it.
func (s *State) Node(path string) *Node {
	n := s.nodes[path]
	if n == nil {
		n = &Node{Path: path}
		s.nodes[path] = n
	}
	return n
}

// Plan is nil until the run is planned, and for a direct reply.
func (s *State) Plan() *plan.Plan {
	if s.Planned == nil {
		return nil
	}
	return s.Planned.Plan
}

// Status is how far the run has come.
func (s *State) Status() Status {
	switch {
	case s.Root.Result != nil:
		return s.Root.Result.Status
	case len(s.Open) > 0:
		return Waiting
	case s.History == nil:
		return Pending
	}
	return Running
}

// RepliedEarly reports whether an early reply stands for the ended run's output.
// That of a child pipeline does not, nor any if the plan states its output.
func (s *State) RepliedEarly() bool {
	return s.Replied != "" && slices.ContainsFunc(s.Steps, func(n *Node) bool {
		return n.Replied && (n.Result.Output == s.Root.Result.Output || s.Plan().Output == "" && !strings.Contains(n.Path, "/"))
	})
}

// Apply folds one more event into the state.
func (s *State) Apply(e Event) {
	s.Length++
	n := s.Node(e.Path)
	if n.Began.IsZero() {
		n.Began = e.At
	}
	for _, u := range e.Spent {
		s.upward(e.Path, func(n *Node) { n.Cost.Add(u) })
	}
	s.applyToRun(e)
	s.applyToStep(n, e)
	s.applyToWait(n, e)
}

func (s *State) applyToRun(e Event) {
	switch e.Type {
	case Accepted:
		s.Request, s.Attached = *e.Request, e.At
	case Attached:
		s.Request.Text = strings.TrimSpace(s.Request.Text + "\n" + e.Request.Text)
		s.Request.Attachments = slices.Concat(s.Request.Attachments, e.Request.Attachments)
		s.Attached = e.At
	case Gathered:
		s.Request.Files = slices.Concat(s.Request.Files, e.Request.Files)
		s.Request.Quoted = strings.TrimSpace(e.Request.Quoted + "\n" + s.Request.Quoted)
		s.Gathered = true
	case Began:
		s.History = e.History
	case Planned:
		planned := e
		s.Planned = &planned
	case Cancelling:
		s.Cancel = e.Text
	case Reported:
		s.Reported = true
	case Allowed:
		s.Allowance = e.USD
	case Obsoleted:
		s.Obsolete = e.Text
	}
}

func (s *State) applyToStep(n *Node, e Event) {
	switch e.Type {
	case Started:
		n.Step = e.Step
		s.Steps = append(s.Steps, n)
	case Reused:
		n.Step, n.Result, n.Ended, n.Reused = e.Step, e.Result, e.At, true
		s.Steps = append(s.Steps, n)
	case Halted:
		n.Halt = e.Result
	case Ended, Finished:
		n.Result, n.Ended = e.Result, e.At
	case Replied:
		s.Replied, n.Replied = n.Result.Output, true
		s.Said++
	case Turned:
		n.Turn = e.Turn
	case Proposed:
		n.Call = e.Call
	case Voided:
		n.Void = e.Text
	case Launched:
		n.Launch = e.Launch
		s.Starts = append(s.Starts, n)
		if grant := e.Launch.Grant; grant != "" {
			s.Node(grant).Used = append(s.Node(grant).Used, n.Call.Step)
		}
	case Spawned:
		n.Launch = e.Launch
	case Returned:
		n.Result, n.Ended = e.Result, e.At
		s.Files = append(s.Files, e.Files...)
		if grant := n.Launch.Grant; grant != "" && e.Result.Status != Unknown {
			s.Node(grant).LastUsed = e.At
		}
	case Queued, Locked:
		if n.Lock == "" {
			s.Locks = append(s.Locks, n)
		}
		n.Lock, n.Holds = e.Text, e.Type == Locked
	case Unlocked:
		n.Lock, n.Holds = "", false
	}
}

func (s *State) applyToWait(n *Node, e Event) {
	switch e.Type {
	case Asked:
		n.Wait, n.Cards, n.People, n.Reminded = e.Wait, e.Wait.Chats, e.Wait.People, e.At
		s.Waits = append(s.Waits, n)
		s.Said++
		s.Open = append(s.Open, n)
	case Answered:
		n.Answers = append(n.Answers, *e.Answer)
	case Nudged:
		n.Cards, n.People, n.Reminded = slices.Concat(n.Cards, e.Wait.Chats), e.Wait.People, e.At
		n.Reminders++
		n.Escalated = n.Escalated || e.Text == Escalation
	case Decided:
		n.Decision, n.Ended, n.LastUsed = e.Decision, e.At, e.At
		s.close(n, e.At.Sub(n.Began))
		if kind := n.Wait.Kind; kind == Budget || kind == Override {
			s.idleBeside(n)
		}
		if c := e.Decision.Choice; c == Deny || c == Expired || c == Abort {
			s.refuse(n.Wait.Calls)
		}
	case Blocked:
		if n.Blocked == "" {
			n.blockedSince = e.At
			s.Open = append(s.Open, n)
		}
		n.Blocked = e.Text
	case Freed:
		n.Blocked = ""
		s.close(n, e.At.Sub(n.blockedSince))
	}
}

func (s *State) refuse(calls []Call) {
	if s.Refused == nil {
		s.Refused = map[string]bool{}
	}
	for _, c := range calls {
		s.Refused[c.Intent()] = true
	}
}

func (s *State) close(n *Node, waited time.Duration) {
	s.Open = slices.DeleteFunc(s.Open, func(open *Node) bool { return open == n })
	s.upward(n.Path, func(n *Node) { n.Idle += waited })
}

// idleBeside counts a wait that steps share, and that is below none of them, as
// their idle time too.
func (s *State) idleBeside(wait *Node) {
	for _, step := range s.Steps {
		if step.Result == nil && wait.Stops(step.Path) && !strings.HasPrefix(wait.Path, step.Path+"/") {
			step.Idle += min(wait.Ended.Sub(wait.Began), wait.Ended.Sub(step.Began))
		}
	}
}

// upward visits the node at path and every node above it.
func (s *State) upward(path string, visit func(*Node)) {
	for path != "" {
		visit(s.Node(path))
		path = path[:max(0, strings.LastIndexByte(path, '/'))]
	}
	visit(s.Root)
}

// Stops reports whether an open node keeps the node at path waiting. One whose name
// starts with ~ stands for all the steps beside it.
func (n *Node) Stops(path string) bool {
	parent := n.Path[:strings.LastIndexByte(n.Path, '/')+1]
	return strings.HasPrefix(n.Path+"/", path+"/") || strings.HasPrefix(n.Path[len(parent):], "~") && strings.HasPrefix(path, parent)
}

// Picked lists the choices that are toggled on, in the question's order.
func (n *Node) Picked() []string {
	on := map[string]bool{}
	for _, a := range n.Answers {
		if a.Choice == Toggle {
			on[a.Text] = !on[a.Text]
		}
	}
	return slices.DeleteFunc(slices.Clone(n.Wait.Choices), func(c string) bool { return !on[c] })
}

// Chose lists the people who have made a choice.
func (n *Node) Chose(choice Choice) []Caller {
	var by []Caller
	for _, a := range n.Answers {
		if a.Choice == choice {
			by = append(by, a.By)
		}
	}
	return by
}

// Title is what the run was asked, in the person's words if there were any.
func (s *State) Title() string {
	req := &s.Request
	switch {
	case req.Text != "":
		return req.Text
	case req.Plan == nil:
		return "(files)"
	case len(req.Vars) == 0 || req.Job != "":
		return cmp.Or(req.Job, req.Plan.Name)
	}
	return req.Plan.Name + " " + JSON(req.Vars)
}
