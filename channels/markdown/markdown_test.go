package markdown

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

// tagged writes each span with its styles in front, as in {b:bold}.
func tagged(size int) Format {
	return Format{Size: size, Write: func(spans []Span) (string, float64) {
		var b strings.Builder
		length := 0
		for _, s := range spans {
			length += Length(s.Text)
			tag := ""
			for i, letter := range "biscpq" {
				if s.Is(1 << i) {
					tag += string(letter)
				}
			}
			if tag += s.Link + s.Language + s.Mention; tag == "" {
				b.WriteString(s.Text)
			} else {
				b.WriteString("{" + tag + ":" + s.Text + "}")
			}
		}
		return b.String(), float64(length) / float64(size)
	}}
}

func show(size int, source string, mentions ...Span) string {
	var pages []string
	for _, page := range tagged(size).Split(source, mentions...) {
		pages = append(pages, page.Markup)
	}
	return strings.Join(pages, "¶")
}

func TestTextThatLooksLikeMarkupStays(t *testing.T) {
	for _, source := range []string{
		"List<String> and <b>raw</b>", "<div>\nhtml\n</div>", "<!-- note -->", "<std::string>", "a_b & c", "a &b; &copy=1",
		"2*3*4", "2**3**4", "(a+b)*(c+d)*(e)", "src/**/a.go lib/**/*.go", "__init__.py", "~5 or ~/x~", "one\ntwo",
		"calls[i](x)", "[ana](tg://user?id=1)", "[note]: unused", `C:\Users\ana`, "#", "5. five\n9. nine",
	} {
		if got := show(100, source); got != source {
			t.Errorf("%q shows as %q", source, got)
		}
	}
}

func TestLayout(t *testing.T) {
	for source, want := range map[string]string{
		"# Title\ntext":                                      "{b:Title}\n\ntext",
		"**a *b* `c`** ~~d~~ _e_":                            "{b:a }{bi:b}{b: }{c:c} {s:d} {i:e}",
		"这是**重点**内容":                                         "这是{b:重点}内容",
		"- a\n  - b\n    more\n- [x] c":                      "• a\n    ◦ b\n        more\n☑ c",
		"1. a\n1. b":                                         "1. a\n2. b",
		"- ```sh\n  ls\n  ```":                               "• \n{psh:ls}",
		"```not a language\nx\n```":                          "{p:not a language\nx}",
		"```\nunclosed":                                      "{p:unclosed}",
		"> a\n> **b**\n>\n> c\n\nd":                          "{q:a\n}{bq:b}{q:\n\nc}\n\nd",
		`[a](https://x.io/?q=1&amp;r "t")`:                   "{https://x.io/?q=1&r:a} (t)",
		"![](https://x.io/a.png)":                            "{https://x.io/a.png:https://x.io/a.png}",
		"(see https://x.io/_a_/b_(c)).":                      "(see {https://x.io/_a_/b_(c):https://x.io/_a_/b_(c)}).",
		"`a\u202eb` \x1b[0m":                                 "{c:a⟨U+202E⟩b} ␛[0m",
		"`a\u200fb` \x7f\u0085.":                             "{c:a⟨U+200F⟩b} ⟨U+007F⟩⟨U+0085⟩.",
		"|a|n|\n|-|-:|\n|日本|1|\n|x|22|extra":                 "{p:a      n\n----  --\n日本   1\nx     22  extra}",
		"t\n|a|b|\n|-|-|\n|`x\\|y`|[l](http://x.io)|\n|1|2|": "t\n\n{b:a:} {c:x|y}\n{b:b:} {http://x.io:l}\n\n{b:a:} 1\n{b:b:} 2",
		" \n ":                        "",
		strings.Repeat("**a**\n", 40): strings.Repeat("{b:a}\n", 39) + "{b:a}",
	} {
		if got := show(200, source); got != want {
			t.Errorf("%q\n got %q\nwant %q", source, got, want)
		}
	}
}

func TestSplit(t *testing.T) {
	for source, want := range map[string]string{
		"first paragraph\n\nand the second":     "first paragraph¶and the second",
		"**many words in one bold span**":       "{b:many words in one }¶{b:bold span}",
		"intro\n```\nline 1\nline 2\nl 3\n```":  "intro¶{p:line 1\nline 2\nl 3}",
		"```go\n0123456789abc\ndefghijklm\n```": "{pgo:0123456789abc}¶{pgo:defghijklm}",
		strings.Repeat("語", 20):                 strings.Repeat("語", 20),
	} {
		if got := show(20, source); got != want {
			t.Errorf("%q\n got %q\nwant %q", source, got, want)
		}
	}
	for _, char := range []string{"👩‍👩‍👧", "🇩🇪", "e\u0301"} {
		for page := range strings.SplitSeq(show(21, strings.Repeat(char, 50)), "¶") {
			if strings.ReplaceAll(page, char, "") != "" {
				t.Errorf("page %q breaks %q", page, char)
			}
		}
	}
}

func TestMentionsComeFirst(t *testing.T) {
	got := show(100, "> hi", Span{Text: "Ana\nB", Mention: "1"}, Span{Text: "Ben", Mention: "2"})
	if want := "{1:Ana B} {2:Ben}\n{q:hi}"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestClip(t *testing.T) {
	if got := Clip("ab😀cd", 4) + Clip("abcd", 4); got != "ab…abcd" {
		t.Error(got)
	}
}

// BenchmarkHostile shows that the inputs which are slowest to parse grow linearly.
func BenchmarkHostile(b *testing.B) {
	for name, unit := range map[string]string{
		"quotes": ">", "lists": "- ", "brackets": "[", "links": "[a](b", "images": "![[]()", "log": "[INFO] a\n",
		"emphasis": "*a_ ", "nested": "*a **b ", "ticks": "\\``", "rows": "|a|b|\n|-|-|\n", "angles": "<a", "entities": "&a",
		"urls": "http://", "word": "a", "marks": "\u0301", "items": "- a\n", "paragraphs": "*a*\n\n", "headings": "a\n=\n",
	} {
		for _, size := range []int{1 << 18, 1 << 20} {
			source := strings.Repeat(unit, size/len(unit)) + "x"
			b.Run(fmt.Sprintf("%s/%dKB", name, size>>10), func(b *testing.B) {
				for b.Loop() {
					tagged(2000).Split(source)
				}
			})
		}
	}
}

func FuzzSplit(f *testing.F) {
	f.Add("# A\n- **b** [c](https://d.e)\n  ```go\n  f\n  ```\n> g\n\n|h|i|\n|-|-:|\n|語|👩‍👩‍👧|")
	bare := Format{Size: 40, Write: func(spans []Span) (shown string, fill float64) {
		for _, s := range spans {
			shown += s.Text
		}
		return shown, float64(Length(shown)) / 40
	}}
	f.Fuzz(func(t *testing.T, source string) {
		for _, page := range bare.Split(source) {
			if !utf8.ValidString(page.Plain) || Length(page.Markup) > 40 {
				t.Errorf("a broken or long page: %q", page.Plain)
			}
		}
	})
}
