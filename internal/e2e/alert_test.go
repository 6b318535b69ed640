package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakechat"
	"github.com/tutti/tutti/internal/rig"
)

func alerting(r *rig.Rig) (*rig.Server, rig.Room) {
	room := r.Group(0, "alerts")
	return r.Start(fmt.Sprintf(deploy+`
pipelines: {incident: [{agent: writer, task: "Look into {name}", reply: true}, {tool: deploy, args: {version: "{name}"}}]}
webhooks: [{path: /alert, verify: bearer, secret: %s, when: body.status == "firing", pipeline: incident, vars: {name: body.commonLabels.alertname}, notify: %q}]`, rig.Secret, room.Address)), room
}

func notification(name, status string, instance int) string {
	return fmt.Sprintf(`{"receiver": "tutti", "groupKey": %q, "status": %q, "commonLabels": {"alertname": %[1]q},
		"alerts": [{"status": %[2]q, "fingerprint": "%d", "startsAt": "2027-01-01T00:00:00Z"}]}`, name, status, instance)
}

func TestAnAlertGroupKeepsOneThread(t *testing.T) {
	onEachPlatform(t, rig.Obedient, func(t *testing.T, r *rig.Rig) {
		s, room := alerting(r)
		id := r.Bearer(s.URL+"/alert", notification("DiskFull", "firing", 1)).ID
		head, card := room.Sees("Firing: DiskFull"), room.Card()
		equal(t, card.Chat.Thread+card.ReplyTo, head.ID)
		equal(t, r.Bearer(s.URL+"/alert", notification("DiskFull", "firing", 2)).ID, id)

		p := r.Chats[0]
		p.Say(fakechat.Post{Chat: room.Address, From: p.User("ben"), Text: "@ops which disk?", ReplyTo: head.ID})
		room.Sees("ops says: which disk?")
		holds(t, fmt.Sprint(asked(r, "ops")[0].Messages), "Look into DiskFull")

		r.Bearer(s.URL+"/alert", notification("DiskFull", "resolved", 1))
		room.Sees("Withdrawn", "the alert has resolved")
		equal(t, room.Sees("Resolved: DiskFull").ID, head.ID)
		equal(t, ended(r, id).Status, view.Cancelled)
		ran(r)
	})
}

func TestAnAlertStormIsBounded(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	s, room := alerting(r)
	for i := range 1000 {
		if a := r.Bearer(s.URL+"/alert", notification(fmt.Sprint("Down", i%500), "firing", i)); a.Code >= 300 {
			t.Fatal(a.Body)
		}
	}
	room.Sees("Alert storm", "at least 512", "Down10")
	equal(t, len(rig.JSON[[]view.Summary](r, "runs", "-n", "100")), 10)
	if n := room.Count(""); n > 45 {
		t.Errorf("the storm made %d messages", n)
	}
}

func TestARealAlertmanagerTriggersARun(t *testing.T) {
	program, err := exec.LookPath("prometheus-alertmanager")
	if err != nil {
		t.Skip("needs Debian's prometheus-alertmanager on PATH")
	}
	r := start(t, rig.Obedient, "slack")
	s, room := alerting(r)
	r.Write("alertmanager.yml", fmt.Sprintf(`
route: {receiver: tutti, group_by: [alertname], group_wait: 0s, group_interval: 1s}
receivers: [{name: tutti, webhook_configs: [{url: %q, http_config: {authorization: {credentials: %s}}}]}]`, s.URL+"/alert", rig.Secret))
	address := r.FreeAddress()
	cmd := exec.CommandContext(r.Ctx, program, "--config.file=alertmanager.yml", "--storage.path=am", "--web.listen-address="+address, "--cluster.listen-address=")
	cmd.Dir = r.Dir
	r.Must(cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	post := func(times string) bool {
		alerts := `[{"labels": {"alertname": "HighLatency"}, "annotations": {"summary": "p99 is 3s"}, "startsAt": "2020-01-01T00:00:00Z"` + times + `}]`
		resp, err := http.Post("http://"+address+"/api/v2/alerts", "application/json", strings.NewReader(alerts))
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	}
	r.Until("Alertmanager", func() bool { return post(`, "endsAt": "2100-01-01T00:00:00Z"`) })
	room.Sees("Firing: HighLatency: p99 is 3s")
	room.Card("version: HighLatency")
	equal(t, post(`, "endsAt": "2020-01-02T00:00:00Z"`), true)
	room.Sees("Withdrawn", "the alert has resolved")
}

func TestARepeatOfAFoldedNotificationStartsNothing(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	s, _ := alerting(r)
	id := r.Bearer(s.URL+"/alert", notification("DiskFull", "firing", 1)).ID
	r.Bearer(s.URL+"/alert", notification("DiskFull", "firing", 2))
	r.Bearer(s.URL+"/alert", notification("DiskFull", "resolved", 2))
	equal(t, r.Bearer(s.URL+"/alert", notification("DiskFull", "firing", 2)).ID, id)
	for i := range 10 {
		r.Bearer(s.URL+"/alert", notification(fmt.Sprint("Down", i), "firing", 1))
	}
	equal(t, r.Bearer(s.URL+"/alert", notification("DiskFull", "firing", 1)).ID, id) // It is no part of the storm.
}

func TestARepeatedResolutionLeavesANewFiringAlone(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	s, _ := alerting(r)
	r.Bearer(s.URL+"/alert", notification("DiskFull", "firing", 1))
	r.Bearer(s.URL+"/alert", notification("DiskFull", "resolved", 1))
	id := r.Bearer(s.URL+"/alert", notification("DiskFull", "firing", 2)).ID
	lacks(t, r.Bearer(s.URL+"/alert", notification("DiskFull", "resolved", 1)).Body, "has resolved")
	holds(t, r.Bearer(s.URL+"/alert", notification("DiskFull", "resolved", 2)).Body, "has resolved")
	equal(t, ended(r, id).Status, view.Cancelled)
}

func TestAFixIsWithdrawnThoughItsRouteHasANewChat(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	s, room := alerting(r)
	id := r.Bearer(s.URL+"/alert", notification("DiskFull", "firing", 1)).ID
	card := room.Card()
	r.Write("tutti.yaml", strings.Replace(r.Read("tutti.yaml"), room.Address.String(), r.Group(0, "elsewhere").Address.String(), 1))
	s.Reload()
	r.Bearer(s.URL+"/alert", notification("DiskFull", "resolved", 1))
	r.Pipe("", "approvals", "approve", idOf(card), "--as", "ana")
	equal(t, ended(r, id).Status, view.Cancelled)
	ran(r)
	room.Sees("Resolved: DiskFull")
}
