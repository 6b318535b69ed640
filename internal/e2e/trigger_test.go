package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/rig"
)

func TestAWebhookAnswersWithTheCause(t *testing.T) {
	r := start(t, rig.Gated(nil))
	s := r.Start(fmt.Sprintf(`
limits: {concurrency: 1, backlog: 1}
webhooks: [{path: /in, verify: bearer, secret: %s, when: body.kind != "noise", message: "@ops {text}", vars: {text: body.text}}]`, rig.Secret))
	url := s.URL + "/in"
	for body, want := range map[string]string{
		`{"kind": "noise"}`: "200 ignored", `{"kind": `: "400 JSON", `{"kind": "x"}`: "400 text is missing",
		strings.Repeat("[", 500) + strings.Repeat("]", 500): "400 nested",
	} {
		a := r.Bearer(url, body)
		code, cause, _ := strings.Cut(want, " ")
		equal(t, fmt.Sprint(a.Code), code)
		holds(t, a.Body, cause)
	}
	equal(t, r.Send(http.MethodPost, url, "{}", "Authorization", "Bearer wrong").Code, 401)
	equal(t, r.Bearer(url, strings.Repeat(" ", 5<<20+1), "Expect", "100-continue").Code, 413)
	holds(t, r.Bearer(url+"?wait=1m", "kind=x&text=a+form", "Content-Type", "application/x-www-form-urlencoded").Body, "ops says: a form")
	var codes []int
	for range 3 {
		codes = append(codes, r.Bearer(url, `{"kind": "x", "text": "slowly"}`).Code)
	}
	equal(t, codes[0], 202)
	equal(t, codes[2], 503)
}

func TestACIJobGetsItsResult(t *testing.T) {
	const secret = "whsec_c2VjcmV0LWZvci10aGUtY2FsbGJhY2s="
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		t.Fatal(err)
	}
	results := make(chan string, 1)
	ci := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		results <- fmt.Sprint(verifier.Verify(body, req.Header), string(body))
	}))
	t.Cleanup(ci.Close)
	r := start(t, rig.Obedient)
	s := r.Start(fmt.Sprintf(deploy+`
pipelines: {ship: [{tool: deploy, args: {version: "{v}"}}]}
webhooks: [{path: /ci, verify: bearer, secret: %s, pipeline: ship, vars: {v: body.v}, callback: {url: %q, secret: %q}}]`, rig.Secret, ci.URL, secret))
	a := r.Bearer(s.URL+"/ci", `{"v": 7}`, "Idempotency-Key", "job-1")
	equal(t, r.Bearer(s.URL+"/ci", `{"v": 7}`, "Idempotency-Key", "job-1").ID, a.ID)
	equal(t, r.Send(http.MethodGet, a.StatusURL, "").Code, 202)
	equal(t, r.Send(http.MethodGet, a.StatusURL+"0", "").Code, 404)
	r.Exec(0, "approvals", "approve", show(r, a.ID).Waits[0].ID, "--as", "ana")
	holds(t, r.Send(http.MethodGet, a.StatusURL+"&wait=1m", "").Body, `"status":"completed"`, "7 is out")
	holds(t, <-results, "<nil>", a.ID, "7 is out")
}

func TestAJobReadsItsLastRunAndCatchesUpOnce(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	reports := r.Group(0, "reports")
	s := r.Start(fmt.Sprintf(`cron: {tick: {schedule: "@every 1s", notify: %q, steps: [{agent: writer, task: "after [{last.output}]"}]}}`, reports.Address))
	reports.Sees("writer says: after [writer says: after []]")
	s.Stop()
	down, before := time.Now(), r.Model.Count()
	r.Until("two ticks to be missed", func() bool { return time.Since(down) > 2100*time.Millisecond })
	s = r.Restart()
	reports.Sees("Late:")
	s.Stop()
	equal(t, reports.Count("Late:"), 1)
	if extra := r.Model.Count() - before; extra > 1+int(time.Since(down).Seconds()-2) {
		t.Errorf("it made up for the downtime %d times", extra)
	}
}

func TestAJobThatWaitsDoesNotOverlapAndSaysSo(t *testing.T) {
	r := start(t, rig.Obedient, "telegram")
	reports := r.Group(0, "reports")
	r.Start(fmt.Sprintf(deploy+`cron: {nightly: {schedule: "@every 1s", notify: %q, steps: [{tool: deploy, args: {version: n}}]}}`, reports.Address))
	holds(t, r.Exec(0, "validate"), "asleep")
	reports.Card("cron nightly")
	reports.Sees("Missed", "has not ended")
	r.Direct(0, "ana").Sees("The job nightly did not run")
	equal(t, reports.Count("Approval needed"), 1)
}

func TestCronCommands(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(`cron: {daily: {schedule: 30 2 * * *, timezone: Europe/Berlin, message: "@writer report"}}`)
	equal(t, r.Pipe("", "cron", "next", "daily", "--from", "2027-03-27T00:00:00Z", "-n", "3").Stdout,
		"2027-03-27T02:30:00+01:00\n2027-03-28T03:00:00+02:00\n2027-03-29T02:30:00+02:00\n")
	holds(t, r.Exec(0, "cron", "run", "daily"), "writer says: report")
	equal(t, rig.JSON[[]view.Job](r, "cron", "list")[0].LastRun != "", true)
}

func TestAJobIsListedWithTheZoneItFiresIn(t *testing.T) {
	r := start(t, rig.Obedient)
	r.Configure(`cron:
  a: {schedule: 0 8 * * *, message: report}
  b: {schedule: 0 8 * * *, timezone: Europe/Berlin, message: report}
  c: {schedule: CRON_TZ=Asia/Tokyo 0 8 * * *, message: report}`)
	var zones []string
	for _, job := range rig.JSON[[]view.Job](r, "cron", "list") {
		zones = append(zones, job.Timezone)
	}
	equal(t, fmt.Sprint(zones), "[UTC Europe/Berlin Asia/Tokyo]")
}

func TestAScheduleIsMadeInChat(t *testing.T) {
	r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		if rig.Who(req) == "classifier" {
			return fakemodel.Text(`{"schedule":"0 8 * * MON","timezone":"Europe/Berlin","steps":[{"agent":"writer","task":"@writer sum up"}]}`)
		}
		return rig.Obedient(ctx, req)
	}, "telegram")
	s := r.Start("")
	dm := r.Direct(0, "ben").Say("ben", "every Monday at 8, sum up")
	card := dm.Card("0 8 * * MON")
	equal(t, len(rig.JSON[[]view.Job](r, "cron")), 0)
	dm.Press("ben", card, "Approve")
	name := regexp.MustCompile(`job-\w+`).FindString(dm.Sees("Scheduled as", "Monday").Text)
	equal(t, rig.JSON[view.Run](r, "cron", "run", name).By, "ben")
	dm.Sees("writer says: sum up")
	s.Stop()
	r.Restart()
	dm.Say("ben", "/schedules").Sees("Schedules", name)
	dm.Say("ben", "/schedules remove "+name).Sees("Removed")
	equal(t, len(rig.JSON[[]view.Job](r, "cron")), 0)
}

func TestAScheduleStopsWithItsMakersChannel(t *testing.T) {
	r := start(t, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		if rig.Who(req) == "classifier" {
			return fakemodel.Text(`{"schedule":"0 8 1 1 *","steps":[{"agent":"writer","task":"@writer sum up"}]}`)
		}
		return rig.Obedient(ctx, req)
	}, "telegram")
	s := r.Start("")
	dm := r.Direct(0, "ben").Say("ben", "every new year, sum up")
	dm.Press("ben", dm.Card(), "Approve")
	name := regexp.MustCompile(`job-\w+`).FindString(dm.Sees("Scheduled as").Text)
	s.Stop()
	r.Configure("channels: {}\npeople: {ana: {roles: [admin]}}")
	holds(t, r.Pipe("", "cron", "run", name).Stderr, "no longer has access")
	equal(t, len(asked(r, "writer")), 0)
}
