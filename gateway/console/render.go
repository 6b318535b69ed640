package console

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tutti/tutti/channels/markdown"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/cards"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/run"
)

//go:embed pages static
var files embed.FS

// maxText is as much of one prompt or output as a page shows. The API has the whole.
const maxText = 100 << 10

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"markdown": func(s string) template.HTML { return template.HTML(markdown.HTML(s)) },
		"clip":     func(s string) string { return clip.Middle(s, maxText) },
		"line":     func(n int, s string) string { return clip.Line(s, n) },
		"indent":   indent,
		"visible":  cards.Visible,
		"json":     run.JSON,
		"join":     func(list []string) string { return strings.Join(list, ", ") },
		"list":     func(items ...any) []any { return items },
		"segment":  url.PathEscape,
		"took":     view.Took,
		"ago":      ago,
		"count":    func(n int) string { return humanize.Comma(int64(n)) },
		"bytes":    func(n int) string { return humanize.Bytes(uint64(n)) },
		"key":      run.NewCode,
	}).ParseFS(files, "pages/*.html"))
})

// ago says how far a time is from now, in the largest unit that fits.
func ago(t time.Time) string {
	d, text := time.Since(t).Abs(), ""
	switch {
	case d < time.Minute:
		text = fmt.Sprintf("%.0fs", d.Seconds())
	case d < time.Hour:
		text = fmt.Sprintf("%.0fm", d.Minutes())
	case d < 48*time.Hour:
		text = fmt.Sprintf("%.0fh", d.Hours())
	default:
		text = fmt.Sprintf("%.0fd", d.Hours()/24)
	}
	if t.After(time.Now()) {
		return "in " + text
	}
	return text + " ago"
}

// indent lays out JSON, and returns "" for anything else.
func indent(s string) string {
	if s = strings.TrimSpace(s); strings.IndexAny(s, "{[") != 0 || !json.Valid([]byte(s)) {
		return ""
	}
	if strings.Count(s, "[")+strings.Count(s, "{") > 1000 { // Indenting is quadratic in the depth.
		return s
	}
	var b bytes.Buffer
	_ = json.Indent(&b, []byte(s), "", "  ") // It is valid.
	return b.String()
}

// section is an entry in the menu. Its Key, after g, goes there.
type section struct{ Name, Path, Title, Key string }

var (
	sections = []section{
		{"inbox", "", "Approvals", "a"}, {"runs", "runs", "Runs", "r"}, {"chat", "chat", "Chat", "c"}, {"costs", "costs", "Costs", "o"},
		{"schedules", "schedules", "Schedules", "s"}, {"team", "team", "Team", "t"}, {"health", "health", "Health", "h"},
	}
	adminSections = []section{{"webhooks", "webhooks", "Webhooks", "w"}, {"audit", "audit", "Audit", "u"}, {"evals", "evals", "Evals", "e"}}
)

// page is a template's name and data, and what the frame around it shows.
type page struct {
	Name, Title string
	Data        any
	// Section is the one that the page belongs to, if not that of its Name.
	Section string
	// Poll is how often the page is fetched again, and Follow a run whose events do that.
	Poll   time.Duration
	Follow string
	status int

	Team, Who, Notice string
	Trouble           bool
	Waiting           int
	Sections          []section
	Body              template.HTML
}

// follow keeps the page up with a run. Polling only moves its clocks on.
func (p *page) follow(r view.Run) {
	if p.Follow, p.Poll = r.ID, poll; r.Status == view.Running {
		p.Poll = time.Second
	}
}

const (
	poll     = 3 * time.Second
	htmlType = "text/html; charset=utf-8"
)

func (v visit) render(p page) error {
	var body strings.Builder
	if err := templates().ExecuteTemplate(&body, p.Name, p.Data); err != nil {
		return err
	}
	p.Body = template.HTML(body.String())
	whole, err := v.frame(p)
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", htmlType)
	v.w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = v.w.Write(whole) // The client has gone.
	return nil
}

// frame puts the menu and any notice around a page's Body.
func (v visit) frame(p page) ([]byte, error) {
	p.Section, p.Sections = cmp.Or(p.Section, p.Name), sections
	if v.by != (run.Caller{}) {
		p.Team, p.Who, p.Waiting = v.Service.Team().Name, v.by.String(), v.waiting()
		if v.Service.IsAdmin(v.ctx, v.by) {
			p.Sections = slices.Concat(sections, adminSections)
		}
	}
	if notice, _ := url.QueryUnescape(v.cookie(noticeCookie)); notice != "" && v.r.Header.Get("Tutti-Refresh") == "" {
		p.Notice, p.Trouble = strings.CutPrefix(strings.ToValidUTF8(notice, ""), trouble)
		v.setCookie(noticeCookie, "", -1)
	}
	var b bytes.Buffer
	err := templates().ExecuteTemplate(&b, "frame", p)
	return b.Bytes(), err
}

// waiting counts for the inbox's badge, which is left out if that would be slow.
func (v visit) waiting() int {
	ctx, cancel := context.WithTimeout(v.ctx, 5*time.Millisecond)
	defer cancel()
	waits, _ := v.Service.Waits(ctx, v.by, 10)
	return len(waits)
}

func (v visit) static() error {
	name := v.r.PathValue("name")
	data, err := files.ReadFile("static/" + name)
	if err != nil {
		return view.Errorf(view.NotFound, "There is no such file.")
	}
	v.w.Header().Set("Cache-Control", "no-cache")
	v.w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
	http.ServeContent(v.w, v.r, name, time.Time{}, bytes.NewReader(data))
	return nil
}

// percent is for SVG attributes, since the content policy allows no inline style.
func percent(part, whole float64) string {
	if whole <= 0 {
		return "0%"
	}
	return fmt.Sprintf("%.2f%%", min(max(100*part/whole, 0), 100))
}
