package gateway

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/tool/tooltest"
	"github.com/tutti/tutti/team"
)

// solo is a team of one, with more added to its file.
func solo(t *testing.T, dir, more string) *team.Team {
	t.Helper()
	tooltest.Write(t, dir, map[string]string{"rules.yaml": "rules: [{text: Done.}]"})
	loaded, err := team.Parse([]byte(`
listen: 127.0.0.1:0
models: {default: {provider: script, script: rules.yaml}}
principal: {id: lead, soul: Lead.}
`+more), team.Source{Dir: dir})
	tooltest.Must(t, err)
	return loaded
}

func openSolo(t *testing.T, loaded *team.Team, options Options) *Gateway {
	t.Helper()
	g, err := Open(loaded, options)
	tooltest.Must(t, err)
	t.Cleanup(func() { tooltest.Must(t, g.Close(context.Background())) })
	return g
}

func TestAReloadStopsTheMCPServerThatItRemoves(t *testing.T) {
	t.Parallel()
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "idle"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		return nil, nil, nil
	})
	site := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	t.Cleanup(site.Close)
	dir := t.TempDir()
	g := openSolo(t, solo(t, dir, fmt.Sprintf("mcp: {docs: {url: %q, approval: none}}", site.URL)), Options{})
	if found := g.Doctor(t.Context()); !slices.Contains(found, view.Finding{Part: "mcp docs", What: "has 1 tools"}) {
		t.Fatal(found)
	}
	sessions := slices.Collect(server.Sessions())
	tooltest.Must(t, g.Reload(t.Context(), solo(t, dir, "")))
	ended := make(chan struct{})
	go func() {
		_ = sessions[len(sessions)-1].Wait() // Any end will do.
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(10 * time.Second):
		t.Error("its session is still open")
	}
}

func TestDoctorLooksOnAToolsOwnPath(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs sh")
	}
	t.Parallel()
	dir := t.TempDir()
	loaded := solo(t, dir, fmt.Sprintf("tools: {lost: {run: [sh], env: {PATH: %q}, approval: none}, found: {run: [sh], approval: none}}", filepath.Join(dir, "bin")))
	for name, def := range loaded.Tools {
		if f := checkTool(name, def)[0]; (f.Fix == "") != (name == "found") {
			t.Errorf("got %+v", f)
		}
	}
}

func TestDoctorTriesEveryChatThatApprovalsAskIn(t *testing.T) {
	t.Parallel()
	loaded := solo(t, t.TempDir(), `
people: {ana: {telegram: 1}}
channels: {telegram: {token: "1:made-up-token", allow: [ana]}}
tools: {deploy: {run: [./deploy], approval: {from: [ana], to: ["telegram:-1"]}}}
mcp: {docs: {run: [./docs], approval: {from: [ana], to: ["telegram:-2"]}}}
specialists: [{id: dev, soul: Mend., tools: [write], workspace: repo, approval: {from: [ana], to: ["telegram:-3"]}}]
pipelines: {p: {steps: [{approval: {text: Go on, from: [ana], to: ["telegram:-4"], escalate: {after: 5m, notify: "telegram:-5"}}}]}}
`)
	if got := notified(loaded, "telegram"); len(got) != 5 {
		t.Errorf("it tries %v", got)
	}
}
