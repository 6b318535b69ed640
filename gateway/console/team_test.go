package console

import (
	"strings"
	"testing"

	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

func TestTheTeamPageNeedsNoNameAndShowsEveryDefault(t *testing.T) {
	inputs := plan.Params{"force": {Type: "boolean", Default: false}, "hosts": {Type: "array"}, "tags": {Default: []any{"a"}}}
	var page strings.Builder
	data := map[string]any{"Team": &team.Team{}, "Pipelines": []pipeline{{Plan: &plan.Plan{Name: "ship", Inputs: inputs}}}}
	if err := templates().ExecuteTemplate(&page, "team", data); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"people of the team.", `placeholder="false"`, `placeholder="array"`} {
		if !strings.Contains(page.String(), want) {
			t.Errorf("the page lacks %s", want)
		}
	}
}
