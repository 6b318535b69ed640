package fakediscord

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/fake/fakechat"
)

const (
	slashCommand = 2
	buttonPress  = 3

	answerWithin = 3 * time.Second
)

var commandName = regexp.MustCompile(`^[-_a-z0-9]{1,32}$`)

type interaction struct {
	kind     int
	user     string
	at       time.Time
	answered bool
}

type command struct {
	Name        string    `json:"name"`
	Description string    `json:"description"`
	Options     []command `json:"options"`
}

func (c command) valid() bool {
	return commandName.MatchString(c.Name) && c.Description != "" && fakechat.Length(c.Description) <= 100
}

func (s *Server) setCommands(r *http.Request) (any, *refusal) {
	var menu []command
	if json.NewDecoder(r.Body).Decode(&menu) != nil {
		return nil, invalid("JSON")
	}
	commands := map[string]string{}
	for _, c := range menu {
		if !c.valid() || len(c.Options) > 0 && !c.Options[0].valid() {
			return nil, invalid("command " + c.Name)
		}
		if commands[c.Name] = ""; len(c.Options) > 0 {
			commands[c.Name] = c.Options[0].Name
		}
	}
	s.commands = commands
	return menu, nil
}

func (s *Server) interact(kind int, chat channels.Address, from string, data object) {
	c, id := s.room(chat), s.newID()
	event := object{"id": id, "application_id": BotID, "type": kind, "token": "interaction-token-" + id, "channel_id": c.ID, "channel": c, "data": data}
	if c.Type == directRoom {
		event["user"] = s.users[from]
	} else {
		event["member"], event["guild_id"] = object{"user": s.users[from]}, Guild
	}
	s.interactions["interaction-token-"+id] = &interaction{kind: kind, user: from, at: time.Now()}
	s.dispatch(0, "INTERACTION_CREATE", event)
}

// Command uses a slash command once the bot has registered its own. As in
// Discord's apps, any other is sent as a message; the fake adds a mention.
func (s *Server) Command(chat channels.Address, user, text string) channels.Address {
	name, args, _ := strings.Cut(strings.TrimPrefix(text, "/"), " ")
	ctx, cancel := context.WithTimeout(s.ctx, answerWithin)
	defer cancel()
	known := false
	_ = s.state.Until(ctx, func() bool { // without a menu, no command is known
		var option string
		if option, known = s.commands[name]; known && (args == "" || option != "") {
			data := object{"name": name, "type": 1}
			if args != "" {
				data["options"] = []object{{"name": option, "type": 3, "value": args}}
			}
			s.interact(slashCommand, chat, user, data)
		} else {
			known = false
		}
		return s.commands != nil
	})
	if !known {
		s.Say(fakechat.Post{Chat: chat, From: user, Text: text, Mention: true})
	}
	return chat
}

// Press sends an interaction, which is lost if the bot is away.
func (s *Server) Press(user string, m fakechat.Message, label string) error {
	button, ok := m.Button(label)
	if !ok {
		return fmt.Errorf("no button %q on %q", label, m.Text)
	}
	s.state.Change(func() { s.interact(buttonPress, m.Chat, user, object{"custom_id": button.Data, "component_type": 2}) })
	return nil
}

// WaitAnswered returns once every interaction has had its first answer in time.
func (s *Server) WaitAnswered(ctx context.Context) error {
	return s.state.Until(ctx, func() bool {
		for _, in := range s.interactions {
			if !in.answered {
				return false
			}
		}
		return true
	})
}

func (s *Server) callback(r *http.Request) (any, *refusal) {
	in := s.interactions[r.PathValue("token")]
	var answer struct {
		Type int   `json:"type"`
		Data draft `json:"data"`
	}
	switch {
	case in == nil || time.Since(in.at) > answerWithin:
		return nil, unknown(10062, "interaction")
	case in.answered:
		return nil, &refusal{http.StatusBadRequest, 40060, "Interaction has already been acknowledged."}
	case json.NewDecoder(r.Body).Decode(&answer) != nil, answer.Type < 4, answer.Type > 6, answer.Type == 6 && in.kind != buttonPress:
		return nil, invalid("type")
	case answer.Type == 4:
		if refused := s.notify(in, answer.Data); refused != nil {
			return nil, refused
		}
	}
	in.answered = true
	return nil, nil
}

func (s *Server) followUp(r *http.Request) (any, *refusal) {
	in := s.interactions[r.PathValue("token")]
	if in == nil || !in.answered || time.Since(in.at) > 15*time.Minute {
		return nil, unknown(10015, "Webhook")
	}
	d, refused := readDraft(r)
	if refused != nil {
		return nil, refused
	}
	return object{"id": s.newID()}, s.notify(in, d)
}

// notify takes only private answers, which are all that the fake knows.
func (s *Server) notify(in *interaction, d draft) *refusal {
	seen, refused := d.read()
	if d.Flags&ephemeral == 0 {
		return invalid("the fake takes only ephemeral answers")
	} else if refused == nil {
		s.RecordNotice(in.user, seen.Text)
	}
	return refused
}
