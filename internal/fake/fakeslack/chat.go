package fakeslack

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/tutti/tutti/channels"
)

const maxPage = 100 // Slack may give fewer messages than were asked for

type chat struct {
	id       string
	with     string // the user, in a private chat
	left     bool
	messages []*message // oldest first, with the threads' replies
}

type message struct {
	Type       string  `json:"type"`
	Subtype    string  `json:"subtype,omitempty"`
	User       string  `json:"user"`
	BotID      string  `json:"bot_id,omitempty"`
	Text       string  `json:"text"`
	TS         string  `json:"ts"`
	ThreadTS   string  `json:"thread_ts,omitempty"`
	ParentUser string  `json:"parent_user_id,omitempty"`
	Edited     object  `json:"edited,omitempty"`
	Files      []*file `json:"files,omitempty"`
	// Only events have these.
	Chat     string `json:"channel,omitempty"`
	ChatType string `json:"channel_type,omitempty"`
}

func (c *chat) find(ts string) *message {
	if i, ok := slices.BinarySearchFunc(c.messages, ts, func(m *message, ts string) int { return cmp.Compare(m.TS, ts) }); ok {
		return c.messages[i]
	}
	return nil
}

func (c *chat) address(thread string) channels.Address {
	return channels.Address{Channel: "slack", Chat: c.id, Thread: thread}
}

func (s *Server) now() string {
	s.clock = max(s.clock+1, time.Now().UnixMicro())
	return fmt.Sprintf("%d.%06d", s.clock/1e6, s.clock%1e6)
}

// add puts a message in a chat. Like Slack, it ignores a thread that does not exist.
func (s *Server) add(c *chat, m *message, thread string) *message {
	m.Type, m.TS = "message", s.now()
	if root := c.find(thread); root != nil {
		root = c.find(cmp.Or(root.ThreadTS, root.TS))
		root.ThreadTS, m.ThreadTS, m.ParentUser = root.TS, root.TS, root.User
	}
	c.messages = append(c.messages, m)
	s.announce(c, *m)
	return m
}

func (s *Server) inChat(call func(*chat, url.Values) (object, string)) func(url.Values) (object, string) {
	return func(v url.Values) (object, string) {
		switch c := s.chats[v.Get("channel")]; {
		case c == nil:
			return nil, "channel_not_found"
		case c.left:
			return nil, "not_in_channel"
		default:
			return call(c, v)
		}
	}
}

func (s *Server) postMessage(c *chat, v url.Values) (object, string) {
	seen, code := readMessage(v)
	if code != "" {
		return nil, code
	}
	m := s.add(c, &message{User: BotUser, BotID: botID, Text: v.Get("text")}, v.Get("thread_ts"))
	seen.ID, seen.Chat = m.TS, c.address(m.ThreadTS)
	seen.Preview = v.Get("unfurl_links") == "true" || v.Get("unfurl_media") != "false"
	s.Record(seen)
	return object{"channel": c.id, "ts": m.TS, "message": *m}, ""
}

func (s *Server) postEphemeral(_ *chat, v url.Values) (object, string) {
	seen, code := readMessage(v)
	if s.users[v.Get("user")] == nil {
		code = "user_not_in_channel"
	}
	if code == "" {
		s.RecordNotice(v.Get("user"), seen.Text)
	}
	return object{"message_ts": s.now()}, code
}

func (s *Server) update(c *chat, v url.Values) (object, string) {
	m := c.find(v.Get("ts"))
	seen, code := readMessage(v)
	switch {
	case m == nil:
		return nil, "message_not_found"
	case m.User != BotUser:
		return nil, "cant_update_message"
	case len(v.Get("text")) > 4000:
		return nil, "msg_too_long"
	case code != "":
		return nil, code
	}
	old, _ := s.Find(c.id, m.TS)
	if !v.Has("blocks") && old.Markup != m.Text {
		seen = old // the blocks stay
	}
	seen.ID, seen.Chat, seen.Preview, seen.Edits = old.ID, old.Chat, old.Preview, old.Edits+1
	s.Record(seen)
	s.change(c, m, v.Get("text"))
	return object{"channel": c.id, "ts": m.TS, "text": m.Text}, ""
}

func (s *Server) delete(c *chat, v url.Values) (object, string) {
	if !s.remove(c, v.Get("ts")) {
		return nil, "message_not_found"
	}
	return object{"channel": c.id, "ts": v.Get("ts")}, ""
}

func (s *Server) remove(c *chat, ts string) bool {
	if !s.Remove(c.id, ts) {
		return false
	}
	c.messages = slices.DeleteFunc(c.messages, func(m *message) bool { return m.TS == ts })
	s.emit(object{"type": "message", "subtype": "message_deleted", "channel": c.id, "deleted_ts": ts, "ts": s.now()})
	return true
}

// history lists the messages outside threads, newest first.
func (s *Server) history(c *chat, v url.Values) (object, string) {
	found := c.between(v, func(m *message) bool { return m.ThreadTS == "" || m.ThreadTS == m.TS })
	slices.Reverse(found)
	return paged(nil, found, v), ""
}

// replies lists a thread oldest first, with its root on every page.
func (s *Server) replies(c *chat, v url.Values) (object, string) {
	root := c.find(v.Get("ts"))
	if root == nil {
		return nil, "thread_not_found"
	}
	return paged([]message{*root}, c.between(v, func(m *message) bool { return m.ThreadTS == root.TS && m != root }), v), ""
}

func (c *chat) between(v url.Values, keep func(*message) bool) (found []message) {
	for _, m := range c.messages {
		if keep(m) && m.TS > v.Get("oldest") && m.TS < cmp.Or(v.Get("latest"), "9") {
			found = append(found, *m)
		}
	}
	return found
}

func paged(head, all []message, v url.Values) object {
	limit, _ := strconv.Atoi(v.Get("limit"))
	if cursor := v.Get("cursor"); cursor != "" {
		all = all[max(slices.IndexFunc(all, func(m message) bool { return m.TS == cursor }), 0):]
	}
	end, next := min(len(all), cmp.Or(limit, maxPage), maxPage), ""
	if end < len(all) {
		next = all[end].TS
	}
	return object{"messages": append(head, all[:end]...), "has_more": next != "", "response_metadata": object{"next_cursor": next}}
}

func (s *Server) chatInfo(v url.Values) (object, string) {
	c := s.chats[v.Get("channel")]
	if c == nil {
		return nil, "channel_not_found"
	}
	return object{"channel": object{"id": c.id, "is_im": c.with != "", "is_member": c.with == "" && !c.left}}, ""
}

func (s *Server) openDirect(v url.Values) (object, string) {
	if s.users[v.Get("users")] == nil {
		return nil, "user_not_found"
	}
	return object{"channel": object{"id": s.direct(v.Get("users")).id}}, ""
}

func (s *Server) userInfo(v url.Values) (object, string) {
	if u := s.users[v.Get("user")]; u != nil {
		return object{"user": *u}, ""
	}
	return nil, "user_not_found"
}

func (s *Server) listGroups(v url.Values) (object, string) {
	members := map[string][]string{}
	for _, u := range s.users {
		for _, group := range u.groups {
			members[group] = append(members[group], u.ID)
		}
	}
	groups := []object{}
	for group, users := range members {
		if v.Get("include_users") != "true" {
			users = nil
		}
		groups = append(groups, object{"id": idFor("S", group), "handle": group, "users": users})
	}
	return object{"usergroups": groups}, ""
}
