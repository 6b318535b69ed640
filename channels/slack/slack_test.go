package slack_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	slackgo "github.com/slack-go/slack"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/channeltest"
	"github.com/tutti/tutti/channels/slack"
	"github.com/tutti/tutti/internal/fake/fakechat"
	"github.com/tutti/tutti/internal/fake/fakeslack"
)

type object = fakechat.Object

func config(fake *fakeslack.Server) slack.Config {
	return slack.Config{BotToken: fakeslack.BotToken, AppToken: fakeslack.AppToken, APIURL: fake.URL, Commands: channeltest.Commands}
}

func setup(t *testing.T, opts fakeslack.Options) (*channeltest.Bot, *fakeslack.Server) {
	fake := fakeslack.Start(opts)
	return channeltest.New(t, fake, func() channels.Channel { return slack.New(config(fake)) }), fake
}

func socketMode(t *testing.T) *channeltest.Bot {
	b, _ := setup(t, fakeslack.Options{})
	return b
}

func signedHTTP(t *testing.T) *channeltest.Bot {
	var current atomic.Pointer[slack.Channel]
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current.Load().ServeHTTP(w, r) }))
	t.Cleanup(gateway.Close)
	fake := fakeslack.Start(fakeslack.Options{EventsURL: gateway.URL})
	cfg := config(fake)
	cfg.AppToken, cfg.SigningSecret = "", fakeslack.SigningSecret
	return channeltest.New(t, fake, func() channels.Channel {
		current.Store(slack.New(cfg))
		return current.Load()
	})
}

func TestSocketMode(t *testing.T) { channeltest.Hearing(t, socketMode) }
func TestSignedHTTP(t *testing.T) { channeltest.Hearing(t, signedHTTP) }
func TestSpeaking(t *testing.T)   { channeltest.Speaking(t, socketMode) }

func TestOneMentionIsStoredOnceAndThenAcknowledged(t *testing.T) {
	for _, mode := range []channeltest.Setup{socketMode, signedHTTP} {
		b := mode(t)
		fake := b.Fake.(*fakeslack.Server)
		arrived, release := b.Hold("deploy")
		b.Start().Say(fake.Group("ops"), "deploy")
		<-arrived
		b.Equal(fake.Unacknowledged(), 2)
		release()
		b.Must(fake.WaitAcknowledged(b.Ctx))
		fake.Repeat()
		fake.Emit(object{"type": "reaction_added", "user": object{"odd": true}})
		fake.Emit(object{"type": "message", "subtype": "channel_join", "channel": "D0ANA", "user": b.Ana, "text": "joined", "ts": "1.000001"})
		b.Say(fake.Group("ops"), "next")
		b.Must(fake.WaitAcknowledged(b.Ctx))
		b.Expect("deploy", "next")
	}
}

func TestSilentSocketIsReplacedAndAQuietOneKept(t *testing.T) {
	t.Parallel()
	fake := fakeslack.Start(fakeslack.Options{})
	b := channeltest.New(t, fake, func() channels.Channel {
		c := slack.New(config(fake))
		c.SetHeartbeat(300 * time.Millisecond)
		return c
	})
	b.Start().Say(fake.Direct(b.Ana), "first")
	b.Expect("first")
	b.Must(fake.WaitCount(b.Ctx, "ping", 2))
	b.Equal(fake.Count("apps.connections.open"), 1)
	fake.Silence()
	b.Say(fake.Direct(b.Ana), "into the void")
	b.Contains(b.WaitHealth(false), "heartbeat")
	b.Expect("into the void")
	fake.Refresh()
	b.Say(fake.Direct(b.Ana), "between connections")
	b.Expect("between connections")
}

func TestCatchUpOutlastsARateLimitAndFollowsNewThreads(t *testing.T) {
	t.Parallel()
	b, fake := setup(t, fakeslack.Options{})
	b.Start().Say(fake.Group("ops"), "before")
	b.Expect("before")
	b.Must(fake.WaitAcknowledged(b.Ctx))
	b.Stop()
	b.Say(b.Say(fake.Group("ops"), "missed").Chat, "and in its thread")
	fake.Inject(fakechat.Fault{Call: "conversations.history"})
	b.Start().Expect("missed", "and in its thread")
}

func TestSlashCommand(t *testing.T) {
	b, fake := setup(t, fakeslack.Options{})
	b.Start()
	for typed, want := range map[string]string{"": "/help", "Status": "/status", "status of the db": "status of the db", "deploy <now>": "deploy <now>"} {
		fake.Command(fake.Group("ops"), b.Ana, typed)
		b.Expect(want)
	}

	fake.Kick(fake.Group("ops"))
	fake.Command(fake.Group("ops"), b.Ana, "status")
	b.Equal(b.Next().Chat, fake.Direct(b.Ana))
	b.Sink.Failures.Store(1)
	fake.Command(fake.Direct(b.Ana), b.Ana, "status")
	b.Must(fake.WaitAcknowledged(b.Ctx))
	b.Contains(fake.Notices(b.Ana), "direct message")
	b.Contains(fake.Notices(b.Ana), "try again")
	b.Contains(b.Fixes(fake.Group("ops")), "/invite @tutti")
}

func TestSlackMarkupIsUndone(t *testing.T) {
	b, fake := setup(t, fakeslack.Options{})
	b.Start()
	fake.Emit(object{"type": "app_mention", "channel": fake.Group("ops").Chat, "user": b.Ana, "ts": "1.000001", "text": "hi <@UTUTTI>, ask <@" + b.Ben +
		"> in <#C1|ops> <!here> about <http://a.io|a.io>, <https://b.io?x=1&amp;y|this> and <mailto:c@d.io|c@d.io> &amp;lt;"})
	b.Expect("hi, ask @ben in #ops @here about a.io, this (https://b.io?x=1&y) and c@d.io &lt;")
}

func TestOnlyTheFirstReplyUnderTheBotsPostIsForIt(t *testing.T) {
	b, fake := setup(t, fakeslack.Options{})
	post := b.Start().Post(fake.Group("ops"), channels.Message{Text: "report"})[0]
	fake.Say(fakechat.Post{Chat: post.Chat, From: b.Ana, Text: "why?", ReplyTo: post.ID})
	fake.Say(fakechat.Post{Chat: post.Chat, From: b.Ben, Text: "I know why", ReplyTo: post.ID})
	b.Equal([]bool{b.Next().Addressed, b.Next().Addressed}, []bool{true, false})
}

func TestSignatures(t *testing.T) {
	b := signedHTTP(t)
	const challenge = `{"type":"url_verification","challenge":"abc"}`
	post := func(body, signed string, age time.Duration) string {
		r, w := httptest.NewRequest(http.MethodPost, "/slack/events", strings.NewReader(body)), httptest.NewRecorder()
		r.Header.Set("Content-Type", "application/json")
		fakeslack.Sign(r.Header, []byte(signed), time.Now().Add(-age))
		b.Channel.(http.Handler).ServeHTTP(w, r)
		return strings.TrimSpace(w.Body.String())
	}
	b.Equal(post(challenge, challenge, 0), `{"challenge":"abc"}`)
	b.Equal(post(challenge, "other", 0), "Unauthorized")
	b.Equal(post(challenge, challenge, 6*time.Minute), "Unauthorized")
	b.Equal(post("{}", "{}", 0), "not listening")
	b.Must(b.Start().Fake.WaitListening(b.Ctx))
	b.Channel = slack.New(config(b.Fake.(*fakeslack.Server)))
	b.Equal(post(challenge, challenge, 0), "Unauthorized") // it has no secret
}

func TestTokenGoesOnlyToSlack(t *testing.T) {
	b, fake := setup(t, fakeslack.Options{})
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another host was asked") }))
	defer other.Close()
	b.Start().Fake.Say(fakechat.Post{Chat: fake.Direct(b.Ana), From: b.Ana, Files: []channels.File{{Name: "a.txt", Data: []byte("a")}}})
	ref := b.Next().Files[0].Ref
	fake.MoveFile(ref, other.URL)
	_, err := b.Channel.Download(b.Ctx, ref)
	b.Contains(err, "refusing")
}

func TestErrorsGrantNothing(t *testing.T) {
	b, fake := setup(t, fakeslack.Options{})
	people := b.Channel.(channels.Directory)
	fake.SetGroups(b.Ana, "oncall")
	fake.Inject(fakechat.Fault{Call: "users.info", Status: 500})
	fake.Inject(fakechat.Fault{Call: "usergroups.list"})
	for _, works := range []bool{false, true, true} {
		member, err := people.IsMember(b.Ctx, b.Ana)
		in, groupErr := people.InGroup(b.Ctx, b.Ana, "S0ONCALL")
		b.Equal([]bool{member, err == nil, in, groupErr == nil}, []bool{works, works, works, works})
	}
	b.Equal(fake.Count("users.info"), 2)
}

func TestBadCredentials(t *testing.T) {
	b, fake := setup(t, fakeslack.Options{Scopes: []string{"channels:history"}})
	b.Contains(b.Fixes(), "lacks these scopes: app_mentions:read, channels:read, chat:write")
	_, err := b.Send(fake.Direct(b.Ana), b.Part("hi"))
	b.Contains(b.Refusal(err), "needs chat:write")
	for fix, cfg := range map[string]slack.Config{
		"bot_token": {BotToken: "xoxb-wrong", AppToken: fakeslack.AppToken, APIURL: fake.URL},
		"app_token": {BotToken: fakeslack.BotToken, AppToken: fakeslack.BotToken, APIURL: fake.URL + "/api/"},
	} {
		b.Channel = slack.New(cfg)
		b.Contains(b.Channel.Listen(b.Ctx, b.Sink), fix)
		b.Contains(b.Fixes(), fix)
	}
}

func TestManifest(t *testing.T) {
	for socket, address := range map[bool]string{true: "", false: "https://example.com/slack/events"} {
		var m slackgo.Manifest
		err := json.Unmarshal(slack.Manifest(`Ops "Team"`, "https://example.com/", socket), &m)
		b, _ := setup(t, fakeslack.Options{Scopes: m.OAuthConfig.Scopes.Bot})
		b.Must(err)
		b.Equal(b.Fixes(), "")
		b.Equal(
			[]any{m.Display.Name, m.Features.BotUser.DisplayName, m.Settings.SocketModeEnabled, m.Settings.EventSubscriptions.RequestUrl,
				m.Settings.Interactivity.RequestUrl, m.Features.SlashCommands[0].Url},
			[]any{`Ops "Team"`, "ops-team", socket, address, address, address})
	}
}

func BenchmarkRender(b *testing.B) { channeltest.BenchmarkRender(b, slack.New(slack.Config{})) }
