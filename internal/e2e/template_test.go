package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/fake/faketelegram"
	"github.com/tutti/tutti/internal/rig"
)

// initTeam writes a template as a user would, points it at the fakes and serves it.
// Ana is its one person, and talks to it in the room returned.
func initTeam(r *rig.Rig, name string, env ...string) (*rig.Server, rig.Room) {
	p := r.Chats[0]
	r.Exec(0, "init", name, "--provider", "openai-compatible", "--model", "m", "--base-url", r.Model.URL,
		"--channel", "telegram", "--person", "Ana", "--user-id", p.User("ana"))
	config := strings.Replace(r.Read("tutti.yaml"), "    allow: [member]\n", fmt.Sprintf("    allow: [member]\n    api_url: %s\n", p.(*faketelegram.Server).URL), 1)
	r.Write("tutti.yaml", fmt.Sprintf("listen: 127.0.0.1:0\nstore: %s\n%s", r.Store, config))
	for _, variable := range []string{"GITHUB_WEBHOOK_SECRET", "BRIEF_WEBHOOK_TOKEN", "TICKET_WEBHOOK_TOKEN", "ALERT_WEBHOOK_TOKEN"} {
		env = append(env, variable+"="+rig.Secret)
	}
	r.Write(".env", strings.Join(append(env, "TELEGRAM_BOT_TOKEN="+faketelegram.Token), "\r\n"))
	lacks(r.T, r.Exec(0, "validate"), "warning")
	return r.Restart(), r.Direct(0, "ana")
}

func script(r *rig.Rig, programs, text string) string {
	r.T.Helper()
	for program := range strings.FieldsSeq(programs) {
		if _, err := exec.LookPath(program); err != nil {
			r.T.Skipf("needs %s", program)
		}
	}
	r.Write(".gitconfig", "[user]\nname = Ana\nemail = ana@example.com\n")
	cmd := exec.Command("sh", "-ec", text)
	cmd.Dir, cmd.Env = r.Dir, []string{"HOME=" + r.Dir, "PATH=" + os.Getenv("PATH")}
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.T.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

// approve presses the nth card that the room has been shown.
func approve(r *rig.Rig, room rig.Room, nth int) {
	r.T.Helper()
	r.Until("the cards before it to close", func() bool { return room.Count("Approved by") == nth-1 })
	room.Press("ana", room.Card(), "Approve")
}

func TestTheDevTeamRepairsAFailingTestAndReleases(t *testing.T) {
	r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		if rig.Who(req) != "Backend developer" || len(req.Results()) > 0 {
			return rig.Obedient(ctx, req)
		}
		operator := "*" // It gets this right only once it has seen the test's complaint.
		if strings.Contains(req.LastText(), "2+3 gave 6") {
			operator = "+"
		}
		return fakemodel.CallTool("write_file", `{"path":"add.sh","content":"echo $(($1 `+operator+` $2))\n"}`)
	}, "telegram")
	r.Write("add.sh", "echo $(($1 - $2))\n")
	r.Write("Makefile", "test:\n\t@n=$$(sh add.sh 2 3); test $$n = 5 || { echo 2+3 gave $$n; exit 1; }\ndeploy:\n\t@echo $(VERSION) >> ran\nhealth-check:\n\t@true\n")
	script(r, "git make", "git init -q; git add add.sh Makefile; git commit -qm 'Add numbers'")
	s, ana := initTeam(r, "dev-team")
	ana.Say("ana", `/run fix problem="add is wrong"`)
	for nth := 1; nth <= 4; nth++ {
		approve(r, ana, nth)
	}
	ana.Sees("passed on attempt 2", "Reviewer and tester says")
	equal(t, script(r, "", "sh add.sh 2 3"), "5\n")

	r.GitHub(s.URL+"/hooks/github", "push", `{"ref": "refs/heads/main", "deleted": false, "after": "abc", "repository": {"default_branch": "main"}, "commits": [{"message": "Mend add"}]}`)
	approve(r, ana, 5)
	ana.Sees("abc is live")
	ran(r, "abc")
	holds(t, r.Exec(0, "cron", "run", "weekly-report"), "Add numbers")
}

func TestTheContentStudioPublishes(t *testing.T) {
	r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		switch rig.Who(req) {
		case "Editor in chief":
			return fakemodel.Text(`{"passed":true,"summary":"Ready."}`)
		case "Search editor":
			return fakemodel.Text(`{"slug":"backups","title":"Why backups fail","description":"And what to do."}`)
		case "Writer":
			return fakemodel.Text("Nobody tests them.")
		}
		return rig.Obedient(ctx, req)
	}, "telegram")
	script(r, "git", "git init -q --bare remote; git clone -q remote site; cd site; mkdir content; touch content/.keep; git add .; git commit -qm Start; git push -qu origin HEAD")
	s, ana := initTeam(r, "content-studio")
	r.Bearer(s.URL+"/hooks/brief", `{"topic": "backups"}`)
	approve(r, ana, 1)
	ana.Sees("Pushed backups.md", "Posts to go with it")
	holds(t, script(r, "", "git -C remote show HEAD:content/backups.md"), `title: "Why backups fail"`, "Nobody tests them.")
}

func TestTheSupportDeskAnswersATicket(t *testing.T) {
	replies := make(chan string, 1)
	zendesk := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if body, _ := io.ReadAll(req.Body); req.Method == http.MethodPut {
			replies <- req.URL.Path + string(body)
		}
		_, _ = io.WriteString(w, `{"comments": [{"body": "The export is broken."}]}`)
	}))
	t.Cleanup(zendesk.Close)
	r := start(t, func(_ context.Context, req *fakemodel.Request) fakemodel.Reply {
		switch rig.Who(req) {
		case "First tier":
			return fakemodel.CallTool("hand_over", `{"to":"tier2-technical","note":"A fault."}`)
		case "Technical support":
			return fakemodel.Text("Clear the filter.")
		}
		return fakemodel.Text("Please clear the filter.")
	}, "telegram")
	script(r, "curl jq", "true")
	s, ana := initTeam(r, "support-desk", "ZENDESK_URL="+zendesk.URL, "ZENDESK_EMAIL=desk@example.com", "ZENDESK_API_TOKEN=a-zendesk-token")
	r.Bearer(s.URL+"/hooks/ticket", `{"ticket": "12"}`)
	approve(r, ana, 1)
	ana.Sees("Replied to ticket 12")
	holds(t, <-replies, "/tickets/12.json", "Please clear the filter.")
	holds(t, asked(r, "Support lead")[0].LastText(), "The export is broken.", "Clear the filter.")
}

func TestTheOnCallTeamInvestigatesAndFixes(t *testing.T) {
	r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		switch {
		case rig.Who(req) == "Cluster investigator" && len(req.Results()) == 0:
			return fakemodel.CallTool("kube_get", `{"kind":"pods"}`)
		case strings.Contains(req.LastText(), "Diagnose this"):
			return fakemodel.Text(`{"summary":"The last rollout crashes.","action":"undo","deployment":"checkout"}`)
		}
		return rig.Obedient(ctx, req)
	}, "telegram")
	r.Write("bin/kubectl", "#!/bin/sh\necho \"$2 $3 $4\" >> ran\necho CrashLoopBackOff\n")
	r.Env = []string{"PATH=" + r.Dir + "/bin:" + os.Getenv("PATH")}
	s, ana := initTeam(r, "on-call")
	id := r.Bearer(s.URL+"/hooks/alert", notification("CheckoutErrors", "firing", 1)).ID
	ana.Card("The last rollout crashes.", "action: undo")
	holds(t, asked(r, "Incident commander")[0].LastText(), "CrashLoopBackOff", "Metrics investigator says")
	approve(r, ana, 1)
	equal(t, ended(r, id).Status, view.Completed)
	ran(r, "get pods --output=wide", "rollout history deployment/checkout", "rollout history deployment/checkout",
		"rollout undo deployment/checkout", "rollout status deployment/checkout")
}
