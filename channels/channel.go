// Package channels is the small interface between Tutti and a chat platform,
// and the Markdown rendering that the platforms share. Adapters only translate:
// authorisation, retries and pacing are decided elsewhere, once.
package channels

import (
	"context"
	"io"
	"time"
)

// Channel is one bot on one platform. It is safe for concurrent use, sends
// without Listen having been called, and keeps credentials out of its errors.
type Channel interface {
	// Listen passes what people say and press to the sink until ctx ends, and
	// reconnects by itself. It returns early only for a fault that retrying
	// cannot mend, such as a revoked token.
	Listen(ctx context.Context, sink Sink) error

	// Render turns a message into the parts to send, each within the platform's
	// limits: the text, with the buttons on its last part, then one part for each
	// file. The same message always gives the same parts.
	Render(m Message) []Part
	// Send makes one attempt to post a part, and returns the message's id. Where
	// the platform allows, two sends with one nonce post once.
	Send(ctx context.Context, to Address, p Part, nonce string) (id string, err error)
	// Edit replaces a part's text and buttons. Changing nothing is no error.
	Edit(ctx context.Context, to Address, id string, p Part) error
	// Delete removes a part. One that is already gone is no error.
	Delete(ctx context.Context, to Address, id string) error
	// Pace is how often a chat's progress may be edited, leaving room in the
	// platform's rate for replies and cards.
	Pace(to Address) Pace

	// Download opens an attachment by its Ref, possibly in another process than
	// the one that received it.
	Download(ctx context.Context, ref string) (io.ReadCloser, error)
	// Check tries the bot's credentials and settings, and its access to the chats.
	Check(ctx context.Context, chats []Address) []Finding
}

// Pace is the least time between two progress edits.
type Pace struct {
	Chat    time.Duration // in one chat, with all its threads
	Overall time.Duration // across the whole bot
}

// Finding is one thing that Check tried. It went well if Fix is empty.
type Finding struct {
	What string `json:"what"`
	Fix  string `json:"fix,omitempty"`
}

// ThreadReader is a Channel that can read a thread's earlier messages.
type ThreadReader interface {
	// ReadThread returns the newest messages before the one with the given id, at
	// most limit, oldest first.
	ReadThread(ctx context.Context, thread Address, before string, limit int) ([]Quote, error)
}

// Directory is a Channel that knows who belongs to what.
type Directory interface {
	// IsMember reports whether the user is a full member, never a guest or an
	// outsider, of the workspace, server or group that the bot was set up for.
	IsMember(ctx context.Context, userID string) (bool, error)
	// InGroup reports whether the user is now in a Slack user group or has a
	// Discord role.
	InGroup(ctx context.Context, userID, group string) (bool, error)
}

// Threader is a Channel on which any message can have a thread.
type Threader interface {
	ThreadOn(chat Address, messageID string) Address
}
