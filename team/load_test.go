package team

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"golang.org/x/text/encoding/unicode"

	"github.com/tutti/tutti/team/plan"
)

// base is a valid team of five lines, to which tests add.
const base = `models: {default: {provider: script, script: rules.yaml}}
people: {ana: {telegram: 1, roles: [oncall]}, ben: {telegram: 2, roles: [oncall, dev]}, cy: {telegram: 3}}
principal: {id: lead, soul: Lead.}
specialists: [{id: writer, soul: Write.}, {id: builder, soul: Build.}, {id: validator, soul: Check.}]
channels: {telegram: {token: "${BOT}", allow: [oncall]}}
`

// marked gives every variable a value that no output may show, except UNSET_*.
func marked(name string) (string, bool) {
	if strings.HasPrefix(name, "UNSET") {
		return "", false
	}
	return "hunter2" + strings.ReplaceAll(name, "_", ""), true
}

func parse(text string) (*Team, error) { return Parse([]byte(text), Source{Getenv: marked}) }

func mustParse(t testing.TB, text string) *Team {
	t.Helper()
	team, err := parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return team
}

func example(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("testdata/platform.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

// wantFaults checks that text has exactly one fault for each wanted fragment.
func wantFaults(t *testing.T, text string, want ...string) {
	t.Helper()
	_, err := parse(text)
	faults, _ := errors.AsType[Faults](err)
	ok := len(faults) == len(want)
	for i := 0; ok && i < len(want); i++ {
		ok = strings.Contains(faults[i].String(), want[i]) && !strings.Contains(faults[i].String(), "hunter2")
	}
	if !ok {
		t.Errorf("%.300s\ngot:\n%v\nwant:\n%s", strings.TrimPrefix(text, base), err, strings.Join(want, "\n"))
	}
}

func TestExampleLoadsWithDefaults(t *testing.T) {
	team := mustParse(t, example(t))
	dir, _ := os.Getwd()
	equal(t, team.Store, filepath.Join(dir, ".tutti"))
	equal(t, team.Limits, Limits{256, 100, 100_000, plan.Duration{Duration: 30 * 24 * time.Hour}})
	equal(t, team.Tools["deploy"].Run, []string{filepath.Join(dir, "deploy.sh"), "{version}"})
	equal(t, team.Tools["deploy"].Dir, dir)
	writer, _ := team.Agent("WRITER")
	equal(t, writer, Agent{ID: "writer", Name: "writer", Soul: "You write clearly.", Model: "default", MaxTurns: 20})
	name, _ := team.PersonBy("slack", "U01ANA")
	equal(t, name, "ana")
	equal(t, team.Members([]string{"ben", "OnCall", "ana", "nobody"}), []string{"ana", "ben"})
	release, _ := team.Plan("Release")
	equal(t, release.Inputs, plan.Params{"version": {Type: "string"}})
	equal(t, release.Steps[2].DependsOn, []string{"ship"})
	equal(t, team.JobPlan("weekly-report").Steps[0].ID, "step1")
	equal(t, team.Channels.Names(), []string{"slack", "telegram"})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	plain := example(t)
	want, _ := mustParse(t, plain).JSON()
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for name, text := range map[string]string{
		"BOM and CRLF": "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":       utf16,
		"marked start": "%YAML 1.2\n---\n" + plain + "...\n",
		"letter case": strings.NewReplacer("telegram:", "Telegram:", "can_delegate_to: [ops", "canDelegateTo: [OPS", "verify: github", "VERIFY: GitHub",
			"ana: {", "Ana: {", "deploy:", "Deploy:").Replace(plain),
		"loose values": strings.NewReplacer(": 1001", `: "1001"`, "[oncall]", "oncall", "allow: [ana, ben]", `allow: "ana, ben"`, "30m", "30 min",
			"{allow: [deploy]}", "deploy", "127.0.0.1:18800", "18800", "quorum: 1", `quorum: "1"`).Replace(plain),
	} {
		if got, _ := mustParse(t, text).JSON(); string(got) != string(want) {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestScalarsKeepTheirText(t *testing.T) {
	team := mustParse(t, strings.Replace(base, "telegram: 3", "telegram: 3, discord: 123456789012345678901, slack: 007", 1)+`name: a	b
tools:
  t: {run: [echo, no, 1.10, 0x1F, '%{http_code}'], approval: none, params: {v: {default: 1.10}, n: {type: integer, default: "7"}, w: }}`)
	equal(t, team.Name, "a\tb")
	equal(t, team.People["cy"], Person{Telegram: "3", Discord: "123456789012345678901", Slack: "007"})
	equal(t, team.Tools["t"].Run, []string{"echo", "no", "1.10", "0x1F", "%{http_code}"})
	equal(t, team.Tools["t"].Params, plan.Params{
		"v": {Type: "string", Default: "1.10"}, "n": {Type: "integer", Default: json.Number("7")}, "w": {Type: "string"},
	})
}

func TestAnchorsAndMerges(t *testing.T) {
	team := mustParse(t, base+`x-tool: &tool {run: [date], timeout: 1m, approval: &policy {from: oncall}}
tools:
  a: *tool
  b: {Timeout: 2m, <<: *tool}
  c: {<<: [{run: [ls]}, *tool], approval: {<<: *policy, quorum: 2}}`)
	equal(t, team.Tools["b"].Timeout.String(), "2m")
	equal(t, team.Tools["c"].Run, []string{"ls"})
	equal(t, []int{team.Tools["a"].Approval.Quorum, team.Tools["c"].Approval.Quorum}, []int{1, 2})
}

func TestVariables(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, ".env", "\uFEFF# keys\r\nBOT=pa$SWORD\r\nexport TUTTI_TEST_A='x: [${y}'\r\nTUTTI_TEST_B=file\r\nTUTTI_TEST_N=7\r\nTUTTI_TEST_EMPTY=")
	t.Setenv("TUTTI_TEST_B", "environment")
	path := write(t, dir, "tutti.yaml", base+"name: ${TUTTI_TEST_A} ${TUTTI_TEST_B} ${TUTTI_TEST_EMPTY:-d} $${KEPT} $5\nlimits:\n  queue: ${TUTTI_TEST_N}")
	team, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, team.Name, "x: [${y} environment d ${KEPT} $5")
	equal(t, team.Limits.Queue, 7)
	equal(t, string(team.Channels.Telegram.Token), "pa$SWORD")

	write(t, dir, ".env", "A=1\nhunter2-pasted-alone\nBOT=hunter2")
	if _, err := Load(path); err == nil || !strings.Contains(err.Error(), ".env:2: each line") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestSecretsAreMasked(t *testing.T) {
	team := mustParse(t, base+`store: redis://:hunter2%2Fx@cache:6379/0
tools:
  t: {run: [curl, "https://u:pw@host/${KEY}"], secrets: {KEY: "${KEY}"}, approval: none}`)
	equal(t, team.Secrets(), []string{"hunter2%2Fx", "hunter2BOT", "hunter2KEY", "hunter2/x", "pw"})
	asJSON, _ := team.JSON()
	asYAML, _ := team.YAML()
	plainJSON, _ := json.Marshal(team.Channels)
	plainYAML, _ := yaml.Marshal(team.Channels)
	printed := fmt.Sprintf("%v %+[1]v %#[1]v %[1]s %[1]q %[1]x", team.Tools["t"].Secrets)
	for _, out := range []string{string(asJSON), string(asYAML), string(plainJSON), string(plainYAML), printed} {
		if strings.Contains(out, "hunter2") || strings.Contains(out, ":pw@") || !strings.Contains(out, mask) {
			t.Errorf("not masked:\n%s", out)
		}
	}
}

func TestAPlanIsMaskedToBePrinted(t *testing.T) {
	team := mustParse(t, base+pipelineTools+release+`  leak: [{agent: writer, task: "Use ${BOT}."}]`)
	for _, name := range team.PlanNames() {
		p, _ := team.Plan(name)
		masked, err := team.Masked(p)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, masked.Text(), strings.ReplaceAll(p.Text(), "hunter2BOT", mask))
	}
}

func TestPermits(t *testing.T) {
	rules := ToolRules{Allow: []string{"git_*", "deploy"}, Deny: []string{"git_push"}}
	for name, want := range map[string]bool{"git_log": true, "Deploy": true, "git_push": false, "shell": false} {
		equal(t, rules.Permits(name), want)
	}
}

func TestWarnings(t *testing.T) {
	team := mustParse(t, strings.Replace(base, "soul: Build.", "soul: Build., tools: ['*']", 1)+`tools:
  wipe: {run: [sh, -c, "rm {file}"], params: {file: string}, approval: {from: oncall}}
cron:
  asks: {schedule: "@daily", message: Tidy up., notify: "telegram:1"}
  safe: {schedule: "@daily", steps: [{agent: writer, task: Report.}], notify: "telegram:@ana"}`)
	warnings := team.Warnings()
	if len(warnings) != 2 || !strings.Contains(warnings[0], "{file} is written into a shell") || !strings.Contains(warnings[1], "cron.asks: it can reach the tool ask, the tool wipe") {
		t.Errorf("got %q", warnings)
	}
	equal(t, team.Cron["safe"].Notify, "telegram:@1")
}

func TestJSONSchema(t *testing.T) {
	var schema plan.Schema
	if err := json.Unmarshal(JSONSchema(), &schema); err != nil {
		t.Fatal(err)
	}
	check := func(text string) error {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		return schema.Check(document)
	}
	if err := check(example(t)); err != nil {
		t.Error(err)
	}
	for _, bad := range []string{"nmae: x", "limits: {queue: 0}", "tools: {t: {http: {}}}", "pipelines: {p: {steps: [{agent: a, standby: true}]}}"} {
		if check(base+bad) == nil {
			t.Errorf("%s fits", bad)
		}
	}
}

// Whatever line is lost or cut short, the result is a team or faults with lines.
func TestDamagedFilesGiveFaults(t *testing.T) {
	lines := strings.Split(example(t), "\n")
	for i, line := range lines {
		for _, rest := range []string{"", line[:len(line)/2], strings.TrimSpace(line)} {
			_, err := parse(strings.Join(slices.Replace(slices.Clone(lines), i, i+1, rest), "\n"))
			faults, ok := errors.AsType[Faults](err)
			if err != nil && (!ok || slices.ContainsFunc(faults, func(f Fault) bool { return f.Line == 0 })) {
				t.Errorf("line %d as %q: %v", i+1, rest, err)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(example(f))
	f.Add(base + pipelineTools + release)
	f.Fuzz(func(t *testing.T, text string) {
		if team, err := parse(text); err == nil {
			team.Warnings()
			if _, err := team.JSON(); err != nil {
				t.Error(err)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	text := example(b)
	for b.Loop() {
		mustParse(b, text)
	}
}

func BenchmarkParseSteps(b *testing.B) {
	for _, steps := range []int{100, 1000, 10_000} {
		text := base + "pipelines:\n  long:\n    steps:\n      - {id: first, agent: writer, task: Go.}\n" +
			strings.Repeat("      - {agent: writer, task: \"{first.output} {prev.output}\"}\n", steps-1)
		b.Run(fmt.Sprint(steps), func(b *testing.B) {
			for b.Loop() {
				mustParse(b, text)
			}
		})
	}
}
