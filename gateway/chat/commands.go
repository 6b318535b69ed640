package chat

import (
	"context"
	"regexp"
	"strings"
	"unicode"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
)

// Outcome is what a command says, as Markdown, or the run that it has started.
type Outcome struct{ Text, Run string }

type command struct {
	channels.Command
	do func(call) (Outcome, error)
	// forApprovers opens the command to people who may not make requests.
	forApprovers bool
}

// call is one use of a command. Its order says who asks, and where.
type call struct {
	ctx     context.Context
	service *service.Service
	order   service.Order
	args    string
}

func commands() []command {
	define := func(name, args, help string, do func(call) (Outcome, error)) command {
		return command{Name: name, Args: args, Help: help, do: do}
	}
	open := func(c command) command {
		c.forApprovers = true
		return c
	}
	return []command{
		define("help", "", "What I can do", call.help),
		define("agents", "", "Who is on the team", call.agents),
		define("plan", "<text>", "Show the plan for a request without running it", call.plan),
		define("run", "<pipeline> k=v", "Run a pipeline", call.run),
		define("status", "", "What is running or waiting here", call.status),
		define("timeline", "[run]", "What a run did, and who approved it", call.timeline),
		define("cancel", "[run]", "Stop your runs here", call.cancel),
		define("retry", "[run]", "Carry on from where a run failed", call.retry),
		open(define("approvals", "", "What waits for an answer", call.approvals)),
		open(define("approve", "<id> [comment]", "Approve by typing", answer(run.Approve))),
		open(define("deny", "<id> [why]", "Deny, with a reason for the agent", answer(run.Deny))),
		open(define("answer", "<id> <text>", "Answer a question", answer(run.Reply))),
		open(define("oncall", "", "Who is on call", call.onCall)),
		open(define("locks", "", "What is locked, frozen or paused", call.locks)),
		open(define("lock", "<name> <reason>", "Hold up whatever needs a lock or a tool", throw("lock", true))),
		open(define("unlock", "<name> [reason]", "Lift a lock", throw("unlock", true))),
		open(define("freeze", "<reason>", "Make risky calls need an override", throw("freeze", false))),
		open(define("unfreeze", "[reason]", "Lift the freeze", throw("unfreeze", false))),
		open(define("pause", "[reason]", "Start no side effect", throw("pause", false))),
		open(define("resume", "[reason]", "Lift the pause", throw("resume", false))),
		define("remember", "[note]", "Keep a note for this conversation, or list them", call.remember),
		define("forget", "<number, words or all>", "Drop a note", call.forget),
		define("schedules", "[remove <name>]", "List or remove scheduled jobs", call.schedules),
		define("cost", "[days]", "What has been spent", call.cost),
		define("undo", "", "Forget the last exchange", call.undo),
		define("new", "", "Start the conversation afresh", call.reset),
		open(define("console", "", "Get a link to the web console", call.console)),
		open(define("whoami", "", "Your id and roles", call.whoami)),
	}
}

// Commands lists the commands, for a platform's menu.
func Commands() []channels.Command {
	var list []channels.Command
	for _, c := range commands() {
		list = append(list, c.Command)
	}
	return list
}

func lookUp(name string) command {
	if name = strings.ToLower(name); name == "start" { // Telegram sends it when a chat opens.
		name = "help"
	}
	for _, c := range commands() {
		if c.Name == name {
			return c
		}
	}
	return command{do: func(call) (Outcome, error) {
		return Outcome{}, view.Errorf(view.Invalid, "There is no command /%s. Try /help.", name)
	}}
}

// A message such as "/var/log is full" is no command.
var commandName = regexp.MustCompile(`^/[A-Za-z]\w{0,31}$`)

func parse(text string) (cmd command, args string, ok bool) {
	first, args := cut(text)
	if !strings.HasPrefix(first, "/") || !commandName.MatchString(first) {
		return command{}, "", false
	}
	return lookUp(first[1:]), args, true
}

// Do carries out the command in an order's text, if there is one.
func Do(ctx context.Context, s *service.Service, o service.Order) (_ Outcome, isCommand bool, err error) {
	cmd, args, ok := parse(o.Text)
	if !ok {
		return Outcome{}, false, nil
	}
	outcome, err := cmd.do(call{ctx, s, o, args})
	return outcome, true, err
}

// cut splits off the first word.
func cut(s string) (word, rest string) {
	s = strings.TrimSpace(s)
	if i := strings.IndexFunc(s, unicode.IsSpace); i >= 0 {
		return s[:i], strings.TrimSpace(s[i:])
	}
	return s, ""
}

// Phones turn straight quotes into curly ones.
var assignment = regexp.MustCompile(`^([\w-]+)\s*=\s*(?:["“„]([^"“”]*)["“”]|['‘]([^'’]*)['’]|(\S*))(?:\s+|$)`)

// assignments reads k=v pairs, whose values may be quoted.
func assignments(text string) (map[string]any, error) {
	vars := map[string]any{}
	for text != "" {
		m := assignment.FindStringSubmatch(text)
		if m == nil {
			word, _ := cut(text)
			return nil, view.Errorf(view.Invalid, "I can't read %q. Write inputs as name=value, with quotes around a value that has spaces.", word)
		}
		if _, twice := vars[m[1]]; twice {
			return nil, view.Errorf(view.Invalid, "%s is given twice.", m[1])
		}
		vars[m[1]], text = m[2]+m[3]+m[4], text[len(m[0]):]
	}
	return vars, nil
}
