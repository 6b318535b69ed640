package gateway_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tutti/tutti/gateway"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// open starts a team that is written in Go. Its model follows a script, so the examples need no key.
func open() (g *gateway.Gateway, done func()) {
	store := must(os.MkdirTemp("", "tutti-example-"))
	g = must(gateway.Open(must(team.Build(team.Team{
		Store:       store,
		Models:      map[string]team.Model{"default": {Provider: "script", Script: "../cmd/tutti/demo/rules.yaml"}},
		People:      map[string]team.Person{"ana": {Roles: []string{"oncall"}, Token: "ana's-token"}},
		Principal:   team.Agent{ID: "lead", Soul: "You lead the team."},
		Specialists: []team.Agent{{ID: "ops", Soul: "You run production.", Tools: team.ToolRules{Allow: []string{"deploy"}}}, {ID: "writer", Soul: "You write."}},
		Tools: map[string]team.Tool{"deploy": {
			Params:   plan.Params{"version": {Pattern: `^[\w.]+$`}},
			Approval: team.Approval{Policy: plan.Policy{From: []string{"oncall"}}},
			Func: func(_ context.Context, _ string, args map[string]any) (string, error) {
				return fmt.Sprint(args["version"], " is live"), nil
			},
		}},
		Pipelines: map[string]team.Pipeline{"release": {Steps: []plan.Step{{Tool: "deploy", Args: map[string]any{"version": "{version}"}}}}},
	})), gateway.Options{}))
	return g, func() {
		_ = g.Close(context.Background())
		_ = os.RemoveAll(store)
	}
}

// A pipeline calls a Go function, once a person has said yes.
func Example() {
	g, done := open()
	defer done()
	ctx, ana := context.Background(), must(g.As("ana"))

	id := must(ana.Start(ctx, gateway.Request{Pipeline: "release", Vars: map[string]any{"version": "1.4.2"}}))
	for event, err := range ana.Events(ctx, id, 0) {
		switch must(event, err).Type {
		case view.WaitOpened:
			fmt.Println("asked:", event.Wait.Title)
			must(ana.Answer(ctx, event.Wait.ID, "approve", ""))
		case view.RunFinished:
			fmt.Println(event.Run.Status+":", event.Run.Output)
		}
	}
	// Output:
	// asked: deploy {"version":"1.4.2"}
	// completed: 1.4.2 is live
}

// Do gives a message to one agent, or without Agent to the classifier.
func ExampleClient_Do() {
	g, done := open()
	defer done()
	ctx := context.Background()

	fmt.Println(must(g.Operator().Do(ctx, gateway.Request{Agent: "writer", Message: "Announce 2.0"})).Output)
	_, err := g.Operator().Do(ctx, gateway.Request{Pipeline: "release"})
	fmt.Println(view.CodeOf(err))
	// Output:
	// Version 2.0 is here.
	// Search is faster, so you will find things sooner.
	// invalid
}
