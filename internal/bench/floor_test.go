//go:build linux

package bench

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/tutti/tutti/internal/fake/faketelegram"
)

// asFloor, as its first argument, makes the test binary serve as the floor.
const asFloor = "floor"

// floor makes a team's HTTP calls and nothing else: it stores nothing and reads no
// answer. What it takes is the fakes' and the network's share of each figure.
func floor(c *crowd, _ bool) *os.Process {
	self, err := os.Executable()
	c.Must(err)
	return c.launch(exec.Command(self, asFloor, c.Chats[0].(*faketelegram.Server).URL+"/bot"+faketelegram.Token, c.Model.URL))
}

func serveFloor(telegram, model string) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4 * chats}}
	post := func(url, format string, args ...any) []byte {
		resp, err := client.Post(url, "application/json", strings.NewReader(fmt.Sprintf(format, args...)))
		if err != nil {
			os.Exit(1) // The benchmark is over.
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		return body
	}
	ask := func() {
		post(model+"/chat/completions", `{"model":"m","messages":[{"role":"user","content":"Go on."}]}`)
	}
	for offset := int64(0); ; {
		for _, update := range gjson.GetBytes(post(telegram+"/getUpdates", `{"timeout":30,"offset":%d}`, offset), "result").Array() {
			offset = update.Get("update_id").Int() + 1
			go func() {
				ask()
				var agents sync.WaitGroup
				agents.Go(ask)
				ask()
				agents.Wait()
				ask()
				post(telegram+"/sendMessage", `{"chat_id":%d,"text":%q}`, update.Get("message.chat.id").Int(), end)
			}()
		}
	}
}
