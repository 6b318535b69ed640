package chat

import (
	"strings"
	"testing"
)

func FuzzCommands(f *testing.F) {
	f.Add(`/run release version=1.2 note=“two words” empty= who='a b'`)
	f.Fuzz(func(t *testing.T, text string) {
		_, args, _ := parse(text)
		vars, _ := assignments(args)
		for name, value := range vars {
			if !strings.Contains(text, name) || !strings.Contains(text, value.(string)) {
				t.Errorf("%s=%s was never typed", name, value)
			}
		}
	})
}
