//go:build linux

// Package soak tries to break the built binary with faults and floods.
package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakechat"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const chatsEach = 4

// soak is a gateway with people on every platform, a route that deploys, and an approver.
type soak struct {
	*rig.Rig
	url    string
	server *rig.Server
	faulty atomic.Bool // the model fails now and then

	mu     sync.Mutex
	random *rand.Rand
	sent   int
	// accepted holds the run of each version, and unsure those whose outcome a person was asked for.
	accepted map[string]string
	unsure   map[string]bool
	refused  map[string]bool
}

func newSoak(t *testing.T) *soak {
	if os.Getenv("TUTTI_TEST_CHAOS") == "" {
		t.Skip("set TUTTI_TEST_CHAOS=1: it takes a minute")
	}
	s := &soak{random: rand.New(rand.NewPCG(1, 2)), accepted: map[string]string{}, unsure: map[string]bool{}, refused: map[string]bool{}}
	s.Rig = rig.NewPatient(t, 4*time.Minute, s.answer, rig.Platforms...)
	address := s.FreeAddress()
	s.url = "http://" + address
	s.Configure(fmt.Sprintf(`
listen: %s
models: {default: {provider: openai-compatible, model: m, base_url: %q, timeout: 3s, retries: 20}}
tools:
  deploy: {run: [sh, -c, 'echo "$1" >> ran; sleep 0.05', --, "{v}"], params: {v: string}, approval: {from: ana}}
pipelines:
  release: [{agent: writer, task: "Notes for {v}"}, {tool: deploy, args: {v: "{v}"}}]
webhooks: [{path: /push, verify: bearer, secret: %s, pipeline: release, vars: {v: body.v}}]
`, address, s.Model.URL, rig.Secret))
	return s
}

func (s *soak) roll(n int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.IntN(n)
}

func (s *soak) answer(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
	failures := []fakemodel.Reply{
		{Status: http.StatusTooManyRequests, RetryAfter: time.Second}, {Status: http.StatusBadGateway},
		{Chunks: []string{"Half an"}, Cut: true}, {Chunks: []string{"Half an"}, Drop: true},
		{Chunks: []string{"Half", " an"}, BeforeChunk: func(i int) {
			if i > 0 {
				<-ctx.Done()
			}
		}},
	}
	if i := s.roll(60); s.faulty.Load() && i < len(failures) {
		return failures[i]
	}
	if rig.Who(req) == "classifier" {
		return rig.Plan("parallel", "ops", "writer")
	}
	_, request, _ := strings.Cut(req.LastText(), "<request")
	_, request, _ = strings.Cut(request, "\n")
	request, _, _ = strings.Cut(request, "\n")
	return fakemodel.Text("Answered ", request, ".")
}

func (s *soak) next() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent++
	return fmt.Sprint("n", s.sent)
}

// talk sends a message, and waits for its answer or its refusal in words.
func (s *soak) talk(room rig.Room) {
	text := s.next()
	said := room.Platform.Say(fakechat.Post{Chat: room.Address, From: room.Platform.User("ben"), Text: text, Mention: true})
	room.At(said.Chat).Wait(func(m fakechat.Message) bool {
		refused := strings.HasPrefix(m.Text, "I can't take this now") && (m.ReplyTo == said.ID || said.Chat.Thread != "")
		s.mu.Lock()
		defer s.mu.Unlock()
		s.refused[text] = refused
		return refused || m.Text == "Answered "+text+"."
	})
}

// push retries, as a sender does, until the delivery is acknowledged.
func (s *soak) push() {
	version := s.next()
	s.Until("the delivery of "+version, func() bool {
		a, _ := s.Try(http.MethodPost, s.url+"/push", `{"v": "`+version+`"}`, "Authorization", "Bearer "+rig.Secret, "Idempotency-Key", version)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.accepted[version] = a.ID
		return a.Code == http.StatusAccepted
	})
	s.Until("the end of "+version, func() bool { return s.settle(version) })
}

// settle answers what a version's run waits for, and reports whether it has ended.
func (s *soak) settle(version string) bool {
	s.mu.Lock()
	id := s.accepted[version]
	s.mu.Unlock()
	var run view.Run
	a, err := s.Try(http.MethodGet, s.url+"/v1/runs/"+id+"?wait=100ms", "", rig.As("ana")...)
	if err != nil || a.Code >= 500 {
		return false
	}
	s.Must(json.Unmarshal([]byte(a.Body), &run))
	for _, wait := range run.Waits {
		choice := "approve"
		if slices.Contains(wait.Options, "done") {
			s.mu.Lock()
			choice, s.unsure[version] = "done", true
			s.mu.Unlock()
		}
		for range 2 { // A double press, which may or may not get through.
			_, _ = s.Try(http.MethodPost, s.url+"/v1/approvals/"+wait.ID, `{"choice": "`+choice+`"}`, rig.As("ana")...)
		}
	}
	if run.Status.Over() && run.Status != view.Completed {
		s.T.Errorf("the acknowledged run of %s: %s", version, a.Body)
	}
	return run.Status.Over()
}

// traffic keeps every chat and four senders busy, so many times each.
func (s *soak) traffic(times int) {
	var all sync.WaitGroup
	repeat := func(work func()) {
		all.Go(func() {
			for range times {
				work()
			}
		})
	}
	for i := range chatsEach {
		for platform := range s.Chats {
			room := s.Group(platform, fmt.Sprint("room", i))
			repeat(func() { s.talk(room) })
		}
		repeat(s.push)
	}
	all.Wait()
}

// smallDisk puts the store on a disk that can be filled, if this user may mount one.
func (s *soak) smallDisk() (dir string) {
	dir = filepath.Join(s.Dir, ".tutti")
	s.Must(os.Mkdir(dir, 0o700))
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=400m"); err != nil {
		s.T.Log("the disk will not be filled:", err)
		return ""
	}
	s.T.Cleanup(func() { s.Must(syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

func (s *soak) fill(dir string, leave int64) (empty func()) {
	file, err := os.Create(filepath.Join(dir, "filler"))
	s.Must(err)
	defer file.Close()
	for size := int64(0); ; {
		var disk syscall.Statfs_t
		s.Must(syscall.Statfs(dir, &disk))
		more := int64(disk.Bavail)*disk.Bsize - leave
		if more <= 0 {
			return func() { s.Must(os.Remove(file.Name())) }
		}
		if syscall.Fallocate(int(file.Fd()), 0, size, more) == nil { // The store may have grown meanwhile.
			size += more
		}
	}
}

// harm deals out one fault after another, until done.
func (s *soak) harm(disk string, done <-chan struct{}) (dealt map[string]int) {
	dealt = map[string]int{}
	pause := func(ms int) {
		select {
		case <-time.After(time.Duration(ms) * time.Millisecond):
		case <-done:
		}
	}
	for turn := 0; ; turn++ {
		select {
		case <-done:
			return dealt
		case <-s.Ctx.Done():
			s.T.FailNow()
		default:
		}
		platform := s.Chats[s.roll(len(s.Chats))]
		kind := []string{"kill", "429", "full disk", "5xx", "kill", "lost answer", "stall", "low disk"}[turn%8]
		switch dealt[kind]++; kind {
		case "kill":
			s.server.Kill()
			s.server = s.Serve()
		case "429":
			platform.Inject(fakechat.Fault{Times: 2})
		case "5xx":
			platform.Inject(fakechat.Fault{Status: http.StatusBadGateway, Times: 3})
		case "lost answer":
			platform.Inject(fakechat.Fault{Drop: true})
		case "stall":
			over := make(chan struct{})
			platform.Inject(fakechat.Fault{Hold: over, Times: 2})
			pause(500)
			close(over)
		default:
			if disk != "" {
				empty := s.fill(disk, map[string]int64{"low disk": 50 << 20}[kind])
				pause(1300)
				empty()
			}
		}
		pause(200 + s.roll(600))
	}
}

func TestNothingAcknowledgedIsLost(t *testing.T) {
	s := newSoak(t)
	disk := s.smallDisk()
	s.server = s.Restart()
	s.traffic(1) // Slack and Discord read back only the chats in which the bot has talked.
	s.faulty.Store(true)
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.traffic(60)
	}()
	dealt := s.harm(disk, done)
	t.Logf("%v, over %d requests", dealt, s.sent)
	s.server.Stop()

	ran := strings.Fields(s.Read("ran"))
	if len(slices.Compact(slices.Sorted(slices.Values(ran)))) != len(ran) {
		t.Errorf("a deploy ran twice: %v", ran)
	}
	for version := range s.accepted {
		if !slices.Contains(ran, version) && !s.unsure[version] {
			t.Errorf("%s was approved, but neither ran nor was asked about", version)
		}
	}
	requests := map[string]bool{}
	for _, run := range rig.JSON[[]view.Summary](s.Rig, "runs", "-n", "5000") {
		if run.Status != view.Completed || requests[run.Title] || s.refused[run.Title] {
			t.Errorf("unfinished, run twice, or run after a refusal: %s", run)
		}
		requests[run.Title] = true
	}
	s.Exec(0, "audit", "verify")
}
