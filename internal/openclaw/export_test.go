package openclaw_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tutti/tutti/internal/openclaw"
)

const varied = `
name: shop
models:
  default: {provider: anthropic, model: big, api_key: sk-first-secret-value, fallback: local, price: {input: 3, output: 15}}
  local: {provider: openai-compatible, model: small, base_url: "http://me:hunter2hunter2@127.0.0.1:8080/v1", context: 8000}
  plain: {provider: openai, model: other, api_key: sk-second-secret-value}
tools:
  deploy: {run: [./deploy], approval: {from: [operator]}}
principal: {id: lead, name: "Lead $${HOME}", soul: The key is sk-first-secret-value.}
specialists:
  - {id: quiet, soul: You only talk., model: plain, capabilities: [talk]}
  - id: boxed
    soul: You script.
    tools: {allow: ["group:fs", shell, deploy], deny: [edit]}
    sandbox: {env: {DB_URL: private-value}, read: [/usr/share]}
  - {id: trusted, soul: You change code., workspace: /srv/code, tools: ["group:fs", shell], approval: {from: [operator]}}
`

func TestExportKeepsGuardsAndNoSecrets(t *testing.T) {
	export, err := openclaw.ExportTeam(parse(t, varied), "/out")
	if err != nil {
		t.Fatal(err)
	}
	config := gjson.ParseBytes(export.Files["openclaw.json"])
	for path, want := range map[string]string{
		"agents.entries.lead.model":              `{"fallbacks":["tutti-local/small"],"primary":"tutti-default/big"}`,
		"agents.entries.lead.name":               `"Lead $${HOME}"`,
		"agents.entries.lead.subagents":          `{"allowAgents":["quiet","boxed","trusted"]}`,
		"agents.entries.quiet.tools":             `{"deny":["*"]}`,
		"agents.entries.boxed.tools.allow":       `["ls","read","exec","process","write"]`,
		"agents.entries.boxed.sandbox.docker":    `{"binds":["/usr/share:/usr/share:ro"],"env":{"DB_URL":"${DB_URL}"},"network":"none"}`,
		"agents.entries.trusted.tools.allow":     `["ls","read","exec","process"]`,
		"agents.entries.trusted.tools.exec.ask":  `"always"`,
		"models.providers.tutti-default.apiKey":  `"${TUTTI_DEFAULT_API_KEY}"`,
		"models.providers.tutti-local.baseUrl":   `"http://127.0.0.1:8080/v1"`,
		"models.providers.tutti-plain.api":       `"openai-responses"`,
		"agents.defaults.systemAgent.agentId":    `"lead"`,
		"models.providers.tutti-local.models.0":  `{"contextWindow":8000,"id":"small","name":"small"}`,
		"agents.entries.trusted.tools.exec.host": `"gateway"`,
	} {
		if got := config.Get(path + "|@ugly").Raw; got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
	for name, data := range export.Files {
		for _, secret := range []string{"secret-value", "hunter2", "private-value"} {
			if strings.Contains(string(data), secret) {
				t.Errorf("%s holds %s", name, secret)
			}
		}
	}
	if string(export.Files["workspaces/quiet/SOUL.md"]) != "You only talk.\n" || !strings.Contains(string(export.Files["workspaces/lead/AGENTS.md"]), "- quiet (`quiet`): talk\n") {
		t.Errorf("the files are %s", export.Files)
	}
	if !slices.Contains(export.Notes, "boxed goes without: deploy, search, attach.") || !slices.Contains(export.Variables, "DB_URL") {
		t.Errorf("it notes %q and reads %q", export.Notes, export.Variables)
	}
}
