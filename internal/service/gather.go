package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
)

// The limits on the files that come with a message.
const (
	MaxFile  = 5 << 20
	MaxFiles = 10 << 20
)

const (
	threadMessages = 50
	gatherTimeout  = 2 * time.Minute
)

// Upload is a file that came with a request.
type Upload struct {
	Name string
	Data []byte
}

func (s *Service) gather(ctx context.Context, req run.Request) (got run.Request, err error) {
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	chat := channels.ParseAddress(req.Chat)
	channel := s.Channel(chat.Channel)
	if channel == nil {
		return got, fmt.Errorf("the channel %s is no longer configured", chat.Channel)
	}
	var size int64
	for _, a := range req.Attachments {
		if size += a.Size; a.Size > MaxFile || size > MaxFiles {
			return got, tooLarge(a.Name, a.Size)
		}
	}
	var uploads []Upload
	for _, a := range req.Attachments {
		data, err := download(ctx, channel, a.Ref)
		if err != nil {
			return got, fmt.Errorf("%s could not be downloaded: %w", a.Name, err)
		}
		uploads = append(uploads, Upload{a.Name, data})
	}
	if got.Files, err = s.storeFiles(ctx, uploads); err != nil {
		return got, err
	}
	if reader, ok := channel.(channels.ThreadReader); ok && req.ReadThread {
		got.Quoted = s.readThread(ctx, reader, req)
	}
	return got, nil
}

func download(ctx context.Context, channel channels.Channel, ref string) (data []byte, err error) {
	for pause := time.Second / 2; ; pause *= 2 {
		var body io.ReadCloser
		if body, err = channel.Download(ctx, ref); err == nil {
			data, err = io.ReadAll(io.LimitReader(body, MaxFile+1))
			body.Close()
		}
		if refusal, ok := errors.AsType[*channels.SendError](err); err == nil || ok && refusal.Permanent() || pause > 2*time.Second {
			return data, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func tooLarge(name string, size int64) error {
	if size > MaxFile {
		return view.Errorf(view.Invalid, "%s is too large: a file can be up to 5 MB.", name)
	}
	return view.Errorf(view.Invalid, "The files are too large: a message can carry up to 10 MB.")
}

var readable = []string{"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"}

// storeFiles keeps files by what they hold, whatever their names claim. They get
// an id of their own, since the run may not have one yet.
func (s *Service) storeFiles(ctx context.Context, uploads []Upload) ([]run.File, error) {
	tx, id, total := store.Begin(ctx, s.Store), run.NewID(time.Now()), 0
	var files []run.File
	for _, u := range uploads {
		if total += len(u.Data); len(u.Data) > MaxFile || total > MaxFiles {
			return nil, tooLarge(u.Name, int64(len(u.Data)))
		}
		data, mime := u.Data, http.DetectContentType(u.Data)
		if strings.HasPrefix(mime, "text/") {
			data, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // It replaces what it cannot read.
			data, mime = s.Crew().Mask.Bytes(data), "text/plain"
		} else if !slices.Contains(readable, mime) {
			return nil, view.Errorf(view.Invalid, "I can't read %s. I can read text, PDFs, and PNG, JPEG, GIF and WebP images.", u.Name)
		}
		files = append(files, run.PutFile(&tx.Batch, id, clip.Line(u.Name, 200), mime, data))
	}
	return files, tx.Commit()
}

// readThread returns what was said before the bot was called in. Without it the
// run can still go on.
func (s *Service) readThread(ctx context.Context, reader channels.ThreadReader, req run.Request) string {
	quotes, err := reader.ReadThread(ctx, channels.ParseAddress(req.Chat), req.ReplyTo, threadMessages)
	if err != nil {
		s.Log.Warn().Err(err).Str("chat", req.Chat).Msg("cannot read the thread")
		return "(The thread's earlier messages could not be read.)"
	}
	var lines []string
	for _, q := range quotes {
		if lines = append(lines, Quote(q)); !q.Own {
			_, _ = s.Hear(ctx, req.Chat, q.From.ID, false) // At worst the bot answers without a mention.
		}
	}
	return clip.Middle(strings.Join(lines, "\n"), 24<<10)
}

// Quote writes out somebody's earlier message.
func Quote(q channels.Quote) string {
	if q.Own {
		return "team: " + clip.Middle(q.Text, 4000)
	}
	return clip.Line(q.From.Name, 60) + ": " + clip.Middle(q.Text, 4000)
}
