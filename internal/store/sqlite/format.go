package sqlite

import "fmt"

// migrations[n] takes a file from format n to format n+1. Only ever add to it.
//
// Entries and records keep their rowids because SQLite reads the whole of an
// index cell to compare it, which must not include a 10 MB value.
var migrations = []string{`
	CREATE TABLE entries (
		stream TEXT NOT NULL, position INTEGER NOT NULL, data BLOB NOT NULL,
		UNIQUE (stream, position));
	CREATE TABLE records (key TEXT NOT NULL UNIQUE, version INTEGER NOT NULL, value BLOB NOT NULL);
	CREATE TABLE counters (
		family TEXT, name TEXT, value INTEGER NOT NULL,
		PRIMARY KEY (family, name)) WITHOUT ROWID;
	CREATE TABLE tasks (
		queue TEXT, id TEXT, holder INTEGER NOT NULL, due INTEGER NOT NULL, woken INTEGER NOT NULL,
		PRIMARY KEY (queue, id)) WITHOUT ROWID;
	CREATE INDEX tasks_by_holder ON tasks (holder, queue, due);
	CREATE TABLE holders (id INTEGER PRIMARY KEY AUTOINCREMENT);
	CREATE TABLE versions (reserved INTEGER NOT NULL);
	INSERT INTO versions VALUES (0);
`}

// migrate brings the file to the newest format, wholly or not at all.
func migrate(c *conn, steps []string) error {
	return c.transaction("BEGIN IMMEDIATE", func() error {
		format, err := c.number("PRAGMA user_version")
		if err != nil {
			return err
		}
		if format < 0 || int(format) > len(steps) {
			return fmt.Errorf("it has format %d, and this version of Tutti reads formats up to %d; upgrade Tutti", format, len(steps))
		}
		for next := int(format) + 1; next <= len(steps); next++ {
			if err := c.script(fmt.Sprintf("%s; PRAGMA user_version = %d", steps[next-1], next)); err != nil {
				return fmt.Errorf("upgrade to format %d: %w", next, err)
			}
		}
		return nil
	})
}
