package agent

import (
	"context"
	"fmt"
	"strings"

	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
)

// Attach adds a request's files to the input: text goes into the prompt, cut to
// a share of room bytes, and images and PDFs go beside it.
func (in *Input) Attach(ctx context.Context, db store.Store, files []run.File, room int) error {
	var texts []string
	for _, f := range files {
		record, err := db.Get(ctx, f.Key)
		if err != nil {
			return fmt.Errorf("reading %s: %w", f.Name, err)
		}
		if record.Version == 0 {
			return fmt.Errorf("%s is no longer stored", f.Name)
		}
		if !strings.HasPrefix(f.MIME, "text/") {
			in.Files = append(in.Files, model.File{Name: f.Name, MIME: f.MIME, Data: record.Value})
			continue
		}
		text := clip.Middle(string(record.Value), room/3/len(files))
		texts = append(texts, Tag("file", fmt.Sprintf("name=%q", f.Name), text))
	}
	in.Prompt = strings.Join(append(texts, in.Prompt), "\n\n")
	return nil
}
