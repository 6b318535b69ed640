package service

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/tutti/tutti/channels"
	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
)

const (
	// LinkLife and SessionLife are how long a one-time link and a sign-in last.
	LinkLife    = 10 * time.Minute
	SessionLife = 7 * 24 * time.Hour

	passPrefix    = "pass/"
	linkPrefix    = passPrefix + "link/"
	sessionPrefix = passPrefix + "session/"
)

// pass is a one-time link or a session. It is stored under a hash of its secret.
type pass struct {
	By      run.Caller `json:"by"`
	Expires time.Time  `json:"expires"`
	// Proof ties it to the person's token, so that changing the token ends it.
	Proof string `json:"proof"`
}

var errNoPass = view.Errorf(view.Forbidden, "That link has been used or has expired. Send /console for another.")

func passKey(prefix, secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return prefix + hex.EncodeToString(sum[:])
}

// proof is keyed by the secret, so the store alone cannot be used to guess a token.
func (s *Service) proof(secret string, by run.Caller) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(s.Team().People[by.Person].Token))
	return hex.EncodeToString(mac.Sum(nil))
}

// Bearer returns the person whose token this is.
func (s *Service) Bearer(token string) (by run.Caller, ok bool) {
	given := sha256.Sum256([]byte(token))
	for name, person := range s.Team().People {
		if own := sha256.Sum256([]byte(person.Token)); subtle.ConstantTimeCompare(given[:], own[:]) == 1 && person.Token != "" {
			by, ok = run.Caller{Person: name, Via: run.ViaAPI}, true
		}
	}
	return by, ok
}

// BaseURL is where people reach the console.
func (s *Service) BaseURL() string {
	t := s.Team()
	if t.PublicURL != "" {
		return strings.TrimRight(t.PublicURL, "/")
	}
	host, port, _ := net.SplitHostPort(t.Listen) // It has been validated.
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return "http://" + net.JoinHostPort(host, port)
}

// Invite returns the path of a link that signs the caller in, once. It gives a
// chat's user no more rights than they have in the chat, and someone at the
// terminal only those of the person whom they act as.
func (s *Service) Invite(ctx context.Context, by run.Caller) (path string, err error) {
	if by.Via == run.ViaTerminal {
		by = run.Caller{Person: by.Person, Via: run.ViaAPI}
	}
	if !s.known(ctx, by) {
		return "", view.Errorf(view.Forbidden, "The console is for those under people. At the terminal, name one with --as.")
	}
	tx := store.Begin(ctx, s.Store)
	return "/console/link/" + s.issue(tx, linkPrefix, by, LinkLife), tx.Commit()
}

func (s *Service) issue(tx *store.Tx, prefix string, by run.Caller, life time.Duration) (secret string) {
	secret = rand.Text()
	tx.Save(passKey(prefix, secret), pass{By: by, Expires: time.Now().Add(life), Proof: s.proof(secret, by)})
	return secret
}

// known reports whether a stored caller is still who they were.
func (s *Service) known(ctx context.Context, by run.Caller) bool {
	people := s.Crew().People
	if by.Via == run.ViaAPI {
		return people.Current(ctx, by)
	}
	return people.Identify(by.Via, channels.User{ID: by.ID}).Person == by.Person && (by.Person != "" || people.Current(ctx, by))
}

func (s *Service) check(ctx context.Context, prefix, secret string) (run.Caller, store.Record, error) {
	var p pass
	record, err := store.Load(ctx, s.Store, passKey(prefix, secret), &p)
	if err == nil && (time.Now().After(p.Expires) || !hmac.Equal([]byte(p.Proof), []byte(s.proof(secret, p.By))) || !s.known(ctx, p.By)) {
		err = errNoPass
	}
	return p.By, record, err
}

// Invited returns whom a link is for, without using it up.
func (s *Service) Invited(ctx context.Context, code string) (run.Caller, error) {
	by, _, err := s.check(ctx, linkPrefix, code)
	return by, err
}

// Redeem uses up a link, and returns a new session's secret.
func (s *Service) Redeem(ctx context.Context, code string) (session string, err error) {
	by, record, err := s.check(ctx, linkPrefix, code)
	tx := store.Begin(ctx, s.Store)
	tx.Fail(err)
	tx.Replace(record, nil)
	session = s.issue(tx, sessionPrefix, by, SessionLife)
	if err = tx.Commit(); errors.Is(err, store.ErrConflict) {
		err = errNoPass
	}
	return session, err
}

// SignIn returns a new session's secret.
func (s *Service) SignIn(ctx context.Context, token string) (session string, err error) {
	by, ok := s.Bearer(token)
	if !ok {
		return "", view.Errorf(view.Forbidden, "That is nobody's token.")
	}
	tx := store.Begin(ctx, s.Store)
	return s.issue(tx, sessionPrefix, by, SessionLife), tx.Commit()
}

// SignedIn returns whose session it is. The error is Forbidden if it has ended.
func (s *Service) SignedIn(ctx context.Context, session string) (run.Caller, error) {
	by, _, err := s.check(ctx, sessionPrefix, session)
	return by, err
}

// SignOut ends a session.
func (s *Service) SignOut(ctx context.Context, session string) error {
	b := store.Batch{Sync: true}
	b.Delete(passKey(sessionPrefix, session))
	return s.Store.Commit(ctx, &b)
}

// sweepPasses removes the links and sessions that have expired.
func (s *Service) sweepPasses(ctx context.Context, now time.Time) error {
	return s.sweep(ctx, passPrefix, func(r store.Record) (drop, stop bool) {
		var p pass
		return store.Decode(r.Value, &p) == nil && now.After(p.Expires), false
	})
}
