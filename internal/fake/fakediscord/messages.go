package fakediscord

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/fake/fakechat"
)

const (
	maxContent = 2000
	maxUpload  = 10 << 20

	suppressEmbeds        = 1 << 2
	ephemeral             = 1 << 6
	suppressNotifications = 1 << 12
)

var mention = regexp.MustCompile(`(?:^|[^\\])(?:<@(&?\d+)>|(@everyone|@here))`)

// room is a channel, a thread or a private chat.
type room struct {
	ID     string `json:"id"`
	Type   int    `json:"type"`
	Parent string `json:"parent_id,omitempty"`
	Guild  string `json:"guild_id,omitempty"`

	messages []*message // oldest first
	archived bool
}

const (
	textRoom   = 0
	directRoom = 1
	threadRoom = 11
)

type message struct {
	ID          string   `json:"id"`
	Room        string   `json:"channel_id"`
	Type        int      `json:"type"`
	Author      *user    `json:"author"`
	Content     string   `json:"content"`
	Mentions    []*user  `json:"mentions"`
	Attachments []object `json:"attachments"`
	Referenced  *message `json:"referenced_message,omitempty"`
}

func (c *room) address() channels.Address {
	if c.Type == threadRoom {
		return channels.Address{Channel: "discord", Chat: c.Parent, Thread: c.ID}
	}
	return channels.Address{Channel: "discord", Chat: c.ID}
}

func (c *room) find(id string) *message {
	if i, ok := slices.BinarySearchFunc(c.messages, id, func(m *message, id string) int { return cmp.Compare(m.ID, id) }); ok {
		return c.messages[i]
	}
	return nil
}

func (c *room) intent() int {
	if c.Type == directRoom {
		return directMessages
	}
	return guildMessages
}

func (s *Server) add(c *room, m *message, replyTo string, files []channels.File) *message {
	m.ID, m.Room, c.archived = s.newID(), c.ID, false
	if earlier := c.find(replyTo); earlier != nil {
		m.Type, m.Referenced = 19, new(*earlier)
		m.Referenced.Referenced = nil
	}
	for _, f := range files {
		id := s.newID()
		s.files[id] = f.Data
		m.Attachments = append(m.Attachments, object{
			"id": id, "filename": f.Name, "size": len(f.Data), "content_type": fakechat.MIME(f.Name), "url": s.URL + "/cdn/" + id + "?hm=signed-token",
		})
	}
	for _, match := range mention.FindAllStringSubmatch(m.Content, -1) {
		if u := s.users[match[1]]; u != nil {
			m.Mentions = append(m.Mentions, u)
		}
	}
	c.messages = append(c.messages, m)
	s.dispatch(c.intent()|messageContent, "MESSAGE_CREATE", m)
	return m
}

func (s *Server) inRoom(h func(*room, *http.Request) (any, *refusal)) handler {
	return func(r *http.Request) (any, *refusal) {
		if c := s.rooms[r.PathValue("room")]; c != nil {
			return h(c, r)
		}
		return nil, unknown(10003, "Channel")
	}
}

// draft is a message as the bot sends it.
type draft struct {
	Content string `json:"content"`
	Flags   int    `json:"flags"`
	Nonce   string `json:"nonce"`
	Enforce bool   `json:"enforce_nonce"`
	Rows    *[]struct {
		Type    int `json:"type"`
		Buttons []struct {
			Type  int     `json:"type"`
			Style int     `json:"style"`
			Label string  `json:"label"`
			ID    string  `json:"custom_id"`
			Emoji *object `json:"emoji"`
		} `json:"components"`
	} `json:"components"`
	Allowed *struct {
		Parse       []string `json:"parse"`
		Users       []string `json:"users"`
		RepliedUser bool     `json:"replied_user"`
	} `json:"allowed_mentions"`
	Reply struct {
		ID       string `json:"message_id"`
		Required *bool  `json:"fail_if_not_exists"`
	} `json:"message_reference"`

	files []channels.File
}

func readDraft(r *http.Request) (d draft, refused *refusal) {
	var body []byte
	if part, header, err := r.FormFile("files[0]"); err == nil {
		data, _ := io.ReadAll(part)
		if len(data) > maxUpload {
			return d, &refusal{http.StatusRequestEntityTooLarge, 40005, "Request entity too large"}
		}
		body, d.files = []byte(r.FormValue("payload_json")), []channels.File{{Name: header.Filename, Data: data}}
	} else {
		body, _ = io.ReadAll(r.Body)
	}
	if json.Unmarshal(body, &d) != nil {
		return d, invalid("JSON")
	}
	return d, nil
}

// read checks a draft and works out what a person would see.
func (d draft) read() (m fakechat.Message, refused *refusal) {
	switch {
	case strings.TrimSpace(d.Content) == "" && d.files == nil:
		return m, &refusal{http.StatusBadRequest, 50006, "Cannot send an empty message"}
	case fakechat.Length(d.Content) > maxContent:
		return m, invalid("content must be 2000 or fewer in length")
	case len(d.Nonce) > 25:
		return m, invalid("nonce is too long")
	case d.Rows != nil && len(*d.Rows) > 5:
		return m, invalid("too many rows")
	}
	m = readMarkdown(d.Content)
	m.Files, m.Quiet, m.Preview = d.files, d.Flags&suppressNotifications != 0, d.Flags&suppressEmbeds == 0
	for _, match := range mention.FindAllStringSubmatch(d.Content, -1) {
		who := match[1] + match[2]
		if (d.Allowed == nil || len(d.Allowed.Parse) > 0 || slices.Contains(d.Allowed.Users, who)) && !slices.Contains(m.Pinged, who) {
			m.Pinged = append(m.Pinged, who)
		}
	}
	if d.Rows == nil {
		return m, nil
	}
	for _, row := range *d.Rows {
		if row.Type != 1 || len(row.Buttons) < 1 || len(row.Buttons) > 5 {
			return m, invalid("a row holds 1 to 5 buttons")
		}
		for _, b := range row.Buttons {
			taken := slices.ContainsFunc(m.Buttons, func(other channels.Button) bool { return other.Data == b.ID })
			if b.Type != 2 || b.Style < 1 || b.Style > 4 || b.Label == "" || fakechat.Length(b.Label) > 80 || b.ID == "" || len(b.ID) > 100 || taken || b.Emoji != nil {
				return m, invalid("button")
			}
			m.Buttons = append(m.Buttons, channels.Button{Label: b.Label, Data: b.ID, Style: map[int]channels.Style{1: channels.Primary, 4: channels.Danger}[b.Style]})
		}
	}
	return m, nil
}

func (s *Server) post(c *room, r *http.Request) (any, *refusal) {
	d, refused := readDraft(r)
	if refused != nil {
		return nil, refused
	}
	seen, refused := d.read()
	switch {
	case refused != nil:
		return nil, refused
	case d.Enforce && s.nonces[d.Nonce] != nil:
		return s.nonces[d.Nonce], nil
	case d.Reply.ID != "" && c.find(d.Reply.ID) == nil && (d.Reply.Required == nil || *d.Reply.Required):
		return nil, invalid("message_reference: unknown message")
	}
	m := s.add(c, &message{Author: s.users[BotID], Content: d.Content}, d.Reply.ID, d.files)
	if d.Nonce != "" {
		s.nonces[d.Nonce] = m
	}
	if seen.ID, seen.Chat = m.ID, c.address(); m.Referenced != nil {
		if seen.ReplyTo = m.Referenced.ID; d.Allowed == nil || d.Allowed.RepliedUser {
			seen.Pinged = append(seen.Pinged, m.Referenced.Author.ID)
		}
	}
	s.Record(seen)
	return m, nil
}

func (s *Server) edit(c *room, r *http.Request) (any, *refusal) {
	m := c.find(r.PathValue("id"))
	d, refused := readDraft(r)
	switch {
	case m == nil:
		return nil, unknown(10008, "Message")
	case m.Author.ID != BotID:
		return nil, &refusal{http.StatusForbidden, 50005, "Cannot edit a message authored by another user"}
	case c.archived:
		return nil, &refusal{http.StatusBadRequest, 50083, "Thread is archived"}
	case refused != nil:
		return nil, refused
	}
	seen, refused := d.read()
	if refused != nil {
		return nil, refused
	}
	old, _ := s.Find(c.address().Chat, m.ID)
	if d.Rows == nil {
		seen.Buttons = old.Buttons
	}
	seen.ID, seen.Chat, seen.ReplyTo, seen.Quiet, seen.Edits = old.ID, old.Chat, old.ReplyTo, old.Quiet, old.Edits+1
	s.Record(seen)
	m.Content = d.Content
	s.dispatch(c.intent(), "MESSAGE_UPDATE", m)
	return m, nil
}

func (s *Server) delete(c *room, r *http.Request) (any, *refusal) {
	id := r.PathValue("id")
	if c.find(id) == nil || !s.Remove(c.address().Chat, id) {
		return nil, unknown(10008, "Message")
	}
	c.messages = slices.DeleteFunc(c.messages, func(m *message) bool { return m.ID == id })
	return nil, nil
}

func (s *Server) getMessage(c *room, r *http.Request) (any, *refusal) {
	if m := c.find(r.PathValue("id")); m != nil {
		return m, nil
	}
	return nil, unknown(10008, "Message")
}

// history lists the messages nearest to "before" or "after", newest first.
func (s *Server) history(c *room, r *http.Request) (any, *refusal) {
	number := func(text string) uint64 {
		n, _ := strconv.ParseUint(text, 10, 64)
		return n
	}
	limit, after, before := int(cmp.Or(number(r.FormValue("limit")), 50)), number(r.FormValue("after")), number(r.FormValue("before"))
	if limit > 100 {
		return nil, invalid("limit")
	}
	found := slices.DeleteFunc(append([]*message{}, c.messages...), func(m *message) bool {
		return number(m.ID) <= after || before > 0 && number(m.ID) >= before
	})
	if after > 0 {
		found = found[:min(limit, len(found))]
	}
	slices.Reverse(found)
	return found[:min(limit, len(found))], nil
}
