package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tutti/tutti/channels/terminal"
)

// print shows v as JSON if that was asked for, and otherwise calls text.
func (a *app) print(v any, text func()) error {
	if !a.json {
		text()
		return nil
	}
	enc := json.NewEncoder(os.Stdout)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}

func printLines[T fmt.Stringer](a *app, items []T, none string) error {
	return a.print(items, func() {
		for _, item := range items {
			a.out.Line(terminal.Plain, "%s", item)
		}
		if len(items) == 0 {
			a.out.Line(terminal.Plain, "%s", none)
		}
	})
}

// table prints rows under a heading, or none if there are no rows.
func (a *app) table(none, heading string, rows [][]string) {
	if len(rows) == 0 {
		a.out.Line(terminal.Plain, "%s", none)
		return
	}
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{strings.Fields(heading)}, rows...) {
		_, _ = w.Write([]byte(strings.Join(row, "\t") + "\n")) // It writes to memory.
	}
	_ = w.Flush()
	a.out.Line(terminal.Plain, "%s", strings.TrimRight(b.String(), "\n"))
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format("2006-01-02 15:04")
}
