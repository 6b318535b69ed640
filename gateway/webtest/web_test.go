// Package webtest drives a whole gateway over HTTP: its API, AG-UI, console and telemetry.
package webtest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tutti/tutti/gateway"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/team"
)

// The team's one tool is this program.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "deploy" {
		log, err := os.OpenFile("deployed", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			panic(err)
		}
		fmt.Fprintln(io.MultiWriter(log, os.Stdout), "deployed", os.Args[2])
		return
	}
	os.Exit(m.Run())
}

type site struct {
	testing.TB
	*gateway.Gateway
	url, dir string
	env      map[string]string
	// more is added to the team's file.
	more string
}

func token(person string) string { return "token-of-" + person }

func serve(t testing.TB) *site { return serveIn(t, t.TempDir(), "") }

func serveIn(t testing.TB, dir, more string) *site {
	s := &site{TB: t, dir: dir, more: more, env: map[string]string{"SELF": must(os.Executable())}}
	for _, name := range []string{"ana", "ben", "cleo", "dev", "hook"} {
		s.env[strings.ToUpper(name)] = token(name)
	}
	check(os.WriteFile(filepath.Join(dir, "rules.yaml"), must(os.ReadFile("testdata/rules.yaml")), 0o600))
	s.Gateway = must(gateway.Open(s.team(), gateway.Options{Server: true, Log: t.Output(), LogLevel: "error"}))
	s.url = "http://" + s.Addr().String()
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- s.Serve(ctx) }()
	t.Cleanup(func() {
		stop()
		check(<-served)
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		check(s.Close(ctx))
	})
	return s
}

func (s *site) team() *team.Team {
	return must(team.Parse(append(must(os.ReadFile("testdata/tutti.yaml")), s.more...), team.Source{Name: "tutti.yaml", Dir: s.dir, Getenv: func(name string) (string, bool) {
		value, ok := s.env[name]
		return value, ok
	}}))
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from %s", part, text)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

var client = &http.Client{Timeout: time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

type response struct {
	status int
	header http.Header
	body   io.ReadCloser
}

// open makes a request such as "GET /v1/runs", with headers as names and values.
func (s *site) open(person, request, body string, headers ...string) response {
	method, path, _ := strings.Cut(request, " ")
	req := must(http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(body)))
	if person != "" {
		req.Header.Set("Authorization", "Bearer "+token(person))
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := client.Do(req) //nolint:bodyclose // Reading it closes it.
	check(err)
	return response{res.StatusCode, res.Header, res.Body}
}

func (r response) text() string {
	defer r.body.Close()
	return string(must(io.ReadAll(r.body)))
}

func (s *site) expect(status int, person, request, body string, headers ...string) string {
	s.Helper()
	res := s.open(person, request, body, headers...)
	text := res.text()
	if res.status != status {
		s.Fatalf("%s as %q: status %d, want %d: %s", request, person, res.status, status, text)
	}
	return text
}

func decode[T any](text string) (v T) {
	check(json.Unmarshal([]byte(text), &v))
	return v
}

func (s *site) start(person, body string) string {
	s.Helper()
	return decode[view.Run](s.expect(http.StatusAccepted, person, "POST /v1/runs", body)).ID
}

func (s *site) ended(id string) view.Run {
	s.Helper()
	return decode[view.Run](s.expect(http.StatusOK, "ana", "GET /v1/runs/"+id+"?wait=30s", ""))
}

func (s *site) waiting(id string) view.Wait {
	s.Helper()
	for e, err := range s.Operator().Events(s.Context(), id, 0) {
		if check(err); e.Type == view.RunStalled {
			return e.Run.Waits[0]
		}
	}
	s.Fatal("the run ended without waiting:", s.ended(id).Error)
	return view.Wait{}
}

func (s *site) deployed() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "deployed")) // There is none before the first.
	return string(log)
}

type frame struct{ id, name, data string }

func (r response) frames() iter.Seq[frame] {
	return func(yield func(frame) bool) {
		defer r.body.Close()
		var f frame
		for lines := bufio.NewScanner(r.body); lines.Scan(); {
			switch field, value, _ := strings.Cut(lines.Text(), ": "); field {
			case "id":
				f.id = value
			case "event":
				f.name = value
			case "data":
				f.data = value
			case "":
				if f.data != "" && !yield(f) {
					return
				}
				f = frame{}
			}
		}
	}
}

const release = `{"pipeline": "release", "vars": {"version": "1.2"}}`

func freeAddress() string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}
