package webhooks

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tutti/tutti/team"
)

// secret suits every scheme. For Standard Webhooks its key is "hunter2!!".
const secret = "whsec_aHVudGVyMiEh"

func newRoute(t testing.TB, config team.Webhook) *Route {
	t.Helper()
	config.Secret = secret
	route, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return route
}

func post(body string, header ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/hook", strings.NewReader(body))
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	return r
}

func mac(key, text string) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(text))
	return h.Sum(nil)
}

func hexMAC(text string) string { return hex.EncodeToString(mac(secret, text)) }

func fromGitHub(event, body string, header ...string) *http.Request {
	return post(body, append(header, "X-GitHub-Event", event, "X-Hub-Signature-256", "sha256="+hexMAC(body))...)
}

func withToken(body string, header ...string) *http.Request {
	return post(body, append(header, "Authorization", "Bearer "+secret)...)
}

func standardHeaders(id, timestamp, body string) []string {
	signature := base64.StdEncoding.EncodeToString(mac("hunter2!!", id+"."+timestamp+"."+body))
	return []string{"Webhook-Id", id, "Webhook-Timestamp", timestamp, "Webhook-Signature", "v1," + signature}
}

func mustRead(t testing.TB, route *Route, r *http.Request) Delivery {
	t.Helper()
	d, err := route.Read(r)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func wantRefusal(t *testing.T, err error, status int, reason string) {
	t.Helper()
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok || refusal.Status != status || !strings.Contains(refusal.Reason, reason) || strings.Contains(refusal.Reason, secret) {
		t.Errorf("got %#v, want %d with %q", err, status, reason)
	}
}

func TestVerification(t *testing.T) {
	const body = `{"a": 1}`
	now, stale := fmt.Sprint(time.Now().Unix()), fmt.Sprint(time.Now().Unix()-600)
	basic := func(password string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte("any:"+password))
	}
	const grafana, grafanaTime = "X-Grafana-Alerting-Signature", "X-Grafana-Alerting-Timestamp"
	for _, c := range []struct {
		verify    string
		good, bad []string
	}{
		{"github", []string{"X-Hub-Signature-256", "sha256=" + hexMAC(body)}, []string{"X-Hub-Signature-256", "sha256=" + hexMAC(body+" ")}},
		{"github", []string{"X-Hub-Signature-256", "sha256=" + strings.ToUpper(hexMAC(body))}, []string{"X-Hub-Signature-256", "sha256="}},
		{"gitlab", []string{"X-Gitlab-Token", secret}, []string{"X-Gitlab-Token", secret[:8]}},
		{"gitlab", standardHeaders("1", now, body), standardHeaders("1", now, "{}")},
		{"bearer", []string{"Authorization", "bearer " + secret}, []string{"Authorization", "Bearer " + secret + "x"}},
		{"bearer", []string{"Authorization", basic(secret)}, []string{"Authorization", basic("")}},
		{"grafana", []string{grafana, hexMAC(body)}, []string{grafana, hexMAC("")}},
		{"grafana", []string{grafana, hexMAC(now + ":" + body), grafanaTime, now}, []string{grafana, hexMAC(stale + ":" + body), grafanaTime, stale}},
		{"grafana", []string{"Authorization", basic(secret)}, []string{"Authorization", basic("x")}},
		{"pagerduty", []string{"X-PagerDuty-Signature", "v1=00, v1=" + hexMAC(body)}, []string{"X-PagerDuty-Signature", "v2=" + hexMAC(body)}},
		{"standard", standardHeaders("1", now, body), standardHeaders("1", stale, body)},
		{"standard", standardHeaders("2", now, body), append(standardHeaders("1", now, body), "Webhook-Id", "2")},
	} {
		t.Run(c.verify, func(t *testing.T) {
			route := newRoute(t, team.Webhook{Verify: c.verify})
			mustRead(t, route, post(body, c.good...))
			for _, header := range [][]string{c.bad, nil} {
				_, err := route.Read(post(body, header...))
				wantRefusal(t, err, http.StatusUnauthorized, "")
			}
		})
	}
	for _, config := range []team.Webhook{{Verify: "bearer"}, {Secret: "s"}, {Verify: "standard", Secret: "whsec_"}} {
		if _, err := New(config); err == nil {
			t.Errorf("%+v makes a route", config)
		}
	}
}

var deploy = team.Webhook{
	Path: "/deploy", Verify: "github", When: `headers.X-GitHub-Event == "push" && body.ref == "refs/heads/main" && !body.deleted`,
	Vars: map[string]string{"version": "body.after", "repo": "body.repository.id"}, Requester: "body.sender.login",
}

const push = `{"ref": "refs/heads/main", "deleted": false, "after": "abc", "repository": {"id": 12345678901234567890123}, "sender": {"login": "Ana"}}`

func TestGitHubPush(t *testing.T) {
	route := newRoute(t, deploy)
	form := fromGitHub("push", "payload="+url.QueryEscape(push), "Content-Type", "application/x-www-form-urlencoded")
	for _, r := range []*http.Request{fromGitHub("push", push), form} {
		got := mustRead(t, route, r)
		want := Delivery{Key: got.Key, Event: "push", Requester: "Ana", Vars: map[string]any{"version": "abc", "repo": json.Number("12345678901234567890123")}}
		if !reflect.DeepEqual(got, want) || got.Key == "" {
			t.Errorf("got %#v", got)
		}
	}
	for _, c := range [][3]string{
		{"ping", push, "ping"},
		{"push", strings.Replace(push, "main", "dev", 1), "when is false"},
		{"push", `{"ref": "refs/heads/main"}`, "when is false"},
		{"issues", `[]`, "when is false"},
	} {
		if got := mustRead(t, route, fromGitHub(c[0], c[1])); !strings.Contains(got.Ignored, c[2]) {
			t.Errorf("%s: got %#v", c[1], got)
		}
	}
}

func TestBodiesAndHeaders(t *testing.T) {
	const asForm = "application/x-www-form-urlencoded"
	for _, c := range []struct {
		expression, body, kind string
		want                   any
	}{
		{"body", "v=1+2&tag=a&tag=b", asForm, map[string]any{"v": "1 2", "tag": []any{"a", "b"}}},
		{"body.v", `{"v": "a&b"}`, asForm, "a&b"},
		{"body.v", "\uFEFF" + `{"v": "\u00e9 [{\""}`, "application/json; charset=utf-8", `é [{"`},
		{`body["a.b"]["*"][1]`, `{"a": {"b": 1}, "a.b": {"x": [], "*": [0, true]}}`, "", true},
		{"body.wrapped.n + 1", `{"wrapped": "{\"n\": 9007199254740992}"}`, "", json.Number("9007199254740993")},
		{"map(body.list, .id)", `{"list": [{"id": "a"}]}`, "", []any{"a"}},
		{`body.v ?? "latest"`, "", "", "latest"},
		{"body?.v", "{}", "", nil},
		{"headers.content_type", "", "text/plain", "text/plain"},
		{"headers", "", "text/plain", map[string]any{"content-type": "text/plain"}},
		{`headers.Authorization ?? headers["x-copy"] ?? "hidden"`, "", "", "hidden"},
	} {
		route := newRoute(t, team.Webhook{Verify: "bearer", Vars: map[string]string{"v": c.expression}})
		got := mustRead(t, route, withToken(c.body, "Content-Type", c.kind, "Cookie", "a=b", "X-Copy", secret)).Vars["v"]
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %#v, want %#v", c.expression, got, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	route := newRoute(t, team.Webhook{Verify: "bearer", Vars: map[string]string{"version": "body.after"}})
	large := strings.Repeat(" ", bodyLimit+1)
	chunked := withToken(large)
	chunked.ContentLength = -1
	for _, c := range []struct {
		request *http.Request
		status  int
		reason  string
	}{
		{httptest.NewRequest(http.MethodGet, "/hook", nil), 405, "takes POST"},
		{withToken(large), 413, "larger than 5 MB"},
		{chunked, 413, "larger than 5 MB"},
		{withToken(`{"after": null}`), 400, "the variable version is missing: this delivery has no body.after"},
		{withToken(`{"after": "abc",}`), 400, "not valid JSON: jsontext: invalid character"},
		{withToken(`{"after": "abc"} x`), 400, "not valid JSON: jsontext: invalid character"},
		{withToken(strings.Repeat("[", 1e6)), 400, "nested more than 100 deep"},
		{withToken("a=%zz", "Content-Type", "application/x-www-form-urlencoded"), 400, "not a valid form"},
		{withToken("x", "Content-Encoding", "gzip"), 400, "compressed"},
	} {
		_, err := route.Read(c.request)
		wantRefusal(t, err, c.status, c.reason)
	}
	mustRead(t, newRoute(t, deploy), fromGitHub("push", push+large))
}

func TestKeys(t *testing.T) {
	key := func(verify, path string, r *http.Request) string {
		return mustRead(t, newRoute(t, team.Webhook{Verify: verify, Path: path}), r).Key
	}
	alerts := func(alerts ...string) string {
		return key("bearer", "/a", withToken(`{"groupKey": "{}:{job=\"api\"}", "alerts": [`+strings.Join(alerts, ",")+`]}`))
	}
	alert := func(fingerprint, status, start, value string) string {
		return fmt.Sprintf(`{"fingerprint": %q, "status": %q, "startsAt": %q, "annotations": {"value": %q}}`, fingerprint, status, start, value)
	}
	pagerDuty := func(event, delivery string) string {
		body := `{"event": {"id": "` + event + `"}}`
		return key("pagerduty", "/a", post(body, "X-PagerDuty-Signature", "v1="+hexMAC(body), "X-Webhook-Id", delivery))
	}
	a, b := alert("a", "firing", "08:00", "1"), alert("b", "firing", "08:01", "1")
	// The keys on a line are the same, and differ from those on every other.
	groups := [][]string{
		{key("github", "/a", fromGitHub("push", push, "X-GitHub-Delivery", "1")), key("github", "/a", fromGitHub("push", push, "X-GitHub-Delivery", "2"))},
		{key("github", "/b", fromGitHub("push", push))},
		{key("github", "/a", fromGitHub("push", "{}"))},
		{key("bearer", "/a", withToken("{}", "Idempotency-Key", "1")), key("bearer", "/a", withToken("[]", "Idempotency-Key", "1"))},
		{key("gitlab", "/a", post("{}", "X-Gitlab-Token", secret, "Idempotency-Key", "2"))},
		{pagerDuty("e1", "1"), pagerDuty("e1", "2")},
		{pagerDuty("e2", "1")},
		{alerts(a), alerts(alert("a", "firing", "08:00", "2"))},
		{alerts(a, b), alerts(b, a)},
		{alerts(alert("a", "resolved", "08:00", "1"))},
		{alerts(alert("a", "firing", "09:00", "1"))},
		{key("bearer", "/a", withToken("{}")), ""},
	}
	seen := map[string]bool{}
	for i, group := range groups {
		if seen[group[0]] || group[0] != group[len(group)-1] {
			t.Errorf("line %d: %q", i, group)
		}
		seen[group[0]] = true
	}
}

// TestOctokitExamples holds each answer against a plain decoding of the payload.
func TestOctokitExamples(t *testing.T) {
	npm := os.Getenv("TUTTI_TEST_NPM")
	if npm == "" {
		t.Skip("set TUTTI_TEST_NPM to a folder whose node_modules holds @octokit/webhooks-examples")
	}
	data, err := os.ReadFile(npm + "/node_modules/@octokit/webhooks-examples/api.github.com/index.json")
	if err != nil {
		t.Fatal(err)
	}
	var events []struct {
		Name     string
		Examples []json.RawMessage
	}
	if err := json.Unmarshal(data, &events); err != nil {
		t.Fatal(err)
	}
	all := newRoute(t, team.Webhook{Verify: "github", Vars: map[string]string{"all": "body"}, Requester: "body.sender.login"})
	branches := newRoute(t, team.Webhook{Verify: "github", When: `not (body.ref startsWith "refs/tags/") && !body.deleted`, Vars: map[string]string{"v": "body.after"}})
	payloads, started := 0, 0
	for _, event := range events {
		for _, raw := range event.Examples {
			var want map[string]any
			decoder := json.NewDecoder(bytes.NewReader(raw))
			if decoder.UseNumber(); decoder.Decode(&want) != nil {
				t.Fatalf("an example of %s is no object", event.Name)
			}
			sender, _ := want["sender"].(map[string]any)
			login, _ := sender["login"].(string)
			form := fromGitHub(event.Name, "payload="+url.QueryEscape(string(raw)), "Content-Type", "application/x-www-form-urlencoded")
			for _, r := range []*http.Request{fromGitHub(event.Name, string(raw)), form} {
				d := mustRead(t, all, r)
				if ping := event.Name == "ping"; ping != (d.Ignored != "") || !ping && (!reflect.DeepEqual(d.Vars["all"], want) || d.Requester != login) {
					t.Errorf("%s was misread", event.Name)
				}
			}
			ref, _ := want["ref"].(string)
			starts := event.Name == "push" && !strings.HasPrefix(ref, "refs/tags/") && want["deleted"] == false
			if d := mustRead(t, branches, fromGitHub(event.Name, string(raw))); starts != (d.Ignored == "") || starts && d.Vars["v"] != want["after"] {
				t.Errorf("%s: got %+v", event.Name, d)
			}
			if payloads++; starts {
				started++
			}
		}
	}
	if t.Logf("%d payloads, of which %d are pushes to a branch", payloads, started); started == 0 {
		t.Error("the file holds no push")
	}
}

func FuzzRead(f *testing.F) {
	f.Add(push, "application/json")
	f.Add("payload=%7B%7D", "application/x-www-form-urlencoded")
	route := newRoute(f, team.Webhook{Verify: "bearer", Vars: map[string]string{"all": "body", "part": "body.a?.b[0]"}})
	f.Fuzz(func(t *testing.T, body, kind string) {
		if _, err := route.Read(withToken(body, "Content-Type", kind)); err != nil {
			wantRefusal(t, err, http.StatusBadRequest, "")
		}
	})
}

// BenchmarkRead takes an 8 KB push whose wanted fields come last.
func BenchmarkRead(b *testing.B) {
	body := `{"commits": [` + strings.Repeat(`{"url": "https://example.com/acme/app/commit/0123456789abcdef", "distinct": true},`, 97) + "{}]," + push[1:]
	route, signed := newRoute(b, deploy), fromGitHub("push", body)
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		r, _ := http.NewRequest(http.MethodPost, "/deploy", strings.NewReader(body))
		r.Header = signed.Header
		if d, err := route.Read(r); err != nil || d.Key == "" {
			b.Fatal(d, err)
		}
	}
}
