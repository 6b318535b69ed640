package discord

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
	"github.com/tutti/tutti/channels/markdown"
)

const (
	buttonsPerRow = 5
	maxLabel      = 80
	// repeatMark tells apart buttons with the same data, which Discord would refuse.
	repeatMark = "␟"

	noHistoryToReplyTo = 160002 // an error's code
)

// outgoing is a message to post or edit. The library's has no nonce.
type outgoing struct {
	Content      string                 `json:"content"`
	Rows         []discordgo.ActionsRow `json:"components"`
	Flags        discordgo.MessageFlags `json:"flags"`
	Nonce        string                 `json:"nonce,omitempty"`
	EnforceNonce bool                   `json:"enforce_nonce,omitempty"`
	Reply        *reply                 `json:"message_reference,omitempty"`
	// Pings goes with every edit too, which would otherwise allow them all.
	Pings discordgo.MessageAllowedMentions `json:"allowed_mentions"`
}

type reply struct {
	ID       string `json:"message_id"`
	Required bool   `json:"fail_if_not_exists"`
}

func content(p channels.Part) outgoing {
	out := outgoing{Content: p.Text, Rows: []discordgo.ActionsRow{}, Flags: discordgo.MessageFlagsSuppressEmbeds}
	out.Pings.Parse = []discordgo.AllowedMentionType{}
	for _, person := range p.Mentions {
		if !slices.Contains(out.Pings.Users, person.ID) {
			out.Pings.Users = append(out.Pings.Users, person.ID)
		}
	}
	var buttons []discordgo.MessageComponent
	for i, b := range p.Buttons {
		id := b.Data
		if slices.ContainsFunc(p.Buttons[:i], func(earlier channels.Button) bool { return earlier.Data == b.Data }) {
			id += repeatMark + strconv.Itoa(i)
		}
		buttons = append(buttons, discordgo.Button{Label: markdown.Clip(b.Label, maxLabel), CustomID: id, Style: buttonStyle(b.Style)})
	}
	for row := range slices.Chunk(buttons, buttonsPerRow) {
		out.Rows = append(out.Rows, discordgo.ActionsRow{Components: row})
	}
	return out
}

func buttonStyle(style channels.Style) discordgo.ButtonStyle {
	switch style {
	case channels.Primary:
		return discordgo.PrimaryButton
	case channels.Danger:
		return discordgo.DangerButton
	}
	return discordgo.SecondaryButton
}

// Send posts a part. For a few minutes, Discord posts once for each nonce.
func (c *Channel) Send(ctx context.Context, to channels.Address, p channels.Part, nonce string) (string, error) {
	room, err := c.roomID(ctx, to)
	if err != nil {
		return "", err
	}
	out := content(p)
	if nonce != "" {
		sum := sha256.Sum256(fmt.Append(nil, nonce, p.File != nil))      // No edit turns text into a file.
		out.Nonce, out.EnforceNonce = hex.EncodeToString(sum[:12]), true // at most 25 characters
	}
	if p.Quiet {
		out.Flags |= discordgo.MessageFlagsSuppressNotifications
	}
	if p.ReplyTo != "" {
		out.Reply = &reply{ID: p.ReplyTo}
	}
	sent, err := c.post(ctx, room, out, p.File)
	if out.Reply != nil && says(err, noHistoryToReplyTo) {
		out.Reply = nil
		sent, err = c.post(ctx, room, out, p.File)
	}
	if err != nil {
		return "", err
	}
	if l := c.listener.Load(); l != nil {
		l.inbox.Watch(place(room), position(sent.ID))
	}
	// A repeated nonce brings back the first post, which may have been a draft.
	if strings.TrimSpace(sent.Content) != strings.TrimSpace(out.Content) {
		err = c.Edit(ctx, to, sent.ID, p)
	}
	return sent.ID, err
}

func (c *Channel) post(ctx context.Context, room string, out outgoing, file *channels.File) (sent struct{ ID, Content string }, err error) {
	path := "/channels/" + room + "/messages"
	if file == nil {
		err = c.call(ctx, http.MethodPost, path, out, &sent)
		return sent, err
	}
	contentType, body, err := discordgo.MultipartBodyWithJSON(out, []*discordgo.File{{Name: file.Name, Reader: bytes.NewReader(file.Data)}})
	if err == nil {
		err = c.request(ctx, http.MethodPost, path, contentType, body, &sent)
	}
	return sent, err
}

// Edit replaces a part's text and buttons.
func (c *Channel) Edit(ctx context.Context, to channels.Address, id string, p channels.Part) error {
	room, err := c.roomID(ctx, to)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPatch, "/channels/"+room+"/messages/"+id, content(p), nil)
}

// Delete removes a part.
func (c *Channel) Delete(ctx context.Context, to channels.Address, id string) error {
	room, err := c.roomID(ctx, to)
	if err == nil {
		err = c.call(ctx, http.MethodDelete, "/channels/"+room+"/messages/"+id, nil, nil)
	}
	if says(err, discordgo.ErrCodeUnknownMessage) {
		return nil
	}
	return err
}

// roomID is the Discord channel that an address stands for.
func (c *Channel) roomID(ctx context.Context, to channels.Address) (string, error) {
	user, private := strings.CutPrefix(to.Chat, "@")
	if !private {
		return cmp.Or(to.Thread, to.Chat), nil
	}
	return c.directs.Load(user, 24*time.Hour, func() (string, error) {
		var direct room
		err := c.call(ctx, http.MethodPost, "/users/@me/channels", map[string]string{"recipient_id": user}, &direct)
		return direct.ID, err
	})
}

// Download fetches the message again, since a file's address is signed and expires.
func (c *Channel) Download(ctx context.Context, ref string) (io.ReadCloser, error) {
	room, rest, _ := strings.Cut(ref, "/")
	id, file, _ := strings.Cut(rest, "/")
	var m message
	if err := c.call(ctx, http.MethodGet, "/channels/"+room+"/messages/"+id, nil, &m); err != nil {
		return nil, err
	}
	for _, a := range m.Attachments {
		if a.ID == file {
			body, err := adapter.Open(ctx, c.rest.Client, a.URL)
			return body, adapter.Redact(err)
		}
	}
	return nil, errors.New("discord: the file was removed")
}
