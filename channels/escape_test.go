package channels

import (
	"testing"

	"github.com/tutti/tutti/channels/markdown"
)

func TestValuesShowExactly(t *testing.T) {
	for _, value := range []string{
		"plain", "`", "``` x ```", " padded ", "a\n\n# b\n", "1. one", "- item", "> q", "---", "&amp; &#10;", `\*a*\`,
		"[a](https://x.io)", "https://x.io/a_b_", "<a@b.io>", "~~s~~ __b c__", "|a|\n|-|", "\tx",
	} {
		for name, quote := range map[string]func(string) string{"Escape": Escape, "Code": Code, "CodeBlock": CodeBlock} {
			if got := markdown.Plain(quote(value)); got != value {
				t.Errorf("%s(%q) shows as %q", name, value, got)
			}
		}
	}
}
