package fakeslack

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/fake/fakechat"
)

const (
	maxBlocks    = 50
	maxBlockText = 13000
	maxButtons   = 25
)

var (
	ping      = regexp.MustCompile(`<([@!])([^>|]+)[^>]*>`)
	unescaper = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

// block is any part of Block Kit.
type block struct {
	Type     string          `json:"type"`
	Elements []block         `json:"elements"`
	Text     json.RawMessage `json:"text"`
	Style    json.RawMessage `json:"style"`
	URL      string          `json:"url"`
	User     string          `json:"user_id"`
	Range    string          `json:"range"`
	Action   string          `json:"action_id"`
	Value    string          `json:"value"`
}

func as[T any](raw []byte) (v T) {
	_ = json.Unmarshal(raw, &v) // a wrong type reads as missing
	return v
}

// readMessage checks a message and works out what a person would see. Of Block
// Kit it knows rich text and buttons, and refuses the rest.
func readMessage(v url.Values) (m fakechat.Message, code string) {
	text := v.Get("text")
	for _, match := range ping.FindAllStringSubmatch(text, -1) {
		m.Pinged = append(m.Pinged, strings.TrimPrefix(match[1], "@")+match[2])
	}
	if !v.Has("blocks") {
		if m.Text, m.Markup = unescaper.Replace(text), text; text == "" {
			return m, "no_text"
		}
		return m, ""
	}
	m.Markup = v.Get("blocks")
	var blocks []block
	if json.Unmarshal([]byte(m.Markup), &blocks) != nil {
		return m, "invalid_blocks_format"
	}
	valid := len(blocks) <= maxBlocks
	for _, b := range blocks {
		switch b.Type {
		case "rich_text":
			valid = valid && readRichText(&m, b)
		case "actions":
			valid = valid && readButtons(&m, b)
		default:
			valid = false
		}
	}
	switch {
	case !valid:
		return m, "invalid_blocks"
	case fakechat.Length(m.Text) > maxBlockText:
		return m, "msg_blocks_too_long"
	}
	return m, ""
}

func readRichText(m *fakechat.Message, b block) bool {
	var lines []string
	for _, group := range b.Elements {
		var line strings.Builder
		for _, e := range group.Elements {
			text := as[string](e.Text)
			switch {
			case e.Type == "user" && e.User != "":
				text, m.Pinged = "@"+e.User, append(m.Pinged, e.User)
			case e.Type == "broadcast":
				text, m.Pinged = "@"+e.Range, append(m.Pinged, "!"+e.Range)
			case e.Type == "link" && e.URL != "":
				m.Links = append(m.Links, e.URL)
			case e.Type != "text" || text == "":
				return false
			}
			if as[map[string]bool](e.Style)["code"] {
				m.Code = append(m.Code, text)
			}
			line.WriteString(text)
		}
		switch {
		case len(group.Elements) == 0:
			return false
		case group.Type == "rich_text_preformatted":
			m.Code = append(m.Code, line.String())
		case group.Type != "rich_text_section" && group.Type != "rich_text_quote":
			return false
		}
		lines = append(lines, line.String())
	}
	m.Text += strings.Join(lines, "\n")
	return len(lines) > 0
}

func readButtons(m *fakechat.Message, b block) bool {
	var actions []string
	for _, e := range b.Elements {
		label, style := as[struct{ Type, Text string }](e.Text), as[string](e.Style)
		if e.Type != "button" || label.Type != "plain_text" || label.Text == "" || fakechat.Length(label.Text) > 75 || len(e.Value) > 2000 ||
			slices.Contains(actions, e.Action) || !slices.Contains([]string{"", "primary", "danger"}, style) {
			return false
		}
		actions = append(actions, e.Action)
		m.Buttons = append(m.Buttons, channels.Button{Label: label.Text, Data: e.Value, Style: channels.Style(style)})
	}
	return len(actions) > 0 && len(actions) <= maxButtons
}
