package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/model"
	"github.com/tutti/tutti/team"
)

// ErrNoModel means that the environment names no model.
var ErrNoModel = errors.New("none of ANTHROPIC_API_KEY, OPENAI_API_KEY and OLLAMA_HOST is set")

// DetectModel returns the model that the environment gives access to. TUTTI_MODEL
// overrides its name.
func DetectModel(ctx context.Context) (m team.Model, err error) {
	m.Model = os.Getenv("TUTTI_MODEL")
	for _, provider := range []string{"anthropic", "openai"} {
		prefix := strings.ToUpper(provider)
		if key := os.Getenv(prefix + "_API_KEY"); key != "" {
			m.Provider, m.APIKey, m.BaseURL = provider, team.Secret(key), os.Getenv(prefix+"_BASE_URL")
			m.Model = cmp.Or(m.Model, DefaultModel(provider))
			return m, nil
		}
	}
	host := strings.TrimSpace(os.Getenv("OLLAMA_HOST"))
	if host == "" {
		return m, ErrNoModel
	}
	m.Provider = "openai-compatible"
	if m.BaseURL, err = ollamaURL(host); err == nil && m.Model == "" {
		m.Model, err = firstModel(ctx, m.BaseURL)
	}
	if err != nil {
		err = fmt.Errorf("OLLAMA_HOST: %w", err)
	}
	return m, err
}

// DefaultModel names a good model of a provider, if it has one.
func DefaultModel(provider string) string { return model.DefaultModel(provider) }

// ollamaURL reads OLLAMA_HOST as Ollama does: the scheme and port are optional.
func ollamaURL(host string) (string, error) {
	bare := !strings.Contains(host, "://")
	if bare {
		host = "http://" + host
	}
	u, err := url.Parse(host)
	if err != nil {
		return "", err
	}
	if bare && u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), "11434")
	}
	return strings.TrimSuffix(strings.TrimRight(u.String(), "/"), "/v1") + "/v1", nil
}

func firstModel(ctx context.Context, baseURL string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, baseURL+"/models", nil)
	if err != nil {
		return "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	var list struct{ Data []struct{ ID string } }
	_ = json.NewDecoder(resp.Body).Decode(&list) // An unreadable list holds no model.
	for _, m := range list.Data {
		if !strings.Contains(m.ID, "embed") {
			return m.ID, nil
		}
	}
	return "", errors.New("the server lists no model; pull one, or name one in TUTTI_MODEL")
}
