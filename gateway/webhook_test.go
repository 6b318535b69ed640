package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/tool/tooltest"
)

const twoRoutes = `
webhooks:
  - {path: /first, verify: bearer, secret: the-shared-secret, message: Hello}
  - {path: /second, verify: bearer, secret: the-shared-secret, message: Hello}
`

// serve returns the gateway's URL.
func serve(t *testing.T, g *Gateway) string {
	served := make(chan error)
	go func() { served <- g.Serve(t.Context()) }()
	t.Cleanup(func() { tooltest.Must(t, <-served) })
	return "http://" + g.Addr().String()
}

func call(t *testing.T, method, url string) (status int, statusURL string) {
	req := must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader("{}")))
	req.Header.Set("Authorization", "Bearer the-shared-secret")
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	var body map[string]any
	if err := json.NewDecoder(res.Body).Decode(&body); err != nil {
		t.Fatal(err)
	}
	statusURL, _ = body["status_url"].(string)
	return res.StatusCode, statusURL
}

func TestStatusLinksOfRoutesThatShareASecret(t *testing.T) {
	t.Parallel()
	url := serve(t, openSolo(t, solo(t, t.TempDir(), twoRoutes), Options{Server: true}))
	for _, path := range []string{"/first", "/second"} {
		_, link := call(t, http.MethodPost, url+path)
		if status, _ := call(t, http.MethodGet, link+"&wait=30s"); status != http.StatusOK {
			t.Errorf("the link of %s gives %d", path, status)
		}
		if status, _ := call(t, http.MethodGet, link+"0"); status != http.StatusNotFound {
			t.Errorf("a wrong key for %s gives %d", path, status)
		}
	}
}

// unreadable is a store that goes away once a delivery is stored, which is the
// part of a request that cannot be cancelled.
type unreadable struct{ store.Store }

func (u unreadable) Read(ctx context.Context, stream string, from, limit int) ([][]byte, int, error) {
	if ctx.Value(http.ServerContextKey) != nil && ctx.Done() != nil {
		return nil, 0, store.ErrClosed
	}
	return u.Store.Read(ctx, stream, from, limit)
}

func TestAStoredDeliveryIsNeverAskedForAgain(t *testing.T) {
	t.Parallel()
	g := openSolo(t, solo(t, t.TempDir(), twoRoutes), Options{Server: true, adapt: func(db store.Store) store.Store { return unreadable{db} }})
	if status, link := call(t, http.MethodPost, serve(t, g)+"/first?wait=30s"); status != http.StatusAccepted || link == "" {
		t.Errorf("got %d with the link %q", status, link)
	}
}

func TestMissedDeliveriesCountFromTheFirstLookEvenIfItFails(t *testing.T) {
	t.Parallel()
	github := httptest.NewServer(http.NotFoundHandler())
	defer github.Close()
	g := openSolo(t, solo(t, t.TempDir(), fmt.Sprintf(`webhooks:
  - {path: /push, verify: github, secret: the-shared-secret, message: Hello, github: {token: made-up-token, repo: a/b, hook_id: 1, api_url: %q}}`, github.URL)), Options{Server: true})
	if err := g.server.askForMissed(t.Context()); err == nil {
		t.Error("the failure was not reported")
	}
	if must(g.db.Get(t.Context(), "missed//push")).Version == 0 {
		t.Error("what fails until GitHub answers would never be asked for")
	}
}
