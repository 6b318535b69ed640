//go:build linux

package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tutti/tutti/internal/fake/fakechat"
	"github.com/tutti/tutti/internal/fake/fakediscord"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/fake/fakeslack"
	"github.com/tutti/tutti/internal/fake/faketelegram"
	"github.com/tutti/tutti/internal/rig"
	"github.com/tutti/tutti/internal/store/redis/redistest"
)

const (
	chats = 64
	// end closes every reply, so that a draft is not taken for one.
	end = "The end."
)

// instant answers at once, in so many chunks. It plans two agents in parallel.
func instant(chunks int) fakemodel.Handler {
	reply := fakemodel.Text(append(slices.Repeat([]string{"word "}, chunks-1), end)...)
	return func(_ context.Context, req *fakemodel.Request) fakemodel.Reply {
		if len(req.Schema) > 0 {
			return rig.Plan("parallel", "ops", "writer")
		}
		return reply
	}
}

// crowd is people who each talk to the bot in a chat of their own.
type crowd struct {
	*rig.Rig
	rooms   []rig.Room
	replied sync.Map // of chan struct{}, by chat
	gaveUp  sync.Once
	// heard, if set, sees every post and edit.
	heard func(fakechat.Message)
}

func newCrowd(b *testing.B, handler fakemodel.Handler, platform string, size int) *crowd {
	c := &crowd{Rig: newRig(b, handler, platform)}
	var transcript *fakechat.Transcript
	switch p := c.Chats[0].(type) {
	case *faketelegram.Server:
		transcript = &p.Transcript
	case *fakeslack.Server:
		transcript = &p.Transcript
	case *fakediscord.Server:
		transcript = &p.Transcript
	}
	transcript.OnMessage = func(m fakechat.Message) {
		if c.heard != nil {
			c.heard(m)
		}
		if replied, ok := c.replied.Load(m.Chat.Chat); ok && strings.HasSuffix(m.Text, end) {
			replied.(chan struct{}) <- struct{}{}
		}
	}
	for i := range size {
		c.rooms = append(c.rooms, c.Direct(0, fmt.Sprint("p", i)))
		c.replied.Store(c.rooms[i].Address.Chat, make(chan struct{}, 1))
	}
	return c
}

func (c *crowd) configure(more string) {
	people := "people:"
	for i := range c.rooms {
		people += fmt.Sprintf("\n  p%d: {%s: %q, roles: member}", i, c.Chats[0].Name(), c.Chats[0].User(fmt.Sprint("p", i)))
	}
	if !strings.Contains(more, "specialists:") {
		more += "\nspecialists: [{id: ops, soul: You operate.}, {id: writer, soul: You write.}]"
	}
	c.Configure(people + "\n" + more)
}

func (c *crowd) say(person int, text string) { c.rooms[person].Say(fmt.Sprint("p", person), text) }

func (c *crowd) await(person int) {
	replied, _ := c.replied.Load(c.rooms[person].Address.Chat)
	select {
	case <-replied.(chan struct{}):
	case <-c.Ctx.Done():
		c.gaveUp.Do(func() { c.T.Error("no reply came") })
	}
}

// talk sends count messages from chats of the people from first on, so many at a
// time, and checks that each took so many model calls.
func (c *crowd) talk(p *os.Process, first, count, atOnce, calls int, prefix string) load {
	before := c.Model.Count()
	var busy [chats]sync.Mutex
	l := drive(p, count, atOnce, func(_, i int) {
		busy[i%chats].Lock()
		defer busy[i%chats].Unlock()
		c.say(first+i%chats, fmt.Sprintf("%srequest %d of %d", prefix, i, first))
		c.await(first + i%chats)
	})
	if made := c.Model.Count() - before; made != count*calls {
		c.T.Fatalf("%d messages made %d model calls", count, made)
	}
	return l
}

// contender starts a bot for the crowd. With streams, answers must stream.
type contender func(c *crowd, streams bool) *os.Process

func tutti(c *crowd, _ bool) *os.Process {
	c.configure("")
	s := c.Restart()
	c.T.Cleanup(s.Stop)
	return s.Process
}

func tuttiOnRedis(c *crowd, streams bool) *os.Process {
	c.Store = redistest.Start(c.T).URL
	return tutti(c, streams)
}

func peer(c *crowd, streams bool) *os.Process {
	bot, _ := filepath.Abs("peer/bot.ts")
	if _, err := os.Stat("peer/node_modules"); err != nil {
		c.T.Skip("the peer needs Node 26, and: npm install --ignore-scripts --prefix internal/bench/peer")
	}
	return c.launch(exec.Command("node", bot, faketelegram.Token, c.Chats[0].(*faketelegram.Server).URL, c.Model.URL, map[bool]string{true: "stream"}[streams]))
}

func (c *crowd) launch(cmd *exec.Cmd) *os.Process {
	cmd.Dir, cmd.Env, cmd.Stderr = c.Dir, []string{"NODE_ENV=production"}, os.Stderr
	c.Must(cmd.Start())
	c.T.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd.Process
}

func beside(b *testing.B, measure func(*testing.B, contender)) {
	b.Run("tutti", func(b *testing.B) { measure(b, tutti) })
	b.Run("peer", func(b *testing.B) { measure(b, peer) })
}

// Each phase has its own chats, and so histories of up to 30 exchanges.
func measureTeam(b *testing.B, start contender, platform string) {
	c := newCrowd(b, instant(1), platform, 3*chats)
	p := start(c, false)
	c.talk(p, 0, 5*chats, chats, 4, "")
	many := c.talk(p, chats, 30*chats, chats, 4, "")
	b.ReportMetric(many.cpuEach(), "cpu-ms/message")
	b.ReportMetric(many.perSecond(), "messages/s")
	b.ReportMetric(memory(p, "VmHWM"), "peak-MB")
	b.ReportMetric(c.talk(p, 2*chats, 8*chats, 1, 4, "").quantile(0.5), "median-ms-alone")
}

func BenchmarkTeam(b *testing.B) {
	beside(b, func(b *testing.B, start contender) { measureTeam(b, start, "telegram") })
	b.Run("floor", func(b *testing.B) { measureTeam(b, floor, "telegram") })
	b.Run("tutti-redis", func(b *testing.B) { measureTeam(b, tuttiOnRedis, "telegram") })
	b.Run("tutti-slack", func(b *testing.B) { measureTeam(b, tutti, "slack") })
	b.Run("tutti-discord", func(b *testing.B) { measureTeam(b, tutti, "discord") })
}

func BenchmarkOneAgent(b *testing.B) {
	beside(b, func(b *testing.B, start contender) {
		c := newCrowd(b, instant(1), "telegram", 2*chats)
		p := start(c, false)
		c.talk(p, 0, 5*chats, chats, 1, "@writer ")
		b.ReportMetric(c.talk(p, chats, 30*chats, chats, 1, "@writer ").cpuEach(), "cpu-ms/message")
	})
}

func BenchmarkStreaming(b *testing.B) {
	beside(b, func(b *testing.B, start contender) {
		c := newCrowd(b, instant(300), "telegram", chats)
		// The histories fit whole, so that neither bot summarises.
		c.Context = 200_000
		p := start(c, true)
		c.talk(p, 0, 40*chats, 16, 1, "@writer ")
		b.ReportMetric(c.talk(p, 0, 5*chats, 16, 1, "@writer more ").cpuEach(), "cpu-ms/message")
	})
}

func BenchmarkStart(b *testing.B) {
	beside(b, func(b *testing.B, start contender) {
		var times []time.Duration
		for range 9 {
			c := newCrowd(b, instant(1), "telegram", 1)
			c.say(0, "@writer hello")
			began := time.Now()
			start(c, false)
			c.await(0)
			times = append(times, time.Since(began))
		}
		slices.Sort(times)
		b.ReportMetric(ms(times[len(times)/2]), "ms-to-first-reply")
	})
}

// The model takes 500 ms for each of three calls in a row, and 500 more after the reply's first words.
func BenchmarkSlowModel(b *testing.B) {
	const delay = 500 * time.Millisecond
	var mu sync.Mutex
	var written, read time.Time
	c := newCrowd(b, func(ctx context.Context, req *fakemodel.Request) fakemodel.Reply {
		time.Sleep(delay)
		if rig.Who(req) != "lead" {
			return instant(1)(ctx, req)
		}
		return fakemodel.Reply{Chunks: []string{"First words. ", end}, BeforeChunk: func(i int) {
			if i == 1 {
				mu.Lock()
				written = time.Now()
				mu.Unlock()
				time.Sleep(delay)
			}
		}}
	}, "telegram", chats)
	var lags []time.Duration
	c.heard = func(m fakechat.Message) {
		mu.Lock()
		defer mu.Unlock()
		if strings.HasPrefix(m.Text, "First words") && read.Before(written) {
			read = time.Now()
			lags = append(lags, read.Sub(written))
		}
	}
	l := c.talk(tutti(c, true), 0, 7, 1, 4, "")
	slices.Sort(lags)
	b.ReportMetric(l.quantile(0.5)/ms(4*delay), "x-critical-path")
	b.ReportMetric(ms(lags[len(lags)/2]), "ms-to-first-words")
}

// Ten times the usual team and schedule should cost little more than the longer prompt.
func BenchmarkLargeTeam(b *testing.B) {
	c := newCrowd(b, instant(1), "telegram", chats)
	config := "specialists:\n  - {id: ops, soul: You operate.}\n  - {id: writer, soul: You write.}"
	for i := range 100 {
		config += fmt.Sprintf("\n  - {id: agent%d, soul: You know all about subject number %[1]d., capabilities: [one, two, three]}", i)
	}
	config += "\ncron:"
	for i := range 1000 {
		config += fmt.Sprintf("\n  job%d: {schedule: 0 8 29 2 *, message: report, notify: 'telegram:1'}", i)
	}
	c.configure(config)
	b.ReportMetric(c.talk(c.Restart().Process, 0, 30*chats, chats, 4, "").cpuEach(), "cpu-ms/message")
}
