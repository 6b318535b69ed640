package markdown_test

import (
	"strings"
	"testing"

	"github.com/tutti/tutti/channels/markdown"
)

func TestHTML(t *testing.T) {
	for source, want := range map[string]string{
		"# A\n**b** `c`\nd":             "<h3>A</h3><p><strong>b</strong> <code>c</code><br>d</p>",
		"<script>x</script>":            "<p>&lt;script&gt;x&lt;/script&gt;</p>",
		"[a](javascript:x)":             "<p>[a](javascript:x)</p>",
		"![a](https://a.test/i?a&b)":    `<p><a href="https://a.test/i?a&amp;b" rel="nofollow noreferrer">a</a></p>`,
		"3. a\n\n> b":                   `<ol start="3"><li><p>a</p></li></ol><blockquote><p>b</p></blockquote>`,
		"```\n<b>\n```":                 "<pre><code>&lt;b&gt;\n</code></pre>",
		"a|b\n-|-:\n1|":                 `<table><tr><th>a</th><th class="right">b</th></tr><tr><td>1</td></tr></table>`,
		strings.Repeat("a\n", 40) + "a": "<p>" + strings.Repeat("a<br>", 40) + "a</p>",
	} {
		if got := markdown.HTML(source); got != want {
			t.Errorf("HTML(%q) = %s, want %s", source, got, want)
		}
	}
}
