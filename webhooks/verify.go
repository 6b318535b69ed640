package webhooks

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const maxClockSkew = 5 * time.Minute

// verifier checks, in constant time, that a request comes from a holder of the
// secret. Its error says which header is at fault, and quotes nothing.
type verifier func(h http.Header, body []byte) error

// hexSignature checks a header with one or more comma-separated HMACs of the body.
func hexSignature(name, prefix, secret string) verifier {
	return func(h http.Header, body []byte) error { return checkHMAC(h, name, prefix, secret, body) }
}

func checkHMAC(h http.Header, name, prefix, secret string, signed ...[]byte) error {
	if h.Get(name) == "" {
		return fmt.Errorf("the header %s is missing; give the sender this route's secret", name)
	}
	mac := hmac.New(sha256.New, []byte(secret))
	for _, part := range signed {
		mac.Write(part)
	}
	want := mac.Sum(nil)
	for signature := range strings.SplitSeq(h.Get(name), ",") {
		digits, prefixed := strings.CutPrefix(strings.TrimSpace(signature), prefix)
		if got, err := hex.DecodeString(digits); prefixed && err == nil && hmac.Equal(got, want) {
			return nil
		}
	}
	return fmt.Errorf("the signature in %s does not match", name)
}

// checkToken compares hashes, so that not even the secret's length shows.
func checkToken(name, token, secret string) error {
	if token == "" {
		return fmt.Errorf("there is no token in the header %s", name)
	}
	got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(secret))
	if !hmac.Equal(got[:], want[:]) {
		return fmt.Errorf("the token in %s is wrong", name)
	}
	return nil
}

// bearerToken takes the secret as a bearer token or as basic auth's password.
func bearerToken(secret string) verifier {
	return func(h http.Header, _ []byte) error {
		_, token, _ := (&http.Request{Header: h}).BasicAuth()
		if scheme, rest, _ := strings.Cut(h.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
			token = strings.TrimSpace(rest)
		}
		return checkToken("Authorization", token, secret)
	}
}

// gitLabToken takes GitLab's secret token, or a signature if the secret is one
// of its signing tokens.
func gitLabToken(secret string) verifier {
	signed, err := standardSignature(secret)
	signs := err == nil && strings.HasPrefix(secret, "whsec_")
	return func(h http.Header, body []byte) error {
		if signs && h.Get(standardwebhooks.HeaderWebhookSignature) != "" {
			return signed(h, body)
		}
		return checkToken("X-Gitlab-Token", h.Get("X-Gitlab-Token"), secret)
	}
}

// grafanaSignature takes an HMAC, with or without a timestamp, or else the
// secret as for bearer, which is all that older versions can send.
func grafanaSignature(secret string) verifier {
	const name = "X-Grafana-Alerting-Signature"
	bearer := bearerToken(secret)
	return func(h http.Header, body []byte) error {
		if h.Get(name) == "" && h.Get("Authorization") != "" {
			return bearer(h, body)
		}
		timestamp := firstHeader(h, "X-Grafana-Alerting-Timestamp", name+"-Timestamp")
		if timestamp == "" {
			return checkHMAC(h, name, "", secret, body)
		}
		seconds, err := strconv.ParseInt(timestamp, 10, 64)
		if err != nil || time.Since(time.Unix(seconds, 0)).Abs() > maxClockSkew {
			return errors.New("the timestamp is more than five minutes off")
		}
		return checkHMAC(h, name, "", secret, []byte(timestamp+":"), body)
	}
}

func standardSignature(secret string) (verifier, error) {
	hook, err := standardHook(secret)
	return func(h http.Header, body []byte) error {
		switch err := hook.Verify(body, h); {
		case err == nil:
			return nil
		case errors.Is(err, standardwebhooks.ErrRequiredHeaders):
			return errors.New("one of the headers webhook-id, webhook-timestamp and webhook-signature is missing")
		case errors.Is(err, standardwebhooks.ErrNoMatchingSignature):
			return errors.New("the signature in webhook-signature does not match")
		}
		return errors.New("webhook-timestamp is more than five minutes off")
	}, err
}

func standardHook(secret string) (*standardwebhooks.Webhook, error) {
	hook, err := standardwebhooks.NewWebhook(secret)
	if err != nil || strings.TrimPrefix(secret, "whsec_") == "" {
		return nil, errors.New("a Standard Webhooks secret is whsec_ and then base64")
	}
	return hook, nil
}
