package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// The values of Config.Provider.
const (
	anthropicProvider  = "anthropic"
	openAIProvider     = "openai"
	compatibleProvider = "openai-compatible"
	scriptProvider     = "script"
)

const (
	defaultTimeout = 5 * time.Minute
	// How long a Retry-After is worth waiting for, with and without a fallback.
	patienceWithFallback = 10 * time.Second
	patienceAlone        = 90 * time.Second
)

// Config describes one model.
type Config struct {
	Name     string // what errors call it
	Provider string // anthropic, openai, openai-compatible or script
	Model    string
	BaseURL  string
	APIKey   string
	Script   string // the script provider's rules file
	Price    *Price // nil uses the listed price

	MaxTokens int           // 0 leaves it to the model
	Retries   int           // attempts after the first; 0 means none
	Timeout   time.Duration // of one attempt; 0 means five minutes
	// Extra is merged into each request's body. A nil value removes a field.
	Extra    map[string]any
	Fallback Client
}

// provider makes one attempt. Along with an error it may return usage.
type provider interface {
	generate(ctx context.Context, req Request, onText func(string)) (answer, error)
}

// answer is the outcome of one attempt.
type answer struct {
	Message
	stop  Stop
	usage *Usage // nil if the provider counted nothing
}

// client adds what all providers share: time limits, retries, prices and the fallback.
type client struct {
	Config
	provider provider
	listing  func() Listing
}

// New returns a client. It reads a script, if there is one, and does no other I/O.
func New(cfg Config) (Client, error) {
	cfg.Timeout = cmp.Or(cfg.Timeout, defaultTimeout)
	c := &client{Config: cfg, listing: lazyLookup(cfg)}
	var err error
	switch cfg.Provider {
	case anthropicProvider:
		c.provider, err = newAnthropic(cfg, c.listing)
	case openAIProvider:
		c.provider, err = newResponses(cfg)
	case compatibleProvider:
		c.provider, err = newChat(cfg)
	case scriptProvider:
		c.provider, err = readScript(cfg.Script)
	default:
		err = fmt.Errorf("unknown provider %q; use anthropic, openai, openai-compatible or script", cfg.Provider)
	}
	if err != nil {
		return nil, c.named(err)
	}
	return c, nil
}

func (c *client) named(err error) error {
	if c.Name == "" || c.Model == "" || c.Name == c.Model {
		return fmt.Errorf("model %s: %w", cmp.Or(c.Name, c.Model, c.Provider), err)
	}
	return fmt.Errorf("model %s (%s): %w", c.Name, c.Model, err)
}

func (c *client) Generate(ctx context.Context, req Request, onText func(string)) (Response, error) {
	if onText == nil {
		onText = func(string) {}
	}
	res, err := c.retry(ctx, req, onText)
	if err == nil {
		return res, nil
	}
	if ctx.Err() != nil {
		return res, c.named(ctx.Err())
	}
	if err = c.named(err); c.Fallback == nil {
		return res, err
	}
	second, secondErr := c.Fallback.Generate(ctx, req, onText)
	second.Spent = append(res.Spent, second.Spent...)
	if secondErr != nil {
		return second, fmt.Errorf("%w; then %w", err, secondErr)
	}
	return second, nil
}

func (c *client) retry(ctx context.Context, req Request, onText func(string)) (res Response, err error) {
	for retries := 0; ; {
		a, err := c.attempt(ctx, req, onText)
		if a.usage != nil || err == nil {
			res.Spent = append(res.Spent, c.priced(a.usage))
		}
		if err == nil {
			res.Message, res.Stop = a.Message, a.stop
			return res, nil
		}
		f, ok := errors.AsType[*failure](err)
		if !ok || ctx.Err() != nil {
			return res, err
		}
		if plainer, ok := simplify(req, f); ok {
			req = plainer
			continue
		}
		wait, ok := c.backoff(f, retries)
		if !ok {
			return res, err
		}
		retries++
		if err := sleep(ctx, wait); err != nil {
			return res, err
		}
	}
}

func (c *client) attempt(ctx context.Context, req Request, onText func(string)) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	a, err := c.provider.generate(ctx, req, onText)
	if err != nil && ctx.Err() != nil {
		// A model that has used up its time once should not keep a fallback waiting.
		err = &failure{text: fmt.Sprintf("no whole answer within %s", c.Timeout), temporary: c.Fallback == nil}
	}
	if f, ok := errors.AsType[*failure](err); ok {
		f.hide(c.APIKey)
	}
	a.Role = Assistant
	return a, err
}

// backoff says how long to wait before the next attempt, if there is to be one.
func (c *client) backoff(f *failure, retries int) (time.Duration, bool) {
	patience := patienceAlone
	if c.Fallback != nil {
		patience = patienceWithFallback
	}
	if !f.temporary || retries >= c.Retries || f.retryAfter > patience {
		return 0, false
	}
	if f.hasRetryAfter {
		return f.retryAfter, true
	}
	wait := 500 * time.Millisecond << min(retries, 4)
	return wait/2 + rand.N(wait/2), true
}

// simplify takes out of a request the optional part that a server has refused.
func simplify(req Request, f *failure) (Request, bool) {
	switch {
	case f.badSchema && req.Schema != nil:
		return withSchemaInPrompt(req), true
	case f.badReasoning:
		// Signed reasoning lapses when the key or the start of the prompt changes.
		messages, found := make([]Message, len(req.Messages)), false
		for i, m := range req.Messages {
			found = found || m.Native != nil
			m.Native = nil
			messages[i] = m
		}
		req.Messages = messages
		return req, found
	}
	return req, false
}

func withSchemaInPrompt(req Request) Request {
	req.System = strings.TrimSpace(req.System + "\n\nAnswer with only JSON that fits this schema:\n" + string(req.Schema))
	req.Schema = nil
	return req
}

func (c *client) priced(counted *Usage) (u Usage) {
	if counted != nil {
		u = *counted
		price := c.Price
		if price == nil {
			price = c.listing().Price
		}
		u.USD = price.Of(u)
	} else if c.Price.isFree() {
		u.USD = new(0.0)
	}
	u.Model = cmp.Or(c.Model, c.Name, c.Provider)
	return u
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
