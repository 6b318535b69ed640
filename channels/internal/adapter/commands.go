package adapter

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tutti/tutti/channels"
)

// FirstWord splits text after its first word.
func FirstWord(text string) (word, rest string) {
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

// FindCommand looks a command up by name, in any case.
func FindCommand(commands []channels.Command, name string) (channels.Command, bool) {
	i := slices.IndexFunc(commands, func(c channels.Command) bool { return strings.EqualFold(c.Name, name) })
	if i < 0 {
		return channels.Command{}, false
	}
	return commands[i], true
}

// NotStored tells a person of a command or press that the platform will not send again.
const NotStored = "That did not get through. Please try again."

// Chats lists each chat once, without its threads.
func Chats(addresses []channels.Address) (chats []channels.Address) {
	for _, a := range addresses {
		if a.Thread = ""; !slices.Contains(chats, a) {
			chats = append(chats, a)
		}
	}
	return chats
}
