package webhooks

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
)

const (
	bodyLimit       = 5 << 20
	gitHubBodyLimit = 25 << 20 // the most that GitHub sends
)

// sender is the habits of one kind of sender.
type sender struct {
	limit  int64
	verify verifier
	// id is the same for a redelivery, or empty if that cannot be told.
	id    func(message) string
	event func(message) string
	alert func(message) *Alert
	ping  string // the event that only tests the route
}

func newSender(kind, secret string) (sender, error) {
	s := sender{limit: bodyLimit, event: bodyField("status"), alert: func(message) *Alert { return nil }}
	var err error
	switch kind {
	case "github":
		// GitHub does not sign its delivery id, so a replay could change that.
		s.verify, s.id = hexSignature("X-Hub-Signature-256", "sha256=", secret), func(m message) string { return digest(m.raw) }
		s.limit, s.event, s.ping = gitHubBodyLimit, header("X-GitHub-Event"), "ping"
	case "gitlab":
		s.verify, s.event = gitLabToken(secret), header("X-Gitlab-Event")
		s.id = header("Webhook-Id", "Idempotency-Key", "X-Gitlab-Event-UUID")
	case "bearer":
		s.verify, s.alert = bearerToken(secret), groupedAlert
		s.id = func(m message) string { return cmp.Or(m.header.Get("Idempotency-Key"), alertState(m)) }
	case "grafana":
		s.verify, s.id, s.alert = grafanaSignature(secret), alertState, groupedAlert
	case "pagerduty":
		// The event's id is signed, which X-Webhook-Id is not.
		s.verify, s.event, s.ping = hexSignature("X-PagerDuty-Signature", "v1=", secret), bodyField("event.event_type"), "pagey.ping"
		s.id = func(m message) string { return cmp.Or(m.body.Get("event.id").String(), m.header.Get("X-Webhook-Id")) }
		s.alert = incident
	case "standard":
		s.verify, err = standardSignature(secret)
		s.id, s.event = header("Webhook-Id"), bodyField("type")
	default:
		err = fmt.Errorf("%q is no way to verify a delivery", kind)
	}
	return s, err
}

// header reads the first of the headers that is set.
func header(names ...string) func(message) string {
	return func(m message) string { return firstHeader(m.header, names...) }
}

func firstHeader(h http.Header, names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, h.Get(name))
	}
	return value
}

func bodyField(path string) func(message) string {
	return func(m message) string { return strings.Clone(m.body.Get(path).Str) }
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}
