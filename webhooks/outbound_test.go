package webhooks

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tutti/tutti/team"
)

func TestPost(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		want := standardHeaders("run-1", r.Header.Get("Webhook-Timestamp"), string(body))
		switch {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
		case r.Header.Get("Webhook-Id") != "run-1" || r.Header.Get("Webhook-Signature") != want[5] || string(body) != "{}":
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	send := func(path, secret string) error {
		return Post(t.Context(), team.Callback{URL: server.URL + path, Secret: team.Secret(secret)}, "run-1", []byte("{}"))
	}
	if err := send("/", secret); err != nil {
		t.Error(err)
	}
	wantRefusal(t, send("/", "whsec_b3RoZXI="), 401, "the callback answered 401")
	wantRefusal(t, send("/moved", secret), 307, "")
	server.Close()
	if err := send("/?key=hunter2", secret); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

// fakeGitHub serves a hook's attempts, newest first, and records redeliveries.
func fakeGitHub(t *testing.T, hook string, attempts []map[string]any, redelivered *[]string) *httptest.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+hook+"/deliveries", func(w http.ResponseWriter, r *http.Request) {
		size, err := strconv.Atoi(r.FormValue("per_page"))
		if err != nil {
			size = 30
		}
		start, err := strconv.Atoi(strings.TrimPrefix(r.FormValue("cursor"), "v1_"))
		if err != nil && r.Form.Has("cursor") {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		end := min(start+min(size, 100), len(attempts))
		if end < len(attempts) { // The real link names the repository by its id.
			w.Header().Set("Link", fmt.Sprintf(`<http://%s/repositories/1/hooks/7/deliveries?per_page=%d&cursor=v1_%d>; rel="next"`, r.Host, size, end))
		}
		_ = json.NewEncoder(w).Encode(attempts[start:end])
	})
	mux.HandleFunc("POST "+hook+"/deliveries/{id}/attempts", func(w http.ResponseWriter, r *http.Request) {
		switch i := slices.IndexFunc(attempts, func(a map[string]any) bool { return fmt.Sprint(a["id"]) == r.PathValue("id") }); {
		case i < 0:
			w.WriteHeader(http.StatusNotFound)
		case attempts[i]["guid"] == "unsendable":
			w.WriteHeader(http.StatusUnprocessableEntity)
		default:
			*redelivered = append(*redelivered, attempts[i]["guid"].(string))
			w.WriteHeader(http.StatusAccepted)
		}
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer token" || r.UserAgent() == "" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server
}

func TestMissed(t *testing.T) {
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	var attempts []map[string]any
	add := func(guid string, statuses ...int) {
		for _, status := range statuses {
			n := len(attempts)
			at := start.Add(time.Duration(n) * time.Second)
			attempts = slices.Insert(attempts, 0, map[string]any{"id": int64(1<<60 + n), "guid": guid, "status_code": status, "delivered_at": at})
		}
	}
	add("too old", 502)
	add("down", 0)
	add("unsendable", 502)
	add("mended", 502, 202)
	add("bad body", 400)
	add("hopeless", 500, 500, 500, 500, 500)
	for i := range 250 {
		add(fmt.Sprint(i), 200)
	}
	add("busy", 503, 503)

	for path, hook := range map[string]team.GitHubHook{"/repos/acme/app/hooks/7": {Repo: "acme/app"}, "/orgs/acme/hooks/7": {Org: "acme"}} {
		var redelivered []string
		hook.Token, hook.HookID, hook.APIURL = "token", "7", fakeGitHub(t, path, attempts, &redelivered).URL
		route := newRoute(t, team.Webhook{Verify: "github", GitHub: &hook})
		asked, err := route.Missed(t.Context(), start.Add(1500*time.Millisecond))
		if asked != 2 || !slices.Equal(redelivered, []string{"down", "busy"}) {
			t.Errorf("asked for %d: %q", asked, redelivered)
		}
		wantRefusal(t, err, 422, "GitHub answered 422")

		hook.Token = "revoked"
		_, err = route.Missed(t.Context(), start)
		wantRefusal(t, err, 401, "GitHub answered 401")
	}
}
