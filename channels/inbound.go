package channels

import "context"

// Sink takes what an adapter hears. Calls for one chat come in order; different
// chats may call at once. An adapter acknowledges an event only after its call
// has returned nil, and otherwise offers it again. Repeats are harmless.
type Sink interface {
	// Receive stores a message.
	Receive(ctx context.Context, in Inbound) error
	// Press stores a button press, and returns plain text to show only to the
	// person who pressed.
	Press(ctx context.Context, p Press) (notice string, err error)
	// Moved records that a chat has a new id.
	Moved(ctx context.Context, from, to Address) error
	// Health reports that the connection is up (nil) or why it is down.
	Health(err error)

	// Remember and Recall keep a little of the adapter's own state across
	// restarts, such as how far it has read. Recall gives "" for a new key.
	Remember(ctx context.Context, key, value string) error
	Recall(ctx context.Context, key string) (string, error)
}

// Inbound is a new message from a person: never an edit, a bot or the bot itself.
type Inbound struct {
	// ID is unique within the channel, and the same for every copy of a message.
	ID string
	// Chat is where the answer belongs, and names the conversation.
	Chat Address
	// MessageID is the platform's id, for replying; empty for a slash command.
	MessageID string
	From      User
	// Text is what the person typed, without the bot's mention or the platform's
	// escapes. A command in any platform's form reads "/name arguments".
	Text string
	// Direct marks a private chat with the bot.
	Direct bool
	// Addressed marks a message that is direct, mentions the bot, replies to it
	// or is a command for it. Other messages are passed on only from threads.
	Addressed bool
	// InThread marks a message in a thread that existed before it.
	InThread bool
	// ReplyTo is the message that this one answers, if any.
	ReplyTo *Quote
	Files   []Attachment
	// Album is shared by messages that were sent as one.
	Album string
}

// User is a person as a platform knows them.
type User struct {
	ID   string
	Name string
}

// Quote is somebody's earlier message.
type Quote struct {
	MessageID string
	From      User
	Text      string
	Own       bool // the bot wrote it
}

// Attachment is a file that has not been downloaded yet. Ref holds no credential.
type Attachment struct {
	Name string `json:"name"`
	MIME string `json:"mime,omitempty"`
	Size int64  `json:"size,omitempty"`
	Ref  string `json:"ref"`
}

// Press is a press of a Button. Data comes from the client and proves nothing.
type Press struct {
	ID   string // the same for every copy of one press
	Chat Address
	From User
	Data string
}

// Command is an entry in a platform's command menu.
type Command struct {
	Name string // without the slash
	Args string // a hint such as "<pipeline> k=v"; empty if it takes none
	Help string
}
