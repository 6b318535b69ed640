package team

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti/tutti/team/plan"
)

var platformID = regexp.MustCompile(`^[\w\[\]-]+$`)

func (l *loader) decodeScalar(n *node, v reflect.Value, at place, f field) {
	text := l.expand(n.text, at)
	var err error
	switch target := v.Addr().Interface().(type) {
	case *plan.Duration:
		if err = target.UnmarshalText([]byte(text)); err == nil && target.Duration <= 0 {
			err = errors.New("must be longer than zero")
		}
	case *bool:
		*target, err = parseBool(text)
	case *int:
		var number float64
		number, err = parseNumber(text, f, true)
		*target = int(number)
	case *float64:
		*target, err = parseNumber(text, f, false)
	case *Secret:
		if *target = Secret(strings.Trim(text, "\r\n")); strings.IndexAny(text, "“‘„") == 0 {
			err = errors.New("starts with a curly quote, which would be taken for part of the secret; use straight ones")
		}
	default:
		text, err = l.parseText(text, f)
		v.SetString(text)
	}
	if err != nil {
		l.unreadable(at, "%v", err)
	}
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("must be true or false, not %.40q", text)
}

func parseNumber(text string, f field, whole bool) (float64, error) {
	number, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 64)
	switch {
	case err != nil || math.IsNaN(number) || math.IsInf(number, 0):
		return 0, fmt.Errorf("must be a plain number such as 1000 or 0.5, not %.40q", text)
	case whole && (number != math.Trunc(number) || strings.HasSuffix(text, ".000")): // 8.000 may mean 8000
		return 0, fmt.Errorf("must be a whole number, not %.40s", text)
	}
	lowest, highest := f.bounds(whole)
	if number < lowest {
		return 0, fmt.Errorf("must be at least %.0f", lowest)
	}
	if number > highest {
		return 0, fmt.Errorf("must be at most %.0f", highest)
	}
	return number, nil
}

func (f field) bounds(whole bool) (lowest, highest float64) {
	lowest, _ = strconv.ParseFloat(f.min, 64)
	if f.is("signed") {
		lowest = math.Inf(-1)
	}
	highest, _ = strconv.ParseFloat(cmp.Or(f.max, "Inf"), 64)
	if whole {
		highest = min(highest, math.MaxInt32)
	}
	return lowest, highest
}

func (l *loader) parseText(text string, f field) (string, error) {
	trimmed := strings.TrimSpace(text)
	switch {
	case trimmed == "" && (len(f.options) > 0 || len(f.enum) > 0):
		return "", nil
	case len(f.enum) > 0:
		i := slices.IndexFunc(f.enum, func(value string) bool { return foldKey(value) == foldKey(trimmed) })
		if i < 0 {
			return "", errors.New(notAmong("value", trimmed, f.enum))
		}
		return f.enum[i], nil
	case f.is("name"):
		return strings.ToLower(trimmed), nil
	case f.is("path"):
		return l.absolute(trimmed), nil
	case f.is("id") && !platformID.MatchString(trimmed):
		return "", errors.New("must be the id itself, with all its digits and no @, # or spaces")
	case f.is("id"):
		return trimmed, nil
	case f.is("url"):
		u, err := url.Parse(trimmed)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" && (!f.is("socket") || !isSocket(trimmed)) {
			return "", errors.New("must be a URL that starts with http:// or https://")
		}
		return trimmed, nil
	}
	return text, nil
}

func isSocket(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "ws" || u.Scheme == "wss")
}

// absolute resolves a path against the file's folder, or ~/ against the user's.
func (l *loader) absolute(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(l.dir, path)
}
