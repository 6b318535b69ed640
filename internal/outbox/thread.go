package outbox

import (
	"context"
	"strings"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/store"
)

// AliasPrefix starts the keys that lead from a message back to its thread.
const AliasPrefix = "alias/"

// threadMark comes before the id of a thread that the platform does not know yet.
const threadMark = "~"

// Thread is the address of a thread of Tutti's own making in a chat. Whatever is
// sent there goes under its head: in a real thread where messages have those, and
// as a reply elsewhere.
func Thread(chat, id string) string {
	a := channels.ParseAddress(chat)
	a.Thread += threadMark + id
	return a.String()
}

// HeadKey is the key of the first message of such a thread.
func HeadKey(id string) string { return id + "/head" }

type alias struct {
	Thread string    `json:"thread"`
	At     time.Time `json:"at"`
}

func aliasKey(chat channels.Address, messageID string) string {
	return AliasPrefix + chat.Channel + ":" + strings.TrimPrefix(chat.Chat, "@") + " " + messageID
}

// ThreadOf returns the address of the thread that a message belongs to, or "".
func (o *Outbox) ThreadOf(ctx context.Context, chat channels.Address, messageID string) (string, error) {
	var a alias
	_, err := store.Load(ctx, o.Store, aliasKey(chat, messageID), &a)
	return a.Thread, err
}

// place turns the lane's address into one that the platform knows.
func (a *attempt) place(sender Sender, m *channels.Message) (to channels.Address, err error) {
	to = channels.ParseAddress(a.to)
	thread, id, made := strings.Cut(to.Thread, threadMark)
	if to.Thread = thread; !made || a.key == HeadKey(id) {
		return to, nil
	}
	var head sent
	if _, err := store.Load(a.ctx, a.Store, SentPrefix+HeadKey(id), &head); err != nil || len(head.Parts) == 0 {
		return to, err
	}
	if threader, ok := sender.(channels.Threader); ok && thread == "" {
		to = threader.ThreadOn(to, head.Parts[0].ID)
	} else if m.ReplyTo == "" {
		m.ReplyTo = head.Parts[0].ID
	}
	return to, nil
}

// note stores what was sent.
func (a *attempt) note(tx *store.Tx) {
	tx.Save(SentPrefix+a.key, a.sent)
	if a.inThread() {
		for _, p := range a.sent.Parts {
			tx.Save(aliasKey(channels.ParseAddress(a.to), p.ID), alias{Thread: a.to, At: time.Now()})
		}
	}
}

func (a *attempt) inThread() bool { return strings.Contains(a.to, threadMark) }
