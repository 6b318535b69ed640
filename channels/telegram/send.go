package telegram

import (
	"bytes"
	"context"
	"html"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/markdown"
)

const (
	buttonsPerRow = 3
	maxUpload     = 50 << 20
)

var htmlTag = regexp.MustCompile(`<[^>]*>`)

// outgoing holds the parameters of sendMessage and editMessageText.
type outgoing struct {
	Chat      string                       `json:"chat_id"`
	Thread    int                          `json:"message_thread_id,omitempty"`
	MessageID int                          `json:"message_id,omitempty"`
	Text      string                       `json:"text"`
	ParseMode string                       `json:"parse_mode,omitempty"`
	Quiet     bool                         `json:"disable_notification,omitempty"`
	Reply     *models.ReplyParameters      `json:"reply_parameters,omitempty"`
	Keyboard  *models.InlineKeyboardMarkup `json:"reply_markup,omitempty"`
	Preview   struct {
		Off bool `json:"is_disabled"`
	} `json:"link_preview_options"`
}

// Send posts a part. Telegram has no use for a nonce.
func (c *Channel) Send(ctx context.Context, to channels.Address, p channels.Part, _ string) (string, error) {
	out := outgoing{Chat: chatID(to), Thread: number(to.Thread), Quiet: p.Quiet}
	if p.ReplyTo != "" {
		out.Reply = &models.ReplyParameters{MessageID: number(p.ReplyTo), AllowSendingWithoutReply: true}
	}
	if p.File != nil {
		return c.upload(ctx, out, p.File)
	}
	id, err := c.write(ctx, "sendMessage", out, p)
	return id, sendError(err)
}

// Edit replaces a part's text and buttons.
func (c *Channel) Edit(ctx context.Context, to channels.Address, id string, p channels.Part) error {
	_, err := c.write(ctx, "editMessageText", outgoing{Chat: chatID(to), MessageID: number(id)}, p)
	if says(err, "message is not modified") {
		return nil
	}
	return sendError(err)
}

// Delete removes a part.
func (c *Channel) Delete(ctx context.Context, to channels.Address, id string) error {
	_, err := c.bot.DeleteMessage(ctx, &bot.DeleteMessageParams{ChatID: chatID(to), MessageID: number(id)})
	if says(err, "message to delete not found") {
		return nil
	}
	return sendError(c.clean(err))
}

// write sends text as HTML, and once more as plain text if Telegram refuses the markup.
func (c *Channel) write(ctx context.Context, method string, out outgoing, p channels.Part) (string, error) {
	out.Text, out.ParseMode, out.Keyboard, out.Preview.Off = p.Text, "HTML", keyboard(p.Buttons), true
	var sent struct {
		ID int `json:"message_id"`
	}
	err := c.call(ctx, method, &out, &sent)
	if says(err, "can't parse entities", "ENTITIES_TOO_LONG", "ENTITY_", "wrong HTTP URL") {
		c.cfg.Log.Warn().Err(err).Msg("resending as plain text")
		out.Text, out.ParseMode = plainText(p), ""
		err = c.call(ctx, method, &out, &sent)
	}
	if err != nil {
		return "", err
	}
	return strconv.Itoa(sent.ID), nil
}

// plainText keeps the addresses of links if there is room for them.
func plainText(p channels.Part) string {
	if text := defuse(p.Plain); text != "" && markdown.Length(text) <= maxText {
		return text
	}
	return defuse(html.UnescapeString(htmlTag.ReplaceAllString(p.Text, "")))
}

func (c *Channel) upload(ctx context.Context, out outgoing, file *channels.File) (string, error) {
	if len(file.Data) > maxUpload {
		return "", &channels.SendError{Reason: "telegram: a file can be at most 50 MB"}
	}
	sent, err := c.bot.SendDocument(ctx, &bot.SendDocumentParams{
		ChatID: out.Chat, MessageThreadID: out.Thread, DisableNotification: out.Quiet, ReplyParameters: out.Reply,
		Document: &models.InputFileUpload{Filename: file.Name, Data: bytes.NewReader(file.Data)},
	})
	if err != nil {
		return "", sendError(c.clean(err))
	}
	return strconv.Itoa(sent.ID), nil
}

func keyboard(buttons []channels.Button) *models.InlineKeyboardMarkup {
	if len(buttons) == 0 {
		return nil
	}
	var markup models.InlineKeyboardMarkup
	for row := range slices.Chunk(buttons, buttonsPerRow) {
		keys := make([]models.InlineKeyboardButton, len(row))
		for i, b := range row {
			keys[i] = models.InlineKeyboardButton{Text: b.Label, CallbackData: b.Data, Style: string(b.Style)}
		}
		markup.InlineKeyboard = append(markup.InlineKeyboard, keys)
	}
	return &markup
}

// chatID is a person's id for their private chat. A public chat's @name stays.
func chatID(to channels.Address) string {
	if id, ok := strings.CutPrefix(to.Chat, "@"); ok && strings.Trim(id, "0123456789") == "" {
		return id
	}
	return to.Chat
}

// isPrivate tells a person's chatID from a group's or a channel's.
func isPrivate(id string) bool { return !strings.HasPrefix(id, "-") && !strings.HasPrefix(id, "@") }

// number gives 0, which Telegram takes for none, if the id is not a number.
func number(id string) int {
	n, _ := strconv.Atoi(id)
	return n
}
