package telegram

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/adapter"
	"github.com/tutti/tutti/channels/markdown"
)

const (
	pollSeconds = 30
	// pollPatience is how long a poll may stay silent before its connection is given up.
	pollPatience   = (pollSeconds + 10) * time.Second
	maxNotice      = 200
	maxDescription = 256
	answerTimeout  = 10 * time.Second

	fixToken   = "Copy the bot's token from @BotFather (/mybots, API Token) into channels.telegram.token."
	fixWebhook = "Set channels.telegram.webhook_secret to use a webhook, or remove it with the Bot API's deleteWebhook."
	fixPoller  = "Stop the other program that uses this token (it may be your own tutti serve), or give each its own bot."
)

var wantedUpdates = []string{"message", "callback_query"}

// listener is one call of Listen.
type listener struct {
	*Channel
	sink     channels.Sink
	id       int64
	username string
	albums   adapter.Cache[bool] // those addressed to the bot
	health   adapter.Health
	chores   sync.WaitGroup
}

// Listen passes updates to the sink, and confirms each only once it is stored.
func (c *Channel) Listen(ctx context.Context, sink channels.Sink) error {
	l := &listener{Channel: c, sink: sink, health: adapter.Health{Sink: sink}, albums: adapter.NewCache[bool]()}
	defer c.client.CloseIdleConnections()
	defer l.chores.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	if err := l.persist(ctx, l.identify); err != nil || ctx.Err() != nil {
		return err
	}
	l.chores.Go(func() { l.setMenu(ctx) })
	if c.cfg.WebhookSecret != "" {
		return l.serveWebhook(ctx)
	}
	p := poller{listener: l}
	for ctx.Err() == nil {
		if err := l.persist(ctx, p.poll); err != nil {
			return err
		}
	}
	return nil
}

// persist tries a step until it works, naming the fix for each failure.
func (l *listener) persist(ctx context.Context, step func(context.Context) error) error {
	return adapter.Persist(ctx, &l.health, func(ctx context.Context) error {
		switch err := step(ctx); {
		case badToken(err):
			return adapter.Fatal(fmt.Errorf("%w. %s", err, fixToken))
		case says(err, "Failed to resolve host"): // the name may not have spread yet
			return fmt.Errorf("%w. %s", err, fixPublicURL)
		case says(err, "bad webhook", "secret token"):
			return adapter.Fatal(fmt.Errorf("%w. %s", err, fixPublicURL))
		case says(err, "webhook is active"):
			return fmt.Errorf("%w. %s", err, fixWebhook)
		case code(err) == http.StatusConflict:
			return fmt.Errorf("%w. %s", err, fixPoller)
		default:
			return sendError(err)
		}
	})
}

func (l *listener) identify(ctx context.Context) error {
	var me user
	err := l.call(ctx, "getMe", struct{}{}, &me)
	l.id, l.username = me.ID, me.Username
	return err
}

func (l *listener) setMenu(ctx context.Context) {
	if len(l.cfg.Commands) == 0 {
		return
	}
	var menu bot.SetMyCommandsParams
	for _, c := range l.cfg.Commands {
		help := cmp.Or(strings.TrimSpace(c.Help+" "+c.Args), c.Name)
		menu.Commands = append(menu.Commands, models.BotCommand{Command: c.Name, Description: markdown.Clip(help, maxDescription)})
	}
	if _, err := l.bot.SetMyCommands(ctx, &menu); err != nil && ctx.Err() == nil {
		l.cfg.Log.Warn().Err(l.clean(err)).Msg("could not set the command menu")
	}
}

// handle stores an update. It may leave an answer to send, which nothing should wait for.
func (l *listener) handle(ctx context.Context, u update) (answer *bot.AnswerCallbackQueryParams, err error) {
	switch m := u.Message; {
	case u.Press != nil:
		answer = &bot.AnswerCallbackQueryParams{CallbackQueryID: u.Press.ID}
		if u.Press.Message == nil {
			return answer, nil
		}
		notice, err := l.sink.Press(ctx, channels.Press{ID: u.Press.ID, Chat: u.Press.Message.address(), From: u.Press.From.person(), Data: u.Press.Data})
		if err != nil {
			return nil, err
		}
		answer.Text = markdown.Clip(notice, maxNotice)
		return answer, nil
	case m == nil:
		return nil, nil
	case m.MovedTo != 0:
		return nil, l.sink.Moved(ctx, address(m.Chat.ID), address(m.MovedTo))
	}
	if in, ok := l.inbound(u.Message); ok {
		return nil, l.sink.Receive(ctx, in)
	}
	return nil, nil
}

// answer stops a button's spinner.
func (l *listener) answer(ctx context.Context, answer *bot.AnswerCallbackQueryParams) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if _, err := l.bot.AnswerCallbackQuery(ctx, answer); err != nil {
		l.cfg.Log.Debug().Err(l.clean(err)).Msg("could not answer a press")
	}
}
