package secret

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"
)

const password = `p&ss"w<rd/é`

func TestEveryFormIsMasked(t *testing.T) {
	m := New([]string{password, "short", "ollama"})
	encoded, _ := json.Marshal(map[string]any{"said": "it is " + password, "n": json.Number("12345678901234567890")})
	masked, changed := m.JSON(encoded)
	if want := `{"n":12345678901234567890,"said":"it is [secret]"}`; string(masked) != want || !changed {
		t.Errorf("got %s", masked)
	}
	if got := m.Text("?key=" + url.QueryEscape(password) + " short ollama"); got != "?key=[secret] short ollama" {
		t.Errorf("got %s", got)
	}
}

func TestNoPrefixOfAStreamShowsTheStartOfASecret(t *testing.T) {
	m, text := New([]string{password}), "Use "+password+" twice: "+password+"."
	for end := range len(text) + 1 {
		if shown := m.Partial(text[:end]); !strings.HasPrefix(m.Text(text), shown) {
			t.Fatalf("after %d bytes it shows %q", end, shown)
		}
	}
}

func TestASecretInAURLsPathIsMasked(t *testing.T) {
	const key = "a/b+c d="
	if got := New([]string{key}).Text("/keys/" + url.PathEscape(key)); got != "/keys/[secret]" {
		t.Errorf("got %s", got)
	}
}

// A model's raw arguments are stored as they came.
func TestLaxJSONIsMaskedWhole(t *testing.T) {
	for _, odd := range []string{`{"a":1,"a":2}`, "\"\xff\"", `"\ud800"`} {
		masked, _ := New([]string{"hunter2"}).JSON([]byte(`["hunter2",` + odd + `,"hunter2"]`))
		if !json.Valid(masked) || strings.Count(string(masked), Mask) != 2 {
			t.Errorf("with %q: got %q", odd, masked)
		}
	}
}
