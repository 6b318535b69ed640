package faketelegram

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/fake/fakechat"
)

const (
	maxUpload    = 50 << 20
	maxDownload  = 20 << 20
	maxButtons   = 100
	answerWithin = 15 * time.Second
)

var commandForm = regexp.MustCompile(`^[a-z0-9_]{1,32}$`)

func (s *Server) call(method string, p params) (any, *refusal) {
	s.state.Lock()
	defer s.state.Unlock()
	var inChat func(*chat, params) (any, *refusal)
	switch strings.ToLower(method) {
	case "getme":
		return object{"id": BotID, "is_bot": true, "first_name": "Tutti", "username": BotName,
			"can_join_groups": true, "can_read_all_group_messages": !s.opts.Privacy}, nil
	case "setwebhook", "deletewebhook":
		return s.setWebhook(p)
	case "getwebhookinfo":
		return object{"url": s.hook.url, "pending_update_count": len(s.pending),
			"last_error_date": s.hook.failedAt, "last_error_message": s.hook.lastError}, nil
	case "setmycommands":
		return s.setMyCommands(p)
	case "answercallbackquery":
		return s.answerCallbackQuery(p)
	case "getfile":
		return s.getFile(p.get("file_id"))
	case "sendmessage":
		inChat = s.sendMessage
	case "senddocument":
		inChat = s.sendDocument
	case "editmessagetext":
		inChat = s.editMessageText
	case "deletemessage":
		inChat = s.deleteMessage
	case "getchatmember":
		inChat = s.getChatMember
	case "sendchataction":
		inChat = func(*chat, params) (any, *refusal) { return true, nil }
	default:
		return nil, &refusal{code: http.StatusNotFound, description: "Not Found"}
	}
	switch c := s.chats[p.get("chat_id")]; {
	case c == nil:
		return nil, badRequest("chat not found")
	case c.movedTo != 0:
		refused := badRequest("group chat was upgraded to a supergroup chat")
		refused.parameters = object{"migrate_to_chat_id": c.movedTo}
		return nil, refused
	case c.banned && c.Type == "private":
		return nil, &refusal{code: http.StatusForbidden, description: "Forbidden: bot was blocked by the user"}
	case c.banned:
		return nil, &refusal{code: http.StatusForbidden, description: "Forbidden: bot was kicked from the supergroup chat"}
	default:
		return inChat(c, p)
	}
}

func (s *Server) throttle(c *chat) *refusal {
	if !s.opts.RateLimits {
		return nil
	}
	limits := []*rate.Limiter{s.overall, c.limit}
	for _, limit := range limits {
		if lack := 1 - limit.Tokens(); lack > 0 {
			return tooMany(time.Duration(lack / float64(limit.Limit()) * float64(time.Second)))
		}
	}
	for _, limit := range limits {
		limit.Allow()
	}
	return nil
}

func (s *Server) sendMessage(c *chat, p params) (any, *refusal) {
	m, refused := readContent(p)
	if refused != nil {
		return nil, refused
	}
	return s.post(c, p, m)
}

func (s *Server) sendDocument(c *chat, p params) (any, *refusal) {
	switch {
	case p.upload == nil:
		return nil, badRequest("there is no document in the request")
	case len(p.upload.Data) == 0:
		return nil, badRequest("file must be non-empty")
	case len(p.upload.Data) > maxUpload:
		return nil, &refusal{code: http.StatusRequestEntityTooLarge, description: "Request Entity Too Large"}
	}
	return s.post(c, p, fakechat.Message{Files: []channels.File{*p.upload}})
}

func (s *Server) post(c *chat, p params, m fakechat.Message) (any, *refusal) {
	m.Chat, m.Quiet = c.address(), p.get("disable_notification") == "true"
	if thread := p.number("message_thread_id"); thread != 0 {
		if opening := c.said[thread]; opening == nil || opening.OpensTopic == nil {
			return nil, badRequest("message thread not found")
		}
		m.Chat.Thread = p.get("message_thread_id")
	}
	var reply struct {
		ID       int64 `json:"message_id"`
		Optional bool  `json:"allow_sending_without_reply"`
	}
	if !p.decode("reply_parameters", &reply) {
		return nil, badRequest("can't parse reply parameters JSON object")
	}
	if reply.ID != 0 && s.lookUp(c, reply.ID) != nil {
		m.ReplyTo = itoa(reply.ID)
	} else if reply.ID != 0 && !reply.Optional {
		return nil, badRequest("message to be replied not found")
	}
	if refused := s.throttle(c); refused != nil {
		return nil, refused
	}
	c.lastID++
	m.ID = itoa(c.lastID)
	s.Record(m)
	return c.wire(m), nil
}

func (s *Server) editMessageText(c *chat, p params) (any, *refusal) {
	old, ok := s.Find(itoa(c.ID), p.get("message_id"))
	switch {
	case c.said[p.number("message_id")] != nil:
		return nil, badRequest("message can't be edited")
	case !ok:
		return nil, badRequest("message to edit not found")
	case len(old.Files) > 0:
		return nil, badRequest("there is no text in the message to edit")
	}
	m, refused := readContent(p)
	if refused != nil {
		return nil, refused
	}
	if refused := s.throttle(c); refused != nil {
		return nil, refused
	}
	if m.Markup == old.Markup && slices.Equal(m.Buttons, old.Buttons) {
		return nil, badRequest("message is not modified: specified new message content and reply markup are exactly the same as a current content and reply markup of the message")
	}
	m.ID, m.Chat, m.ReplyTo, m.Quiet, m.Edits = old.ID, old.Chat, old.ReplyTo, old.Quiet, old.Edits+1
	s.Record(m)
	return c.wire(m), nil
}

func (s *Server) deleteMessage(c *chat, p params) (any, *refusal) {
	if !s.Remove(itoa(c.ID), p.get("message_id")) {
		return nil, badRequest("message to delete not found")
	}
	return true, nil
}

func readContent(p params) (fakechat.Message, *refusal) {
	m, refused := readText(p.get("text"), p.get("parse_mode"))
	if refused != nil {
		return m, refused
	}
	var preview struct {
		Off bool `json:"is_disabled"`
	}
	var markup struct {
		Rows [][]struct {
			Text  string `json:"text"`
			Data  string `json:"callback_data"`
			Style string `json:"style"`
		} `json:"inline_keyboard"`
	}
	if !p.decode("link_preview_options", &preview) || !p.decode("reply_markup", &markup) {
		return m, badRequest("can't parse JSON object")
	}
	m.Preview = !preview.Off
	for _, b := range slices.Concat(markup.Rows...) {
		switch {
		case b.Text == "" || b.Data == "":
			return m, badRequest("text buttons are unallowed in the inline keyboard")
		case len(b.Data) > 64:
			return m, badRequest("BUTTON_DATA_INVALID")
		case !slices.Contains([]string{"", "primary", "success", "danger"}, b.Style):
			return m, badRequest("invalid button style specified")
		case len(m.Buttons) == maxButtons:
			return m, badRequest("reply markup is too long")
		}
		m.Buttons = append(m.Buttons, channels.Button{Label: b.Text, Data: b.Data, Style: channels.Style(b.Style)})
	}
	return m, nil
}

func (s *Server) answerCallbackQuery(p params) (any, *refusal) {
	pressed, ok := s.presses[p.get("callback_query_id")]
	if !ok || time.Since(pressed.at) > answerWithin {
		return nil, badRequest("query is too old and response timeout expired or query ID is invalid")
	}
	if fakechat.Length(p.get("text")) > 200 {
		return nil, badRequest("MESSAGE_TOO_LONG")
	}
	delete(s.presses, p.get("callback_query_id"))
	if text := p.get("text"); text != "" {
		s.RecordNotice(pressed.user, text)
	}
	return true, nil
}

func (s *Server) getChatMember(c *chat, p params) (any, *refusal) {
	if p.number("user_id") == BotID {
		return object{"status": "member", "user": theBot}, nil
	}
	person := s.chats[p.get("user_id")]
	if person == nil {
		return nil, badRequest("PARTICIPANT_ID_INVALID")
	}
	status := "member"
	if itoa(c.ID) == HomeGroup {
		status = [...]string{fakechat.Member: "member", fakechat.Guest: "restricted", fakechat.Outsider: "left"}[person.standing]
	}
	return object{"status": status, "user": person.user()}, nil
}

func (s *Server) getFile(id string) (any, *refusal) {
	data, ok := s.files[id]
	switch {
	case !ok:
		return nil, badRequest("invalid file_id")
	case len(data) > maxDownload:
		return nil, badRequest("file is too big")
	}
	return object{"file_id": id, "file_unique_id": id, "file_size": len(data), "file_path": "documents/" + id}, nil
}

func (s *Server) setMyCommands(p params) (any, *refusal) {
	var commands []struct{ Command, Description string }
	if !p.decode("commands", &commands) {
		return nil, badRequest("can't parse commands JSON object")
	}
	var menu []string
	for _, c := range commands {
		if !commandForm.MatchString(c.Command) {
			return nil, badRequest("BOT_COMMAND_INVALID")
		}
		if n := fakechat.Length(c.Description); n < 1 || n > 256 {
			return nil, badRequest("BOT_COMMAND_DESCRIPTION_INVALID")
		}
		menu = append(menu, c.Command)
	}
	s.menu = menu
	s.state.Notify()
	return true, nil
}

func itoa(n int64) string { return strconv.FormatInt(n, 10) }

func atoi(s string) int64 {
	n, _ := strconv.ParseInt(s, 10, 64)
	return n
}
