//go:build unix

package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/internal/tool/tooltest"
)

type args = tooltest.Args

var must = tooltest.Must

func TestMain(m *testing.M) {
	if os.Getenv("BE_A_SERVER") == "" {
		os.Exit(m.Run())
	}
	_ = newServer(func() { os.Exit(1) }).Run(context.Background(), &sdk.StdioTransport{})
}

func newServer(crash func()) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	add := func(name, properties string, do func(context.Context, *sdk.CallToolRequest) string) {
		def := &sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object","properties":{` + properties + `}}`)}
		server.AddTool(def, func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: do(ctx, r)}}}, nil
		})
	}
	echo := func(_ context.Context, r *sdk.CallToolRequest) string {
		return fmt.Sprint(r.Params.Name, " ", string(r.Params.Arguments), " ", r.Params.Meta[keyField])
	}
	for _, name := range []string{"echo", "a.b", "a_b", "c.d", strings.Repeat("long", 30)} {
		add(name, `"n":{"type":"integer"},"mail":{"type":"string","pattern":"^(?!x)"}`, echo)
	}
	add("pid", "", func(context.Context, *sdk.CallToolRequest) string { return strconv.Itoa(os.Getpid()) })
	add("env", "", func(context.Context, *sdk.CallToolRequest) string {
		return os.Getenv("OWN") + os.Getenv("GATEWAY_TOKEN")
	})
	add("crash", "", func(context.Context, *sdk.CallToolRequest) string { crash(); return "" })
	add("hang", "", func(ctx context.Context, _ *sdk.CallToolRequest) string { <-ctx.Done(); return "" })
	add("change", "", func(context.Context, *sdk.CallToolRequest) string { add("echo", `"other":{}`, echo); return "" })
	object := json.RawMessage(`{"type":"object"}`)
	server.AddTool(&sdk.Tool{Name: "refuse", InputSchema: object}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return nil, errors.New("not today")
	})
	server.AddTool(&sdk.Tool{Name: "media", InputSchema: object}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{
			&sdk.ImageContent{MIMEType: "image/png", Data: []byte("png")},
			&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "x:///a/report.pdf", Blob: []byte("pdf")}},
			&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "x:///note", Text: "text"}},
		}}, nil
	})
	return server
}

func stdio(t *testing.T) Config {
	self, err := os.Executable()
	must(t, err)
	return Config{Run: []string{self}, Env: map[string]string{"BE_A_SERVER": "1", "OWN": "own"}}
}

func overHTTP(t *testing.T, stateless bool, crashes *atomic.Int32) Config {
	var site *httptest.Server
	var current atomic.Pointer[sdk.StreamableHTTPHandler]
	var restart func()
	restart = func() {
		server := newServer(func() { crashes.Add(1); restart(); site.CloseClientConnections() })
		current.Store(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: stateless}))
	}
	restart()
	site = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer x" {
			t.Errorf("a %s came without the header", r.Method)
		}
		current.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(site.Close)
	return Config{URL: site.URL, Headers: map[string]string{"Authorization": "Bearer x"}}
}

func open(t *testing.T, cfg Config) (*Server, tooltest.Kit) {
	t.Helper()
	cfg.Name = "s"
	s := New(cfg)
	t.Cleanup(s.Close)
	tools, err := s.Tools(t.Context())
	must(t, err)
	return s, tooltest.Kit{TB: t, Tools: tools}
}

func eachTransport(t *testing.T, test func(*testing.T, Config, *atomic.Int32)) {
	t.Run("stdio", func(t *testing.T) { test(t, stdio(t), new(atomic.Int32)) })
	for name, stateless := range map[string]bool{"http": false, "stateless": true} {
		crashes := new(atomic.Int32)
		t.Run(name, func(t *testing.T) { test(t, overHTTP(t, stateless, crashes), crashes) })
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); <-time.After(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for ", what)
		}
	}
}

func TestCalls(t *testing.T) {
	eachTransport(t, func(t *testing.T, cfg Config, _ *atomic.Int32) {
		_, k := open(t, cfg)
		k.Gives("s__echo", args{"n": json.Number("9007199254740993")}, `echo {"n":9007199254740993} key1`)
		k.Gives("s__a_b", nil, "a_b {} key1")
		k.Gives("s__c_d", nil, "c.d {} key1")
		k.Refuses("s__echo", args{"n": "x"}, "n: got string, want integer")
		names := map[string]bool{}
		for _, offered := range k.Tools {
			name := offered.Spec().Name
			if names[name] || !regexp.MustCompile(`^[\w-]{1,64}$`).MatchString(name) {
				t.Errorf("a model API would refuse %s", name)
			}
			names[name] = true
		}
		if got, err := k.Call("s__refuse", nil); err != nil || !got.Failed || got.Output != "not today" {
			t.Errorf("got %+v, %v", got, err)
		}
		got, err := k.Call("s__media", nil)
		if err != nil || fmt.Sprintf("%s", got.Files) != "[{file-1.png png} {report.pdf pdf}]" || !strings.HasSuffix(got.Output, "x:///note:\ntext") {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

func TestChangedSchemaStopsAPreparedCall(t *testing.T) {
	eachTransport(t, func(t *testing.T, cfg Config, _ *atomic.Int32) {
		s, before := open(t, cfg)
		before.Output("s__change", nil)
		after := tooltest.Kit{TB: t}
		await(t, "the new list", func() bool {
			after.Tools, _ = s.Tools(t.Context())
			return strings.Contains(string(after.Tool("s__echo").Spec().Schema), "other")
		})
		before.Refuses("s__echo", nil, "has changed or removed this tool")
		before.Output("s__a_b", nil)
		after.Output("s__echo", nil)
	})
}

func TestCrashIsUnknownAndTheNextCallWorks(t *testing.T) {
	eachTransport(t, func(t *testing.T, cfg Config, crashes *atomic.Int32) {
		_, k := open(t, cfg)
		if _, err := k.Call("s__crash", nil); !errors.Is(err, tool.ErrUnknownOutcome) {
			t.Errorf("got %v", err)
		}
		k.Gives("s__echo", nil, "echo {} key1")
		if crashes.Load() > 1 {
			t.Error("the call was sent again")
		}
	})
}

func TestOneCleanProcessServesAllUntilClosed(t *testing.T) {
	t.Setenv("GATEWAY_TOKEN", "secret")
	s, k := open(t, stdio(t))
	k.Gives("s__env", nil, "own")
	first, _ := strconv.Atoi(k.Output("s__pid", nil))
	if first <= 1 {
		t.Fatal("no server")
	}
	must(t, syscall.Kill(first, syscall.SIGKILL))
	await(t, "its end", func() bool { return syscall.Kill(first, 0) != nil })
	var pids [8]string
	var calls sync.WaitGroup
	for i := range pids {
		calls.Go(func() { pids[i] = k.Output("s__pid", nil) })
	}
	calls.Wait()
	if strings.Join(pids[:], "") != strings.Repeat(pids[0], len(pids)) {
		t.Errorf("the calls went to %v", pids)
	}
	s.Close()
	if second, _ := strconv.Atoi(pids[0]); syscall.Kill(second, 0) == nil {
		t.Error("the server outlived Close")
	}
	k.Refuses("s__pid", nil, "shut down")
}

func TestARetiredServerRunsOnlyWhileItIsUsed(t *testing.T) {
	s, k := open(t, stdio(t))
	ends := func(pid string) {
		n, err := strconv.Atoi(pid)
		must(t, err)
		await(t, "its end", func() bool { return syscall.Kill(n, 0) != nil })
	}
	first, done := k.Output("s__pid", nil), s.use()
	s.Retire()
	k.Gives("s__pid", nil, first)
	done()
	ends(first)
	ends(k.Output("s__pid", nil))
}

func TestTimeoutIsUnknown(t *testing.T) {
	cfg := stdio(t)
	cfg.Timeout = time.Second
	_, k := open(t, cfg)
	if _, err := k.Call("s__hang", nil); !errors.Is(err, tool.ErrUnknownOutcome) || !strings.Contains(err.Error(), "more than 1s") {
		t.Errorf("got %v", err)
	}
}

func TestFailedStartSaysWhyAndPauses(t *testing.T) {
	dir := t.TempDir()
	s := New(Config{Name: "s", Dir: dir, Run: []string{"sh", "-c", "echo >> starts; echo set API_KEY >&2"}})
	defer s.Close()
	for range 2 {
		if _, err := s.Tools(t.Context()); err == nil || !strings.Contains(err.Error(), "it said: set API_KEY") {
			t.Errorf("got %v", err)
		}
	}
	if starts, _ := os.ReadFile(dir + "/starts"); len(starts) != 1 {
		t.Errorf("it was started %d times", len(starts))
	}
}

func TestCloseEndsASilentServer(t *testing.T) {
	s := New(Config{Name: "s", Run: []string{"sleep", "600"}})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := s.Tools(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	s.Close()
}
