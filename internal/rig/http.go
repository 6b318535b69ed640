package rig

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

// Secret is for the webhooks of tests.
const Secret = "the-hooks-secret"

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256, ExpectContinueTimeout: Patience}}

// Answer is the reply to a request, with the fields that many replies have.
type Answer struct {
	Code      int
	Body      string
	ID        string
	StatusURL string `json:"status_url"`
	Duplicate bool
}

// Try makes a request that may not get through. Headers are names and values in turn.
func (r *Rig) Try(method, url, body string, headers ...string) (a Answer, err error) {
	req, err := http.NewRequestWithContext(r.Ctx, method, url, strings.NewReader(body))
	if err != nil {
		return a, err
	}
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := client.Do(req)
	if err != nil {
		return a, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	_ = json.Unmarshal(data, &a) // Not every reply is JSON.
	a.Code, a.Body = resp.StatusCode, string(data)
	return a, err
}

// Send is Try for a request that must get an answer.
func (r *Rig) Send(method, url, body string, headers ...string) Answer {
	r.T.Helper()
	a, err := r.Try(method, url, body, headers...)
	r.Must(err)
	return a
}

// As is the header of a person's token.
func As(name string) []string { return []string{"Authorization", "Bearer token-of-" + name} }

// Bearer posts to a route that takes Secret as a token.
func (r *Rig) Bearer(url, body string, headers ...string) Answer {
	r.T.Helper()
	return r.Send(http.MethodPost, url, body, append(headers, "Authorization", "Bearer "+Secret)...)
}

// GitHub posts an event, signed with Secret.
func (r *Rig) GitHub(url, event, body string) Answer {
	r.T.Helper()
	mac := hmac.New(sha256.New, []byte(Secret))
	mac.Write([]byte(body))
	return r.Send(http.MethodPost, url, body, "X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)), "X-GitHub-Event", event)
}
