package webhooks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/team"
)

const (
	maxPages = 100 // of 100 attempts each
	// maxAttempts ends the asking for a delivery that keeps failing.
	maxAttempts = 5
)

var nextLink = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="next"`)

// attempt is one of GitHub's tries at the delivery GUID.
type attempt struct {
	ID     int64     `json:"id"`
	GUID   string    `json:"guid"`
	Time   time.Time `json:"delivered_at"`
	Status int       `json:"status_code"`
}

// settled reports whether Tutti answered in a way that a retry would not change.
func (a attempt) settled() bool {
	return a.Status/100 == 2 || a.Status == http.StatusBadRequest || a.Status == http.StatusRequestEntityTooLarge
}

// Missed asks GitHub to send again, oldest first, each delivery since a time
// that never succeeded, and returns how many it asked for. GitHub keeps
// deliveries for three days. A route without github settings asks for nothing.
func (rt *Route) Missed(ctx context.Context, since time.Time) (asked int, err error) {
	if rt.config.GitHub == nil {
		return 0, nil
	}
	api := gitHubAPI(*rt.config.GitHub)
	attempts, err := api.attempts(ctx, since)
	if err != nil {
		return 0, err
	}
	var refused error
	for _, a := range unsettled(attempts) {
		_, _, err := api.call(ctx, http.MethodPost, fmt.Sprintf("/%d/attempts", a.ID))
		refusal, _ := errors.AsType[*Refusal](err)
		switch {
		case err == nil:
			asked++
		case refusal != nil && (refusal.Status == http.StatusBadRequest || refusal.Status == http.StatusUnprocessableEntity):
			refused = err // about this delivery alone, which must not hold up the rest
		default:
			return asked, err
		}
	}
	return asked, refused
}

// unsettled takes attempts newest first, and returns the first attempt at each
// delivery that is worth another, oldest first.
func unsettled(attempts []attempt) []attempt {
	tries, done := map[string]int{}, map[string]bool{}
	for _, a := range attempts {
		tries[a.GUID]++
		done[a.GUID] = done[a.GUID] || a.settled() || tries[a.GUID] >= maxAttempts
	}
	var missed []attempt
	for _, a := range slices.Backward(attempts) {
		if !done[a.GUID] {
			missed, done[a.GUID] = append(missed, a), true
		}
	}
	return missed
}

type gitHubAPI team.GitHubHook

// attempts lists the hook's attempts since a time, newest first.
func (api gitHubAPI) attempts(ctx context.Context, since time.Time) (all []attempt, err error) {
	since = since.Truncate(time.Second) // GitHub's times have no fractions
	query := url.Values{"per_page": {"100"}}
	for range maxPages {
		header, body, err := api.call(ctx, http.MethodGet, "?"+query.Encode())
		if err != nil {
			return nil, err
		}
		var page []attempt
		if err := json.Unmarshal(body, &page); err != nil {
			return nil, fmt.Errorf("cannot read GitHub's list of deliveries: %w", err)
		}
		listed := len(page)
		page = slices.DeleteFunc(page, func(a attempt) bool { return a.Time.Before(since) })
		all = append(all, page...)
		if query.Set("cursor", nextCursor(header)); len(page) < listed || query.Get("cursor") == "" {
			break
		}
	}
	return all, nil
}

// nextCursor takes only the cursor from a Link header, so that the token goes to
// no other address than the configured one.
func nextCursor(header http.Header) string {
	link := nextLink.FindStringSubmatch(header.Get("Link"))
	if link == nil {
		return ""
	}
	next, err := url.Parse(link[1])
	if err != nil {
		return ""
	}
	return next.Query().Get("cursor")
}

func (api gitHubAPI) call(ctx context.Context, method, rest string) (http.Header, []byte, error) {
	owner := "orgs/" + url.PathEscape(api.Org)
	if user, name, ok := strings.Cut(api.Repo, "/"); ok {
		owner = "repos/" + url.PathEscape(user) + "/" + url.PathEscape(name)
	}
	base := strings.TrimRight(cmp.Or(api.APIURL, "https://api.github.com"), "/")
	address := fmt.Sprintf("%s/%s/hooks/%s/deliveries%s", base, owner, url.PathEscape(api.HookID), rest)
	return call(ctx, "GitHub", method, address, nil, map[string]string{
		"Accept":        "application/vnd.github+json",
		"Authorization": "Bearer " + string(api.Token),
	})
}
