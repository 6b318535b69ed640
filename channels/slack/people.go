package slack

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
)

const slackbot = "USLACKBOT"

func (c *Channel) user(ctx context.Context, id string, age time.Duration) (*slack.User, error) {
	return c.users.Load(id, age, func() (*slack.User, error) {
		user, err := c.api.GetUserInfoContext(ctx, id)
		return user, c.explain(err)
	})
}

// person does without a name rather than miss Slack's three seconds.
func (c *Channel) person(ctx context.Context, id string) channels.User {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	user, err := c.user(ctx, id, time.Hour)
	if err != nil {
		return channels.User{ID: id, Name: id}
	}
	return channels.User{ID: id, Name: cmp.Or(user.Profile.DisplayName, user.RealName, user.Name, id)}
}

// IsMember reports whether the user is a full member of the bot's workspace.
func (c *Channel) IsMember(ctx context.Context, userID string) (bool, error) {
	self, err := c.identity(ctx)
	if err != nil {
		return false, err
	}
	u, err := c.user(ctx, userID, adapter.MemberTTL)
	if says(err, "user_not_found", "user_not_visible") {
		return false, nil
	} else if err != nil {
		return false, err
	}
	ours := u.TeamID == self.TeamID || slices.Contains(u.Enterprise.Teams, self.TeamID)
	return ours && !u.Deleted && !u.IsBot && !u.IsRestricted && !u.IsUltraRestricted && !u.IsStranger && u.ID != slackbot, nil
}

// InGroup reports whether the user is in the user group with an id or a handle.
func (c *Channel) InGroup(ctx context.Context, userID, group string) (bool, error) {
	c.groupsTurn.Lock()
	defer c.groupsTurn.Unlock()
	groups, err := c.groups.Load("", adapter.GroupTTL, func() ([]slack.UserGroup, error) {
		groups, err := c.api.GetUserGroupsContext(ctx, slack.GetUserGroupsOptionIncludeUsers(true))
		return groups, c.explain(err)
	})
	// Handles are in lower case, so none can pose as an id.
	i := slices.IndexFunc(groups, func(g slack.UserGroup) bool { return g.ID == group || g.Handle == strings.TrimPrefix(group, "@") })
	return i >= 0 && slices.Contains(groups[i].Users, userID), err
}
