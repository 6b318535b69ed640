package discord_test

import (
	"testing"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/discord"
	"github.com/tutti/tutti/channels/internal/channeltest"
	"github.com/tutti/tutti/internal/fake/fakechat"
	"github.com/tutti/tutti/internal/fake/fakediscord"
)

type object = fakechat.Object

func setup(t *testing.T, opts fakediscord.Options) (*channeltest.Bot, *fakediscord.Server) {
	fake := fakediscord.Start(opts)
	return channeltest.New(t, fake, func() channels.Channel {
		return discord.New(discord.Config{Token: fakediscord.Token, Server: fakediscord.Guild, APIURL: fake.URL, Commands: channeltest.Commands})
	}), fake
}

func plain(t *testing.T) *channeltest.Bot {
	b, _ := setup(t, fakediscord.Options{})
	return b
}

func TestHearing(t *testing.T)  { channeltest.Hearing(t, plain) }
func TestSpeaking(t *testing.T) { channeltest.Speaking(t, plain) }

func TestConnectionRecovers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cut      func(*fakediscord.Server)
		sessions int
	}{
		"silence":         {(*fakediscord.Server).Silence, 1},
		"op 7":            {(*fakediscord.Server).Reconnect, 1},
		"a close":         {func(s *fakediscord.Server) { s.Disconnect(4000) }, 1},
		"a timeout":       {func(s *fakediscord.Server) { s.Disconnect(4009) }, 2},
		"a failed resume": {func(s *fakediscord.Server) { s.Reconnect(); s.ForgetSessions() }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, fake := setup(t, fakediscord.Options{Heartbeat: 300 * time.Millisecond})
			chat := fake.Direct(b.Ana)
			b.Start().Say(chat, "before")
			b.Expect("before")
			c.cut(fake)
			b.Say(chat, "during")
			b.Expect("during")
			b.Say(chat, "after")
			b.Expect("after")
			b.Equal(fake.Count("identify"), c.sessions)
		})
	}
}

func TestQuietConnectionIsKept(t *testing.T) {
	t.Parallel()
	b, fake := setup(t, fakediscord.Options{Heartbeat: 300 * time.Millisecond})
	b.Start().Must(fake.WaitCount(b.Ctx, "heartbeat", 3))
	b.Equal(fake.Count("identify")+fake.Count("resume"), 1)
}

func TestReconnectInPlaceOfReady(t *testing.T) {
	b, fake := setup(t, fakediscord.Options{})
	fake.Inject(fakechat.Fault{Call: "identify"})
	b.Start().Equal(fake.Count("identify"), 2)
}

func TestFatalFaultsStop(t *testing.T) {
	b, fake := setup(t, fakediscord.Options{NoContentIntent: true})
	b.Contains(b.Channel.Listen(b.Ctx, b.Sink), "Turn on Message Content Intent")
	b.Contains(b.Fixes(), "Turn on Message Content Intent")
	b.Equal(fake.Count("identify"), 1)

	b.Channel = discord.New(discord.Config{Token: "wrong", APIURL: fake.URL})
	b.Contains(b.Channel.Listen(b.Ctx, b.Sink), "channels.discord.token")
	b.Contains(b.Fixes(), "channels.discord.token")
	b.Channel = discord.New(discord.Config{Token: "Bot " + fakediscord.Token, Server: "1", APIURL: fake.URL})
	b.Contains(b.Fixes(), "oauth2/authorize?client_id="+fakediscord.BotID)
}

func TestLastSessionsOfTheDayAreSpared(t *testing.T) {
	b, fake := setup(t, fakediscord.Options{SessionsUsed: 995})
	b.Launch()
	b.Contains(b.WaitHealth(false), "nearly used up")
	b.Equal(fake.Count("identify"), 0)
}

func TestRetryWithOneNoncePostsOnceAndShowsTheNewerText(t *testing.T) {
	b, fake := setup(t, fakediscord.Options{})
	chat := fake.Direct(b.Ana)
	fake.Inject(fakechat.Fault{Drop: true})
	_, lost := b.Channel.Send(b.Ctx, chat, b.Part("a draft"), "delivery/1")
	id, err := b.Channel.Send(b.Ctx, chat, b.Part("the answer"), "delivery/1")
	b.Equal(fake.Messages(chat)[0].Text, "the answer")
	b.Equal([]any{lost != nil, err, len(fake.Messages(chat)), id}, []any{true, nil, 1, fake.Messages(chat)[0].ID})
}

func TestSlowStoreIsDeferredWithinThreeSeconds(t *testing.T) {
	t.Parallel()
	b, fake := setup(t, fakediscord.Options{})
	_, release := b.Hold("/status")
	b.Start().Fake.Command(fake.Group("ops"), b.Ana, "/status")
	b.Must(fake.WaitAnswered(b.Ctx))
	b.Sink.Failures.Store(1)
	release()
	_, err := fake.WaitNotice(b.Ctx, b.Ana, "try again")
	b.Must(err)
}

func TestOddMessages(t *testing.T) {
	b, fake := setup(t, fakediscord.Options{})
	group := fake.Group("ops")
	b.Start()
	fake.Dispatch("MESSAGE_CREATE", object{"id": "1", "channel_id": group.Chat, "components": []object{{"type": 17}}})
	fake.Dispatch("MESSAGE_CREATE", "nonsense")
	fake.Say(fakechat.Post{Chat: group, From: b.Ana, Text: "<@&" + fakediscord.BotRole + "> ask <@" + b.Ben + ">"})
	b.Expect("ask @ben")
}

func TestAMissedMentionOfTheBotsRoleIsHeard(t *testing.T) {
	b, fake := setup(t, fakediscord.Options{})
	group := fake.Group("ops")
	b.Start().Say(group, "before")
	b.Expect("before")
	b.Stop()
	fake.Say(fakechat.Post{Chat: group, From: b.Ana, Text: "<@&" + fake.Role("oncall") + "> not for the bot"})
	fake.Say(fakechat.Post{Chat: group, From: b.Ana, Text: "<@&" + fakediscord.BotRole + "> missed"})
	fake.Inject(fakechat.Fault{Call: "roles", Status: 500})
	b.Start().Say(group, "after")
	b.Equal(b.Next().Text, "missed")
}

func TestEditInAnArchivedThreadIsGone(t *testing.T) {
	b, fake := setup(t, fakediscord.Options{})
	thread := fake.Thread(fake.Group("ops"), b.Ana, "hello")
	card := b.Post(thread, channels.Message{Text: "card"})[0]
	fake.Archive(thread)
	b.Equal(b.Refusal(b.Channel.Edit(b.Ctx, thread, card.ID, b.Part("done"))).Gone, true)
}

func TestErrorsGrantNothing(t *testing.T) {
	b, fake := setup(t, fakediscord.Options{})
	fake.SetGroups(b.Ana, "oncall")
	fake.Inject(fakechat.Fault{Call: "member", Status: 500})
	for _, works := range []bool{false, true} {
		in, err := b.Channel.(channels.Directory).InGroup(b.Ctx, b.Ana, fake.Role("oncall"))
		b.Equal([]bool{in, err == nil}, []bool{works, works})
	}
}

func TestMarkup(t *testing.T) {
	b := plain(t)
	for source, want := range map[string]string{
		"**a *b* c** ~~d~~":                   "**a** ***b*** **c** ~~d~~",
		"> one\n>\n> two\n\n1. x":             "> one\n> \n> two\n\n1\\. x",
		"[a](https://x.io/(b)) https://x.io/": "[a](<https://x.io/%28b%29>) <https://x.io/>",
		"[a_b](https://x.io)":                 "a\\_b (<https://x.io>)",
	} {
		b.Equal(b.Part(source).Text, want)
	}
}

func BenchmarkRender(b *testing.B) { channeltest.BenchmarkRender(b, discord.New(discord.Config{})) }
