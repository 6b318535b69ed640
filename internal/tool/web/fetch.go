package web

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/tutti/tutti/internal/tool"
	"github.com/tutti/tutti/team/plan"
)

const (
	maxRedirects = 5
	maxURL       = 8 << 10
)

// Config describes the fetch tool.
type Config struct {
	// Hosts are all that it reaches: example.com, *.example.com or example.com:8443.
	Hosts []string
}

// Fetch returns the tool "fetch".
func Fetch(cfg Config) tool.Tool {
	allowed, client := hosts(cfg.Hosts), newClient(dialListed)
	client.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		if len(earlier) > maxRedirects {
			return fmt.Errorf("it redirects more than %d times", maxRedirects)
		}
		if err := allowed.check(next.URL); err != nil {
			return fmt.Errorf("it redirects, and %w", err)
		}
		next.Header.Del("Referer")
		return nil
	}
	return tool.Typed{
		Name: "fetch", Description: "Get a web page as text, from: " + strings.Join(cfg.Hosts, ", "),
		Params: plan.Params{"url": {}, "line": tool.FromLine},
		Check: func(args map[string]any) error {
			address := args["url"].(string)
			if len(address) > maxURL {
				return fmt.Errorf("url is longer than %d KB", maxURL>>10)
			}
			u, err := url.Parse(address)
			if err != nil {
				return fmt.Errorf("url is not valid: %w", WithoutURL(err))
			}
			return allowed.check(u)
		},
		Do: func(ctx context.Context, call tool.Call) (tool.Result, error) { return fetch(ctx, client, call) },
	}
}

func fetch(ctx context.Context, client *http.Client, call tool.Call) (tool.Result, error) {
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, call.Text("url"), nil)
	if err != nil {
		return tool.Result{}, err
	}
	request.Header.Set("User-Agent", userAgent)
	request.Header.Set("Accept", "text/markdown, text/html;q=0.9, */*;q=0.8")
	response, err := client.Do(request)
	if err != nil {
		return tool.Result{}, WithoutURL(err)
	}
	defer response.Body.Close()
	body, note, err := readBody(response)
	if err != nil {
		return tool.Result{}, err
	}
	text, err := readable(body, response.Header.Get("Content-Type"), response.Request.URL)
	if response.StatusCode >= http.StatusMultipleChoices {
		return tool.Result{Output: "HTTP " + response.Status + "\n" + tool.Shorten(text, 1000), Failed: true}, nil
	}
	if err != nil {
		return tool.Result{}, err
	}
	return tool.Lines(strings.NewReader(wrap(text+note)), call)
}

// wrap breaks lines that a page could not hold, such as minified JSON's.
func wrap(text string) string {
	var wrapped strings.Builder
	for line := range strings.Lines(text) {
		for len(line) > tool.Page/2 {
			part := strings.TrimSuffix(tool.Shorten(line, tool.Page/2), "…")
			if part == "" {
				break
			}
			wrapped.WriteString(part + "\n")
			line = line[len(part):]
		}
		wrapped.WriteString(line)
	}
	return wrapped.String()
}
