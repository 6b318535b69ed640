package channeltest

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/internal/fake/fakechat"
)

// Speaking tests what an adapter sends, without Listen.
func Speaking(t *testing.T, setup Setup) {
	run(t, setup, map[string]func(*Bot){
		"text that looks like markup":  looksLikeMarkup,
		"a long code block":            longCode,
		"emoji and CJK at a boundary":  wideCharacters,
		"posts and edits render alike": postAndEdit,
		"a 429 part-way":               slowDown,
		"edits and deletes":            editsAndDeletes,
		"faults pass or last":          faults,
		"buttons follow a long text":   longCard,
		"only Mentions ping":           pings,
		"files":                        filesOut,
		"a person's private chat":      privateChat,
		"members and groups":           directory,
		"Check finds a missing chat":   check,
		"any Markdown":                 anyMarkdown,
		"any value":                    anyValue,
	})
}

func (b *Bot) show(text string) []fakechat.Message {
	b.Helper()
	return b.Post(b.Fake.Direct(b.Ana), channels.Message{Text: text})
}

// Refusal expects a SendError.
func (b *Bot) Refusal(err error) *channels.SendError {
	b.Helper()
	refused, ok := errors.AsType[*channels.SendError](err)
	if !ok {
		b.Fatalf("got %v, want a SendError", err)
	}
	return refused
}

func looksLikeMarkup(b *Bot) {
	for _, text := range []string{"List<String> and a_b & c", "<b>2*3*4</b> ||x|| :smile: __init__.py\n-# small", `C:\dir ~x~`} {
		b.Equal(b.show(text)[0].Text, text)
	}
}

func longCode(b *Bot) {
	var lines, got []string
	for i := range 200 {
		lines = append(lines, fmt.Sprintf("    if a < %03d && *p { b(`x`) }", i))
	}
	parts := b.show("```go\n" + strings.Join(lines, "\n") + "\n```")
	for _, m := range parts {
		b.Equal(m.Code, []string{m.Text})
		got = append(got, m.Text)
	}
	b.Equal(len(parts) > 1, true)
	b.Equal(strings.Join(got, "\n"), strings.Join(lines, "\n"))
}

func wideCharacters(b *Bot) {
	text, got := strings.Repeat("語👩‍👩‍👧🇯🇵", 700), ""
	for _, m := range b.show(text) {
		got += m.Text
		b.Equal(strings.NewReplacer("語", "", "👩‍👩‍👧", "", "🇯🇵", "").Replace(m.Text), "")
	}
	b.Equal(got, text)
}

func postAndEdit(b *Bot) {
	text := "**Bold** and [a link](https://example.com/?a=1&b=2)\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n> quoted\n\n- item"
	posted, draft := b.show(text)[0], b.show("draft")[0]
	b.Must(b.Channel.Edit(b.Ctx, draft.Chat, draft.ID, b.Part(text)))
	edited := b.Fake.Messages(draft.Chat)[1]
	b.Equal(strings.Join(strings.Fields(posted.Text), " "), "Bold and a link a b - - 1 2 quoted • item")
	b.Equal([]any{posted.Links, posted.Code, posted.Preview}, []any{[]string{"https://example.com/?a=1&b=2"}, []string{"a  b\n-  -\n1  2"}, false})
	b.Equal([]any{edited.Markup, edited.Preview, edited.Edits}, []any{posted.Markup, false, 1})
}

func slowDown(b *Bot) {
	chat, text := b.Fake.Direct(b.Ana), strings.Repeat("word ", 2500)
	b.Fake.Inject(fakechat.Fault{After: 1, RetryAfter: 7 * time.Second})
	for i, part := range b.Channel.Render(channels.Message{Text: text}) {
		_, err := b.Send(chat, part)
		if i == 1 {
			b.Equal(b.Refusal(err).RetryAfter, 7*time.Second)
			_, err = b.Send(chat, part)
		}
		b.Must(err)
	}
	words := 0
	for _, m := range b.Fake.Messages(chat) {
		words += strings.Count(m.Text, "word")
	}
	b.Equal(words, 2500)
}

func editsAndDeletes(b *Bot) {
	chat, card := b.Fake.Direct(b.Ana), b.Part("card", channels.Button{Label: "Approve", Data: "y", Style: channels.Primary})
	id, err := b.Send(chat, card)
	b.Must(err)
	b.Must(b.Channel.Edit(b.Ctx, chat, id, card)) // changes nothing
	b.Equal(b.Fake.Messages(chat)[0].Buttons, card.Buttons)
	b.Must(b.Channel.Edit(b.Ctx, chat, id, b.Part("approved")))
	m := b.Fake.Messages(chat)[0]
	b.Equal([]any{m.ID, m.Text, len(m.Buttons)}, []any{id, "approved", 0})

	b.Must(b.Channel.Delete(b.Ctx, chat, id))
	b.Must(b.Channel.Delete(b.Ctx, chat, id))
	b.Equal(len(b.Fake.Messages(chat)), 0)
	b.Equal(b.Refusal(b.Channel.Edit(b.Ctx, chat, id, card)).Gone, true)
	b.Equal(len(b.Post(chat, channels.Message{Text: "a reply to what is gone", ReplyTo: id})), 1)
}

func faults(b *Bot) {
	for _, fault := range []fakechat.Fault{{Status: http.StatusBadGateway}, {Drop: true}} {
		b.Fake.Inject(fault)
		_, err := b.Send(b.Fake.Direct(b.Ana), b.Part("hello"))
		if _, refused := errors.AsType[*channels.SendError](err); err == nil || refused || strings.Contains(err.Error(), "token") {
			b.Errorf("%+v gave %v, want a passing fault without the token", fault, err)
		}
	}
	b.Equal(len(b.Fake.Messages(b.Fake.Direct(b.Ana))), 1) // no retry of the adapter's own
	_, err := b.Send(channels.Address{Chat: "-404"}, b.Part("hello"))
	b.Equal(b.Refusal(err).Permanent(), true)
}

func longCard(b *Bot) {
	var buttons []channels.Button
	for i := range 25 {
		buttons = append(buttons, channels.Button{Label: fmt.Sprint("Choice ", i), Data: fmt.Sprintf("%064d", i), Style: channels.Danger})
	}
	args, got := strings.Repeat("0123456789", 900), ""
	parts := b.Post(b.Fake.Direct(b.Ana), channels.Message{Text: channels.CodeBlock(args), Buttons: buttons})
	for _, m := range parts[:len(parts)-1] {
		got += m.Text
		b.Equal(len(m.Buttons), 0)
	}
	b.Equal(got+parts[len(parts)-1].Text, args)
	b.Equal(parts[len(parts)-1].Buttons, buttons)

	buttons = []channels.Button{{Label: strings.Repeat("long ", 40), Data: "1"}, {Label: "the same data", Data: "1"}}
	b.Equal(len(b.Post(b.Fake.Direct(b.Ana), channels.Message{Buttons: buttons})[0].Buttons), 2)
}

func pings(b *Bot) {
	group := b.Fake.Group("ops")
	text := fmt.Sprintf("@everyone @here @channel <!channel> <!subteam^S1> <@%s> <@&1> @ben_b **@ben_b** @**ben_b** `<@%[1]s>` "+
		"[hi](tg://user?id=%[1]s) <tg://user?id=%[1]s> [@ben_b](https://example.com) &lt;!here&gt; &#64;ben_b", b.Ben)
	m := b.Post(group, channels.Message{Text: text})[0]
	b.Equal(m.Pinged, []string{})
	b.Must(b.Channel.Edit(b.Ctx, group, m.ID, b.Part(text+" again")))
	b.Equal(b.Fake.Messages(group)[0].Pinged, []string{})
	m = b.Post(group, channels.Message{Text: text, Mentions: []channels.User{{ID: b.Ana, Name: "@ben_b <!here>"}}})[0]
	b.Equal(m.Pinged, []string{b.Ana})
}

func filesOut(b *Bot) {
	thread := b.Fake.Thread(b.Fake.Group("ops"), b.Ana, "the report, please")
	files := []channels.File{{Name: "résumé 1.md", Data: []byte("# Hello\x00")}}
	parts := b.Post(thread, channels.Message{Text: "here", Files: files})
	b.Equal([]any{len(parts), parts[0].Text, parts[1].Files, parts[1].Chat}, []any{2, "here", files, thread})

	for _, file := range []channels.File{files[0], {Name: "empty.log"}} {
		id, err := b.Send(thread, b.Channel.Render(channels.Message{Files: []channels.File{file}})[0])
		b.Must(err)
		b.Must(b.Channel.Delete(b.Ctx, thread, id))
	}
	b.Equal(len(b.Fake.Messages(thread)), 2)
}

func privateChat(b *Bot) {
	to := channels.Address{Channel: b.Fake.Name(), Chat: "@" + b.Ben}
	id, err := b.Send(to, b.Part("psst"))
	b.Must(err)
	b.Must(b.open().Edit(b.Ctx, to, id, b.Part("hello")))
	b.Equal(b.Fake.Messages(b.Fake.Direct(b.Ben))[0].Text, "hello")
}

func directory(b *Bot) {
	people := b.Channel.(channels.Directory)
	guest, outsider := b.Fake.User("guest"), b.Fake.User("outsider")
	b.Fake.SetGroups(b.Ana, "oncall")
	b.Fake.SetGroups(b.Ben, "writers")
	b.Fake.SetStanding(guest, fakechat.Guest)
	b.Fake.SetStanding(outsider, fakechat.Outsider)
	for user, want := range map[string]bool{b.Ana: true, guest: false, outsider: false, "404": false} {
		member, err := people.IsMember(b.Ctx, user)
		b.Equal([]any{user, member, err}, []any{user, want, nil})
	}
	for user, want := range map[string]bool{b.Ana: b.Fake.Name() != "telegram", b.Ben: false, outsider: false} {
		in, err := people.InGroup(b.Ctx, user, "oncall")
		b.Equal([]any{user, in, err}, []any{user, want, nil})
	}
}

func check(b *Bot) {
	b.Equal(b.Fixes(b.Fake.Group("ops"), channels.Address{Chat: "@" + b.Ana}), "")
	b.Contains(b.Fixes(channels.Address{Chat: "-404"}), "not in")
}
