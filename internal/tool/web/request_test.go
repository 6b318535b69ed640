package web

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/internal/tool/tooltest"
	"github.com/tutti/tutti/team/plan"
)

func declare(t *testing.T, cfg RequestConfig) tooltest.Kit {
	t.Helper()
	cfg.Name = "api"
	api, err := Request(cfg)
	tooltest.Must(t, err)
	return tooltest.Kit{TB: t, Tools: []tool.Tool{api}}
}

func TestValuesStayInTheirPlaces(t *testing.T) {
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(w, r.Method, r.RequestURI, r.Header["X-Note"], r.Header.Get("Idempotency-Key"), string(body))
	})
	k := declare(t, RequestConfig{
		Method: "POST", URL: site + "/é/{id}/x?note={note}&n={n}", Headers: map[string]string{"X-Note": "is {note}"},
		Body:   map[string]any{"text": "id {id}", "more": []any{"{n}", "{note}", true}, "note": "{note}"},
		Params: plan.Params{"id": {}, "note": {Optional: true}, "n": {Type: "integer", Default: "9007199254740993"}},
	})
	k.Gives("api", args{"id": "a"}, `POST /%C3%A9/a/x?n=9007199254740993 [] key1 {"more":[9007199254740993,true],"text":"id a"}`+"\n")
	k.Gives("api", args{"id": `a/b?c#"`, "note": "{id} &n=2", "n": 1},
		`POST /%C3%A9/a%2Fb%3Fc%23%22/x?note=%7Bid%7D%20%26n%3D2&n=1 [is {id} &n=2] key1 {"more":[1,"{id} \u0026n=2",true],"note":"{id} \u0026n=2","text":"id a/b?c#\""}`+"\n")
	for _, id := range []string{"", ".", "..", "a/../../b", `..\b`, "..;"} {
		k.Refuses("api", args{"id": id}, "part of a path")
	}
	k.Refuses("api", args{"id": "a", "note": "a\r\nX-Admin: 1"}, "must be one line")
	k.Refuses("api", args{"id": "a", "n": "x"}, "must be an integer")
}

func TestFaultyDeclarations(t *testing.T) {
	const site = "https://api.example"
	for want, cfg := range map[string]RequestConfig{
		"must start with http":     {URL: "{id}"},
		"cannot choose the host":   {URL: site + "{id}"},
		"{typo}, which is not":     {URL: site + "/{typo}"},
		"method must be":           {URL: site, Method: "SEND"},
		"body must be a mapping":   {URL: site, Method: "PUT", Body: `{"a": "{id}"}`},
		"has no body":              {URL: site, Body: "{id}"},
		"that HTTP does not allow": {URL: site, Headers: map[string]string{"a b": ""}},
	} {
		cfg.Params = plan.Params{"id": {}}
		if _, err := Request(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRequestFollowsNoRedirect(t *testing.T) {
	site := serve(t, http.RedirectHandler(untouched(t), http.StatusTemporaryRedirect).ServeHTTP)
	got, err := declare(t, RequestConfig{URL: site, Headers: map[string]string{"X-Key": "secret"}}).Call("api", nil)
	if err != nil || !got.Failed || !strings.Contains(got.Output, "not followed") {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestLostAnswerIsUnknownAndNeverSentAgain(t *testing.T) {
	var received atomic.Int32
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		received.Add(1)
		switch r.URL.Path {
		case "/drop":
			panic(http.ErrAbortHandler)
		case "/proxy":
			w.WriteHeader(http.StatusGatewayTimeout)
		case "/hang":
			<-r.Context().Done()
		}
	})
	cfg := RequestConfig{Method: "post", URL: site + "/{how}?token=secret", Params: plan.Params{"how": {}}, Timeout: time.Second}
	k := declare(t, cfg)
	for _, how := range []string{"drop", "proxy", "hang"} {
		// net/http would resend on a connection that an earlier call left open.
		k.Gives("api", args{"how": "fine"}, "HTTP 200 OK")
		received.Store(0)
		if _, err := k.Call("api", args{"how": how}); !errors.Is(err, tool.ErrUnknownOutcome) || strings.Contains(err.Error(), "secret") || received.Load() != 1 {
			t.Errorf("%s: got %v after %d requests", how, err, received.Load())
		}
	}
	cfg.Method = "GET"
	declare(t, cfg).Refuses("api", args{"how": "drop"}, "EOF")

	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	declare(t, RequestConfig{Method: "POST", URL: untrusted.URL}).Refuses("api", nil, "certificate")
}
