package openclaw

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/tidwall/gjson"

	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/internal/run"
)

// turn follows a run until it ends or asks for approval.
type turn struct {
	Agent
	place
	*watcher
	req    model.Request
	onText func(string)
}

func (a Agent) takeTurn(ctx context.Context, p place, req model.Request, onText func(string)) (res model.Response, err error) {
	t := &turn{Agent: a, place: p, req: req, onText: onText}
	var stop func()
	t.watcher, stop = a.watch(t.Run)
	defer stop()
	err = persist(ctx, func() (err error) {
		res, err = t.follow(ctx)
		return err
	})
	if err == nil {
		return res, nil
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		_ = a.abort(context.WithoutCancel(ctx), t.place) // It is tried again when the run ends.
	}
	return res, fmt.Errorf("model %s: %w", a.Name, err)
}

// follow is one attempt, on one pair of connections. Every request in it is safe to repeat.
func (t *turn) follow(ctx context.Context) (res model.Response, err error) {
	s, err := t.connect(ctx, &t.turns)
	if err != nil {
		return res, err
	}
	// Unless someone listens for approvals before the run starts, OpenClaw refuses them.
	admin := s
	if t.Gated {
		if admin, err = t.connect(ctx, &t.approvals); err != nil {
			return res, err
		}
	}
	if results := t.req.Messages[len(t.req.Messages)-1].Results; len(results) == 0 {
		var state gjson.Result
		if state, err = t.start(ctx, s); err != nil || !going(state) {
			return t.answer(state, err)
		}
	} else if t.Boot != s.boot {
		return res, errors.New("OpenClaw restarted and lost this task, which had asked to run commands; check what it did before you retry")
	} else if err := denyRest(ctx, admin, results); err != nil {
		return res, err
	}
	return t.await(ctx, s, admin)
}

// start is answered from memory for a run that OpenClaw knows.
func (t *turn) start(ctx context.Context, s *socket) (gjson.Result, error) {
	return s.call(ctx, "agent", object{
		"agentId": t.place.Agent, "sessionKey": t.Session, "idempotencyKey": t.Run,
		"message": message(t.req.Messages), "extraSystemPrompt": t.req.System,
	})
}

func going(state gjson.Result) bool {
	status := state.Get("status").Str
	return status == "accepted" || status == "in_flight"
}

func (t *turn) await(ctx context.Context, s, admin *socket) (res model.Response, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var end gjson.Result
	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil && (!end.Exists() || end.Get("status").Str == "timeout" && !end.Get("endedAt").Exists()) {
			end, err = s.call(ctx, "agent.wait", object{"runId": t.Run, "timeoutMs": 30_000})
		}
		ended <- err
	}()
	for first, shown := true, ""; ; first = false {
		text, preamble, asked := t.take()
		if text != shown && t.onText != nil {
			t.onText(text)
		}
		if shown = text; t.Gated && (asked || first) {
			if calls, err := pending(ctx, admin, t.Run); err != nil || calls != nil {
				return t.pause(s, preamble, calls), err
			}
		}
		select {
		case <-t.news:
		case <-admin.ended.Done():
			return res, context.Cause(admin.ended)
		case err := <-ended:
			if err != nil {
				return res, err
			}
			return t.answer(t.result(ctx, s, end))
		}
	}
}

func (t *turn) pause(s *socket, why string, calls []model.Call) model.Response {
	p := t.place
	p.Boot = s.boot
	return model.Response{Stop: model.StopCalls, Message: model.Message{
		Role: model.Assistant, Text: why, Calls: calls, Native: &model.Native{Source: Provider, Data: json.RawMessage(run.JSON(p))},
	}}
}

// result gets the whole of an ended run's result, of which a wait gives only the
// first 4,096 characters. OpenClaw remembers it for five minutes, after which the
// same request would start the run again.
func (t *turn) result(ctx context.Context, s *socket, end gjson.Result) (gjson.Result, error) {
	for time.Since(time.UnixMilli(end.Get("endedAt").Int()))+s.skew < time.Minute {
		state, err := t.start(ctx, s)
		switch _, refused := errors.AsType[refusal](err); {
		case state.Get("status").Str == "accepted":
			return end, t.abort(ctx, t.place)
		case refused && end.Get("status").Str == "ok":
			return end, nil
		case err != nil || !going(state):
			return state, err
		}
		if err := sleep(ctx, 20*time.Millisecond); err != nil {
			return end, err
		}
	}
	return end, nil
}

// answer reads the end of a run, as either a start or a wait reports it.
func (t *turn) answer(end gjson.Result, err error) (res model.Response, _ error) {
	if err != nil {
		return res, err
	}
	res.Spent = []model.Usage{t.usage(end.Get("result.meta.agentMeta.usage"))}
	var texts []string
	for _, p := range end.Get("result.payloads").Array() {
		if text := p.Get("text").Str; text != "" && !p.Get("isReasoning").Bool() {
			texts = append(texts, text)
		}
	}
	text := cmp.Or(strings.Join(texts, "\n\n"), end.Get("terminalReply.text").Str)
	if end.Get("status").Str != "ok" {
		why := cmp.Or(text, end.Get("error").String(), end.Get("summary").Str, end.Get("stopReason").Str, end.Get("status").Str)
		return res, errors.New("the run failed on OpenClaw: " + clip.Line(why, 300))
	}
	res.Message, res.Stop = model.Message{Role: model.Assistant, Text: text}, model.StopDone
	if len(utf16.Encode([]rune(end.Get("terminalReply.text").Str))) >= shortReply {
		res.Stop = model.StopLength
	}
	return res, nil
}

// shortReply is the length from which a wait may have cut a reply.
const shortReply = 4090

func (a Agent) usage(counted gjson.Result) model.Usage {
	count := func(name string) int { return int(counted.Get(name).Int()) }
	u := model.Usage{Model: a.Name, Output: count("output"), CacheRead: count("cacheRead"), CacheWrite: count("cacheWrite")}
	u.Input = count("input") + u.CacheRead + u.CacheWrite
	// OpenClaw reports a cost of 0 for a model whose price it does not know.
	if cost := counted.Get("cost.total").Float(); a.Price == nil && cost > 0 {
		u.USD = &cost
	} else if counted.Exists() {
		u.USD = a.Price.Of(u)
	}
	return u
}

// recentMessages is how much of the conversation goes with a task, since other
// agents' answers are not in this one's session.
const recentMessages = 4

// message is the newest thing that a user wrote, after a little of what led to it.
func message(messages []model.Message) string {
	last := len(messages) - 1
	for messages[last].Role != model.User || messages[last].Text == "" && last > 0 {
		last--
	}
	var b strings.Builder
	for _, m := range messages[max(0, last-recentMessages):last] {
		if m.Text != "" {
			fmt.Fprintf(&b, "> %s: %s\n", m.Role, clip.Line(m.Text, 1000))
		}
	}
	// A heading also keeps a task that starts with a slash from being a command.
	text := "Your task:\n" + messages[last].Text
	for _, f := range messages[last].Files {
		text += fmt.Sprintf("\n[The attachment %q cannot be passed on to you.]", f.Name)
	}
	if b.Len() > 0 {
		text = "Earlier in the chat:\n" + b.String() + "\n" + text
	}
	return text
}
