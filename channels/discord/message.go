package discord

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
	"github.com/tutti/tutti/channels/markdown"
)

// These types hold only what Tutti reads. The library's fail on components that
// they do not know, which any other bot may post.
type (
	message struct {
		ID          string                `json:"id"`
		Room        string                `json:"channel_id"`
		Type        discordgo.MessageType `json:"type"`
		Author      user                  `json:"author"`
		Webhook     string                `json:"webhook_id"`
		Content     string                `json:"content"`
		Mentions    []user                `json:"mentions"`
		Attachments []attachment          `json:"attachments"`
		Referenced  *message              `json:"referenced_message"`
		Embeds      []struct {
			Title       string `json:"title"`
			Description string `json:"description"`
		} `json:"embeds"`
	}
	attachment struct {
		ID   string `json:"id"`
		Name string `json:"filename"`
		MIME string `json:"content_type"`
		Size int64  `json:"size"`
		URL  string `json:"url"`
	}
	// room is what Discord calls a channel, which includes threads and private chats.
	room struct {
		ID     string                `json:"id"`
		Type   discordgo.ChannelType `json:"type"`
		Parent string                `json:"parent_id"`
		Server string                `json:"guild_id"`
	}
)

var mention = regexp.MustCompile(` ?<@[!&]?\d+>`)

func place(room string) channels.Address { return channels.Address{Channel: name, Chat: room} }

// position reads an id, which grows with time.
func position(id string) uint64 {
	n, _ := strconv.ParseUint(id, 10, 64)
	return n
}

func (r room) direct() bool { return r.Type == discordgo.ChannelTypeDM }

func (r room) address() channels.Address {
	if (&discordgo.Channel{Type: r.Type}).IsThread() {
		return channels.Address{Channel: name, Chat: r.Parent, Thread: r.ID}
	}
	return place(r.ID)
}

func (c *Channel) room(ctx context.Context, id string) (room, error) {
	return c.rooms.Load(id, 24*time.Hour, func() (r room, err error) {
		err = c.call(ctx, http.MethodGet, "/channels/"+id, nil, &r)
		return r, err
	})
}

func (m *message) written() bool {
	return m.Type == discordgo.MessageTypeDefault || m.Type == discordgo.MessageTypeReply
}

func (l *listener) event(m message) adapter.Event {
	return adapter.Event{Place: place(m.Room), Position: position(m.ID), Read: func(ctx context.Context) (channels.Inbound, bool, error) {
		return l.inbound(ctx, &m)
	}}
}

func (l *listener) inbound(ctx context.Context, m *message) (in channels.Inbound, wanted bool, err error) {
	if !m.written() || m.Author.ID == "" || m.Author.Bot || m.Webhook != "" {
		return in, false, nil
	}
	self, err := l.identity(ctx)
	if err != nil {
		return in, false, err
	}
	r, err := l.room(ctx, m.Room)
	if err != nil {
		return in, false, err
	}
	ownRole := ""
	if r.Server != "" && strings.Contains(m.Content, "<@&") {
		if ownRole, err = l.botRole(ctx, r.Server, self.ID); err != nil && !adapter.Permanent(err) {
			return in, false, err
		}
	}
	in = channels.Inbound{ID: m.ID, Chat: r.address(), MessageID: m.ID, From: m.Author.person(), Direct: r.direct()}
	in.InThread = in.Chat.Thread != "" && m.ID != r.ID // a forum post shares its id with its thread
	text, mentioned := m.read(self.ID, ownRole)
	if m.Referenced != nil {
		in.ReplyTo = new(m.Referenced.quote(self.ID))
	}
	for _, a := range m.Attachments {
		mime, _, _ := strings.Cut(a.MIME, ";")
		in.Files = append(in.Files, channels.Attachment{Name: a.Name, MIME: mime, Size: a.Size, Ref: m.Room + "/" + m.ID + "/" + a.ID})
	}
	in.Text = text
	in.Addressed = in.Direct || mentioned || in.ReplyTo != nil && in.ReplyTo.Own
	return in, (in.Addressed || in.InThread) && (text != "" || mentioned || len(in.Files) > 0), nil
}

// read returns the text with people's names, and without mentions of the bot's ids.
func (m *message) read(bot ...string) (text string, mentioned bool) {
	text = mention.ReplaceAllStringFunc(m.Content, func(match string) string {
		id := strings.Trim(match, " <@!&>")
		if slices.Contains(bot, id) {
			mentioned = true
			return ""
		}
		if i := slices.IndexFunc(m.Mentions, func(u user) bool { return u.ID == id }); i >= 0 {
			return match[:strings.IndexByte(match, '<')] + "@" + m.Mentions[i].person().Name
		}
		return match
	})
	return strings.TrimSpace(text), mentioned
}

func (m *message) quote(bot string) channels.Quote {
	text, _ := m.read(bot)
	if m.Author.ID == bot {
		text = markdown.Plain(text) // without the escapes that Render put in
	}
	for _, e := range m.Embeds { // where alerts tend to put their words
		text = strings.TrimSpace(text + "\n" + strings.TrimSpace(e.Title+"\n"+e.Description))
	}
	return channels.Quote{MessageID: m.ID, From: m.Author.person(), Text: text, Own: m.Author.ID == bot}
}
