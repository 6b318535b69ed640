package channeltest

import (
	"fmt"
	"io"
	"testing"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/fake/fakechat"
)

// Setup starts a fake, and returns a bot for it that is not listening yet.
type Setup func(*testing.T) *Bot

func run(t *testing.T, setup Setup, tests map[string]func(*Bot)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(setup(t))
		})
	}
}

// Hearing tests what reaches the sink.
func Hearing(t *testing.T, setup Setup) {
	run(t, setup, map[string]func(*Bot){
		"a direct message":                 directMessage,
		"groups":                           groups,
		"bots, itself and edits are not":   notPeople,
		"threads":                          threads,
		"a reply to the bot":               replyToBot,
		"commands":                         commands,
		"files":                            filesIn,
		"presses":                          presses,
		"what the sink refuses comes back": refusedComesBack,
		"downtime is made up in order":     downtime,
		"a crash before storing":           crashBeforeStoring,
	})
}

func directMessage(b *Bot) {
	chat, text := b.Fake.Direct(b.Ana), "is List<String> & a_b > 😀?\nsecond line"
	said := b.Start().Say(chat, text)
	in := b.Next()
	b.Equal(in, channels.Inbound{
		ID: in.ID, Chat: chat, MessageID: said.ID, From: channels.User{ID: b.Ana, Name: "ana"}, Text: text, Direct: true, Addressed: true,
	})
}

func groups(b *Bot) {
	group := b.Fake.Group("ops")
	b.Start().Fake.Say(fakechat.Post{Chat: group, From: b.Ben, Text: "lunch?"})
	said := b.Say(group, "deploy it")
	b.Say(group, "and again")
	in := b.Next()
	b.Equal([]any{in.Text, in.Chat, in.Addressed, in.Direct, in.InThread}, []any{"deploy it", said.Chat, true, false, false})
	b.Expect("and again")
	b.Equal(b.Post(in.Chat, channels.Message{Text: "done", ReplyTo: in.MessageID})[0].Chat, said.Chat)
}

func notPeople(b *Bot) {
	group := b.Fake.Group("ops")
	said := b.Start().Say(group, "first")
	b.Expect("first")
	b.Fake.Revise(said, "first, edited")
	b.Fake.Say(fakechat.Post{Chat: group, From: b.Fake.User("robot"), Text: "beep", Mention: true, Bot: true})
	b.Post(said.Chat, channels.Message{Text: "my own words"})
	b.Say(group, "last")
	b.Expect("last")
}

func threads(b *Bot) {
	thread := b.Start().Fake.Thread(b.Fake.Group("ops"), b.Ben, "the disk is full")
	b.Post(thread, channels.Message{Text: "**Which** disk?"})
	b.Fake.Say(fakechat.Post{Chat: thread, From: b.Ben, Text: "on db-1"})
	b.Say(thread, "have a look")
	in := b.Next()
	if in.Text == "the disk is full" { // on some platforms, it is inside the thread
		in = b.Next()
	}
	b.Equal([]any{in.Text, in.Chat, in.Addressed, in.InThread}, []any{"on db-1", thread, false, true})
	in = b.Next()
	b.Equal([]any{in.Text, in.Chat, in.Addressed, in.InThread}, []any{"have a look", thread, true, true})

	reader, ok := b.Channel.(channels.ThreadReader)
	if !ok {
		return
	}
	for limit, want := range map[int]string{10: "ben,false,the disk is full;,true,Which disk?;ben,false,on db-1;", 1: "ben,false,on db-1;"} {
		quotes, err := reader.ReadThread(b.Ctx, thread, in.MessageID, limit)
		b.Must(err)
		got := ""
		for _, q := range quotes {
			if q.Own {
				q.From.Name = ""
			}
			got += fmt.Sprintf("%s,%t,%s;", q.From.Name, q.Own, q.Text)
		}
		b.Equal(got, want)
	}
}

func replyToBot(b *Bot) {
	group := b.Fake.Group("ops")
	report := b.Start().Post(group, channels.Message{Text: "weekly report_1: 2*3"})[0]
	said := b.Fake.Say(fakechat.Post{Chat: group, From: b.Ana, Text: "why?", ReplyTo: report.ID})
	in := b.Next()
	if in.ReplyTo == nil {
		b.Fatalf("no quote in %+v", in)
	}
	b.Equal([]any{in.Addressed, in.Chat, in.ReplyTo.Own, in.ReplyTo.MessageID, in.ReplyTo.Text}, []any{true, said.Chat, true, report.ID, "weekly report_1: 2*3"})
}

func commands(b *Bot) {
	b.Start()
	for _, chat := range []channels.Address{b.Fake.Direct(b.Ana), b.Fake.Group("ops")} {
		for _, text := range []string{"/status", "/run release v=1&2"} {
			answerIn := b.Fake.Command(chat, b.Ana, text)
			in := b.Next()
			b.Equal([]any{in.Text, in.Chat, in.From.ID, in.Addressed, in.Direct}, []any{text, answerIn, b.Ana, true, chat == b.Fake.Direct(b.Ana)})
		}
	}
	b.Say(b.Fake.Group("ops"), "/status")
	b.Expect("/status")
}

func filesIn(b *Bot) {
	files := []channels.File{{Name: "a.pdf", Data: []byte("%PDF")}, {Name: "b.png", Data: []byte("\x89PNG\x00")}}
	b.Start().Fake.Say(fakechat.Post{Chat: b.Fake.Group("ops"), From: b.Ana, Text: "read these", Mention: true, Files: files})
	in := b.Next()
	if in.Album != "" {
		rest := b.Next()
		b.Equal([]any{rest.Album, rest.Addressed}, []any{in.Album, true})
		in.Files = append(in.Files, rest.Files...)
	}
	b.Equal([]any{in.Text, len(in.Files)}, []any{"read these", 2})
	for i, f := range in.Files {
		body, err := b.open().Download(b.Ctx, f.Ref)
		b.Must(err)
		data, err := io.ReadAll(body)
		b.Must(err)
		b.Must(body.Close())
		b.Equal([]any{f.Name, f.MIME, f.Size, data}, []any{files[i].Name, []string{"application/pdf", "image/png"}[i], len(files[i].Data), files[i].Data})
	}
}

func presses(b *Bot) {
	thread := b.Start().Fake.Thread(b.Fake.Group("ops"), b.Ana, "deploy")
	b.Post(thread, channels.Message{Text: "first", Buttons: []channels.Button{{Label: "Approve", Data: "yes:1"}}})
	second := b.Post(thread, channels.Message{Text: "second", Buttons: []channels.Button{{Label: "Approve", Data: "yes:2"}}})[0]
	b.Stop()
	b.Start()
	b.Must(b.Fake.Press(b.Ben, second, "Approve"))
	notice, err := b.Fake.WaitNotice(b.Ctx, b.Ben, "pressed")
	b.Must(err)
	b.Stop()
	b.Equal(notice, "<!here> *pressed* yes:2")
	b.Equal(b.Sink.Presses, []channels.Press{{ID: b.Sink.Presses[0].ID, Chat: thread, From: channels.User{ID: b.Ben, Name: "ben"}, Data: "yes:2"}})
	b.Equal(b.Fake.Notices(b.Ana), []string{})
	b.Equal(b.Fake.Messages(thread)[1:], []fakechat.Message{second})
}

func refusedComesBack(b *Bot) {
	chat := b.Fake.Direct(b.Ana)
	b.Start().Sink.Failures.Store(2)
	b.Say(chat, "one")
	b.Say(chat, "two")
	b.Expect("one", "two")
}

func downtime(b *Bot) {
	chat := b.Fake.Direct(b.Ana)
	b.Start().Say(chat, "before")
	b.Expect("before")
	thread := b.Say(b.Fake.Group("ops"), "in the group").Chat
	b.Expect("in the group")
	b.Stop()

	var missed []string
	for i := range 120 { // more than a page of history
		missed = append(missed, fmt.Sprint("missed ", i))
		b.Say(chat, missed[i])
	}
	b.Launch()
	b.Say(chat, "after")
	b.Expect(append(missed, "after")...)
	b.Stop()

	b.Say(thread, "missed in the group")
	b.Launch()
	in := b.Next()
	b.Equal([]any{in.Text, in.Chat, in.Addressed}, []any{"missed in the group", thread, true})
}

func crashBeforeStoring(b *Bot) {
	chat := b.Fake.Direct(b.Ana)
	b.Start().Sink.Failures.Store(1000)
	b.Say(chat, "the very first message")
	b.WaitHealth(false)
	b.Stop()
	b.Sink.Failures.Store(0)
	b.Launch()
	b.Expect("the very first message")
}
