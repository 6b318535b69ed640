package faketelegram

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/tutti/tutti/internal/fake/fakechat"
)

func TestTakesEachEncodingAndRefusesWhatTelegramDoes(t *testing.T) {
	s := Start(Options{})
	defer s.Close()
	chat := s.Direct(s.User("ana"))
	const asJSON, asForm = "application/json", "application/x-www-form-urlencoded"
	html := func(text string) string {
		return url.Values{"chat_id": {chat.Chat}, "parse_mode": {"HTML"}, "text": {text}}.Encode()
	}
	button := func(data string) string {
		return string(fakechat.JSON(object{"chat_id": 1001, "text": "hi", "reply_markup": object{"inline_keyboard": [][]object{{{"text": "Go", "callback_data": data}}}}}))
	}
	for _, c := range []struct{ kind, body, want string }{
		{asJSON, button("go"), `"text":"hi"`},
		{asForm, html("<b>a &lt; b</b>"), `"text":"a \u003c b"`},
		{asJSON, button(strings.Repeat("é", 33)), "BUTTON_DATA_INVALID"},
		{asForm, html("List<String>"), "can't parse entities"},
		{asForm, html("<b><i>a</b></i>"), "can't parse entities"},
		{asForm, html("<b>a"), "can't parse entities"},
		{asForm, html("<b> </b>"), "text is empty"},
		{asForm, html(strings.Repeat("😀", 2049)), "too long"},
		{asForm, html(strings.Repeat("<b>a</b>", 101)), "ENTITIES_TOO_LONG"},
	} {
		resp, err := http.Post(s.URL+"/bot"+Token+"/sendMessage", c.kind, strings.NewReader(c.body))
		if err != nil {
			t.Fatal(err)
		}
		answer, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		if !strings.Contains(string(answer), c.want) {
			t.Errorf("%.80s gave %s, want %s", c.body, answer, c.want)
		}
	}
	if got := len(s.Messages(chat)); got != 2 {
		t.Errorf("the chat holds %d messages, want 2", got)
	}
}
