package cards

import (
	"fmt"
	"time"

	"github.com/tutti/tutti/channels"
)

// Alert is the message that heads an alert group's thread.
func Alert(title string, firing bool, alerts, updates int, since time.Time) channels.Message {
	if !firing {
		return channels.Message{Text: "**Resolved:** " + line(title, 200)}
	}
	text := "**Firing:** " + line(title, 200) + "\nSince " + since.UTC().Format("2 Jan 15:04 UTC")
	if alerts > 1 {
		text += fmt.Sprintf(" · %d alerts", alerts)
	}
	if updates == 1 {
		text += " · 1 update"
	} else if updates > 1 {
		text += fmt.Sprintf(" · %d updates", updates)
	}
	return channels.Message{Text: text + "\nReply to this to talk to the team about it."}
}

// Storm stands for the alerts of a route that get no run of their own.
func Storm(route string, runs, skipped int, titles []string) channels.Message {
	text := fmt.Sprintf("**Alert storm** on %s. After %d investigations, at least %d more notifications have come, and get none. Among them:\n", channels.Code(route), runs, skipped)
	for _, title := range titles {
		text += "\n- " + line(title, 100)
	}
	return channels.Message{Text: text}
}
