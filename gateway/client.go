package gateway

import (
	"context"
	"iter"
	"os"
	"strings"

	"github.com/tutti/tutti/gateway/chat"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
	"github.com/tutti/tutti/team"
)

// Client acts on a gateway as one caller. Its errors that are meant for people
// are *view.Error.
type Client struct {
	service *service.Service
	by      run.Caller
}

// Operator returns the client of whoever controls this machine. It may start and
// see anything, and approves only where a policy names operator.
func (g *Gateway) Operator() *Client {
	return &Client{g.service, run.Caller{Person: team.Operator, Via: run.ViaTerminal, ID: os.Getenv("USER")}}
}

// As returns the client of one of the team's people at this machine, with their rights.
func (g *Gateway) As(person string) (*Client, error) {
	c := g.Operator()
	for name := range g.Team().People {
		if strings.EqualFold(name, person) {
			c.by.Person = name
			return c, nil
		}
	}
	return nil, view.Errorf(view.Invalid, "There is nobody named %q under people.", person)
}

// Request asks for a run of Pipeline with Vars, or gives Message to Agent or,
// with neither, to the classifier.
type Request struct {
	Message  string
	Agent    string
	Pipeline string
	Vars     map[string]any
	Files    []File
	// Conversation names a history that requests share, and puts them in order.
	Conversation string
	// DryRun stops once there is a plan.
	DryRun bool
	// Key makes a repeat of the request return the first run.
	Key string
}

// File is an image, a PDF or text.
type File struct {
	Name string
	Data []byte
}

func (c *Client) order(r Request) service.Order {
	o := service.Order{Agent: r.Agent, Pipeline: r.Pipeline, By: c.by, Text: r.Message, Vars: r.Vars, DryRun: r.DryRun}
	for _, f := range r.Files {
		o.Uploads = append(o.Uploads, service.Upload(f))
	}
	return o.Within(r.Conversation, r.Key)
}

// Start stores a request and returns its run's id.
func (c *Client) Start(ctx context.Context, r Request) (string, error) {
	id, _, err := c.service.Start(ctx, c.order(r))
	return id, err
}

// Do starts a request and returns its run once that has ended. Whatever it waits
// for must be answered from elsewhere.
func (c *Client) Do(ctx context.Context, r Request) (view.Run, error) {
	id, err := c.Start(ctx, r)
	if err != nil {
		return view.Run{}, err
	}
	for _, err := range c.Events(ctx, id, 0) {
		if err != nil {
			return view.Run{}, err
		}
	}
	return c.Run(ctx, id)
}

// Say treats a message as a chat would. A command answers in Markdown or starts a
// run, and anything else starts one.
func (c *Client) Say(ctx context.Context, conversation, message string) (answer, runID string, err error) {
	return say(ctx, c.service, c.order(Request{Message: message, Conversation: conversation}))
}

func say(ctx context.Context, s *service.Service, o service.Order) (answer, runID string, err error) {
	if outcome, isCommand, err := chat.Do(ctx, s, o); isCommand {
		return outcome.Text, outcome.Run, err
	}
	runID, _, err = s.Start(ctx, o)
	return "", runID, err
}

// Run returns a run as it stands.
func (c *Client) Run(ctx context.Context, id string) (view.Run, error) {
	return c.service.Run(ctx, c.by, id)
}

// Runs lists runs, newest first.
func (c *Client) Runs(ctx context.Context, f view.Filter) ([]view.Summary, error) {
	return c.service.Runs(ctx, c.by, f)
}

// Events yields a run's events after the one numbered since, as they happen,
// until the run or ctx ends.
func (c *Client) Events(ctx context.Context, id string, since int) iter.Seq2[view.Event, error] {
	return c.service.Follow(ctx, c.by, id, since)
}

// File returns a file that a run made.
func (c *Client) File(ctx context.Context, id, name string) ([]byte, error) {
	return c.service.File(ctx, c.by, id, name)
}

// Cancel stops a run.
func (c *Client) Cancel(ctx context.Context, id string) error { return c.service.Cancel(ctx, c.by, id) }

// Retry carries on from where a run went wrong, and returns the new run's id.
func (c *Client) Retry(ctx context.Context, id string) (string, error) {
	return c.service.Retry(ctx, c.by, id)
}

// Fork makes a new run from an old one, and returns its id.
func (c *Client) Fork(ctx context.Context, id string, f view.Fork) (string, error) {
	return c.service.Fork(ctx, c.by, id, f)
}

// Timeline writes a run up in Markdown.
func (c *Client) Timeline(ctx context.Context, id string) (string, error) {
	return c.service.Timeline(ctx, c.by, id)
}

// Waits lists up to limit open approvals and questions.
func (c *Client) Waits(ctx context.Context, limit int) ([]view.Wait, error) {
	return c.service.Waits(ctx, c.by, limit)
}

// MayAnswer reports whether this client's answer to a wait would count.
func (c *Client) MayAnswer(ctx context.Context, waitID string) bool {
	return c.service.MayAnswer(ctx, c.by, waitID)
}

// Answer makes one of a wait's Options. text is the reply to a question, or a
// comment. The wait has an Outcome unless it needs someone else too.
func (c *Client) Answer(ctx context.Context, waitID, option, text string) (view.Wait, error) {
	w, _, err := c.service.Answer(ctx, waitID, service.Reply{By: c.by, Choice: run.Choice(option), Text: text})
	return w, err
}

// Costs breaks down the spend of the last days.
func (c *Client) Costs(ctx context.Context, days int) (view.Spend, error) {
	return c.service.Costs(ctx, c.by, days)
}

// Jobs lists the scheduled jobs.
func (c *Client) Jobs(ctx context.Context) ([]view.Job, error) { return c.service.Jobs(ctx, c.by, "") }

// RunJob starts a scheduled job now, and returns the run's id.
func (c *Client) RunJob(ctx context.Context, name string) (string, error) {
	return c.service.RunJob(ctx, c.by, name)
}

// Control does one of lock and unlock, which take a name, freeze, unfreeze, pause
// and resume. It says in words what now holds.
func (c *Client) Control(ctx context.Context, verb, name, reason string) (string, error) {
	return c.service.Control(ctx, c.by, verb, name, reason)
}

// Holds lists the locks, freezes and the pause that are in force.
func (c *Client) Holds(ctx context.Context) ([]view.Hold, error) { return c.service.Holds(ctx) }

// OnCall says who has each role that changes hands.
func (c *Client) OnCall(ctx context.Context) []view.Shift { return c.service.OnCall(ctx) }

// Audit lists records of the audit trail, newest first.
func (c *Client) Audit(ctx context.Context, f view.AuditFilter) ([]view.Record, error) {
	return c.service.Audit(ctx, c.by, f)
}

// ConsoleLink returns the path of a link that signs this client's person in to the
// console, once, within ten minutes.
func (c *Client) ConsoleLink(ctx context.Context) (string, error) { return c.service.Invite(ctx, c.by) }

// VerifyAudit checks the audit trail's hash chain. If known is set, the chain must hold that hash.
func (g *Gateway) VerifyAudit(ctx context.Context, known string) (view.Verification, error) {
	return g.service.VerifyAudit(ctx, known)
}

// Undelivered lists up to limit messages that chats would not take.
func (g *Gateway) Undelivered(ctx context.Context, limit int) ([]view.Undelivered, error) {
	return g.service.Undelivered(ctx, "", limit)
}

// SettleUndelivered resends or drops those messages, of one run or with an empty
// id of all, and counts them.
func (g *Gateway) SettleUndelivered(ctx context.Context, runID string, resend bool) (int, error) {
	return g.service.SettleUndelivered(ctx, runID, resend)
}
