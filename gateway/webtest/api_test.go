package webtest

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tutti/tutti/gateway/view"
)

type document struct {
	Paths map[string]map[string]any
}

func TestEveryOperationNeedsAToken(t *testing.T) {
	s := serve(t)
	paths := decode[document](s.expect(200, "", "GET /v1/openapi.json", "")).Paths
	if len(paths) < 10 {
		t.Fatal("the document lists only", paths)
	}
	for path, methods := range paths {
		for method := range methods {
			request := strings.ToUpper(method) + " " + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "x")
			s.expect(401, "", request, "")
			s.expect(401, "nobody", request, "")
			s.expect(401, "", request, "", "Authorization", "Bearer ")
		}
	}
	equal(t, s.expect(200, "", "GET /readyz", ""), `{"ready":true,"retrying":0,"undelivered":0}`+"\n")
	contains(t, s.expect(200, "dev", "GET /readyz", ""), `"backlog":0`)
}

func TestRepliesFitTheDocument(t *testing.T) {
	s := serve(t)
	compiler := jsonschema.NewCompiler()
	check(compiler.AddResource("api.json", must(jsonschema.UnmarshalJSON(strings.NewReader(s.expect(200, "", "GET /v1/openapi.json", ""))))))
	fits := func(method, path string, status int, media, body string) {
		t.Helper()
		escape := strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace
		schema := must(compiler.Compile(fmt.Sprintf("api.json#/paths/%s/%s/responses/%d/content/%s/schema", escape(path), method, status, escape(media))))
		if err := schema.Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(body)))); err != nil {
			t.Error(path, err)
		}
	}
	id := s.start("ben", `{"message": "deploy 2"}`)
	wait := s.waiting(id)
	for path := range decode[document](s.expect(200, "", "GET /v1/openapi.json", "")).Paths {
		if res := s.open("ana", "GET "+strings.ReplaceAll(path, "{id}", id), ""); res.status == 200 && res.header.Get("Content-Type") == "application/json" {
			fits("get", path, 200, "application/json", res.text())
		} else {
			res.body.Close()
		}
	}
	fits("post", "/v1/approvals/{id}", 200, "application/json", s.expect(200, "ben", "POST /v1/approvals/"+wait.ID, `{"choice": "approve"}`))
	for f := range s.open("ben", "GET /v1/runs/"+id+"/events", "").frames() {
		fits("get", "/v1/runs/{id}/events", 200, "text/event-stream", f.data)
	}
}

func TestStartingRuns(t *testing.T) {
	s := serve(t)
	r := decode[view.Run](s.expect(200, "cleo", "POST /v1/runs?wait=30s", `{"message": "compare them"}`))
	equal(t, r.Strategy+" "+r.Output, "parallel All is **well**.")

	file := base64.StdEncoding.EncodeToString([]byte("the disk is full"))
	r = s.ended(s.start("cleo", `{"agent": "writer", "message": "echo", "files": [{"name": "log.txt", "data": "`+file+`"}]}`))
	contains(t, r.Output, "log.txt", "the disk is full")

	keyed := func(person string) string {
		return s.expect(202, person, "POST /v1/runs", `{"message": "hi"}`, "Idempotency-Key", "k")
	}
	first := decode[view.Run](keyed("cleo")).ID
	contains(t, keyed("cleo"), first, `"duplicate":true`)
	if strings.Contains(keyed("dev"), first) {
		t.Fatal("two people share a key")
	}
}

func TestBadRequests(t *testing.T) {
	s := serve(t)
	for body, want := range map[string]string{
		``:                                     "The message is empty",
		`[]`:                                   "one JSON object",
		`{"message": "a"} {}`:                  "one JSON object",
		`{"mesage": "a"}`:                      "mesage",
		`{"message": 1}`:                       "message cannot be a JSON number",
		`{"agent": "x", "message": "a"}`:       "There are: lead, ops, writer",
		`{"agent": "ops", "pipeline": "a"}`:    "not both",
		`{"pipeline": "release"}`:              "version",
		`{"message": "a", "vars": {"a": 1}}`:   "needs a pipeline",
		`{"files": [{"name":"a","data":"!"}]}`: "files.0.data must be base64",
		strings.Repeat(" ", 17<<20):            "over 16 MB",
	} {
		contains(t, s.expect(400, "ana", "POST /v1/runs", body), `"code":"invalid"`, want)
	}
	for _, query := range []string{"runs?limit=0", "runs?limit=x", "runs?status=done", "runs?state=failed", "costs?days=1000", "runs/x?wait=soon"} {
		s.expect(400, "ana", "GET /v1/"+query, "")
	}
	s.expect(404, "ana", "GET /v1/runs/nothing", "")
	contains(t, s.expect(404, "ana", "GET /v1/jobs/weekly/run", ""), "takes GET")
}

func (s *site) listed(person, query string) (ids []string) {
	for before := ""; ; {
		page := decode[view.Page](s.expect(200, person, "GET /v1/runs?"+query+"&before="+before, ""))
		for _, r := range page.Runs {
			ids = append(ids, r.ID)
		}
		if before = page.Next; before == "" {
			return ids
		}
	}
}

func TestWhoSeesAndApproves(t *testing.T) {
	s := serve(t)
	private, shared := s.ended(s.start("cleo", `{"message": "hi"}`)).ID, s.start("cleo", release)
	wait := s.waiting(shared)
	sees := func() {
		t.Helper()
		for person, want := range map[string][]string{"ana": {shared, private}, "cleo": {shared, private}, "ben": {shared}, "dev": nil} {
			equal(t, fmt.Sprint(person, s.listed(person, "")), fmt.Sprint(person, want))
			for _, id := range []string{private, shared} {
				status := map[bool]int{true: 200, false: 404}[slices.Contains(want, id)]
				s.expect(status, person, "GET /v1/runs/"+id, "")
			}
		}
	}
	sees()
	s.expect(404, "dev", "GET /v1/runs/"+shared+"/events", "")
	contains(t, s.expect(200, "ben", "GET /v1/approvals", ""), wait.ID)
	equal(t, s.expect(200, "dev", "GET /v1/approvals", ""), `{"approvals":[]}`+"\n")

	answer := "POST /v1/approvals/" + wait.ID
	s.expect(403, "cleo", answer, `{"choice": "approve"}`)
	s.expect(403, "ben", "POST /v1/runs/"+shared+"/cancel", "")
	s.expect(400, "ben", answer, `{}`)
	equal(t, s.deployed(), "")
	contains(t, s.expect(200, "ben", answer, `{"choice": "approve"}`), "Approved by ben")
	s.expect(409, "ben", answer, `{"choice": "approve"}`)
	equal(t, s.ended(shared).Status, view.Completed)
	equal(t, s.deployed(), "deployed 1.2\n")
	sees()
}

func TestPagesAndFilters(t *testing.T) {
	s := serve(t)
	var ids []string
	for i := range 7 {
		ids = append(ids, s.ended(s.start("cleo", fmt.Sprintf(`{"message": "Hello %d"}`, i))).ID)
	}
	failed := s.ended(s.start("dev", `{"agent": "writer", "message": "break"}`)).ID
	slices.Sort(ids)
	slices.Reverse(ids)
	equal(t, fmt.Sprint(s.listed("cleo", "limit=2")), fmt.Sprint(ids))
	equal(t, fmt.Sprint(s.listed("ana", "limit=3&search=HELLO")), fmt.Sprint(ids))
	equal(t, fmt.Sprint(s.listed("ana", "status=failed")), "["+failed+"]")
	equal(t, len(s.listed("ana", "pipeline=release")), 0)
}

func TestCancelAndRetry(t *testing.T) {
	s := serve(t)
	id := s.start("cleo", release)
	s.waiting(id)
	s.expect(409, "cleo", "POST /v1/runs/"+id+"/retry", "")
	s.expect(202, "cleo", "POST /v1/runs/"+id+"/cancel", "")
	equal(t, s.ended(id).Status, view.Cancelled)
	again := decode[view.Run](s.expect(202, "cleo", "POST /v1/runs/"+id+"/retry", "")).ID
	s.expect(200, "ben", "POST /v1/approvals/"+s.waiting(again).ID, `{"choice": "approve"}`)
	r := s.ended(again)
	equal(t, r.Parent, id)
	equal(t, r.Steps[0].Reused, true)
	equal(t, r.Steps[1].Prompt, `{"version":"1.2"}`)
}

func TestStreamsResumeWithNoGapOrRepeat(t *testing.T) {
	s := serve(t)
	id := s.start("ben", `{"message": "deploy 3"}`)
	events := "GET /v1/runs/" + id + "/events"
	// The connection is dropped after every stored event.
	var pieced []string
	for last := "0"; ; {
		res := s.open("ben", events+"?since=0", "", "Last-Event-ID", last)
		if res.status == http.StatusNoContent {
			break
		}
		for f := range res.frames() {
			if f.id == "" {
				continue
			}
			if pieced, last = append(pieced, f.id+f.name), f.id; f.name == view.WaitOpened {
				s.expect(200, "ben", "POST /v1/approvals/"+decode[view.Event](f.data).Wait.ID, `{"choice": "approve"}`)
			}
			break
		}
	}
	var whole []string
	for f := range s.open("ben", events, "").frames() {
		whole = append(whole, f.id+f.name)
	}
	equal(t, fmt.Sprint(pieced), fmt.Sprint(whole))
	contains(t, fmt.Sprint(whole), view.RunPlanned, view.ToolCalled, view.TurnEnded, view.WaitClosed, view.RunFinished)
	s.expect(400, "ben", events+"?since=9999", "")
}

func TestTextComesAsDeltas(t *testing.T) {
	s := serve(t)
	id, text := s.start("cleo", `{"agent": "writer", "message": "ramble"}`), ""
	for f := range s.open("cleo", "GET /v1/runs/"+id+"/events", "").frames() {
		if e := decode[view.Event](f.data); e.Type == view.TextWritten {
			equal(t, e.Append, text != "")
			text += e.Text
		}
	}
	if !strings.HasPrefix(s.ended(id).Output, text) {
		t.Fatalf("the deltas add up to %q", text)
	}
}

func TestAStalledReaderDoesNotHoldUpTheRun(t *testing.T) {
	s := serve(t)
	id := s.start("cleo", `{"agent": "writer", "message": "echo `+strings.Repeat("word ", 100_000)+`"}`)
	for range 4 {
		defer s.open("cleo", "GET /v1/runs/"+id+"/events", "").body.Close()
	}
	equal(t, s.ended(id).Status, view.Completed)
}

func TestAChangedTokenEndsItsStreams(t *testing.T) {
	t.Parallel()
	s := serve(t)
	id := s.start("cleo", release)
	s.waiting(id)
	stream := s.open("cleo", "GET /v1/runs/"+id+"/events", "")
	s.env["CLEO"] = token("cleo-anew")
	check(s.Reload(t.Context(), s.team()))
	s.expect(401, "cleo", "GET /v1/runs", "")
	s.expect(200, "cleo-anew", "GET /v1/runs/"+id, "")
	contains(t, stream.text(), "event: error")
}

func TestWebhookListenServesOnlySignedRoutes(t *testing.T) {
	address := freeAddress()
	s := serveIn(t, t.TempDir(), "webhook_listen: "+address+"\n")
	s.url = "http://" + address
	for _, request := range []string{"GET /v1/runs", "POST /v1/agui", "GET /v1/openapi.json", "GET /console/", "GET /metrics", "GET /readyz"} {
		s.expect(404, "ana", request, "")
	}
	s.expect(200, "hook", "POST /hook", `{"ref": "other"}`, "Content-Type", "application/json")
}

func TestFork(t *testing.T) {
	s := serve(t)
	id := s.ended(s.start("cleo", `{"message": "compare them"}`)).ID
	s.expect(403, "dev", "POST /v1/runs/"+id+"/fork", "")
	r := s.ended(decode[view.Run](s.expect(202, "cleo", "POST /v1/runs/"+id+"/fork", `{"from": "words"}`)).ID)
	equal(t, r.Parent, id)
	for _, step := range r.Steps {
		equal(t, step.Reused, step.Path == "cost")
	}
}

func TestAuditPages(t *testing.T) {
	s := serve(t)
	for range 3 {
		s.waiting(s.start("cleo", release))
	}
	s.expect(403, "cleo", "GET /v1/audit", "")
	s.expect(400, "ana", "GET /v1/audit?since=yesterday", "")
	first := decode[view.AuditPage](s.expect(200, "ana", "GET /v1/audit?limit=2", ""))
	rest := decode[view.AuditPage](s.expect(200, "ana", fmt.Sprint("GET /v1/audit?before=", first.Next), ""))
	equal(t, fmt.Sprint(len(first.Records), rest.Records[0].Seq, rest.Next), "2 1 0")
}
