package fakediscord

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/fake/fakechat"
)

type user struct {
	ID   string `json:"id"`
	Name string `json:"username"`
	Bot  bool   `json:"bot,omitempty"`

	standing fakechat.Standing
	roles    []string
}

// named returns the id for a name, and calls create for a new one.
func (s *Server) named(key string, create func(id string)) string {
	if s.ids[key] == "" {
		s.ids[key] = s.newID()
		create(s.ids[key])
	}
	return s.ids[key]
}

// User returns a person's snowflake.
func (s *Server) User(name string) (id string) {
	s.state.Change(func() { id = s.named("@"+name, func(id string) { s.users[id] = &user{ID: id, Name: name} }) })
	return id
}

// SetStanding makes a Guest a member who has not passed the server's screening.
func (s *Server) SetStanding(user string, standing fakechat.Standing) {
	s.state.Change(func() { s.users[user].standing = standing })
}

// Role returns the id of the role with a name.
func (s *Server) Role(name string) (id string) {
	s.state.Change(func() { id = s.named("&"+name, func(string) {}) })
	return id
}

// SetGroups takes roles' names.
func (s *Server) SetGroups(user string, groups ...string) {
	var roles []string
	for _, name := range groups {
		roles = append(roles, s.Role(name))
	}
	s.state.Change(func() { s.users[user].roles = roles })
}

func (s *Server) roles() []object {
	roles := []object{{"id": Guild, "name": "@everyone"}, {"id": BotRole, "name": "Tutti", "tags": object{"bot_id": BotID}}}
	for key, id := range s.ids {
		if name, ok := strings.CutPrefix(key, "&"); ok {
			roles = append(roles, object{"id": id, "name": name})
		}
	}
	return roles
}

func (s *Server) member(r *http.Request) (any, *refusal) {
	switch u := s.users[r.PathValue("user")]; {
	case r.PathValue("guild") != Guild:
		return nil, unknown(10004, "Guild")
	case u == nil:
		return nil, unknown(10013, "User")
	case u.standing == fakechat.Outsider:
		return nil, unknown(10007, "Member")
	default:
		return object{"user": u, "roles": append([]string{}, u.roles...), "pending": u.standing == fakechat.Guest}, nil
	}
}

func (s *Server) namedRoom(key string, kind int, guild string) *room {
	return s.rooms[s.named(key, func(id string) { s.rooms[id] = &room{ID: id, Type: kind, Guild: guild} })]
}

func (s *Server) room(a channels.Address) *room { return s.rooms[cmp.Or(a.Thread, a.Chat)] }

func (s *Server) openDirect(r *http.Request) (any, *refusal) {
	var body struct {
		User string `json:"recipient_id"`
	}
	if json.NewDecoder(r.Body).Decode(&body) != nil || s.users[body.User] == nil {
		return nil, &refusal{http.StatusBadRequest, 50033, "Invalid Recipient(s)"}
	}
	return s.namedRoom("direct "+body.User, directRoom, ""), nil
}

// Direct is a user's private chat.
func (s *Server) Direct(user string) (to channels.Address) {
	s.state.Change(func() { to = s.namedRoom("direct "+user, directRoom, "").address() })
	return to
}

// Group returns a text channel.
func (s *Server) Group(name string) (to channels.Address) {
	s.state.Change(func() { to = s.namedRoom("#"+name, textRoom, Guild).address() })
	return to
}

// Thread posts a message in a channel, and starts a thread from it.
func (s *Server) Thread(group channels.Address, user, text string) channels.Address {
	group.Thread = s.Say(fakechat.Post{Chat: group, From: user, Text: text}).ID
	s.state.Change(func() {
		thread := &room{ID: group.Thread, Type: threadRoom, Parent: group.Chat, Guild: Guild}
		s.rooms[thread.ID] = thread
		s.add(thread, &message{Type: 21, Author: s.users[user], Referenced: s.rooms[group.Chat].find(thread.ID)}, "", nil)
	})
	return group
}

// Archive closes a thread until somebody posts in it.
func (s *Server) Archive(thread channels.Address) {
	s.state.Change(func() { s.room(thread).archived = true })
}

// Say posts a person's message.
func (s *Server) Say(p fakechat.Post) fakechat.Said {
	s.state.Lock()
	defer s.state.Unlock()
	m := &message{Author: new(*s.users[p.From]), Content: p.Text}
	if m.Author.Bot = p.Bot; p.Mention {
		m.Content = strings.TrimSpace("<@" + BotID + "> " + p.Text)
	}
	return fakechat.Said{ID: s.add(s.room(p.Chat), m, p.ReplyTo, p.Files).ID, Chat: p.Chat}
}

// Revise edits a person's message.
func (s *Server) Revise(said fakechat.Said, text string) {
	s.state.Change(func() {
		c := s.room(said.Chat)
		m := c.find(said.ID)
		if strings.HasPrefix(m.Content, "<@"+BotID+">") {
			text = "<@" + BotID + "> " + text
		}
		m.Content = text
		s.dispatch(c.intent(), "MESSAGE_UPDATE", m)
	})
}
