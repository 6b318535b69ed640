package telegram

import (
	"cmp"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
)

// These types hold only what Tutti reads. The library's models refuse a whole
// update over one kind of content that they do not know.
type (
	update struct {
		ID      int64     `json:"update_id"`
		Message *message  `json:"message"`
		Press   *callback `json:"callback_query"`
	}
	callback struct {
		ID      string   `json:"id"`
		From    user     `json:"from"`
		Message *message `json:"message"`
		Data    string   `json:"data"`
	}
	message struct {
		ID         int       `json:"message_id"`
		Thread     int       `json:"message_thread_id"`
		InTopic    bool      `json:"is_topic_message"`
		From       user      `json:"from"`
		SenderChat *chat     `json:"sender_chat"`
		Chat       chat      `json:"chat"`
		ReplyTo    *message  `json:"reply_to_message"`
		OpensTopic *struct{} `json:"forum_topic_created"`
		MovedTo    int64     `json:"migrate_to_chat_id"`
		Album      string    `json:"media_group_id"`

		Text            string   `json:"text"`
		Entities        []entity `json:"entities"`
		Caption         string   `json:"caption"`
		CaptionEntities []entity `json:"caption_entities"`

		Photo    []file `json:"photo"`
		Document *file  `json:"document"`
		Audio    *file  `json:"audio"`
		Voice    *file  `json:"voice"`
		Video    *file  `json:"video"`
	}
	user struct {
		ID        int64  `json:"id"`
		IsBot     bool   `json:"is_bot"`
		FirstName string `json:"first_name"`
		LastName  string `json:"last_name"`
		Username  string `json:"username"`
	}
	chat struct {
		ID    int64  `json:"id"`
		Type  string `json:"type"`
		Title string `json:"title"`
	}
	entity struct {
		Type   string `json:"type"`
		Offset int    `json:"offset"`
		Length int    `json:"length"`
		URL    string `json:"url"`
	}
	file struct {
		ID   string `json:"file_id"`
		Name string `json:"file_name"`
		MIME string `json:"mime_type"`
		Size int64  `json:"file_size"`
	}
)

func (u update) chat() int64 {
	switch {
	case u.Message != nil:
		return u.Message.Chat.ID
	case u.Press != nil && u.Press.Message != nil:
		return u.Press.Message.Chat.ID
	}
	return 0
}

func (u user) person() channels.User {
	return channels.User{ID: strconv.FormatInt(u.ID, 10), Name: strings.TrimSpace(u.FirstName + " " + u.LastName)}
}

func address(chat int64) channels.Address {
	return channels.Address{Channel: name, Chat: strconv.FormatInt(chat, 10)}
}

// address ignores the thread id of a mere chain of replies.
func (m *message) address() channels.Address {
	to := address(m.Chat.ID)
	if m.InTopic {
		to.Thread = strconv.Itoa(m.Thread)
	}
	return to
}

// inbound translates a message, and reports whether the sink should have it.
func (l *listener) inbound(m *message) (channels.Inbound, bool) {
	// Anonymous admins and linked channels all share one placeholder as their sender.
	if m.From.ID == 0 || m.From.IsBot || m.SenderChat != nil {
		return channels.Inbound{}, false
	}
	in := channels.Inbound{
		Chat: m.address(), MessageID: strconv.Itoa(m.ID), From: m.From.person(), Files: m.files(),
		Direct: m.Chat.Type == "private", InThread: m.InTopic, ReplyTo: l.quote(m.ReplyTo), Album: m.Album,
	}
	in.ID = in.Chat.Chat + ":" + in.MessageID
	text, mentioned := m.read(l.username)
	if text == "" && !mentioned && len(in.Files) == 0 {
		return in, false
	}
	text, ours, others := l.command(text)
	in.Text = text
	in.Addressed = in.Direct || mentioned || ours || in.ReplyTo != nil && in.ReplyTo.Own
	if m.Album != "" && in.Addressed {
		l.albums.Put(m.Album, true)
	} else if m.Album != "" {
		in.Addressed, _ = l.albums.Get(m.Album, time.Hour) // only one picture bears the caption
	}
	return in, !others && (in.Addressed || in.InThread)
}

// command drops the bot's name from "/name@bot", and reports whose command it is.
func (l *listener) command(text string) (plain string, ours, others bool) {
	if !strings.HasPrefix(text, "/") {
		return text, false, false
	}
	word, rest := adapter.FirstWord(text)
	command, target, named := strings.Cut(word[1:], "@")
	if strings.Contains(word[1:], "/") {
		return text, false, false // a path
	}
	if named && !strings.EqualFold(target, l.username) {
		return text, false, true
	}
	_, known := adapter.FindCommand(l.cfg.Commands, command)
	if command == "start" && !known {
		return "/help", named, false // what Telegram's Start button sends
	}
	return "/" + command + rest, named || known, false
}

// read returns the text or caption without mentions of the bot, and with the
// addresses that links hide.
func (m *message) read(bot string) (text string, mentioned bool) {
	text, entities := m.Text, m.Entities
	if text == "" {
		text, entities = m.Caption, m.CaptionEntities
	}
	if len(entities) == 0 {
		return strings.TrimSpace(text), false
	}
	units, done := utf16.Encode([]rune(text)), 0
	between := func(from, to int) string { return string(utf16.Decode(units[from:to])) }
	var b strings.Builder
	for _, e := range entities {
		end := e.Offset + e.Length
		switch {
		case e.Offset < done || end < e.Offset || end > len(units):
		case e.Type == "text_link":
			b.WriteString(between(done, end) + " (" + e.URL + ")")
			done = end
		case e.Type == "mention" && strings.EqualFold(between(e.Offset, end), "@"+bot):
			b.WriteString(strings.TrimSuffix(between(done, e.Offset), " "))
			done, mentioned = end, true
		}
	}
	return strings.TrimSpace(b.String() + between(done, len(units))), mentioned
}

// quote skips a topic's opening, to which Telegram says that its messages reply.
func (l *listener) quote(m *message) *channels.Quote {
	if m == nil || m.OpensTopic != nil {
		return nil
	}
	q := &channels.Quote{MessageID: strconv.Itoa(m.ID), From: m.From.person(), Own: m.From.ID == l.id}
	if m.SenderChat != nil {
		q.From = channels.User{Name: m.SenderChat.Title}
	}
	q.Text, _ = m.read(l.username)
	return q
}

func (m *message) files() (files []channels.Attachment) {
	add := func(f *file, name, mime string) {
		if f != nil {
			files = append(files, channels.Attachment{Name: cmp.Or(f.Name, name), MIME: cmp.Or(f.MIME, mime), Size: f.Size, Ref: f.ID})
		}
	}
	if n := len(m.Photo); n > 0 {
		add(&m.Photo[n-1], "photo-"+strconv.Itoa(m.ID)+".jpg", "image/jpeg") // the largest size
	}
	add(m.Document, "document", "")
	add(m.Audio, "audio.mp3", "audio/mpeg")
	add(m.Voice, "voice.ogg", "audio/ogg")
	add(m.Video, "video.mp4", "video/mp4")
	return files
}
