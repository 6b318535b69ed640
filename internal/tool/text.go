package tool

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/team/plan"
)

// FromLine is the param "line" of a tool that answers with [Lines].
var FromLine = plan.Param{Type: "integer", Optional: true, Description: "First line"}

// Text returns a string argument, or "".
func (c Call) Text(name string) string {
	text, _ := c.Args[name].(string)
	return text
}

// Lines returns one [Page] of a text, from the call's "line" on, and says where the next begins.
func Lines(text io.Reader, call Call) (Result, error) {
	number, _ := call.Args["line"].(json.Number)
	first, _ := strconv.Atoi(string(number))
	var page strings.Builder
	reader := bufio.NewReaderSize(text, Page)
	for n := 1; ; n++ {
		line, err := nextLine(reader)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return Result{}, err
		case line == "" && first >= max(n, 2):
			return Result{}, fmt.Errorf("there are only %d lines", n-1)
		case line == "":
			return Result{Output: page.String()}, nil
		case n < first:
		case page.Len() > 0 && page.Len()+len(line) > Page:
			return Result{Output: fmt.Sprintf("%s[more from line %d]", page.String(), n)}, nil
		default:
			page.WriteString(line)
		}
	}
}

// nextLine cuts a line that is longer than the reader's buffer.
func nextLine(reader *bufio.Reader) (string, error) {
	data, err := reader.ReadSlice('\n')
	line := string(data)
	if errors.Is(err, bufio.ErrBufferFull) {
		line = Shorten(line, Page-100) + " [line cut]\n"
	}
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = reader.ReadSlice('\n')
	}
	return line, err
}

// Shorten keeps about the first n bytes. It cuts between words where it can, as half of a secret would escape masking.
func Shorten(text string, n int) string {
	if len(text) <= n {
		return text
	}
	if i := strings.LastIndexAny(text[:n], " \t\n\",;"); i > n/4 {
		n = i
	}
	return clip.Head(text, n)
}
