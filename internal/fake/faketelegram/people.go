package faketelegram

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/fake/fakechat"
)

var (
	theBot     = user{ID: BotID, IsBot: true, FirstName: "Tutti", Username: BotName}
	markedForm = regexp.MustCompile(`^/\w+(?:@\w+)?|\B@\w+`)
)

// chat is a group, or a person and their private chat.
type chat struct {
	ID    int64  `json:"id"`
	Type  string `json:"type"`
	Title string `json:"title,omitempty"`

	name     string
	lastID   int64
	said     map[int64]*message // by people
	limit    *rate.Limiter
	standing fakechat.Standing
	banned   bool
	movedTo  int64
}

type user struct {
	ID        int64  `json:"id"`
	IsBot     bool   `json:"is_bot"`
	FirstName string `json:"first_name"`
	Username  string `json:"username,omitempty"`
}

type message struct {
	ID              int64    `json:"message_id"`
	Thread          int64    `json:"message_thread_id,omitempty"`
	InTopic         bool     `json:"is_topic_message,omitempty"`
	From            user     `json:"from"`
	Chat            *chat    `json:"chat"`
	Date            int64    `json:"date"`
	Text            string   `json:"text,omitempty"`
	Entities        []object `json:"entities,omitempty"`
	Caption         string   `json:"caption,omitempty"`
	CaptionEntities []object `json:"caption_entities,omitempty"`
	ReplyTo         *message `json:"reply_to_message,omitempty"`
	Album           string   `json:"media_group_id,omitempty"`
	Photo           []object `json:"photo,omitempty"`
	Document        object   `json:"document,omitempty"`
	OpensTopic      object   `json:"forum_topic_created,omitempty"`
	MovedTo         int64    `json:"migrate_to_chat_id,omitempty"`
}

type press struct {
	user string
	at   time.Time
}

func (c *chat) user() user { return user{ID: c.ID, FirstName: c.name} }

func (c *chat) address() channels.Address {
	return channels.Address{Channel: "telegram", Chat: itoa(c.ID)}
}

func (c *chat) wire(m fakechat.Message) *message {
	return &message{ID: atoi(m.ID), Thread: atoi(m.Chat.Thread), InTopic: m.Chat.Thread != "", From: theBot, Chat: c, Date: time.Now().Unix(), Text: m.Text}
}

func (c *chat) add(from user, thread string) *message {
	c.lastID++
	m := &message{ID: c.lastID, Thread: atoi(thread), InTopic: thread != "", From: from, Chat: c, Date: time.Now().Unix()}
	c.said[m.ID] = m
	return m
}

func (s *Server) addChat(id, kind, name string) *chat {
	c := &chat{ID: atoi(id), Type: kind, name: name, said: map[int64]*message{}, limit: rate.NewLimiter(1, 3)}
	if kind != "private" {
		c.Title, c.limit = name, rate.NewLimiter(rate.Every(3*time.Second), 20)
	}
	s.chats[id] = c
	return c
}

// chat makes up a chat for an id that it has not seen, so a test can pick its own.
func (s *Server) chat(id string) *chat {
	if c := s.chats[id]; c != nil {
		return c
	}
	if strings.HasPrefix(id, "-") {
		return s.addChat(id, "supergroup", "group"+id)
	}
	return s.addChat(id, "private", "user"+id)
}

func (s *Server) lookUp(c *chat, id int64) *message {
	if m := c.said[id]; m != nil {
		flat := *m
		flat.ReplyTo = nil
		return &flat
	}
	if m, ok := s.Find(itoa(c.ID), itoa(id)); ok {
		return c.wire(m)
	}
	return nil
}

// named returns the id for a name, taking the first free one from first on.
func (s *Server) named(key, kind string, first, step int64) string {
	s.state.Lock()
	defer s.state.Unlock()
	for id := first; s.ids[key] == ""; id += step {
		if s.chats[itoa(id)] == nil {
			s.ids[key] = itoa(s.addChat(itoa(id), kind, key[1:]).ID)
		}
	}
	return s.ids[key]
}

// User numbers people from 1001. Each has pressed the bot's Start button.
func (s *Server) User(name string) string { return s.named("@"+name, "private", 1001, 1) }

// Group returns a supergroup. The one named "home" is HomeGroup.
func (s *Server) Group(name string) channels.Address {
	return channels.Address{Channel: s.Name(), Chat: s.named("#"+name, "supergroup", atoi(HomeGroup), -1)}
}

// Direct is a user's private chat.
func (s *Server) Direct(user string) (to channels.Address) {
	s.state.Lock()
	defer s.state.Unlock()
	return s.chat(user).address()
}

// Thread opens a forum topic.
func (s *Server) Thread(group channels.Address, user, text string) channels.Address {
	s.state.Change(func() {
		c := s.chat(group.Chat)
		group.Thread = itoa(c.lastID + 1)
		opening := c.add(s.chat(user).user(), group.Thread)
		opening.OpensTopic = object{"name": "topic"}
		s.push("message", opening)
	})
	s.Say(fakechat.Post{Chat: group, From: user, Text: text})
	return group
}

// SetStanding sets a user's status in HomeGroup.
func (s *Server) SetStanding(user string, standing fakechat.Standing) {
	s.state.Change(func() { s.chat(user).standing = standing })
}

// SetGroups does nothing: Telegram has no roles.
func (s *Server) SetGroups(string, ...string) {}

// Ban blocks the bot in a private chat, or kicks it from a group.
func (s *Server) Ban(chat channels.Address) {
	s.state.Change(func() { s.chat(chat.Chat).banned = true })
}

// Migrate gives a group a new id, as becoming a supergroup does.
func (s *Server) Migrate(group channels.Address, by string) channels.Address {
	moved := s.Group("migrated" + group.Chat)
	s.state.Change(func() {
		c := s.chat(group.Chat)
		notice := c.add(s.chat(by).user(), "")
		c.movedTo, notice.MovedTo = atoi(moved.Chat), atoi(moved.Chat)
		s.push("message", notice)
	})
	return moved
}

// WaitMenu returns the names in the command menu, once it is set.
func (s *Server) WaitMenu(ctx context.Context) (menu []string, err error) {
	err = s.state.Until(ctx, func() bool { menu = s.menu; return menu != nil })
	return menu, err
}

// Say sends several files as an album, with the text as the first one's caption.
func (s *Server) Say(p fakechat.Post) fakechat.Said {
	s.state.Lock()
	defer s.state.Unlock()
	defer s.state.Notify()
	c, from, text := s.chat(p.Chat.Chat), s.chat(p.From).user(), p.Text
	from.IsBot = p.Bot
	if p.Mention {
		text = strings.TrimSpace("@" + BotName + " " + text)
	}
	first := c.lastID + 1
	for i := range max(len(p.Files), 1) {
		m := c.add(from, p.Chat.Thread)
		if p.ReplyTo != "" {
			m.ReplyTo = s.lookUp(c, atoi(p.ReplyTo))
		} else if m.InTopic {
			m.ReplyTo = s.lookUp(c, m.Thread)
		}
		if m.ReplyTo != nil && !m.InTopic && c.Type != "private" {
			m.Thread = m.ReplyTo.ID
		}
		if len(p.Files) == 0 {
			m.Text, m.Entities = text, marked(text)
		} else if s.attach(m, p.Files[i]); i == 0 {
			m.Caption, m.CaptionEntities = text, marked(text)
		}
		if len(p.Files) > 1 {
			m.Album = fmt.Sprint(c.ID, "0", first)
		}
		if !s.opts.Privacy || c.Type == "private" || strings.HasPrefix(text, "/") || m.ReplyTo != nil && m.ReplyTo.From == theBot {
			s.push("message", m)
		}
	}
	return fakechat.Said{ID: itoa(first), Chat: p.Chat}
}

// marked finds the commands and mentions in a text.
func marked(text string) (entities []object) {
	if !strings.ContainsAny(text, "/@") {
		return nil
	}
	for _, at := range markedForm.FindAllStringIndex(text, -1) {
		kind := "mention"
		if text[at[0]] == '/' {
			kind = "bot_command"
		}
		entities = append(entities, object{"type": kind, "offset": fakechat.Length(text[:at[0]]), "length": at[1] - at[0]})
	}
	return entities
}

// attach sends a .jpg as a photo, and anything else as a document.
func (s *Server) attach(m *message, f channels.File) {
	id := fmt.Sprint("file", len(s.files))
	s.files[id] = f.Data
	file := object{"file_id": id, "file_unique_id": id, "file_size": len(f.Data)}
	if path.Ext(f.Name) == ".jpg" {
		m.Photo = []object{{"file_id": "thumbnail", "file_unique_id": "thumbnail", "file_size": 1}, file}
		return
	}
	file["file_name"], file["mime_type"] = f.Name, fakechat.MIME(f.Name)
	m.Document = file
}

// Revise edits a person's message.
func (s *Server) Revise(said fakechat.Said, text string) {
	s.state.Change(func() {
		m := s.chat(said.Chat.Chat).said[atoi(said.ID)]
		m.Text, m.Entities = text, marked(text)
		s.push("edited_message", m)
	})
}

// Command names the bot in a group, as the command menu does.
func (s *Server) Command(chat channels.Address, user, text string) channels.Address {
	if strings.HasPrefix(chat.Chat, "-") {
		name, args, _ := strings.Cut(text, " ")
		text = strings.TrimSpace(name + "@" + BotName + " " + args)
	}
	return s.Say(fakechat.Post{Chat: chat, From: user, Text: text}).Chat
}

// Press sends a callback query.
func (s *Server) Press(user string, m fakechat.Message, label string) error {
	button, ok := m.Button(label)
	if !ok {
		return fmt.Errorf("no button %q on %q", label, m.Text)
	}
	s.state.Change(func() {
		id := fmt.Sprint(time.Now().UnixMilli(), s.nextUpdate)
		s.presses[id] = press{user, time.Now()}
		s.push("callback_query", object{"id": id, "from": s.chat(user).user(), "message": s.chat(m.Chat.Chat).wire(m), "chat_instance": m.Chat.Chat, "data": button.Data})
	})
	return nil
}
