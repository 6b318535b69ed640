package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"

	engine "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/tutti/tutti/internal/store"
)

const (
	// Without fullfsync, macOS does not really sync. Readers make the checkpoints.
	readerSettings = `PRAGMA busy_timeout = 30000; PRAGMA query_only = ON; PRAGMA fullfsync = ON`
	writerSettings = `
		PRAGMA busy_timeout = 30000;
		PRAGMA page_size = 4096;
		PRAGMA journal_mode = WAL;
		PRAGMA synchronous = NORMAL;
		PRAGMA fullfsync = ON;
		PRAGMA cache_size = -4000;
		PRAGMA temp_store = MEMORY;
		PRAGMA wal_autocheckpoint = 10000;
		PRAGMA journal_size_limit = 32000000`
)

// conn is one connection with its prepared statements, for one goroutine at a
// time. It skips database/sql, whose pooling costs as much as a small statement.
type conn struct {
	raw   driver.Conn
	stmts map[string]statement
	args  []driver.NamedValue
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// row is one result. Its accessors read NULL as the zero value.
type row []driver.Value

func (r row) int(i int) int64    { v, _ := r[i].(int64); return v }
func (r row) text(i int) string  { v, _ := r[i].(string); return v }
func (r row) bytes(i int) []byte { v, _ := r[i].([]byte); return v }

func openConn(path, settings string) (*conn, error) {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	raw, err := new(engine.Driver).Open(uri.String())
	if err != nil {
		return nil, err
	}
	c := &conn{raw: raw, stmts: map[string]statement{}}
	if err := c.script(settings); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *conn) close() error {
	for _, stmt := range c.stmts {
		stmt.Close()
	}
	return c.raw.Close()
}

// script runs statements that are not worth keeping prepared.
func (c *conn) script(sql string) error {
	_, err := c.raw.(driver.ExecerContext).ExecContext(context.Background(), sql, nil)
	return explain(err)
}

func (c *conn) prepare(sql string, args []any) (statement, error) {
	c.args = c.args[:0]
	for i, arg := range args {
		c.args = append(c.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	if c.stmts[sql] == nil {
		stmt, err := c.raw.Prepare(sql)
		if err != nil {
			return nil, explain(err)
		}
		c.stmts[sql] = stmt.(statement)
	}
	return c.stmts[sql], nil
}

func (c *conn) exec(sql string, args ...any) error {
	stmt, err := c.prepare(sql, args)
	if err != nil {
		return err
	}
	_, err = stmt.ExecContext(context.Background(), c.args)
	clear(c.args)
	return explain(err)
}

// query calls each for every row, and each must not use the connection.
func (c *conn) query(sql string, each func(row), args ...any) error {
	stmt, err := c.prepare(sql, args)
	if err != nil {
		return err
	}
	rows, err := stmt.QueryContext(context.Background(), c.args)
	if err != nil {
		return explain(err)
	}
	values := make(row, len(rows.Columns()))
	for err = rows.Next(values); err == nil; err = rows.Next(values) {
		each(values)
	}
	if closeErr := rows.Close(); errors.Is(err, io.EOF) {
		err = closeErr
	}
	return explain(err)
}

// number returns a query's one value, or 0 if there is none.
func (c *conn) number(sql string, args ...any) (n int64, err error) {
	err = c.query(sql, func(r row) { n = r.int(0) }, args...)
	return n, err
}

// transaction commits what do did, unless it fails.
func (c *conn) transaction(begin string, do func() error) error {
	if err := c.exec(begin); err != nil {
		return err
	}
	err := do()
	if err == nil {
		err = c.exec("COMMIT")
	}
	if err != nil {
		_ = c.exec("ROLLBACK") // SQLite may have rolled back already
	}
	return err
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*engine.Error](err); ok && e.Code() == codes.SQLITE_FULL {
		return fmt.Errorf("store: %w", store.ErrFull)
	}
	return fmt.Errorf("store: %w", err)
}
