package clip

import (
	"strings"
	"testing"
)

func TestNoCharacterIsBroken(t *testing.T) {
	if got := Head("a😀b", 4); got != "a…" {
		t.Errorf("got %q", got)
	}
	if got := Middle("😀😀😀😀😀", 10); got != "😀\n[… 8 bytes left out …]\n😀😀" {
		t.Errorf("got %q", got)
	}
}

func TestBytesThatAreNotTextAreCutToo(t *testing.T) {
	if got := Middle(strings.Repeat("\x80", 1<<20), 100); len(got) > 200 {
		t.Errorf("it kept %d bytes", len(got))
	}
}
