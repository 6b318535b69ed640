package telegram_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/channeltest"
	"github.com/tutti/tutti/channels/telegram"
	"github.com/tutti/tutti/internal/fake/fakechat"
	"github.com/tutti/tutti/internal/fake/faketelegram"
)

type object = fakechat.Object

func config(fake *faketelegram.Server) telegram.Config {
	return telegram.Config{Token: faketelegram.Token, APIURL: fake.URL, Group: faketelegram.HomeGroup, Commands: channeltest.Commands}
}

func setup(t *testing.T, opts faketelegram.Options) (*channeltest.Bot, *faketelegram.Server) {
	fake := faketelegram.Start(opts)
	return channeltest.New(t, fake, func() channels.Channel { return telegram.New(config(fake)) }), fake
}

func polling(t *testing.T) *channeltest.Bot {
	b, _ := setup(t, faketelegram.Options{MaxPoll: 50 * time.Millisecond})
	return b
}

func webhook(t *testing.T) *channeltest.Bot {
	var current atomic.Pointer[telegram.Channel]
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current.Load().ServeHTTP(w, r) }))
	t.Cleanup(gateway.Close)
	fake := faketelegram.Start(faketelegram.Options{})
	cfg := config(fake)
	cfg.WebhookURL, cfg.WebhookSecret = gateway.URL, "s3cret"
	return channeltest.New(t, fake, func() channels.Channel {
		current.Store(telegram.New(cfg))
		return current.Load()
	})
}

func TestPolling(t *testing.T)  { channeltest.Hearing(t, polling) }
func TestWebhook(t *testing.T)  { channeltest.Hearing(t, webhook) }
func TestSpeaking(t *testing.T) { channeltest.Speaking(t, polling) }

func TestChatsAreStoredSideBySideAndThenConfirmed(t *testing.T) {
	b, fake := setup(t, faketelegram.Options{})
	_, release := b.Hold("slow")
	b.Say(fake.Direct(b.Ana), "slow")
	b.Say(fake.Direct(b.Ana), "behind")
	b.Say(fake.Group("ops"), "elsewhere")
	b.Launch()
	b.Expect("elsewhere")
	b.Equal(fake.Pending(), 3)
	release()
	b.Expect("slow", "behind")
	b.Must(fake.WaitConfirmed(b.Ctx))
}

func TestSlowAnswerDoesNotHoldUpPolling(t *testing.T) {
	b, fake := setup(t, faketelegram.Options{})
	release := make(chan struct{})
	fake.Inject(fakechat.Fault{Call: "answerCallbackQuery", Hold: release})
	fake.Inject(fakechat.Fault{Call: "setMyCommands", Hold: release})
	card := b.Start().Post(fake.Direct(b.Ana), channels.Message{Text: "card", Buttons: []channels.Button{{Label: "Go", Data: "go"}}})[0]
	b.Must(fake.Press(b.Ana, card, "Go"))
	b.Must(fake.WaitCount(b.Ctx, "answerCallbackQuery", 1))
	b.Say(card.Chat, "next")
	b.Expect("next")
	close(release)
	menu, err := fake.WaitMenu(b.Ctx)
	b.Equal([]any{menu, err}, []any{[]string{"status", "run"}, nil})
}

func TestUpdateIDsMayStartAgain(t *testing.T) {
	b := polling(t).Start()
	fake := b.Fake.(*faketelegram.Server)
	b.Say(fake.Direct(b.Ana), "before")
	b.Must(fake.WaitConfirmed(b.Ctx))
	b.Must(fake.WaitCount(b.Ctx, "getUpdates", fake.Count("getUpdates")+1))
	fake.RestartIDs(5)
	b.Say(fake.Direct(b.Ana), "a week later")
	b.Expect("before", "a week later")
}

func TestWhatIsForTheBot(t *testing.T) {
	b, fake := setup(t, faketelegram.Options{})
	group, person := fake.Group("ops"), object{"id": 1001, "first_name": "ana"}
	chat := object{"id": -1001000000001, "type": "supergroup"}
	fake.Push("message", object{"message_id": 90, "chat": chat, "from": person, "sender_chat": chat, "text": "/status"})
	fake.Push("message", object{"message_id": 91, "chat": chat, "from": person, "text": 42})
	for _, text := range []string{"/status@other_bot", "/unknown", "hi @tutti_bot_two", "/status", "😀 ask @Tutti_Bot now", "/start@tutti_bot"} {
		fake.Say(fakechat.Post{Chat: group, From: b.Ana, Text: text})
	}
	fake.Push("message", object{"message_id": 92, "chat": chat, "from": person, "text": "/run this",
		"entities": []object{{"type": "text_link", "offset": 5, "length": 4, "url": "https://example.com"}}})
	fake.Say(fakechat.Post{Chat: group, From: b.Ana, Mention: true, Files: []channels.File{{Name: "a.jpg", Data: []byte("jpeg")}}})
	b.Start().Expect("/status", "😀 ask now", "/help", "/run this (https://example.com)")
	photo := b.Next().Files[0]
	b.Equal([]any{photo.MIME, photo.Size}, []any{"image/jpeg", 4})
}

func TestMigration(t *testing.T) {
	b, fake := setup(t, faketelegram.Options{})
	old := fake.Group("home")
	moved := fake.Migrate(old, b.Ana)
	b.Start().Stop()
	b.Equal(b.Sink.Moves[0], [2]channels.Address{old, moved})
	_, err := b.Send(old, b.Part("hello"))
	b.Equal(b.Refusal(err).MovedTo, moved.Chat)
	member, err := b.Channel.(channels.Directory).IsMember(b.Ctx, b.Ana)
	b.Equal([]any{member, err}, []any{true, nil})
}

func TestRefusedMarkupIsResentAsText(t *testing.T) {
	b, fake := setup(t, faketelegram.Options{})
	fake.Inject(fakechat.Fault{Status: http.StatusBadRequest, Reason: "Bad Request: can't parse entities"})
	m := b.Post(fake.Direct(b.Ana), channels.Message{Text: "**a<b** [c](https://example.com) @ben_b"})[0]
	b.Equal([]any{m.Text, m.Pinged}, []any{"a<b c (https://example.com) @\u2060ben_b", []string{}})
}

func TestRealLimits(t *testing.T) {
	b, fake := setup(t, faketelegram.Options{RateLimits: true})
	var err error
	for err == nil {
		_, err = b.Send(fake.Direct(b.Ana), b.Part("again"))
	}
	b.Equal(b.Refusal(err).RetryAfter, time.Second)
	fake.Ban(fake.Direct(b.Ben))
	_, err = b.Send(fake.Direct(b.Ben), b.Part("hello"))
	b.Equal(b.Refusal(err).Permanent(), true)
}

func TestTokenIsInNoError(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	for _, api := range []string{gone.URL, "http://127.0.0.1:port", "no scheme"} {
		c, to, ctx := telegram.New(telegram.Config{Token: "1:s3cret", APIURL: api}), channels.Address{Chat: "1"}, t.Context()
		_, send := c.Send(ctx, to, channels.Part{Text: "hi"}, "")
		_, upload := c.Send(ctx, to, channels.Part{File: &channels.File{Name: "a", Data: []byte("a")}}, "")
		_, download := c.Download(ctx, "file")
		for _, text := range []string{send.Error(), upload.Error(), download.Error(), c.Delete(ctx, to, "1").Error(), c.Check(ctx, nil)[0].What} {
			if strings.Contains(text, "s3cret") {
				t.Error(text)
			}
		}
	}
}

func TestBadToken(t *testing.T) {
	b, fake := setup(t, faketelegram.Options{})
	b.Channel = telegram.New(telegram.Config{Token: "1:wrong", APIURL: fake.URL})
	b.Contains(b.Channel.Listen(b.Ctx, b.Sink), "@BotFather")
	b.Contains(b.Fixes(), "@BotFather")
}

func TestCheck(t *testing.T) {
	b, fake := setup(t, faketelegram.Options{Privacy: true})
	b.Say(fake.Direct(b.Ana), "waiting")
	b.Contains(b.Fixes(), "/setprivacy")
	b.Equal(fake.Pending(), 1)

	b.Start().Must(fake.WaitListening(b.Ctx))
	b.Contains(b.Fixes(), "second poller")
	b.Contains(b.WaitHealth(false), "Stop the other program")
	b.WaitHealth(true)
}

func TestCheckDoesNotBlameAChatForAnOutage(t *testing.T) {
	b, fake := setup(t, faketelegram.Options{MaxPoll: time.Millisecond})
	for _, status := range []int{http.StatusTooManyRequests, http.StatusBadGateway} {
		fake.Inject(fakechat.Fault{Call: "getChatMember", Status: status})
		b.Contains(b.Fixes(), "Check the network")
	}
}

func TestAGroupKnownByNameHasAGroupsPace(t *testing.T) {
	b := polling(t)
	pace := func(chat string) channels.Pace { return b.Channel.Pace(channels.Address{Chat: chat}) }
	b.Equal([]any{pace("@acme_ops"), pace("@1001")}, []any{pace("-100123"), pace("1001")})
}

func TestWebhookShutsOutPollersAndStrangers(t *testing.T) {
	b := webhook(t)
	post := func(secret string) int {
		r, w := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("{}")), httptest.NewRecorder()
		r.Header.Set("X-Telegram-Bot-Api-Secret-Token", secret)
		b.Channel.(http.Handler).ServeHTTP(w, r)
		return w.Code
	}
	b.Equal(post("s3cret"), 503)
	b.Start()
	b.Equal([]int{post("s3cret"), post("wrong"), post("")}, []int{200, 401, 401})
	b.Equal(b.Fixes(), "")
	b.Channel = telegram.New(config(b.Fake.(*faketelegram.Server)))
	b.Contains(b.Fixes(), "deleteWebhook")
	b.Equal(post(""), 401)
}

func BenchmarkRender(b *testing.B) { channeltest.BenchmarkRender(b, telegram.New(telegram.Config{})) }

// BenchmarkSend includes the fake's work.
func BenchmarkSend(b *testing.B) {
	fake := faketelegram.Start(faketelegram.Options{})
	defer fake.Close()
	c, to := telegram.New(config(fake)), fake.Direct(fake.User("ana"))
	for b.Loop() {
		if _, err := c.Send(context.Background(), to, c.Render(channels.Message{Text: "All good."})[0], ""); err != nil {
			b.Fatal(err)
		}
	}
}
