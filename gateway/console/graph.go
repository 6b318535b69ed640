package console

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/team/plan"
)

const (
	boxWidth, boxHeight = 168, 54
	columnGap, rowGap   = 48, 18
	margin              = 28
	// maxBoxes is the largest plan that is drawn.
	maxBoxes = 200
)

// graph is a plan laid out from left to right, each step after all that it needs.
type graph struct {
	Width, Height int
	Boxes         []*box
	Edges         []edge
}

type box struct {
	ID, Who, Path string
	Status        view.Status
	X, Y          int
	column, row   int
}

type edge struct {
	Path string
	// Back marks a loop or a way to a clean-up step.
	Back bool
}

func newGraph(r view.Run) *graph {
	if r.Plan == nil || len(r.Plan.Steps) < 2 || len(r.Plan.Steps) > maxBoxes {
		return nil
	}
	latest := map[string]view.Step{}
	for _, s := range r.Steps {
		if id, _, _ := strings.Cut(s.Path, "#"); !strings.Contains(s.Path, "/") {
			latest[id] = s
		}
	}
	untouched := view.Queued
	if r.Status.Over() {
		untouched = view.Skipped
	}
	g, byID, rows, tallest := &graph{}, map[string]*box{}, map[int]int{}, 0
	after := map[string]int{} // the least column of each clean-up step
	for _, s := range r.Plan.Steps {
		b := &box{ID: s.ID, Who: who(s), Path: latest[s.ID].Path, Status: cmp.Or(latest[s.ID].Status, untouched), column: after[s.ID]}
		for _, id := range s.DependsOn {
			b.column = max(b.column, byID[id].column+1)
		}
		b.row = rows[b.column]
		rows[b.column]++
		after[s.OnError.Run] = max(after[s.OnError.Run], b.column+1)
		byID[s.ID], g.Boxes, tallest = b, append(g.Boxes, b), max(tallest, b.row+1)
	}
	for _, b := range g.Boxes {
		b.X = margin + b.column*(boxWidth+columnGap)
		b.Y = margin + (2*b.row+tallest-rows[b.column])*(boxHeight+rowGap)/2
		g.Width, g.Height = max(g.Width, b.X+boxWidth+margin), max(g.Height, b.Y+boxHeight+margin)
	}
	for _, s := range r.Plan.Steps {
		for _, id := range s.DependsOn {
			g.Edges = append(g.Edges, edge{Path: forward(byID[id], byID[s.ID])})
		}
		if cleaner := byID[s.OnError.Run]; cleaner != nil {
			g.Edges = append(g.Edges, edge{Path: forward(byID[s.ID], cleaner), Back: true})
		}
		if s.OnFail != nil {
			g.Edges = append(g.Edges, edge{Path: over(byID[s.ID], byID[s.OnFail.Goto]), Back: true})
		}
	}
	return g
}

func forward(from, to *box) string {
	if to.column != from.column+1 && from.Y == to.Y { // A straight line would hide behind the steps between.
		return over(from, to)
	}
	x, y, endY := from.X+boxWidth, from.Y+boxHeight/2, to.Y+boxHeight/2
	return fmt.Sprintf("M%d %d H%d C%d %[2]d %[4]d %d %d %[5]d", x, y, to.X-columnGap, to.X-columnGap/2, endY, to.X-2)
}

func over(from, to *box) string {
	x, endX, top := from.X+boxWidth/2, to.X+boxWidth/2, min(from.Y, to.Y)-margin
	return fmt.Sprintf("M%d %d C%[1]d %[3]d %d %[3]d %[4]d %d", x, from.Y, top, endX, to.Y-2)
}

func who(s plan.Step) string {
	switch {
	case s.Tool != "":
		return "tool · " + s.Tool
	case s.Approval != nil:
		return "approval"
	case s.Question != nil:
		return "question"
	case s.Pipeline != "":
		return "pipeline · " + s.Pipeline
	case s.Router != nil:
		return "router · " + s.Router.Entry
	}
	return "agent · " + s.Agent
}
