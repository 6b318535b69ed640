package backup

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tutti/tutti/internal/store"
)

// A backup is gzipped text: a heading, and then a line for each piece, with its
// four fields quoted as in Go, which keeps every byte.
const (
	heading = "tutti backup "
	format  = 1
	// maxLine is far above the largest file that a store holds, quoted.
	maxLine = 1 << 30
)

// Save writes a backup to a file, which must not exist, and appears only when whole.
func Save(path string, from Source) (err error) {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists already", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file, from), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	// The new name must outlast a power cut too. Not every system can sync a folder.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = errors.Join(folder.Sync(), folder.Close())
	}
	return nil
}

func write(to io.Writer, from Source) error {
	buffered := bufio.NewWriterSize(to, 64<<10)
	zipped := gzip.NewWriter(buffered)
	if _, err := fmt.Fprintf(zipped, "%s%d\n", heading, format); err != nil {
		return err
	}
	err := from(func(p store.Piece) error {
		_, err := fmt.Fprintf(zipped, "%q %q %q %q\n", p.Kind, p.Name, p.Member, p.Value)
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(zipped.Close(), buffered.Flush())
}

// Open reads a backup through, so that a damaged one is refused before any of it is used.
func Open(path string) (Source, error) {
	source := func(take func(store.Piece) error) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return read(file, take)
	}
	if err := source(func(p store.Piece) error { return add(&store.Batch{}, p) }); err != nil {
		return nil, fmt.Errorf("cannot use the backup %s: %w", path, err)
	}
	return source, nil
}

func read(from io.Reader, take func(store.Piece) error) error {
	errForeign := errors.New("tutti store backup did not make it")
	zipped, err := gzip.NewReader(from)
	if err != nil {
		return errForeign
	}
	text := bufio.NewReader(zipped)
	var found int
	first, _ := text.ReadSlice('\n') // The heading is then missing.
	if _, err := fmt.Sscanf(string(first), heading+"%d\n", &found); err != nil {
		return errForeign
	} else if found > format {
		return fmt.Errorf("it has format %d, and this version of Tutti reads formats up to %d; upgrade Tutti", found, format)
	}
	lines := bufio.NewScanner(text)
	for lines.Buffer(nil, maxLine); lines.Scan(); {
		p, err := parse(lines.Text())
		if err != nil {
			return fmt.Errorf("it is damaged or cut short: %w", err)
		}
		if err := take(p); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("it is damaged or cut short: %w", err)
	}
	return nil
}

func parse(line string) (store.Piece, error) {
	var fields [4]string
	for i := range fields {
		quoted, err := strconv.QuotedPrefix(line)
		if err != nil {
			return store.Piece{}, err
		}
		fields[i], _ = strconv.Unquote(quoted) // It has just been checked.
		line = strings.TrimPrefix(line[len(quoted):], " ")
	}
	return store.Piece{Kind: store.Kind(fields[0]), Name: fields[1], Member: fields[2], Value: []byte(fields[3])}, nil
}
