package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/agent"
	"github.com/tutti/tutti/internal/eval"
	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/internal/openclaw"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/scheduler/gate"
	"github.com/tutti/tutti/team"
)

// openClaws keeps the connections to OpenClaw gateways, through reloads.
type openClaws struct {
	mu       sync.Mutex
	gateways map[[2]string]*openclaw.Gateway // by URL and token
	aborting sync.WaitGroup
}

func (o *openClaws) close() {
	o.aborting.Wait()
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, remote := range o.gateways {
		remote.Close()
	}
}

func (g *Gateway) openClawAgent(t *team.Team, name string) openclaw.Agent {
	o, m := &g.openClaws, t.Models[name]
	key := [2]string{m.BaseURL, string(m.APIKey)}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.gateways == nil {
		o.gateways = map[[2]string]*openclaw.Gateway{}
	}
	if o.gateways[key] == nil {
		o.gateways[key] = openclaw.NewGateway(m.BaseURL, string(m.APIKey), g.deviceSeed, g.log.With().Str("model", name).Logger())
	}
	return openclaw.Agent{
		Gateway: o.gateways[key], Name: name, ID: strings.ToLower(m.Model),
		Gated: m.Approval != nil, Timeout: m.Timeout.Duration, Price: (*model.Price)(m.Price),
	}
}

// deviceSeed reads this host's secret, or makes it. A link puts the file there
// whole, and only once.
func (g *Gateway) deviceSeed() ([]byte, error) {
	file := filepath.Join(cmp.Or(g.options.deviceDir, g.dir), "openclaw-device.key")
	if seed, err := os.ReadFile(file); !errors.Is(err, fs.ErrNotExist) {
		return seed, err
	}
	draft := file + "." + run.NewCode()
	defer os.Remove(draft)
	if err := cmp.Or(makeDir(filepath.Dir(file)), os.WriteFile(draft, []byte(rand.Text()+rand.Text()), 0o600), os.Link(draft, file)); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(file)
}

// openClawRoom is large, since OpenClaw keeps to its model's context by itself.
const openClawRoom = 8 << 20

// addOpenClaw adds the models that are OpenClaw agents.
func (g *Gateway) addOpenClaw(t *team.Team, models map[string]agent.Model) {
	for name, m := range t.Models {
		if m.Provider == openclaw.Provider {
			models[name] = agent.Model{Client: g.remote(t, name), Room: func() int { return openClawRoom }}
		}
	}
}

func (g *Gateway) remote(t *team.Team, name string) eval.Remote {
	if g.options.wrapAgent != nil {
		return g.options.wrapAgent(g.openClawAgent(t, name))
	}
	return g.openClawAgent(t, name)
}

// addOpenClawTool gives an agent the tool through which its approvals pass the gate.
func (g *Gateway) addOpenClawTool(t *team.Team, a team.Agent, own map[string]gate.Tool) {
	if m := t.Models[a.Model]; m.Approval != nil {
		r := rules(*m.Approval, time.Minute, m.BaseURL)
		r.Idempotent = true
		own[team.OpenClawTool] = gate.Tool{Tool: g.wrapped(g.openClawAgent(t, a.Model).ExecTool()), Rules: r}
	}
}

// abortOpenClaw stops what an ended run has left going on OpenClaw, where it
// would hold up its conversation.
func (g *Gateway) abortOpenClaw(st *run.State) {
	t := g.Team()
	for _, n := range st.Steps {
		if n.Step.Kind != run.KindAgent || n.Reused || n.Result != nil && n.Result.OK() {
			continue
		}
		a, _ := t.Agent(n.Step.Name)
		name := cmp.Or(st.Request.Model, a.Model)
		if t.Models[name].Provider != openclaw.Provider {
			continue
		}
		// A turn starts a run unless the one before it made calls.
		req := model.Request{Caller: a.ID, Conversation: cmp.Or(st.Request.Conversation, st.ID), Key: st.ID + "/" + n.Path + "/turn1"}
		for i := 1; st.Node(fmt.Sprintf("%s/turn%d", n.Path, i)).Turn != nil; i++ {
			if st.Node(fmt.Sprintf("%s/turn%d", n.Path, i)).Turn.Stop == model.StopDone {
				req.Key = fmt.Sprintf("%s/%s/turn%d", st.ID, n.Path, i+1)
			}
		}
		remote, id := g.remote(t, name), st.ID
		g.openClaws.aborting.Go(func() {
			if err := remote.Abort(context.Background(), req); err != nil {
				g.log.Warn().Err(err).Str("run", id).Msg("cannot tell OpenClaw to stop")
			}
		})
	}
}

func (g *Gateway) checkOpenClaw(ctx context.Context, t *team.Team, name string) []view.Finding {
	part, remote := "model "+name, g.openClawAgent(t, name)
	ids, err := remote.Agents(ctx)
	if err != nil {
		return finding(part, "", err, "Check that OpenClaw is running, base_url, and that api_key is its gateway's token.")
	}
	for _, a := range t.Agents() {
		if id := cmp.Or(remote.ID, a.ID); a.Model == name && !slices.Contains(ids, id) {
			return finding(part, "", fmt.Errorf("OpenClaw has no agent %s", id), "Set model to one of: "+strings.Join(ids, ", ")+".")
		}
	}
	return finding(part, "OpenClaw lets Tutti in, and has its agents", nil, "")
}

// OpenClawExport is a team as OpenClaw takes it.
type OpenClawExport struct {
	// Files are by slash-separated path. They hold no secret.
	Files map[string][]byte
	// Variables are the environment variables that the configuration reads.
	Variables []string
	// Notes say what could not be carried over as it was.
	Notes []string
}

// ExportOpenClaw returns the files to put in a folder for OpenClaw.
func ExportOpenClaw(t *team.Team, dir string) (OpenClawExport, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return OpenClawExport{}, err
	}
	export, err := openclaw.ExportTeam(t, dir)
	return OpenClawExport(export), err
}
