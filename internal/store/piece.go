package store

// Kind says what a Piece is. Backups hold these words.
type Kind string

// The kinds of Piece.
const (
	EntryPiece   Kind = "entry"
	RecordPiece  Kind = "record"
	CounterPiece Kind = "counter"
	TaskPiece    Kind = "task"
)

// Piece is the smallest part of a snapshot.
type Piece struct {
	Kind Kind
	// Name is that of the stream, record, counter group or queue, and Member that
	// of the counter or task.
	Name, Member string
	// Value is an entry, a record's value, or a count in decimal.
	Value []byte
}
