package slack_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	slackgo "github.com/slack-go/slack"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/channels/internal/channeltest"
	"github.com/tutti/tutti/channels/slack"
	"github.com/tutti/tutti/internal/fake/fakechat"
)

// emulateVersion is pinned because later releases under this name are an unrelated package.
const emulateVersion = "0.12.2"

const emulateScript = `
import { createEmulator } from 'emulate'
await createEmulator(JSON.parse(process.argv[1]))
console.log('ready')
process.stdin.on('end', () => process.exit()).resume()
`

// bearer puts the token in a header. The library sends it in the form, which
// Slack takes and emulate does not.
type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

// startEmulate runs an independent Slack that grants the bot the manifest's scopes and no more.
func startEmulate(b *channeltest.Bot, dir string) (address string) {
	installed, err := os.ReadFile(filepath.Join(dir, "node_modules", "emulate", "package.json"))
	b.Must(err)
	var pkg struct{ Version string }
	b.Must(json.Unmarshal(installed, &pkg))
	if pkg.Version != emulateVersion {
		b.Fatalf("found emulate@%s, want %s", pkg.Version, emulateVersion)
	}
	var manifest slackgo.Manifest
	b.Must(json.Unmarshal(slack.Manifest("", "", true), &manifest))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	b.Must(err)
	port := free.Addr().(*net.TCPAddr).Port
	b.Must(free.Close())

	address = "http://127.0.0.1:" + strconv.Itoa(port)
	options := object{"service": "slack", "hostname": "127.0.0.1", "port": port, "baseUrl": address, "seed": object{"slack": object{
		"strict_scopes": true,
		"users":         []object{{"name": "ana"}, {"name": "tutti"}},
		"bots":          []object{{"name": "tutti"}},
		"channels":      []object{{"name": "ops"}},
		"tokens": []object{
			{"token": "xoxb-bot", "user": "tutti", "type": "bot", "scopes": manifest.OAuthConfig.Scopes.Bot},
			{"token": "xoxp-ana", "user": "ana", "scopes": []string{"chat:write", "channels:read", "channels:history", "im:write", "im:history"}},
		},
	}}}
	node := exec.Command("node", "--input-type=module", "-e", emulateScript, string(fakechat.JSON(options)))
	node.Dir, node.Stderr = dir, os.Stderr
	input, err := node.StdinPipe()
	b.Must(err)
	output, err := node.StdoutPipe()
	b.Must(err)
	b.Must(node.Start())
	b.Cleanup(func() {
		input.Close()
		b.Must(node.Wait())
	})
	_, err = bufio.NewReader(output).ReadString('\n')
	b.Must(err)
	return address
}

func TestAgainstEmulate(t *testing.T) {
	dir := os.Getenv("TUTTI_TEST_NPM")
	if dir == "" {
		t.Skip("set TUTTI_TEST_NPM to a folder in which you ran: npm install emulate@" + emulateVersion)
	}
	var address string
	b := channeltest.New(t, nil, func() channels.Channel {
		c := slack.New(slack.Config{BotToken: "xoxb-bot", SigningSecret: "unused", APIURL: address})
		c.SetTransport(bearer("xoxb-bot"))
		return c
	})
	address = startEmulate(b, dir)
	c := b.Start().Channel.(*slack.Channel)
	ana := slackgo.New("xoxp-ana", slackgo.OptionAPIURL(address+"/api/"), slackgo.OptionHTTPClient(&http.Client{Transport: bearer("xoxp-ana")}))
	me, err := ana.AuthTest()
	b.Must(err)
	chats, _, err := ana.GetConversations(&slackgo.GetConversationsParameters{})
	b.Must(err)
	chat, root, err := ana.PostMessage(chats[len(chats)-1].ID, slackgo.MsgOptionText("is a < b?", true))
	b.Must(err)
	thread := channels.Address{Channel: "slack", Chat: chat, Thread: root}

	// A card is posted, edited, read back and deleted.
	id, err := b.Send(thread, b.Part("**Deploy** `v1`?", channels.Button{Label: "Approve", Data: "yes"}))
	b.Must(err)
	replies := func() []slackgo.Message {
		all, _, _, err := ana.GetConversationReplies(&slackgo.GetConversationRepliesParameters{ChannelID: chat, Timestamp: root})
		b.Must(err)
		return all
	}
	b.Equal(len(replies()[1].Blocks.BlockSet), 2)
	b.Must(c.Edit(b.Ctx, thread, id, b.Part("Approved & done")))
	b.Equal(len(replies()[1].Blocks.BlockSet), 1)
	quotes, err := c.ReadThread(b.Ctx, thread, "", 10)
	b.Must(err)
	b.Equal([]any{quotes[0].From.Name, quotes[0].Text, quotes[1].Own, quotes[1].Text}, []any{"ana", "is a < b?", true, "Approved & done"})
	b.Must(c.Delete(b.Ctx, thread, id))
	b.Must(c.Delete(b.Ctx, thread, id))
	b.Equal(b.Refusal(c.Edit(b.Ctx, thread, id, b.Part("gone"))).Gone, true)

	// A file goes up and comes down.
	file, err := b.Send(thread, channels.Part{File: &channels.File{Name: "notes.txt", Data: []byte("hello")}})
	b.Must(err)
	body, err := c.Download(b.Ctx, file)
	b.Must(err)
	data, err := io.ReadAll(body)
	b.Equal([]any{string(data), err, body.Close()}, []any{"hello", nil, nil})
	b.Must(c.Delete(b.Ctx, thread, file))

	// People, chats and errors.
	member, err := c.IsMember(b.Ctx, me.UserID)
	b.Equal([]any{member, err}, []any{true, nil})
	_, err = b.Send(channels.Address{Chat: "@" + me.UserID}, b.Part("psst"))
	b.Must(err)
	_, err = b.Send(channels.Address{Chat: "C404"}, b.Part("hello"))
	b.Contains(b.Refusal(err), "channel_not_found")

	// What is said while the bot is away is read from history.
	b.Stop()
	_, _, err = ana.PostMessage(chat, slackgo.MsgOptionText("missed", true), slackgo.MsgOptionTS(root))
	b.Must(err)
	in := b.Start().Next()
	b.Equal([]any{in.Text, in.Chat, in.From.Name}, []any{"missed", thread, "ana"})
}
