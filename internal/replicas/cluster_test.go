// Package replicas tests several processes of the built binary on one Redis, and
// moving a store. TUTTI_TEST_CHAOS=1 adds the tests that wait for leases to lapse.
package replicas

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/rig"
	"github.com/tutti/tutti/internal/store/redis/redistest"
)

func TestMain(m *testing.M) { rig.Main(m) }

func slow(t *testing.T) {
	if os.Getenv("TUTTI_TEST_CHAOS") == "" {
		t.Skip("this takes a while; TUTTI_TEST_CHAOS=1 runs it")
	}
}

// cluster is a team on Redis. Each replica, and the command line, has a state folder
// of its own, as it would on another host.
type cluster struct {
	*rig.Rig
	redis *redistest.Server
}

func newCluster(t testing.TB, handler fakemodel.Handler, platforms ...string) *cluster {
	server := redistest.Start(t)
	c := &cluster{Rig: rig.New(t, handler, platforms...), redis: server}
	c.Store = `"${STORE}"`
	c.use(server.URL)
	return c
}

func start(t *testing.T, handler fakemodel.Handler, platforms ...string) *cluster {
	t.Parallel()
	return newCluster(t, handler, platforms...)
}

// use names the store for all that is started from now on.
func (c *cluster) use(url string) {
	c.Env = append(c.Env, "STORE="+url, "TUTTI_STATE_DIR=host-cli")
}

type replica struct {
	*rig.Server
	c *cluster
}

// serve starts a replica on the named host.
func (c *cluster) serve(host string, env ...string) replica {
	c.T.Helper()
	defer func(old []string) { c.Env = old }(c.Env)
	c.Env = append(append(c.Env, "TUTTI_STATE_DIR=host-"+host), env...)
	return replica{c.Serve(), c}
}

func (c *cluster) two(config string) (a, b replica) {
	c.T.Helper()
	c.Configure(config)
	return c.serve("a"), c.serve("b")
}

func (c *cluster) three(config string) []replica {
	c.T.Helper()
	a, b := c.two(config)
	return []replica{a, b, c.serve("c")}
}

func (c *cluster) admin() *goredis.Client {
	client := goredis.NewClient(&goredis.Options{Addr: c.redis.Addr})
	c.T.Cleanup(func() { client.Close() })
	return client
}

// deploy notes each start in the file "ran". While a file hold-VERSION exists, it keeps running.
const deploy = `
tools:
  deploy:
    run: [sh, -c, 'echo "$1" >> ran; while [ -e "hold-$1" ]; do sleep 0.02; done; echo "$1 is out"', --, "{version}"]
    params: {version: string}
    approval: {from: [oncall]}
`

// hook gives the text of each post to /in to the agent ops.
const hook = "\nwebhooks: [{path: /in, verify: bearer, secret: token-of-ana, message: '@ops {text}', vars: {text: body.text}}]\n"

func callDeploy(version string) string { return `call deploy {"version":"` + version + `"}` }

// deployingOnA returns with v1 held in its command on a, which also has the channels.
// Any replica may take up an approved call, so b joins only then.
func (c *cluster) deployingOnA() (a, b replica, id string) {
	c.T.Helper()
	c.Configure(deploy)
	c.Write("hold-v1", "")
	a = c.serve("a")
	a.WaitLog("channel is up", len(c.Chats))
	id = a.ask(callDeploy("v1"))
	a.approve(id)
	c.Until("the deploy to start", func() bool { return c.ran() == "v1" })
	return a, c.serve("b"), id
}

func (c *cluster) ran() string { return strings.Join(strings.Fields(c.Read("ran")), " ") }

func (c *cluster) release(version string) { c.Must(os.Remove(filepath.Join(c.Dir, "hold-"+version))) }

type object = map[string]any

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// request is made as Ana.
func request(ctx context.Context, method, url string, body any, headers ...string) (*http.Response, error) {
	var text []byte
	if body != nil {
		text, _ = json.Marshal(body)
	}
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Authorization": {"Bearer token-of-ana"}, "Content-Type": {"application/json"}}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return client.Do(req)
}

// answer has the Code 0 if none came.
type answer struct {
	Code int
	Body string
}

func send(ctx context.Context, method, url string, body any, headers ...string) answer {
	resp, err := request(ctx, method, url, body, headers...)
	if err != nil {
		return answer{Body: err.Error()}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return answer{Body: err.Error()}
	}
	return answer{resp.StatusCode, string(data)}
}

func (a answer) ok() bool { return a.Code/100 == 2 }

// decoded fails the test unless the answer is a success.
func decoded[T any](t testing.TB, a answer) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(a.Body), &v); err != nil || !a.ok() {
		t.Errorf("%d %s", a.Code, a.Body)
	}
	return v
}

func (r replica) get(path string) answer { return send(r.c.Ctx, http.MethodGet, r.URL+path, nil) }

func (r replica) post(path string, body any, headers ...string) answer {
	return send(r.c.Ctx, http.MethodPost, r.URL+path, body, headers...)
}

// begin starts a run, and returns its id.
func (r replica) begin(body object) string {
	r.c.T.Helper()
	return decoded[view.Run](r.c.T, r.post("/v1/runs", body)).ID
}

func (r replica) ask(task string) string {
	r.c.T.Helper()
	return r.begin(object{"agent": "ops", "message": task})
}

func (r replica) show(id string) view.Run {
	r.c.T.Helper()
	return decoded[view.Run](r.c.T, r.get("/v1/runs/"+id))
}

func (r replica) ended(id string) view.Run {
	r.c.T.Helper()
	return decoded[view.Run](r.c.T, r.get("/v1/runs/"+id+"?wait=1m"))
}

// waiting returns what a run asks of a person, once it does.
func (r replica) waiting(id string) view.Wait {
	r.c.T.Helper()
	var run view.Run
	r.c.Until(id+" to ask", func() bool { run = r.show(id); return len(run.Waits) > 0 || run.Status.Over() || run.ID == "" })
	if len(run.Waits) == 0 {
		r.c.T.Fatalf("it asked nothing: %+v", run)
	}
	return run.Waits[0]
}

func (r replica) choose(w view.Wait, choice string) answer {
	return r.post("/v1/approvals/"+w.ID, object{"choice": choice})
}

func (r replica) approve(id string) {
	r.c.T.Helper()
	decoded[object](r.c.T, r.choose(r.waiting(id), "approve"))
}

// runs lists every run, newest first.
func (r replica) runs() (all []view.Summary) {
	r.c.T.Helper()
	for before, more := "", true; more; more = before != "" {
		page := decoded[view.Page](r.c.T, r.get("/v1/runs?limit=500&before="+before))
		all, before = append(all, page.Runs...), page.Next
	}
	return all
}

// outlast lets time pass, where a fault's length is what is being tested.
func outlast(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func holds(t testing.TB, got any, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if text := fmt.Sprint(got); !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
