package channeltest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/markdown"
)

// marks are what generated text is made of, besides numbered words.
var marks = []string{
	" ", " ", " ", "\n", "\n", "\n\n", "\t", "    ", "*", "**", "***", "_", "__", "~~", "||", "`", "``", "```", "\n```\n", "\n~~~\n",
	"\n> ", "\n>>> ", "\n- ", "\n  - ", "\n- [ ] ", "\n7. ", "\n# ", "\n-# ", "\n---\n", "\n|a|b|\n|-|-:|\n", "|", "\\", "[", "]", "(", ")", "![",
	"](https://example.com/a_(b)?c=d&e)", " https://example.com/*x* ", "<", ">", "<b>", "</i>", "&", "&amp;", "&#10;", "@", " @ana_b ", "@everyone", "<@1>",
	"<!here>", ":", ":smile:", "\"", "語", "👩‍👩‍👧", "e\u0301", "\u00a0",
}

func generate(r *rand.Rand, pieces int) (text string, words []string) {
	// Each text favours a few marks, so that some are dense enough to reach every limit.
	few := make([]string, 1+r.IntN(12))
	for i := range few {
		few[i] = marks[r.IntN(len(marks))]
	}
	var b strings.Builder
	for i := range pieces {
		switch r.IntN(6) {
		case 0, 1:
			words = append(words, fmt.Sprintf("Ж%dЯ", i))
			b.WriteString(words[len(words)-1])
		case 2:
			b.WriteString(marks[r.IntN(len(marks))])
		default:
			b.WriteString(few[r.IntN(len(few))])
		}
	}
	return b.String(), words
}

// seen drops what takes no room on a screen.
func seen(s string) string { return strings.NewReplacer("\u200b", "", "\u2060", "").Replace(s) }

func ink(s string) string { return strings.Join(strings.FieldsFunc(seen(s), unicode.IsSpace), "") }

// anyMarkdown relies on the fake to refuse a part that is malformed or too long.
func anyMarkdown(b *Bot) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		text, words := generate(r, 1<<r.IntN(13))
		got := ""
		for _, m := range b.show(text) {
			got += ink(m.Text)
			if len(m.Pinged) > 0 {
				b.Fatalf("%q pings %v", m.Markup, m.Pinged)
			}
		}
		if i := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(got, word) }); i >= 0 {
			b.Fatalf("%s is lost from %q", words[i], text)
		}
		// A platform may add a link's address, and must otherwise show every character.
		rest := got
		for _, char := range ink(spanText(text)) {
			var found bool
			if _, rest, found = strings.Cut(rest, string(char)); !found {
				b.Fatalf("%q shows as %q", text, got)
			}
		}
	}
}

func spanText(source string) string {
	var text strings.Builder
	markdown.Format{Size: 1 << 28, Write: func(spans []markdown.Span) (string, float64) {
		for _, s := range spans {
			text.WriteString(s.Text)
		}
		return "", 1
	}}.Split(source)
	return text.String()
}

func anyValue(b *Bot) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		value, _ := generate(r, 1+r.IntN(12))
		b.Equal(seen(b.show("(" + channels.Escape(value) + ")")[0].Text), "("+value+")")
		b.Equal(seen(b.show("- (" + channels.Code(value) + ")")[0].Text), "• ("+value+")")
		got := b.show("(\n" + channels.CodeBlock(value) + "\n)")[0]
		if strings.TrimSpace(value) != "" { // blank lines at a block's ends are up to the platform
			b.Equal(strings.Trim(seen(strings.Join(got.Code, "")), "\n"), strings.Trim(value, "\n"))
		}
	}
}

// BenchmarkRender times a short reply and long answers.
func BenchmarkRender(b *testing.B, c channels.Channel) {
	const answer = "## Findings\n\nThe deploy of **api** failed because `DB_URL` was unset; see [the log](https://example.com/runs/1). " +
		"It was rolled back within two minutes, and no request was lost while the old version kept serving.\n\n" +
		"- Check the *secret* store\n- Retry the release\n\n```go\nif err != nil && retries < 3 {\n\treturn retry(ctx)\n}\n```\n\n" +
		"| Step | Time |\n|---|--:|\n| build | 41 s |\n| ship | 7 s |\n\n> Nothing else changed.\n\n"
	for _, size := range []int{0, 256, 1024, 4096} {
		name, text := fmt.Sprint(size, "KB"), strings.Repeat(answer, size<<10/len(answer))
		if size == 0 {
			name, text = "short", "All good: version 1.4 is live."
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				c.Render(channels.Message{Text: text})
			}
		})
	}
}
