package fakechat

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tutti/tutti/channels"
)

// Transcript holds what the bot has said. An address without a thread stands for
// the chat with all its threads.
type Transcript struct {
	// OnMessage, if set before the bot starts, sees each post and edit. It must
	// not call the fake.
	OnMessage func(Message)

	chats   sync.Map // of *chatLog, by chat, so that a message wakes only its own readers
	private Monitor
	notices map[string][]string
}

type chatLog struct {
	Monitor
	messages []Message
}

func (t *Transcript) log(chat string) *chatLog {
	log, ok := t.chats.Load(chat)
	if !ok {
		log, _ = t.chats.LoadOrStore(chat, new(chatLog))
	}
	return log.(*chatLog)
}

// index looks among the newest messages first, since those are the ones edited.
func (l *chatLog) index(id string) int {
	i := len(l.messages) - 1
	for i >= 0 && l.messages[i].ID != id {
		i--
	}
	return i
}

// Record adds a message or, if it has Edits, replaces the one with its id.
func (t *Transcript) Record(m Message) {
	log := t.log(m.Chat.Chat)
	log.Change(func() {
		if m.Edits == 0 {
			log.messages = append(log.messages, m)
		} else if i := log.index(m.ID); i >= 0 {
			log.messages[i] = m
		}
	})
	if t.OnMessage != nil {
		t.OnMessage(m)
	}
}

// Find returns a message by id.
func (t *Transcript) Find(chat, id string) (Message, bool) {
	log := t.log(chat)
	log.Lock()
	defer log.Unlock()
	if i := log.index(id); i >= 0 {
		return log.messages[i], true
	}
	return Message{}, false
}

// Remove deletes a message, and reports whether it was there.
func (t *Transcript) Remove(chat, id string) (found bool) {
	log := t.log(chat)
	log.Change(func() {
		if i := log.index(id); i >= 0 {
			log.messages, found = slices.Delete(log.messages, i, i+1), true
		}
	})
	return found
}

func (m Message) in(chat channels.Address) bool {
	return chat.Thread == "" || chat.Thread == m.Chat.Thread
}

// Messages lists the bot's messages in a chat, oldest first.
func (t *Transcript) Messages(chat channels.Address) []Message {
	log := t.log(chat.Chat)
	log.Lock()
	defer log.Unlock()
	return slices.DeleteFunc(slices.Clone(log.messages), func(m Message) bool { return !m.in(chat) })
}

// Wait returns the oldest of the bot's messages in a chat that matches, as soon
// as one does. Its error lists what the chat holds.
func (t *Transcript) Wait(ctx context.Context, chat channels.Address, match func(Message) bool) (found Message, err error) {
	log := t.log(chat.Chat)
	err = log.Until(ctx, func() bool {
		i := slices.IndexFunc(log.messages, func(m Message) bool { return m.in(chat) && match(m) })
		if i >= 0 {
			found = log.messages[i]
		}
		return i >= 0
	})
	if err != nil {
		var texts []string
		for _, m := range t.Messages(chat) {
			texts = append(texts, m.Text)
		}
		return found, fmt.Errorf("no such message in %s among %q: %w", chat, texts, err)
	}
	return found, nil
}

// RecordNotice adds something that only one user saw.
func (t *Transcript) RecordNotice(user, text string) {
	t.private.Change(func() {
		if t.notices == nil {
			t.notices = map[string][]string{}
		}
		t.notices[user] = append(t.notices[user], text)
	})
}

// Notices lists what only the user saw.
func (t *Transcript) Notices(user string) []string {
	t.private.Lock()
	defer t.private.Unlock()
	return slices.Clone(t.notices[user])
}

// WaitNotice returns the user's first notice that holds a text, as soon as one does.
func (t *Transcript) WaitNotice(ctx context.Context, user, containing string) (found string, err error) {
	err = t.private.Until(ctx, func() bool {
		i := slices.IndexFunc(t.notices[user], func(n string) bool { return strings.Contains(n, containing) })
		if i >= 0 {
			found = t.notices[user][i]
		}
		return i >= 0
	})
	if err != nil {
		return "", fmt.Errorf("no notice with %q among %q: %w", containing, t.Notices(user), err)
	}
	return found, nil
}
