package people

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// Command prints who has a role now.
type Command func(context.Context) (string, error)

// lookupLife lets one press, or a burst of them, make do with one run of a command.
const lookupLife = time.Second

type lookup struct {
	command Command

	mu     sync.Mutex
	at     time.Time
	output string
	err    error
}

func (l *lookup) get(ctx context.Context) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.at) > lookupLife {
		l.output, l.err = l.command(context.WithoutCancel(ctx)) // Others wait for the answer too.
		l.at = time.Now()
	}
	return l.output, l.err
}

// onCall returns the people whom a role's rota and command name now.
func (d *Directory) onCall(ctx context.Context, role string) (names []string, err error) {
	if rota := d.team.Roles[role].Rota; rota != nil {
		name, _ := rota.At(time.Now())
		names = append(names, name)
	}
	l := d.lookups[role]
	if l == nil {
		return names, nil
	}
	output, err := l.get(ctx)
	if err != nil {
		return names, err
	}
	for line := range strings.Lines(output) {
		if name := d.named(strings.TrimSpace(line)); name != "" {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, errors.New("its command named nobody who is under people")
	}
	return names, nil
}

// named finds a person by their key or their email address. Other text, such as a
// warning that a command has printed, names nobody.
func (d *Directory) named(text string) string {
	text = strings.ToLower(text)
	if _, ok := d.team.People[text]; ok {
		return text
	}
	for name, p := range d.team.People {
		if p.Email == text && text != "" {
			return name
		}
	}
	return ""
}

// Members returns, sorted, the people who are named or have one of the roles now,
// other than through a platform's group. With an error, it holds those it could find.
func (d *Directory) Members(ctx context.Context, names []string) (members []string, failure error) {
	members = d.team.Members(names)
	for _, role := range names {
		holders, err := d.onCall(ctx, role)
		if members = append(members, holders...); err != nil {
			d.log.Warn().Err(err).Str("role", role).Msg("cannot look up a role, so it grants nothing")
			failure = cmp.Or(failure, fmt.Errorf("%s could not be looked up: %w", role, err))
		}
	}
	slices.Sort(members)
	return slices.Compact(members), failure
}

// RunsCommand reports whether Members would wait for a command.
func (d *Directory) RunsCommand(names []string) bool {
	return slices.ContainsFunc(names, func(role string) bool { return d.lookups[role] != nil })
}
