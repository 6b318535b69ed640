package team

import (
	"testing"

	"github.com/tutti/tutti/team/plan"
)

func TestBuildKeepsWhatIsEmptyOnPurpose(t *testing.T) {
	team, err := Build(Team{
		Models:      map[string]Model{"default": {Provider: "script", Script: "r", Price: &Price{}}},
		Principal:   Agent{ID: "lead", Soul: "Lead.", CanDelegateTo: []string{}},
		Specialists: []Agent{{ID: "ops", Soul: "Operate."}},
		Pipelines: map[string]Pipeline{"p": {
			Inputs: plan.Params{"note": {Default: ""}},
			Steps:  []plan.Step{{ID: "a", Agent: "ops", Task: "t"}, {ID: "b", Agent: "ops", Task: "t", DependsOn: []string{}}},
		}},
	})
	if err != nil {
		t.Fatal(err)
	}
	p, _ := team.Plan("p")
	equal(t, outline(p), "a<>[] b<>[]")
	equal(t, p.Inputs["note"].Required(), false)
	equal(t, team.Principal.CanDelegateTo, []string{})
	equal(t, team.Models["default"].Price, &Price{})
}

func TestBuildTakesNoApproversForNobody(t *testing.T) {
	_, err := Build(Team{
		Models:    map[string]Model{"default": {Provider: "script", Script: "r"}},
		People:    map[string]Person{"ana": {Telegram: "1", Roles: []string{"admin"}}},
		Principal: Agent{ID: "lead", Soul: "Lead."},
		Tools:     map[string]Tool{"t": {Run: []string{"x"}, Approval: Approval{From: []string{}}}},
	})
	if err == nil {
		t.Error("an empty list of approvers was taken for the default")
	}
}
