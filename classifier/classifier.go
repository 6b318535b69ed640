// Package classifier turns a message into a plan, with at most one model call.
package classifier

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
	"unicode"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tutti/tutti/internal/conversation"
	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

const (
	cacheEntries = 1024
	cacheLife    = 10 * time.Minute
	// maxCached keeps the cache to a few megabytes.
	maxCached = 8 << 10
)

// Input is a message in its context.
type Input struct {
	Text   string
	Quoted string
	Files  []string
	Recent []conversation.Entry
	// Pipelines are the ones that the sender may start, sorted.
	Pipelines []string
	// MaySchedule says that the sender can create a scheduled job here.
	MaySchedule bool
}

// Decision is a Plan with its Vars, or else a direct Reply.
type Decision struct {
	Plan  *plan.Plan
	Vars  map[string]any
	Reply string
	// Fallback says why the message went to the principal unclassified.
	Fallback string
	Spent    []model.Usage
}

// Classifier serves one team. It is safe for concurrent use.
type Classifier struct {
	team    *team.Team
	client  model.Client
	mask    func(string) string
	agents  []string // those that a plan may use
	prompts *lru.Cache[string, prompt]
	answers *lru.Cache[[sha256.Size]byte, cached]
}

type cached struct {
	text    string
	expires time.Time
}

// New returns the team's classifier. mask keeps secrets out of its prompt.
func New(t *team.Team, client model.Client, mask func(string) string) *Classifier {
	prompts, _ := lru.New[string, prompt](64) // It fails only for a size below 1.
	answers, _ := lru.New[[sha256.Size]byte, cached](cacheEntries)
	agents := append([]string{t.Principal.ID}, t.Principal.CanDelegateTo...)
	return &Classifier{team: t, client: client, mask: mask, agents: agents, prompts: prompts, answers: answers}
}

// Direct is the plan that gives one agent the person's own words.
func Direct(agent, words, reason string) *plan.Plan {
	return &plan.Plan{Strategy: plan.Single, Reason: reason, Steps: []plan.Step{
		{ID: agent, Agent: agent, Task: words, Literal: true, History: true},
	}}
}

// Obvious returns the decision for a message that needs no model call.
func (c *Classifier) Obvious(in Input) (Decision, bool) {
	if agent, task, ok := c.mentioned(in.Text); ok {
		return Decision{Plan: Direct(agent, task, "Asked for by name.")}, true
	}
	if router, ok := c.team.Plan(c.team.Classifier.Router); ok {
		return Decision{Plan: router, Vars: map[string]any{"message": in.Text}}, true
	}
	if len(c.agents) == 1 && len(in.Pipelines) == 0 {
		return Decision{Plan: Direct(c.agents[0], in.Text, "A team of one.")}, true
	}
	return Decision{}, false
}

// mentioned reads "@agent task". A name is no way round can_delegate_to.
func (c *Classifier) mentioned(text string) (agent, task string, ok bool) {
	rest, ok := strings.CutPrefix(strings.TrimSpace(text), "@")
	end := strings.IndexFunc(rest, func(r rune) bool { return unicode.IsSpace(r) || r == ':' || r == ',' })
	if !ok {
		return "", "", false
	}
	if end < 0 {
		end = len(rest)
	}
	agent, ok = c.agent(rest[:end])
	return agent, cmp.Or(strings.TrimSpace(strings.TrimLeft(rest[end:], ":,")), text), ok
}

func (c *Classifier) agent(name string) (string, bool) {
	for _, id := range c.agents {
		if strings.EqualFold(id, name) {
			return id, true
		}
	}
	return "", false
}

// Classify always decides: whatever goes wrong, the principal gets the message.
func (c *Classifier) Classify(ctx context.Context, in Input) Decision {
	p, message := c.prompt(in), message(in)
	// The key is the whole prompt, so two contexts cannot share an entry.
	key := sha256.Sum256([]byte(p.digest + message))
	if hit, ok := c.answers.Get(key); ok && time.Now().Before(hit.expires) {
		if d, err := c.read(hit.text, in); err == nil {
			return d
		}
	}
	ctx, cancel := context.WithTimeout(ctx, c.team.Classifier.Timeout.Duration)
	defer cancel()
	resp, err := c.client.Generate(ctx, model.Request{
		Caller: "classifier", System: p.system, Schema: p.schema,
		Messages: []model.Message{{Role: model.User, Text: message}},
	}, nil)
	var d Decision
	if err != nil {
		err = fmt.Errorf("the classifier failed: %w", err)
	} else if d, err = c.read(resp.Message.Text, in); err != nil {
		err = fmt.Errorf("the classifier's plan was unusable: %w", err)
	}
	if err != nil {
		d = Decision{Plan: Direct(c.agents[0], in.Text, ""), Fallback: err.Error()}
	} else if len(resp.Message.Text) <= maxCached {
		c.answers.Add(key, cached{resp.Message.Text, time.Now().Add(cacheLife)})
	}
	d.Spent = resp.Spent
	return d
}
