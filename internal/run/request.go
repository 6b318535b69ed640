// Package run is the journal of one request: its events, and the state that
// they fold into.
package run

import (
	"cmp"
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/team/plan"
)

// Request is what a run was asked to do. Without a Plan, Text is classified.
type Request struct {
	By   Caller         `json:"by"`
	Text string         `json:"text,omitempty"`
	Plan *plan.Plan     `json:"plan,omitempty"`
	Vars map[string]any `json:"vars,omitempty"`
	// DryRun stops once there is a plan.
	DryRun bool `json:"dry_run,omitempty"`

	// Chat is where the run speaks, and ReplyTo the message that it answers.
	Chat    string `json:"chat,omitempty"`
	ReplyTo string `json:"reply_to,omitempty"`
	// Private marks a chat that only the caller can see.
	Private bool `json:"private,omitempty"`
	// Conversation is the history that the run joins. An Ordered run also waits
	// for its turn there, and sees what was said before.
	Conversation string `json:"conversation,omitempty"`
	Ordered      bool   `json:"ordered,omitempty"`

	// Quoted is other people's text that came with the request.
	Quoted string `json:"quoted,omitempty"`
	// ReadThread asks for the thread's earlier messages.
	ReadThread  bool                  `json:"read_thread,omitempty"`
	Attachments []channels.Attachment `json:"attachments,omitempty"`
	Files       []File                `json:"files,omitempty"`
	// Album holds the run back for a moment, for the rest of its files.
	Album bool `json:"album,omitempty"`

	// Job is the scheduled job that started the run.
	Job string `json:"job,omitempty"`
	// Late is when a cron job should have run, if the gateway was down then.
	Late time.Time `json:"late,omitzero"`
	// Parent is the run that this one retries or forks.
	Parent string `json:"parent,omitempty"`
	// Spent is the USD of the runs that this one retries, which count against its own caps.
	Spent float64 `json:"spent,omitempty"`
	// Aside keeps the run out of its conversation's history.
	Aside bool `json:"aside,omitempty"`
	// Flood marks one of a great many from its sender, which yield to other runs.
	Flood bool `json:"flood,omitempty"`
	// Model, if set, replaces every agent's model.
	Model string `json:"model,omitempty"`
}

// Caller is a person or a trigger.
type Caller struct {
	// Person is a name under people, if they have one.
	Person string `json:"person,omitempty"`
	// Name is what their platform calls them, which they can set to anything.
	Name string `json:"name,omitempty"`
	// Via is a channel, or terminal, api, webhook or cron.
	Via string `json:"via"`
	// ID is a user's id on the channel, or the name of the route or job.
	ID string `json:"id,omitempty"`
}

// The ways in that are not channels.
const (
	ViaTerminal = "terminal"
	ViaAPI      = "api"
	ViaWebhook  = "webhook"
	ViaCron     = "cron"
)

// Identity is the same for one person on every channel.
func (c Caller) Identity() string { return cmp.Or(c.Person, c.Via+":"+c.ID) }

// IsTrigger reports whether a machine asked, even if on a person's behalf.
func (c Caller) IsTrigger() bool { return c.Via == ViaWebhook || c.Via == ViaCron }

// String names the caller so that nobody can pass for someone else.
func (c Caller) String() string {
	switch {
	case c.IsTrigger() && c.Person != "":
		return c.Person + ", through " + c.Via + " " + c.ID
	case c.IsTrigger():
		return c.Via + " " + c.ID
	case c.Person != "":
		return c.Person
	}
	return c.Name + " (" + c.Via + " user " + c.ID + ")"
}

// File is a stored file. Key is its record, which ends in its hash.
type File struct {
	Name string `json:"name"`
	MIME string `json:"mime,omitempty"`
	Size int    `json:"size"`
	Key  string `json:"key"`
}

// The alphabet sorts like the bytes, and has no letters that are easy to misread.
var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// NewID returns a run id. Ids sort by time, to the millisecond.
func NewID(now time.Time) string { return FirstID(now) + NewCode() }

// FirstID sorts before the id of every run made at t or later.
func FirstID(t time.Time) string {
	return idEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, uint64(t.UnixMilli())<<19))[:9]
}

// NewCode returns eight random characters, few enough to type on a phone.
func NewCode() string {
	var b [5]byte
	_, _ = rand.Read(b[:]) // It never fails.
	return idEncoding.EncodeToString(b[:])
}
