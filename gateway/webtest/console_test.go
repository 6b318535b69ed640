package webtest

import (
	"bytes"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakechat"
	"github.com/tutti/tutti/internal/fake/faketelegram"
	"github.com/tutti/tutti/internal/store/redis/redistest"
)

const form = "application/x-www-form-urlencoded"

// tab is someone who has signed in to the console.
type tab struct {
	*site
	cookie string
}

func (s *site) enter(request, body string) tab {
	s.Helper()
	res := s.open("", request, body, "Content-Type", form)
	if text := res.text(); res.status != http.StatusSeeOther {
		s.Fatal("not signed in:", text)
	}
	cookie := must(http.ParseSetCookie(res.header.Get("Set-Cookie")))
	equal(s, cookie.HttpOnly && cookie.SameSite == http.SameSiteLaxMode, true)
	return tab{s, cookie.Name + "=" + cookie.Value}
}

func (s *site) signIn(person string) tab {
	return s.enter("POST /console/sign-in", "token="+token(person))
}

func (t tab) get(status int, path string) string {
	t.Helper()
	return t.expect(status, "", "GET /console/"+path, "", "Cookie", t.cookie)
}

func (t tab) post(status int, path, body string, headers ...string) string {
	t.Helper()
	return t.expect(status, "", "POST /console/"+path, body, append(headers, "Cookie", t.cookie, "Content-Type", form)...)
}

var (
	pages      = []string{"", "runs", "chat", "costs", "schedules", "team", "health"}
	adminPages = []string{"webhooks", "audit", "evals"}
)

func TestEveryPage(t *testing.T) {
	s := serve(t)
	ana, dev := s.signIn("ana"), s.signIn("dev")
	look := func() {
		for _, path := range append(pages, adminPages...) {
			tab{site: s}.get(303, path)
			if page := ana.get(200, path); regexp.MustCompile(`(src|href)="(https?:)?//| style=|<style|token-of`).MatchString(page) {
				t.Fatal("an outside asset, an inline style or a token is in", page)
			}
		}
	}
	look()
	id := decode[view.Run](s.expect(202, "hook", "POST /hook", `{"ref": "main", "version": "4.4"}`, "Content-Type", "application/json")).ID
	s.expect(200, "hook", "POST /hook", `{"ref": "other"}`, "Content-Type", "application/json")
	s.waiting(id)
	s.ended(decode[view.Run](s.expect(202, "ana", "POST /v1/jobs/weekly/run", "")).ID)
	look()
	contains(t, ana.get(200, "runs/"+id), "release version=4.4", `class="box waiting"`, "Write notes for 4.4", "For someone else to answer")
	contains(t, ana.get(200, "runs?search=4.4"), id)
	contains(t, ana.get(200, "runs?search=absent"), "No run matches")
	contains(t, ana.get(200, "webhooks"), "ignored", "when is false", id)
	contains(t, ana.get(200, "audit?tool=deploy"), id)
	contains(t, ana.get(200, "audit?action=asked"), "<option selected>asked</option>", "<option>control</option>")
	contains(t, ana.get(200, "schedules"), "status completed")
	contains(t, ana.get(200, "costs"), "writer", "release")
	contains(t, s.expect(200, "ana", "GET /v1/audit?action=asked&run="+id, ""), `"tool":"deploy"`)

	maze := s.waiting(s.start("ana", `{"pipeline": "maze"}`)).Run
	contains(t, ana.get(200, "runs/"+maze), `class="edge back"`, `href="#step-review%232"`, `id="step-each/item2"`, `type="checkbox"`)

	dev.get(404, "runs/"+id)
	dev.get(404, "runs/"+id+"/events")
	for _, path := range pages {
		if strings.Contains(dev.get(200, path), id) {
			t.Errorf("/%s shows someone else's run", path)
		}
	}
	for _, path := range adminPages {
		dev.get(403, path)
	}
}

func TestOutsideTextIsNeverHTML(t *testing.T) {
	s := serve(t)
	cleo := s.signIn("cleo")
	cleo.post(303, "chat", "message="+url.QueryEscape(`@writer echo <script>x()</script> <img src=x> ![i](http://127.0.0.1/i.png) [j](javascript:x()) **bold**`))
	id := s.ended(s.listed("cleo", "")[0]).ID
	for _, path := range []string{"chat", "runs/" + id, "runs"} {
		_, page, _ := strings.Cut(cleo.get(200, path), "<main")
		if contains(t, page, "&lt;script&gt;"); regexp.MustCompile(`<script|<img|href="javascript`).MatchString(page) {
			t.Fatal(page)
		}
	}
	contains(t, cleo.get(200, "chat"), "<strong>bold</strong>")
	contains(t, cleo.post(200, "chat", "message=/whoami"), "You are cleo")
}

func TestFormsFromOtherSitesAreRefused(t *testing.T) {
	s := serve(t)
	ben, id := s.signIn("ben"), s.start("cleo", release)
	answer := "approvals/" + s.waiting(id).ID
	ben.post(403, answer, "choice=approve", "Sec-Fetch-Site", "cross-site")
	ben.post(403, answer, "choice=approve", "Sec-Fetch-Site", "same-site")
	ben.post(403, answer, "choice=approve", "Origin", "http://127.0.0.1:1")
	ben.get(404, answer+"?choice=approve")
	s.expect(401, "", "POST /v1/"+answer, `{"choice": "approve"}`, "Cookie", ben.cookie)
	s.signIn("cleo").post(403, answer, "choice=approve")
	equal(t, s.deployed(), "")
	ben.post(303, answer, "choice=approve", "Origin", s.url)
	equal(t, s.ended(id).Status, view.Completed)

	res := s.open("", "POST /console/sign-in?back=//elsewhere.test/", "token="+token("ben"), "Content-Type", form, "X-Forwarded-Proto", "https")
	defer res.body.Close()
	equal(t, res.header.Get("Location"), "/console/")
	contains(t, res.header.Get("Set-Cookie"), "Secure")
	contains(t, res.header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
}

func TestSessionsEnd(t *testing.T) {
	s := serve(t)
	tab{site: s}.post(403, "sign-in", "token=")
	ana, ben, cleo := s.signIn("ana"), s.signIn("ben"), s.signIn("cleo")
	ana.post(303, "sign-out", "")
	s.env["BEN"] = token("ben-anew")
	check(s.Reload(t.Context(), s.team()))
	ana.get(303, "")
	ben.get(303, "")
	cleo.get(200, "")
}

func TestReplicasShareSessions(t *testing.T) {
	shared := "store: " + redistest.Start(t).URL + "\n"
	one := serveIn(t, t.TempDir(), shared)
	other := serveIn(t, one.dir, shared)
	link := must(must(one.As("ben")).ConsoleLink(t.Context()))
	ben := other.enter("GET "+link, "")
	one.expect(403, "", "GET "+link, "")
	tab{one, ben.cookie}.get(200, "")

	_, last := one.agui("ben", `"messages": [{"role": "user", "content": "deploy 6"}]`)
	_, last = other.agui("ben", `"messages": [], "resume": [{"interruptId": "`+last.Outcome.Interrupts[0].ID+`", "status": "resolved", "payload": {"approved": true}}]`)
	equal(t, last.Outcome.Type, "success")
	equal(t, one.deployed(), "deployed 6\n")
}

func TestLinkFromChat(t *testing.T) {
	telegram := faketelegram.Start(faketelegram.Options{})
	t.Cleanup(telegram.Close)
	user, group := telegram.User("dev"), telegram.Group("ops")
	direct := telegram.Direct(user)
	// dev is under people and not under allow, so may approve but not ask.
	s := serveIn(t, t.TempDir(), "public_url: https://tutti.test\nchannels:\n  "+telegram.YAML("ana"))
	telegram.Command(group, user, "/console")
	said := must(telegram.Wait(t.Context(), group, fakechat.Containing("privately")))
	equal(t, len(said.Links), 0)
	link, ok := strings.CutPrefix(must(telegram.Wait(t.Context(), direct, fakechat.Containing("/console/link/"))).Links[0], "https://tutti.test")
	equal(t, ok, true)

	for range 2 { // A scanner's visit does not use it up.
		contains(t, s.expect(200, "", "GET "+link, ""), "Continue as dev")
	}
	dev := s.enter("POST "+link, "")
	s.expect(403, "", "POST "+link, "")
	dev.get(200, "")
	dev.post(403, "chat", "message=hi")
	dev.post(403, "runs", "pipeline=survey")
	contains(t, s.expect(200, "", "GET /readyz", ""), `"telegram":"up"`)
	contains(t, dev.get(200, "health"), "telegram", "status up")

	_, session, _ := strings.Cut(dev.cookie, "=")
	for _, file := range must(filepath.Glob(filepath.Join(s.dir, ".tutti", "*.db*"))) {
		for _, secret := range []string{filepath.Base(link), session, token("dev")} {
			if bytes.Contains(must(os.ReadFile(file)), []byte(secret)) {
				t.Errorf("%s holds %s", file, secret)
			}
		}
	}
}

func TestEvals(t *testing.T) {
	s := serve(t)
	check(os.Mkdir(filepath.Join(s.dir, "evals"), 0o700))
	check(os.WriteFile(filepath.Join(s.dir, "evals", "routes.yaml"), []byte(`plan_only: true
cases:
  - {message: compare them, expect: {strategy: parallel}}
  - {message: hello, expect: {strategy: single}}
`), 0o600))
	s.expect(403, "ben", "GET /v1/evals", "")
	s.expect(403, "ben", "POST /v1/evals/routes", "")
	s.signIn("ben").post(403, "evals/routes", "")
	s.expect(404, "ana", "POST /v1/evals/..%2Ftutti", "")
	s.expect(400, "ana", "POST /v1/evals/routes", `{"params": {"a": "b"}}`)
	contains(t, s.expect(200, "ana", "GET /v1/evals", ""), `"name":"routes"`, `"cases":2`)
	var names string
	var last view.EvalEvent
	for f := range s.open("ana", "POST /v1/evals/routes", "").frames() {
		names, last = names+f.name+" ", decode[view.EvalEvent](f.data)
	}
	equal(t, names, "suite case case result ")
	equal(t, last.Result.Passed, 1)
	contains(t, s.signIn("ana").post(200, "evals/routes", ""), "1 of 2", "want: single", "</html>")
}
