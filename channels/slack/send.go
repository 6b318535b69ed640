package slack

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/slackutilsx"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/markdown"
)

const (
	maxFallback = 4000 // of an edit
	maxLabel    = 75
)

// Send posts a part. Slack has no nonce, no quiet message and, apart from
// threads, no reply.
func (c *Channel) Send(ctx context.Context, to channels.Address, p channels.Part, _ string) (string, error) {
	chat, err := c.chatID(ctx, to)
	if err != nil {
		return "", err
	}
	if p.File != nil {
		return c.upload(ctx, chat, to.Thread, p.File)
	}
	chat, ts, err := c.api.PostMessageContext(ctx, chat, content(p), inThread(to.Thread))
	if err != nil {
		return "", c.explain(err)
	}
	if l := c.listener.Load(); l != nil {
		l.inbox.Watch(address(chat, to.Thread), position(ts))
		if to.Thread == "" && !isDirect(chat) {
			l.inbox.Watch(address(chat, ts), position(ts))
		}
	}
	return ts, nil
}

// ThreadOn implements channels.Threader.
func (*Channel) ThreadOn(chat channels.Address, messageID string) channels.Address {
	chat.Thread = messageID
	return chat
}

// Edit replaces a part's text and buttons.
func (c *Channel) Edit(ctx context.Context, to channels.Address, id string, p channels.Part) error {
	chat, err := c.chatID(ctx, to)
	if err != nil {
		return err
	}
	_, _, _, err = c.api.UpdateMessageContext(ctx, chat, id, content(p))
	return c.explain(err)
}

// Delete removes a part.
func (c *Channel) Delete(ctx context.Context, to channels.Address, id string) error {
	chat, err := c.chatID(ctx, to)
	if err != nil {
		return err
	}
	if strings.HasPrefix(id, "F") { // an upload yields a file's id, not a message's
		err = c.api.DeleteFileContext(ctx, id)
	} else {
		_, _, err = c.api.DeleteMessageContext(ctx, chat, id)
	}
	if err = c.explain(err); says(err, "message_not_found", "file_not_found", "file_deleted") {
		return nil
	}
	return err
}

func inThread(ts string) slack.MsgOption {
	if ts == "" {
		return slack.MsgOptionCompose()
	}
	return slack.MsgOptionTS(ts)
}

// richText is a block that Render has already encoded.
type richText string

func (richText) BlockType() slack.MessageBlockType { return slack.MBTRichText }
func (richText) ID() string                        { return "" }
func (r richText) MarshalJSON() ([]byte, error)    { return []byte(r), nil }

func content(p channels.Part) slack.MsgOption {
	blocks := []slack.Block{richText(p.Text)}
	var buttons []slack.BlockElement
	for i, b := range p.Buttons {
		label := slack.NewTextBlockObject(slack.PlainTextType, markdown.Clip(b.Label, maxLabel), false, false)
		buttons = append(buttons, slack.NewButtonBlockElement(strconv.Itoa(i), b.Data, label).WithStyle(slack.Style(b.Style)))
	}
	if len(buttons) > 0 {
		blocks = append(blocks, slack.NewActionBlock("", buttons...))
	}
	return slack.MsgOptionCompose(
		slack.MsgOptionBlocks(blocks...), slack.MsgOptionText(fallback(p.Plain), false), slack.MsgOptionDisableMarkdown(),
		slack.MsgOptionParse(false), slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
	)
}

// fallback is what a notification shows.
func fallback(plain string) string {
	for limit := maxText; ; limit /= 2 {
		if text := slackutilsx.EscapeMessage(markdown.Clip(plain, limit)); len(text) <= maxFallback {
			return text
		}
	}
}

func (c *Channel) upload(ctx context.Context, chat, thread string, file *channels.File) (string, error) {
	slot, err := c.api.GetUploadURLExternalContext(ctx, slack.GetUploadURLExternalParameters{FileName: file.Name, FileSize: len(file.Data)})
	if err == nil {
		err = c.postBytes(ctx, slot.UploadURL, file.Data)
	}
	if err != nil {
		return "", c.explain(err)
	}
	_, err = c.api.CompleteUploadExternalContext(ctx, slack.CompleteUploadExternalParameters{
		Channel: chat, ThreadTimestamp: thread, Files: []slack.FileSummary{{ID: slot.FileID, Title: file.Name}},
	})
	if err != nil {
		return "", c.explain(err)
	}
	return slot.FileID, nil
}

// postBytes needs no token. The library would send it, in a form that it ends twice.
func (c *Channel) postBytes(ctx context.Context, address string, data []byte) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(data))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/octet-stream")
	resp, err := c.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New("slack: upload failed: " + resp.Status)
	}
	return nil
}

// Download opens a file by its id. The library sends the token only to Slack's
// hosts and the API's, and knows a sign-in page from a file.
func (c *Channel) Download(ctx context.Context, ref string) (io.ReadCloser, error) {
	file, _, _, err := c.api.GetFileInfoContext(ctx, ref, 0, 0)
	if err != nil {
		return nil, c.explain(err)
	}
	if file.IsExternal {
		return nil, errors.New("slack: the file is kept outside Slack")
	}
	r, w := io.Pipe()
	go func() { w.CloseWithError(c.explain(c.api.GetFileContext(ctx, file.URLPrivate, w))) }()
	body := bufio.NewReader(r)
	if _, err := body.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{body, r}, nil
}
