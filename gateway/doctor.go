package gateway

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/slack"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/internal/openclaw"
	"github.com/tutti/tutti/internal/tool/command"
	"github.com/tutti/tutti/internal/tool/shell"
	"github.com/tutti/tutti/team"
)

const checkTimeout = 45 * time.Second

// Doctor tries the store and each model, channel and tool, and names the fix for
// whatever fails. It runs no tool and posts nothing; each model gets one short call.
func (g *Gateway) Doctor(ctx context.Context) []view.Finding {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	a := g.current.Load()
	t := a.crew.Team
	checks := []func() []view.Finding{func() []view.Finding {
		return finding("store", "takes new work", g.db.Room(ctx), "Free some space, or lower limits.retention.")
	}}
	for _, name := range slices.Sorted(maps.Keys(t.Models)) {
		checks = append(checks, func() []view.Finding {
			if t.Models[name].Provider == openclaw.Provider {
				return g.checkOpenClaw(ctx, t, name)
			}
			return checkModel(ctx, name, t.Models[name])
		})
	}
	for _, name := range t.Channels.Names() {
		checks = append(checks, func() (found []view.Finding) {
			for _, f := range a.channels[name].Check(ctx, notified(t, name)) {
				found = append(found, view.Finding{Part: name, What: f.What, Fix: f.Fix})
			}
			return found
		})
	}
	for _, name := range slices.Sorted(maps.Keys(t.Tools)) {
		checks = append(checks, func() []view.Finding { return checkTool(name, t.Tools[name]) })
	}
	for _, name := range slices.Sorted(maps.Keys(t.MCP)) {
		checks = append(checks, func() []view.Finding {
			tools, err := a.servers[name].Tools(ctx)
			return finding("mcp "+name, fmt.Sprintf("has %d tools", len(tools)), err, "Check its run or url, and its credentials.")
		})
	}
	checks = append(checks, func() (found []view.Finding) {
		if len(t.Knowledge) > 0 {
			found = finding("knowledge", "its pages load", a.knowledge.Check(), "Mend those pages.")
		}
		if _, own := t.Tools["shell"]; !own && slices.ContainsFunc(t.Agents(), func(a team.Agent) bool { return a.Tools.Permits("shell") }) {
			found = append(found, finding("shell", "its sandbox can be enforced", shell.Available(), "Run Tutti on a Linux with Landlock, or deny the shell.")...)
		}
		for _, shift := range g.service.OnCall(ctx) {
			f := view.Finding{Part: "role", What: shift.String()}
			if shift.Problem != "" {
				f.Fix = "Have its command print a name or an email from people on each line."
			}
			found = append(found, f)
		}
		return found
	})
	results := make([][]view.Finding, len(checks))
	var wg sync.WaitGroup
	for i, check := range checks {
		wg.Go(func() { results[i] = check() })
	}
	wg.Wait()
	all := slices.Concat(results...)
	for i, f := range all {
		all[i].What, all[i].Fix = a.crew.Mask.Text(f.What), a.crew.Mask.Text(f.Fix)
	}
	return all
}

func finding(part, ok string, err error, fix string) []view.Finding {
	if err != nil {
		return []view.Finding{{Part: part, What: err.Error(), Fix: fix}}
	}
	return []view.Finding{{Part: part, What: ok}}
}

func checkModel(ctx context.Context, name string, m team.Model) []view.Finding {
	part, cfg := "model "+name, modelConfig(name, m)
	cfg.Retries = 0
	client, err := model.New(cfg)
	if err != nil || m.Provider == "script" {
		return finding(part, "its script loads", err, "Mend the script.")
	}
	began := time.Now()
	resp, err := client.Generate(ctx, model.Request{Messages: []model.Message{{Role: model.User, Text: "Reply with the word OK."}}}, nil)
	if err != nil {
		return finding(part, "", err, modelFix(err.Error()))
	}
	what := "answers in " + view.Took(began, time.Time{})
	if resp.Spent[0].USD == nil {
		what += "; its price is unknown until you set price"
	}
	return finding(part, what, nil, "")
}

func modelFix(failure string) string {
	switch {
	case strings.Contains(failure, "401"), strings.Contains(failure, "403"):
		return "Check api_key."
	case strings.Contains(failure, "404"):
		return "Check the model's name, and that base_url ends where the provider says, usually in /v1."
	case strings.Contains(failure, "429"):
		return "Check the account's quota and billing."
	}
	return "Check that the server is running, and base_url and model."
}

func checkTool(name string, t team.Tool) (found []view.Finding) {
	if len(t.Run) == 0 {
		return nil
	}
	part := "tool " + name
	if _, err := os.Stat(t.Dir); err != nil {
		return finding(part, "", err, "Make the folder, or change dir.")
	}
	for _, line := range [][]string{t.Run, t.Preview, t.Recheck} {
		if len(line) > 0 {
			found = append(found, checkProgram(part, line, t)...)
		}
	}
	return slices.Compact(found)
}

func checkProgram(part string, run []string, t team.Tool) []view.Finding {
	cmd, err := command.Program(run, t.Dir, command.Environ(t.Environment()))
	if err != nil {
		return finding(part, "", err, fmt.Sprintf("Install %s, or make it executable with chmod +x.", run[0]))
	}
	if line := firstLine(cmd.Path); strings.HasPrefix(line, "#!") && strings.HasSuffix(line, "\r\n") {
		return finding(part, "", fmt.Errorf("%s has Windows line ends", cmd.Path), "Save it with LF line ends.")
	}
	return finding(part, "runs "+cmd.Path, nil, "")
}

// firstLine reads at most a few kilobytes, since the file may be a large program.
func firstLine(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := bufio.NewReader(file).ReadSlice('\n')
	return string(line)
}

// notified lists the chats on a channel that the file sends to.
func notified(t *team.Team, channel string) (chats []channels.Address) {
	all := slices.Clone(t.Admin.Notify)
	for _, route := range t.Webhooks {
		all = append(all, route.Notify)
	}
	for _, job := range t.Cron {
		all = append(all, job.Notify)
	}
	for _, p := range t.Policies() {
		if all = append(all, p.To...); p.Escalate != nil {
			all = append(all, p.Escalate.Notify)
		}
	}
	slices.Sort(all)
	for _, chat := range slices.Compact(all) {
		if a := channels.ParseAddress(chat); a.Channel == channel {
			chats = append(chats, a)
		}
	}
	return chats
}

// SlackManifest returns a Slack app's manifest. Without a public URL the app
// uses Socket Mode.
func SlackManifest(name, publicURL string) []byte {
	return slack.Manifest(name, publicURL, publicURL == "")
}
