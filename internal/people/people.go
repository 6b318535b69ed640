// Package people says who a caller is and which roles they have, by the
// configuration in force. A look-up that fails grants nothing.
package people

import (
	"cmp"
	"context"
	"slices"

	"github.com/rs/zerolog"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/team"
)

// Admin is the role that may see and stop everything.
const Admin = "admin"

// Directory is safe for concurrent use.
type Directory struct {
	team      *team.Team
	platforms map[string]channels.Directory
	log       zerolog.Logger
	lookups   map[string]*lookup
}

// New returns the directory of a team, which asks the platforms about their groups,
// and each role's command who has it.
func New(t *team.Team, platforms map[string]channels.Directory, commands map[string]Command, log zerolog.Logger) *Directory {
	d := &Directory{team: t, platforms: platforms, log: log, lookups: map[string]*lookup{}}
	for name, command := range commands {
		d.lookups[name] = &lookup{command: command}
	}
	return d
}

// Identify returns the caller behind a platform's user.
func (d *Directory) Identify(channel string, u channels.User) run.Caller {
	person, _ := d.team.PersonBy(channel, u.ID)
	return run.Caller{Person: person, Name: u.Name, Via: channel, ID: u.ID}
}

// Admits reports whether a channel's user may make requests there.
func (d *Directory) Admits(ctx context.Context, c run.Caller) (bool, error) {
	allow := d.team.Channels.Allow(c.Via)
	var failure error
	for _, name := range allow {
		ok, err := d.matches(ctx, c, name)
		if ok {
			return true, nil
		}
		if err != nil {
			failure = err
		}
	}
	return false, failure
}

// Is reports whether the caller is one of the people, or has one of the roles.
func (d *Directory) Is(ctx context.Context, c run.Caller, names ...string) bool {
	if c.IsTrigger() {
		roles := d.triggerRoles(c)
		return slices.ContainsFunc(names, func(name string) bool { return name == team.Everyone || slices.Contains(roles, name) })
	}
	return slices.ContainsFunc(names, func(name string) bool {
		if name == team.Everyone {
			return d.Current(ctx, c)
		}
		ok, err := d.matches(ctx, c, name)
		if err != nil {
			d.log.Warn().Err(err).Str("role", name).Msg("cannot look up a role, so it grants nothing")
		}
		return ok
	})
}

// May is Is for rights to ask for things. The operator has them all, and anyone at
// the local terminal has those that are given to nobody.
func (d *Directory) May(ctx context.Context, c run.Caller, names ...string) bool {
	return isOperator(c) || c.Via == run.ViaTerminal && len(names) == 0 || d.Is(ctx, c, names...)
}

func isOperator(c run.Caller) bool { return c.Via == run.ViaTerminal && c.Person == team.Operator }

// Current reports whether a person could still make a request.
func (d *Directory) Current(ctx context.Context, c run.Caller) bool {
	if c.Via == run.ViaTerminal || c.Via == run.ViaAPI {
		return c.Via == run.ViaTerminal || d.person(c) != ""
	}
	ok, _ := d.Admits(ctx, c)
	return ok
}

func (d *Directory) matches(ctx context.Context, c run.Caller, name string) (bool, error) {
	switch name {
	case team.Operator:
		return isOperator(c), nil
	case team.Everyone:
		if platform := d.platforms[c.Via]; platform != nil {
			return platform.IsMember(ctx, c.ID)
		}
		return false, nil
	}
	person := d.person(c)
	if person != "" && (person == name || slices.Contains(d.team.People[person].Roles, name)) {
		return true, nil
	}
	role, ok := d.team.Roles[name]
	if !ok {
		return false, nil
	}
	holders, failure := d.onCall(ctx, name)
	if person != "" && slices.Contains(holders, person) {
		return true, nil
	}
	in, err := d.inGroup(ctx, c, person, role)
	return in, cmp.Or(err, failure)
}

// person is the caller's name today, which a stored caller may have lost.
func (d *Directory) person(c run.Caller) string {
	if c.Via == run.ViaTerminal || c.Via == run.ViaAPI {
		if _, ok := d.team.People[c.Person]; ok {
			return c.Person
		}
		return ""
	}
	name, _ := d.team.PersonBy(c.Via, c.ID)
	return name
}

func (d *Directory) inGroup(ctx context.Context, c run.Caller, person string, role team.Role) (in bool, failure error) {
	for channel, group := range map[string]string{"slack": role.Slack, "discord": role.Discord} {
		id := d.team.People[person].ID(channel)
		if c.Via == channel {
			id = c.ID
		}
		if platform := d.platforms[channel]; platform != nil && group != "" && id != "" {
			ok, err := platform.InGroup(ctx, id, group)
			if ok {
				return true, nil
			}
			if err != nil {
				failure = err
			}
		}
	}
	return false, failure
}

func (d *Directory) triggerRoles(c run.Caller) []string {
	if c.Via == run.ViaCron {
		return d.team.Cron[c.ID].Roles
	}
	for _, route := range d.team.Webhooks {
		if route.Path == c.ID {
			return route.Roles
		}
	}
	return nil
}

// Users returns a channel's users for the named people.
func (d *Directory) Users(channel string, names []string) []channels.User {
	var users []channels.User
	for _, name := range names {
		if id := d.team.People[name].ID(channel); id != "" {
			users = append(users, channels.User{ID: id, Name: name})
		}
	}
	return users
}

// Same reports whether two callers are one person, then or now.
func (d *Directory) Same(a, b run.Caller) bool {
	return a.Identity() == b.Identity() || a.Via == b.Via && a.ID == b.ID && d.platforms[a.Via] != nil ||
		d.person(a) != "" && d.person(a) == d.person(b)
}

// Roles lists a person's roles, sorted.
func (d *Directory) Roles(ctx context.Context, c run.Caller) []string {
	roles := slices.Clone(d.team.People[d.person(c)].Roles)
	for role := range d.team.Roles {
		if d.Is(ctx, c, role) {
			roles = append(roles, role)
		}
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}
