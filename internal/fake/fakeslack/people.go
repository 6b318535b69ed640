package fakeslack

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/fake/fakechat"
)

var (
	escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	link    = regexp.MustCompile(`https?://\S+`)
)

type user struct {
	ID           string `json:"id"`
	Team         string `json:"team_id"`
	Name         string `json:"name"`
	IsBot        bool   `json:"is_bot"`
	IsRestricted bool   `json:"is_restricted"`
	groups       []string
}

func idFor(prefix, name string) string { return prefix + "0" + strings.ToUpper(name) }

// User returns an id such as U0ANA.
func (s *Server) User(name string) string {
	id := idFor("U", name)
	s.state.Change(func() { s.users[id] = cmp.Or(s.users[id], &user{ID: id, Team: team, Name: name}) })
	return id
}

// SetStanding makes an Outsider a member of another workspace, as in a shared channel.
func (s *Server) SetStanding(user string, standing fakechat.Standing) {
	s.state.Change(func() {
		u := s.users[user]
		if u.Team, u.IsRestricted = team, standing == fakechat.Guest; standing == fakechat.Outsider {
			u.Team = "TOTHER"
		}
	})
}

// SetGroups takes handles. The group "oncall" has the id S0ONCALL.
func (s *Server) SetGroups(user string, groups ...string) {
	s.state.Change(func() { s.users[user].groups = groups })
}

func (s *Server) chat(id, with string) *chat {
	s.chats[id] = cmp.Or(s.chats[id], &chat{id: id, with: with})
	return s.chats[id]
}

func (s *Server) direct(user string) *chat { return s.chat("D"+user[1:], user) }

// Direct is a user's private chat.
func (s *Server) Direct(user string) (to channels.Address) {
	s.state.Change(func() { to = s.direct(user).address("") })
	return to
}

// Group returns a channel such as C0OPS.
func (s *Server) Group(name string) (to channels.Address) {
	s.state.Change(func() { to = s.chat(idFor("C", name), "").address("") })
	return to
}

// Kick takes the bot out of a channel.
func (s *Server) Kick(chat channels.Address) {
	s.state.Change(func() { s.chats[chat.Chat].left = true })
}

// Thread posts a message in a channel, and returns the thread under it.
func (s *Server) Thread(group channels.Address, user, text string) channels.Address {
	return s.Say(fakechat.Post{Chat: group, From: user, Text: text}).Chat
}

func typed(text string, mention bool) string {
	text = link.ReplaceAllString(escaper.Replace(text), "<$0>")
	if mention {
		return strings.TrimSpace("<@" + BotUser + "> " + text)
	}
	return text
}

// Say posts a person's message.
func (s *Server) Say(p fakechat.Post) (said fakechat.Said) {
	s.state.Change(func() {
		c, m := s.chats[p.Chat.Chat], &message{User: p.From, Text: typed(p.Text, p.Mention)}
		if p.Bot {
			m.BotID = "BOTHER"
		}
		for _, f := range p.Files {
			m.Subtype, m.Files = "file_share", append(m.Files, s.addFile(f.Name, len(f.Data), f.Data))
		}
		s.add(c, m, cmp.Or(p.Chat.Thread, p.ReplyTo))
		if said = (fakechat.Said{ID: m.TS, Chat: c.address(m.ThreadTS)}); c.with == "" {
			said.Chat.Thread = cmp.Or(m.ThreadTS, m.TS)
		}
	})
	return said
}

// Revise edits a person's message. If it mentions the bot, that is announced again.
func (s *Server) Revise(said fakechat.Said, text string) {
	s.state.Change(func() {
		c := s.chats[said.Chat.Chat]
		m := c.find(said.ID)
		s.change(c, m, typed(text, strings.HasPrefix(m.Text, "<@"+BotUser+">")))
	})
}

// Command turns "/status" into "/tutti status". Slack has no slash commands in
// threads, so there it mentions the bot instead.
func (s *Server) Command(chat channels.Address, user, text string) channels.Address {
	if chat.Thread != "" {
		return s.Say(fakechat.Post{Chat: chat, From: user, Text: text, Mention: true}).Chat
	}
	s.state.Change(func() {
		s.enqueue("slash_commands", user, object{
			"command": "/tutti", "text": typed(strings.TrimPrefix(text, "/"), false), "team_id": team, "channel_id": chat.Chat, "user_id": user, "trigger_id": s.now(),
		})
	})
	return chat
}

// Press sends a block action, which is lost if the bot is away.
func (s *Server) Press(user string, m fakechat.Message, label string) error {
	button, ok := m.Button(label)
	if !ok {
		return fmt.Errorf("no button %q on %q", label, m.Text)
	}
	s.state.Change(func() {
		s.enqueue("interactive", "", object{
			"type": "block_actions", "user": object{"id": user, "team_id": team}, "channel": object{"id": m.Chat.Chat}, "trigger_id": s.now(),
			"message": s.chats[m.Chat.Chat].find(m.ID),
			"actions": []object{{"type": "button", "value": button.Data, "action_ts": s.now()}},
		})
	})
	return nil
}
