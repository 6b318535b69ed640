package team

import (
	"fmt"
	"strings"
	"testing"
)

func TestEveryFaultIsReportedOnce(t *testing.T) {
	wantFaults(t, `models:
  default: {provider: antropic, model: m, api_key: "${UNSET_A}${UNSET_B}"}
principal:
  id: lead
  sool: Lead.
  can_delegate_to: [writter]
specialists:
  - id: writer
    soul: Write.
    max_turns: many
limits: {retention: 30}
`,
		"tutti.yaml:2: models.default.api_key: ${UNSET_A} is not set", "${UNSET_B} is not set",
		`:2: models.default.provider: unknown value "antropic"; did you mean "anthropic"?`,
		`:5: principal: unknown key "sool"; did you mean "soul"? (allowed: id, name, soul,`,
		`:6: principal.can_delegate_to[0]: unknown agent "writter"; did you mean "writer"?`,
		":10: specialists[0].max_turns: must be a plain number",
		":11: limits.retention: 30 needs a unit")
}

func TestSyntaxFaults(t *testing.T) {
	for text, want := range map[string]string{
		"name: {version}":                  `:6: name: put quotes around the placeholder: "{version}"`,
		"x-a: {task: Write {version} now}": ":6: put quotes around a value with a {placeholder}",
		"x-a: {token: ${TOKEN}}":           ":6: inside { } or [ ], put quotes around a value with ${NAME}",
		"limits:\n\tqueue: 1":              ":7: YAML cannot be indented with tabs",
		"x-a: */5 * * * *\nname: x":        ":6: put quotes around a value that starts with * or @",
		"x-a: @daily":                      "starts with * or @",
		"name: Note: hunter2":              `a value with ": " in it`,
		"x-a: !body.draft":                 "starts with !",
		"name: a\nName: b":                 ":7: name is given twice; the first is on line 6",
		"roles: {a: {}, A: {}}":            "a is given twice",
		"---\nname: b":                     "a second YAML document",
		"limits:\n\u00a0\u00a0queue: 1":    ":7: this line has a no-break space",
		"name:\u00a0x":                     ":6: this line has a no-break space",
		"```":                              "remove the ``` lines",
		"webhooks: [{path: /a, verify: bearer, message: m, secret: “hunter2”}]": "curly quote",
		"name: *nothing":                     "no anchor above it",
		"x-a: &a [*a]":                       "no anchor above it",
		"name: ${not a name}":                "write $${",
		"name: caf\xe9":                      ":6: this is not UTF-8 text",
		"limits: {queue hunter2}":            `unknown key "queue"`,
		"limits: {queue: \"${A}\"}":          "must be a plain number",
		"limits: {queue: 8.000}":             "must be a whole number",
		"limits: [1]":                        "must be a mapping",
		"name: [a]":                          "must be a single value",
		"x-a: " + strings.Repeat("[", 1e5):   "nested more than 64 deep",
		"x-a:\n" + strings.Repeat("- ", 1e5): "nested more than 64 deep",
		"#" + strings.Repeat("x", 8<<20):     "larger than 8 MB",
	} {
		wantFaults(t, base+text, want)
	}
	wantFaults(t, "", ":1: models: is required", ":1: principal: is required")
}

func TestAliasesCannotBlowUp(t *testing.T) {
	text := base + "x-0: &a0 [x]\n"
	for i := range 30 {
		text += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	wantFaults(t, text, "with its aliases written out, the file is too large")
}

func TestTeamFaults(t *testing.T) {
	for _, c := range [][3]string{
		{"cy: {telegram: 3}", "cy: {telegram: 1}", "ana has the same id"},
		{"cy: {telegram: 3}", "cy: {telegram: cy_smith}", "a telegram id is a number"},
		{"cy: {telegram: 3}", "cy: {discord: 1.23E+17}", "with all its digits"},
		{"cy: {telegram: 3}", "cy: {token: hunter2}, di: {token: hunter2}", "cy has the same token"},
		{"cy: {telegram: 3}", "cy: {email: a@example.com}, di: {email: A@example.com}", "cy has the same email"},
		{"cy:", "operator:", "the name operator is reserved"},
		{"cy:", "dev:", "both a person and a role"},
		{"id: builder", "id: Writer", `two agents have the id "writer"`},
		{"soul: Lead.", "soul: Lead., model: fast", `unknown model "fast"`},
		{"soul: Lead.", "soul: Lead., tools: {deny: [deplyo]}", `unknown tool "deplyo"`},
		{"soul: Lead.", "soul: Lead, and be kind.", "put quotes around text with a comma"},
		{"script: rules.yaml", "script: r, fallback: default", "leads back to default"},
		{"{default: {", "{a: {provider: script, script: r}, b: {", "one model must be named default"},
		{"provider: script", "provider: openai, model: m", "api_key: is required for the provider openai"},
		{"provider: script", "provider: openai-compatible, model: m, base_url: 'localhost:80'", "must be a URL"},
		{"allow: [oncall]", "allow: []", "channels.telegram.allow: is required"},
		{"allow: [oncall]", "allow: [oncal]", `did you mean "oncall"?`},
		{"allow: [oncall]", "allow: [operator]", "unknown person or role"},
		{"allow: [oncall]", "allow: everyone", "group: is required with allow: [everyone]"},
		{"allow: [oncall]", "allow: ana, webhook_secret: abc", "public_url: is required"},
		{"channels: {", "channels: {slack: {bot_token: x, allow: ana}, ", "needs one of app_token, signing_secret"},
	} {
		wantFaults(t, strings.Replace(base, c[0], c[1], 1), c[2])
	}
	wantFaults(t, base+"store: postgres://u:hunter2@db/x", "must be a folder, or a URL")
	wantFaults(t, base+"listen: localhost", "must be host:port")
}

func TestToolFaults(t *testing.T) {
	for tool, want := range map[string]string{
		"run: [x]":                  "nobody could approve this; give a person roles: [approver], or write",
		"run: [x], approval: false": "must be none, or a policy",
		"run: [x], approval: {from: ana, when: args.env == 1}":                  `unknown parameter "env"`,
		"run: [x], approval: {from: []}":                                        "can never be met",
		"run: [x], approval: {from: [everyone]}":                                `unknown person or role "everyone"`,
		"run: [x], approval: {from: oncall, quorum: 0}":                         "must be at least 1",
		"run: [x], approval: {from: oncall, timeout: 0s}":                       "must be longer than zero",
		"run: [x], approval: {from: [ana, oncall], quorum: 3}":                  "it needs 3, and from names 2",
		"run: [x, '--tag={tag}'], approval: none":                               `unknown parameter "tag"`,
		"run: 'deploy now', approval: none":                                     "never a shell line",
		`run: ["{p}"], params: {p: string}, approval: none`:                     "must name a program",
		`run: [x, "{verison}"], params: {version: }, approval: none`:            `did you mean "version"?`,
		"run: [x], params: {p: {pattern: '('}}, approval: none":                 "missing closing )",
		"run: [x], params: {p: {type: integer, default: many}}, approval: none": "default: must be an integer",
	} {
		wantFaults(t, base+"tools: {t: {"+tool+"}}", want)
	}
	wantFaults(t, strings.Replace(base, "{telegram: 3}", "{github: cy}", 1)+"tools: {t: {run: x, approval: {from: cy}}}", "no chat id or token for cy")

	team := mustParse(t, strings.Replace(base, "dev]", "admin]", 1)+"tools: {a: {run: x}, b: {run: x, approval: {from: [operator, requester], quorum: 2}}}")
	equal(t, team.Tools["a"].Approval.From, []string{"admin"})
	equal(t, team.Tools["a"].Approval.Timeout.String(), "30m")
}

func TestTriggerFaults(t *testing.T) {
	const pipeline = base + `pipelines: {p: [{agent: writer, task: "{version}"}]}` + "\n"
	const signed = "path: /h, verify: github, secret: s, "
	for hook, want := range map[string]string{
		"path: /h, secret: s, message: m":                          "verify: is required (one of github,",
		"path: /h, verify: bearer, message: m":                     "secret: is required",
		"path: h, verify: bearer, secret: s, message: m":           "must be a path",
		"path: /healthz, verify: bearer, secret: s, message: m":    "Tutti serves this path",
		"path: /h, verify: standard, secret: hunter2!, message: m": "base64",
		signed + "pipeline: p":                                     "needs a value for version",
		signed + "pipeline: p, vars: {versoin: body.after}":        `did you mean "version"?`,
		signed + "pipeline: p, vars: {version: latest}":            "fixed text needs quotes",
		signed + "pipeline: p, vars: {version: '{body.after}'}":    "write body.after without braces",
		signed + "message: m, when: 'body.ref = 1'":                "when: in body.ref = 1",
		signed + "message: '{ref}'":                                `unknown variable "ref"`,
		signed + "message: m, notify: 'slack:C1'":                  `unknown channel "slack"`,
		signed + "message: m, notify: telegram":                    "must be channel:chat",
		signed + "message: m, notify: 'telegram:@team'":            "numeric id",
		signed + "message: m, github: {token: t, hook_id: 1}":      "needs one of org, repo",
	} {
		wantFaults(t, pipeline+"webhooks: [{"+hook+"}]", want)
	}
	for job, want := range map[string]string{
		"schedule: 0 0 30 2 *, message: m":                                       "never comes",
		"schedule: 0 8 * * *, timezone: Berlin, message: m":                      "timezone: \"Berlin\" is not a time zone",
		"schedule: 0 8 * * *":                                                    "needs one of message, pipeline, steps",
		"schedule: 0 8 * * *, message: '{last.outptu}'":                          `did you mean "output"?`,
		"schedule: 0 8 * * *, pipeline: p":                                       "needs a value for version",
		"schedule: 0 8 * * *, steps: [{agent: writer, task: '{now} {version}'}]": `unknown name "version"`,
	} {
		wantFaults(t, pipeline+"cron: {j: {"+job+"}}", want)
	}
}
