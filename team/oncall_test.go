package team

import (
	"strings"
	"testing"
	"time"
)

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

const onCallBase = `
models: {default: {provider: script, script: r.yaml}}
principal: {id: lead, soul: Lead.}
people: {ana: {telegram: 1, roles: oncall}, ben: {telegram: 2, roles: oncall}}
`

func TestARotaHandsOverAtItsLocalHour(t *testing.T) {
	rota := mustParse(t, onCallBase+"roles: {primary: {rota: {people: [ana, ben], start: 2027-03-22 09:00, timezone: Europe/Berlin}}}").Roles["primary"].Rota
	for at, want := range map[string]string{
		"2027-03-22T07:59:59Z": "ben 2027-03-22T09:00:00+01:00",
		"2027-03-22T08:00:00Z": "ana 2027-03-29T09:00:00+02:00",
		"2027-03-29T06:59:59Z": "ana 2027-03-29T09:00:00+02:00",
		"2027-03-29T07:00:00Z": "ben 2027-04-05T09:00:00+02:00",
		"2027-03-01T12:00:00Z": "ben 2027-03-08T09:00:00+01:00",
	} {
		person, until := rota.At(instant(t, at))
		equal(t, person+" "+until.Format(time.RFC3339), want)
	}
}

func TestFreezeWindows(t *testing.T) {
	freezes := mustParse(t, onCallBase+`freezes:
  - {reason: Weekend, schedule: 0 16 * * FRI, for: 64h}
  - {reason: Sale, from: 26 November 2027, until: "Nov 29, 2027", timezone: America/New_York}`).Freezes
	for at, want := range map[string][2]bool{
		"2027-11-19T15:59:59Z": {false, false}, "2027-11-19T16:00:00Z": {true, false}, "2027-11-22T08:00:00Z": {false, false},
		"2027-11-26T05:00:00Z": {false, true}, "2027-11-30T04:59:59Z": {false, true}, "2027-11-30T05:00:00Z": {false, false},
	} {
		_, weekend := freezes[0].At(instant(t, at))
		_, sale := freezes[1].At(instant(t, at))
		equal(t, [2]bool{weekend, sale}, want)
	}
}

func TestRulesThatCannotHoldAreFaults(t *testing.T) {
	tool := func(keys string) string { return "tools: {t: {run: x, params: {env: string}, " + keys + "}}" }
	for text, want := range map[string]string{
		tool("approval: {from: oncall, quorum: 2, four_eyes: true}"):                                 "can never be met",
		tool("approval: {from: requester, four_eyes: true}"):                                         "can never be met",
		tool("approval: {from: ana, escalate: {after: 1h, to: ben}}"):                                "shorter than the timeout",
		tool("approval: {from: ana, escalate: {after: 1m, tool: t, args: {env: x}}}"):                "approval: none",
		tool("approval: {from: ana, when: args.evn == 1}"):                                           "allowed: env",
		tool("approval: {from: ana, to: 'slack:C1'}"):                                                "channel",
		tool("approval: none, lock: 'deploy-{region}'"):                                              "region",
		tool("approval: {from: ana, four_eyes: true}") + "\n" + covering("{text: x, from: ana}"):     "needs four_eyes",
		tool("approval: {from: ana}") + "\n" + covering("{text: x, escalate: {after: 1m, to: ben}}"): "asks for less",
		"freezes: [{reason: x, from: 03/04/2027, until: 2027-05-01}]":                                "year first",
		"freezes: [{reason: x, schedule: '@Every 2h', for: 1h}]":                                     "not an interval",
		"budgets: {day: 0}":                   "more than 0",
		"mcp: {a: {run: x}}":                  "nobody could approve",
		"knowledge: .\nstore: data":           "holds the store",
		"fetch: {hosts: 'https://a.example'}": "no scheme",
	} {
		if _, err := Parse([]byte(onCallBase+text), Source{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, not %q", text, err, want)
		}
	}
}

func TestApproversOfAgentsAndJobsCount(t *testing.T) {
	team := mustParse(t, onCallBase+`specialists: [{id: ops, soul: Operate., workspace: w, tools: shell, approval: {from: ana}}]
cron:
  asks: {schedule: "@daily", steps: [{approval: {text: Go on., from: ben}}]}
  tells: {schedule: "@daily", message: Report.}`)
	equal(t, team.Approvers(), []string{"ana", "ben"})
}

func covering(approval string) string {
	return "pipelines: {p: [{approval: " + strings.Replace(approval, "{", "{covers: s, ", 1) + "}, {id: s, tool: t, args: {env: x}}]}"
}
