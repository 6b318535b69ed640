package terminal

import (
	"os"
	"path/filepath"
	"testing"
)

func TestMarkdownInAFile(t *testing.T) {
	for source, want := range map[string]string{
		"**a**\nb":                     "│ a\n│ b\n",
		"\x1b[2J":                      "│ ␛[2J\n",
		"a\n> Tool: b\n> **c** d\n\ne": "│ a\n│ \n│ > Tool: b\n│ > c d\n│ \n│ e\n",
		"https://x.io":                 "│ https://x.io\n",
		"[a **b** c](https://x.io).":   "│ a b c (https://x.io).\n",
	} {
		out, err := os.Create(filepath.Join(t.TempDir(), "out"))
		if err != nil {
			t.Fatal(err)
		}
		NewScreen(out).Markdown("│ ", source)
		out.Close()
		if got, err := os.ReadFile(out.Name()); string(got) != want {
			t.Errorf("%q shows as %q, %v; want %q", source, got, err, want)
		}
	}
}
