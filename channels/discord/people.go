package discord

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
)

const guestFlag = 1 << 4

type user struct {
	ID       string `json:"id"`
	Username string `json:"username"`
	Name     string `json:"global_name"`
	Bot      bool   `json:"bot"`
}

type member struct {
	User    user     `json:"user"`
	Roles   []string `json:"roles"`
	Pending bool     `json:"pending"` // has not passed the server's screening
	Flags   int      `json:"flags"`
}

type role struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Tags struct {
		Bot string `json:"bot_id"`
	} `json:"tags"`
}

func (u user) person() channels.User {
	return channels.User{ID: u.ID, Name: cmp.Or(u.Name, u.Username)}
}

func (c *Channel) identity(ctx context.Context) (*user, error) {
	if self := c.self.Load(); self != nil {
		return self, nil
	}
	self := new(user)
	if err := c.call(ctx, http.MethodGet, "/users/@me", nil, self); err != nil {
		return nil, err
	}
	c.self.Store(self)
	return self, nil
}

// member gives nil for anyone but a person who is fully in the Server.
func (c *Channel) member(ctx context.Context, id string, age time.Duration) (*member, error) {
	if c.cfg.Server == "" {
		return nil, nil
	}
	return c.members.Load(id, age, func() (*member, error) {
		var m member
		err := c.call(ctx, http.MethodGet, "/guilds/"+c.cfg.Server+"/members/"+url.PathEscape(id), nil, &m)
		if says(err, discordgo.ErrCodeUnknownMember, discordgo.ErrCodeUnknownUser) || m.Pending || m.User.Bot || m.Flags&guestFlag != 0 {
			return nil, nil
		}
		return &m, err
	})
}

// IsMember reports whether the user is a full member of the Server.
func (c *Channel) IsMember(ctx context.Context, userID string) (bool, error) {
	m, err := c.member(ctx, userID, adapter.MemberTTL)
	return m != nil, err
}

// InGroup reports whether the user has the Server's role with an id or a name.
func (c *Channel) InGroup(ctx context.Context, userID, group string) (bool, error) {
	m, err := c.member(ctx, userID, adapter.GroupTTL)
	if m == nil {
		return false, err
	}
	if position(group) > 0 { // an id, which no role's name can pose as
		return slices.Contains(m.Roles, group), nil
	}
	roles, err := c.rolesOf(ctx, c.cfg.Server, adapter.GroupTTL)
	named := slices.DeleteFunc(slices.Clone(roles), func(r role) bool { return r.Name != strings.TrimPrefix(group, "@") })
	if len(named) > 1 {
		return false, fmt.Errorf("discord: %d roles are named %q, so give its id", len(named), group)
	}
	return len(named) == 1 && slices.Contains(m.Roles, named[0].ID), err
}

func (c *Channel) rolesOf(ctx context.Context, server string, age time.Duration) ([]role, error) {
	return c.roles.Load(server, age, func() (roles []role, err error) {
		err = c.call(ctx, http.MethodGet, "/guilds/"+server+"/roles", nil, &roles)
		return roles, err
	})
}

// botRole is the id of the role that a server made for the bot, if any. It has
// the bot's name, so people often pick it when they mean the bot.
func (c *Channel) botRole(ctx context.Context, server, bot string) (string, error) {
	roles, err := c.rolesOf(ctx, server, time.Minute)
	if i := slices.IndexFunc(roles, func(r role) bool { return r.Tags.Bot == bot }); i >= 0 {
		return roles[i].ID, nil
	}
	return "", err
}
