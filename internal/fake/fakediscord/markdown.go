package fakediscord

import (
	"regexp"
	"strings"

	"github.com/tutti/tutti/internal/fake/fakechat"
)

// Each rule matches at the start of what is left, and its last group is the content.
var (
	escaped    = regexp.MustCompile(`^\\([^0-9A-Za-z\s])`)
	codeBlock  = regexp.MustCompile("(?is)^```(?:[a-z0-9_+.#-]+\n)?\n*([^\n].*?)\n*```")
	codeSpan   = regexp.MustCompile("(?s)^(?:``(.*?[^`])``|`([^`]+)`)")
	maskedLink = regexp.MustCompile(`^\[([^\[\]]+)\]\(<?(https?://[^\s()<>]+)>?\)`)
	bareLink   = regexp.MustCompile(`^(?:<(https?://[^\s>]+)>|(https?://[^\s<]+))`)
	// These swallow their marks, whether or not the writer meant them to.
	pill      = regexp.MustCompile(`^(?:<[@#][!&]?\d+>|:[a-z_]+:)`)
	lineMarks = regexp.MustCompile(`^(?:>>> |> |#{1,3} |-# | *[-*] | *\d+\. )`)
	pairs     = []string{"***", "**", "__", "~~", "||", "*", "_"}
)

// reader approximates how Discord's apps show Markdown.
type reader struct {
	fakechat.Message
	text strings.Builder
}

func readMarkdown(content string) fakechat.Message {
	r := reader{Markup: content}
	r.read(content, true)
	r.Text = r.text.String()
	return r.Message
}

func (r *reader) read(rest string, lineStart bool) {
	for rest != "" {
		if lineStart {
			for n := -1; n != 0; rest = rest[n:] {
				n = len(lineMarks.FindString(rest))
			}
		}
		if rest == "" {
			return
		}
		n := r.next(rest)
		rest, lineStart = rest[n:], rest[n-1] == '\n'
	}
}

// next reads one thing, and returns its length.
func (r *reader) next(rest string) int {
	if strings.IndexByte("\\`[<h:*_~|", rest[0]) < 0 {
		r.text.WriteByte(rest[0])
		return 1
	}
	for _, rule := range []*regexp.Regexp{escaped, codeBlock, codeSpan, maskedLink, bareLink, pill} {
		match := rule.FindStringSubmatch(rest)
		if match == nil {
			continue
		}
		content := strings.Join(match[1:], "")
		switch rule {
		case codeBlock, codeSpan:
			r.Code = append(r.Code, content)
		case maskedLink:
			content, r.Links = match[1], append(r.Links, match[2])
		case bareLink:
			r.Links = append(r.Links, content)
		case pill:
			content = strings.Trim(match[0], "<>:")
		}
		r.text.WriteString(content)
		return len(match[0])
	}
	for _, mark := range pairs {
		if inner, ok := enclosed(rest, mark); ok {
			r.read(inner, false)
			return len(inner) + 2*len(mark)
		}
	}
	r.text.WriteByte(rest[0])
	return 1
}

func enclosed(text, mark string) (inner string, ok bool) {
	text, ok = strings.CutPrefix(text, mark)
	for i := 0; ok && i < len(text); i++ {
		if text[i] == '\\' {
			i++
		} else if i > 0 && strings.HasPrefix(text[i:], mark) && !strings.HasPrefix(text[i+len(mark):], mark[:1]) {
			return text[:i], true
		}
	}
	return "", false
}
