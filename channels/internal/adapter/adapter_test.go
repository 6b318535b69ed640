package adapter

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tutti/tutti/channels"
)

func TestAnswerExpiresFromWhenItWasAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, asked := NewCache[int](), 0
		slowly := func() (int, error) {
			asked++
			time.Sleep(GroupTTL / 2)
			return asked, nil
		}
		for _, want := range []int{1, 1, 2} {
			if got, _ := cache.Load("ana", GroupTTL, slowly); got != want {
				t.Errorf("got answer %d, want %d", got, want)
			}
			time.Sleep(GroupTTL / 3)
		}
	})
}

func TestBookmarks(t *testing.T) {
	b := bookmarks{read: map[channels.Address]uint64{}, behind: map[channels.Address]bool{}}
	chat := channels.Address{Chat: "D1"}
	b.add(chat, 1, false)
	for i := range uint64(maxBookmarks + 50) {
		b.add(channels.Address{Chat: "C1", Thread: fmt.Sprint(i)}, 10+i, false)
	}
	b.allBehind()
	b.advance(chat, 999)
	gaps := b.gaps()
	if len(gaps) != maxBookmarks+1 || gaps[maxBookmarks] != chat || gaps[maxBookmarks-1].Thread != "50" {
		t.Errorf("want the newest threads and then the chat, unmoved; got %v", gaps)
	}
}
