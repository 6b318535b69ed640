package outbox

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/store"
	"github.com/tutti/tutti/internal/store/sqlite"
)

const chat = "test:1"

// platform makes a part of each word. Like Discord, it answers a repeated nonce
// with the first post, even one that has been deleted.
type platform struct {
	mu     sync.Mutex
	posts  []string // by id; empty once deleted
	nonces map[string]string
	// refuse sees each text before it is posted, and may block.
	refuse func(text string) error
}

func (*platform) Pace(channels.Address) channels.Pace { return channels.Pace{} }

func (*platform) Render(m channels.Message) (parts []channels.Part) {
	for word := range strings.FieldsSeq(m.Text) {
		parts = append(parts, channels.Part{Text: word})
	}
	return parts
}

func (p *platform) Send(_ context.Context, _ channels.Address, part channels.Part, nonce string) (string, error) {
	if err := p.refuse(part.Text); err != nil {
		return "", err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.nonces[nonce] == "" {
		p.nonces[nonce] = strconv.Itoa(len(p.posts))
		p.posts = append(p.posts, part.Text)
	}
	return p.nonces[nonce], nil
}

func (p *platform) Edit(_ context.Context, _ channels.Address, id string, part channels.Part) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	i, _ := strconv.Atoi(id)
	if p.posts[i] == "" {
		return &channels.SendError{Reason: "unknown message", Gone: true}
	}
	p.posts[i] = part.Text
	return nil
}

func (p *platform) Delete(ctx context.Context, to channels.Address, id string) error {
	_ = p.Edit(ctx, to, id, channels.Part{}) // One that is gone already is no error.
	return nil
}

type fixture struct {
	*Outbox
	platform
	t *testing.T
}

func inBubble(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t}
		f.nonces, f.refuse = map[string]string{}, func(string) error { return nil }
		db, err := sqlite.Open(t.TempDir(), sqlite.Options{Poll: time.Hour})
		f.must(err)
		defer db.Close()
		f.start(db)
		defer f.abort()
		test(f)
	})
}

func (f *fixture) start(db store.Store) {
	f.Outbox = New(Options{Store: db, Sender: func(string) Sender { return &f.platform }, Failed: func(*store.Tx, Failure) {}})
	synctest.Wait()
}

func (f *fixture) abort() {
	ctx, cancel := context.WithCancel(f.t.Context())
	cancel()
	f.Stop(ctx)
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) post(key, text string) {
	f.t.Helper()
	tx := store.Begin(f.t.Context(), f.Store)
	f.Post(tx, Delivery{To: chat, Key: key, Message: channels.Message{Text: text}})
	f.must(tx.Commit())
	synctest.Wait()
}

func (f *fixture) expect(shown string, failed int) {
	f.t.Helper()
	synctest.Wait()
	failures, err := f.Failures(f.t.Context(), "", 0)
	f.must(err)
	f.platform.mu.Lock()
	defer f.platform.mu.Unlock()
	if got := strings.Fields(strings.Join(f.posts, " ")); !slices.Equal(got, strings.Fields(shown)) || len(failures) != failed {
		f.t.Errorf("the chat shows %q with the failures %+v, want %q with %d", got, failures, shown, failed)
	}
}

// refusing refuses one text.
func refusing(text string, err error) func(string) error {
	return func(posted string) error {
		if posted == text {
			return err
		}
		return nil
	}
}

func TestARestartCarriesOnAfterWhatWasSent(t *testing.T) {
	inBubble(t, func(f *fixture) {
		release := make(chan struct{})
		f.refuse = func(text string) error {
			<-release
			return refusing("two", errors.New("no answer"))(text)
		}
		f.post("r/1", "one")
		f.post("r/2", "two") // It comes while the first, alone in its stream, is on its way.
		close(release)
		f.expect("one", 0)
		f.abort()
		f.must(f.Store.Commit(f.t.Context(), &store.Batch{
			Puts:  []store.Put{{Key: SentPrefix + "r/1", Version: store.Any}}, // Only the cursor may prevent a repeat.
			Tasks: []*store.Task{{Op: store.Wake, Queue: queue, ID: chat}},
		}))
		f.nonces, f.refuse = map[string]string{}, refusing("", nil)
		f.start(f.Store)
		f.expect("one two", 0)
		if left, err := f.Store.Range(f.t.Context(), store.Range{Prefix: cursorPrefix}); err != nil || len(left) > 0 {
			f.t.Errorf("cursors were left: %v, %v", left, err)
		}
	})
}

func TestAnEndlessRateLimitIsGivenUp(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.refuse = refusing("limited", &channels.SendError{Reason: "slow down", RetryAfter: time.Hour})
		f.post("r/1", "limited")
		f.post("r/2", "behind")
		synctest.Sleep(giveUpAfter - time.Minute)
		f.expect("", 0)
		synctest.Sleep(2 * time.Hour)
		f.expect("behind", 1)
	})
}

func TestAMessageMayShrinkAndGrowAgain(t *testing.T) {
	inBubble(t, func(f *fixture) {
		for _, text := range []string{"a b", "c", "a b", "f", "g h"} {
			f.post("r/reply", text)
			f.expect(text, 0)
		}
	})
}

func TestResendingPutsNoOldVersionOverANewOne(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.refuse = refusing("firing", &channels.SendError{Reason: "not in the channel"})
		f.post("r/head", "firing")
		f.expect("", 1)
		f.post("r/head", "resolved")
		_, err := f.Settle(f.t.Context(), "", true)
		f.must(err)
		f.expect("resolved", 0)
	})
}
