package model

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// failing is a provider that fails in these ways, and then answers.
type failing []failure

func (f *failing) generate(context.Context, Request, func(string)) (answer, error) {
	a := answer{usage: &Usage{Input: 1}, stop: StopDone}
	if len(*f) == 0 {
		return a, nil
	}
	next := (*f)[0]
	*f = (*f)[1:]
	return a, &next
}

func failingClient(name string, retries int, fallback Client, failures ...failure) Client {
	cfg := Config{Name: name, Retries: retries, Timeout: time.Minute, Price: &Price{}, Fallback: fallback}
	return &client{Config: cfg, provider: (*failing)(&failures)}
}

func TestRetries(t *testing.T) {
	flaky := failure{text: "flaky", temporary: true}
	limited := func(d time.Duration) failure {
		return failure{text: "limited", temporary: true, retryAfter: d, hasRetryAfter: true}
	}
	for name, c := range map[string]struct {
		client        Client
		spent, err    string
		least, latest time.Duration
	}{
		"backs off":           {client: failingClient("a", 2, nil, flaky, flaky), spent: "aaa", least: 750 * time.Millisecond, latest: 1500 * time.Millisecond},
		"gives up":            {client: failingClient("a", 1, nil, flaky, flaky), spent: "aa", err: "model a: flaky", latest: time.Second},
		"honours Retry-After": {client: failingClient("a", 1, nil, limited(time.Minute)), spent: "aa", least: time.Minute, latest: time.Minute},
		"prefers a fallback":  {client: failingClient("a", 1, failingClient("b", 0, nil), limited(time.Minute)), spent: "ab"},
		"names both failures": {client: failingClient("a", 0, failingClient("b", 0, nil, flaky), flaky), spent: "ab", err: "model a: flaky; then model b: flaky"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				res, err := c.client.Generate(t.Context(), ask("hi"), nil)
				if c.err == "" {
					must(t, err)
				} else {
					failsWith(t, err, c.err)
				}
				var spent string
				for _, u := range res.Spent {
					spent += u.Model
				}
				if took := time.Since(start); spent != c.spent || took < c.least || took > c.latest {
					t.Errorf("attempts %q in %s", spent, took)
				}
			})
		})
	}
}
