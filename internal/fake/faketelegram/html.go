package faketelegram

import (
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/tutti/tutti/internal/fake/fakechat"
)

const (
	maxText        = 4096
	maxRaw         = 32768
	maxEntities    = 100
	maxEntityBytes = 9500
)

var (
	knownTags  = strings.Fields("b strong i em u ins s strike del a code pre blockquote tg-spoiler tg-emoji tg-time span")
	tagForm    = regexp.MustCompile(`^<(/?)([a-z-]+)(?:\s+([a-z-]+)="([^"]*)")?\s*>`)
	entityForm = regexp.MustCompile(`&(?:lt|gt|amp|quot|#\d+|#x[0-9a-fA-F]+);`)
	mention    = regexp.MustCompile(`(?:^|[^\pL\pN_])(@\w{2,32})\b`)
)

// reader parses Telegram's HTML.
type reader struct {
	fakechat.Message
	text     strings.Builder
	exposed  strings.Builder // the text outside code, where a @username pings
	open     []string
	code     int // where the open code began
	entities int
	bytes    int
}

// readText checks a message's text and works out what a person would see. Where
// Telegram silently drops formatting past 100 entities, the fake refuses.
func readText(raw, mode string) (fakechat.Message, *refusal) {
	r := reader{Markup: raw}
	switch {
	case len(raw) > maxRaw:
		return r.Message, badRequest("text is too long")
	case mode == "":
		r.write(raw)
	case !strings.EqualFold(mode, "HTML"):
		return r.Message, badRequest("unsupported parse_mode")
	default:
		if why := r.parse(raw); why != "" {
			return r.Message, badRequest("can't parse entities: " + why)
		}
	}
	r.Text = r.text.String()
	switch {
	case strings.TrimSpace(r.Text) == "":
		return r.Message, badRequest("message text is empty")
	case fakechat.Length(r.Text) > maxText:
		return r.Message, badRequest("message is too long")
	case r.entities > maxEntities || r.bytes > maxEntityBytes:
		return r.Message, badRequest("ENTITIES_TOO_LONG")
	}
	if strings.Contains(r.Text, "@") {
		for _, match := range mention.FindAllStringSubmatch(r.exposed.String(), -1) {
			r.Pinged = append(r.Pinged, match[1])
		}
	}
	return r.Message, nil
}

func (r *reader) inCode() bool {
	return slices.Contains(r.open, "code") || slices.Contains(r.open, "pre")
}

func (r *reader) write(text string) {
	r.text.WriteString(text)
	if r.inCode() {
		text = " "
	}
	r.exposed.WriteString(text)
}

func unescape(s string) string {
	if !strings.Contains(s, "&") {
		return s
	}
	return entityForm.ReplaceAllStringFunc(s, html.UnescapeString)
}

func (r *reader) parse(raw string) (why string) {
	for {
		i := strings.IndexByte(raw, '<')
		if i < 0 {
			break
		}
		r.write(unescape(raw[:i]))
		tag := tagForm.FindStringSubmatch(raw[i:])
		if tag == nil || !slices.Contains(knownTags, tag[2]) {
			return "Unsupported start tag"
		}
		if tag[1] == "/" {
			why = r.closeTag(tag[2])
		} else {
			why = r.openTag(tag[2], tag[3], unescape(tag[4]))
		}
		if why != "" {
			return why
		}
		raw = raw[i+len(tag[0]):]
	}
	r.write(unescape(raw))
	if len(r.open) > 0 {
		return "Can't find end tag corresponding to start tag " + r.open[0]
	}
	return ""
}

func (r *reader) openTag(name, attribute, value string) (why string) {
	switch {
	case name == "code" && len(r.open) > 0 && r.open[len(r.open)-1] == "pre":
		r.entities-- // it only names the block's language
	case r.inCode(), slices.Contains(r.open, name):
		return "Tag " + name + " can't be nested here"
	case name == "span" && value != "tg-spoiler":
		return `Tag "span" must have class "tg-spoiler"`
	case name == "code" || name == "pre":
		r.code = r.text.Len()
	case name == "a" && attribute == "href":
		if user, ok := strings.CutPrefix(value, "tg://user?id="); ok {
			r.Pinged = append(r.Pinged, user)
		} else {
			r.Links = append(r.Links, value)
		}
	}
	r.open = append(r.open, name)
	r.entities++
	r.bytes += 16 + len(value)
	return ""
}

func (r *reader) closeTag(name string) (why string) {
	if len(r.open) == 0 || r.open[len(r.open)-1] != name {
		return "Unmatched end tag " + name
	}
	r.open = r.open[:len(r.open)-1]
	if (name == "code" || name == "pre") && !r.inCode() {
		r.Code = append(r.Code, r.text.String()[r.code:])
	}
	return ""
}
