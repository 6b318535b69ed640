package console

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
)

const (
	sessionCookie = "tutti_session"
	noticeCookie  = "tutti_notice"
	// trouble starts a notice that reports a refusal.
	trouble = "!"
)

func (v visit) cookie(name string) string {
	if c, err := v.r.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

// setCookie removes the cookie if seconds is negative.
func (v visit) setCookie(name, value string, seconds int) {
	// Behind a proxy, only these tell whether the browser used TLS.
	secure := strings.HasPrefix(v.r.Header.Get("Origin"), "https:") || v.r.Header.Get("X-Forwarded-Proto") == "https"
	http.SetCookie(v.w, &http.Cookie{Name: name, Value: value, Path: root, MaxAge: seconds, HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode})
}

func (v visit) askToSignIn() error {
	to := root + "sign-in"
	if v.r.Method == http.MethodGet && v.r.URL.Path != root {
		to += "?back=" + url.QueryEscape(v.r.URL.RequestURI())
	}
	return v.redirect(to, "")
}

type signInForm struct {
	Back, Problem string
	// Invited is whom a one-time link is for.
	Invited string
}

func (v visit) showSignIn(form signInForm, err error) error {
	p := page{Name: "sign-in", Title: "Sign in"}
	if err != nil {
		form.Problem, p.status = v.public(err).Message, view.CodeOf(err).HTTPStatus()
	}
	form.Back = v.back()
	p.Data = form
	return v.render(p)
}

func (v visit) signInPage() error { return v.showSignIn(signInForm{}, nil) }

func (v visit) signIn() error {
	return v.enter(v.Service.SignIn(v.ctx, strings.TrimSpace(v.r.PostFormValue("token"))))
}

// linkPage asks for a press before it uses up a link that went through a chat,
// whose scanners open links too.
func (v visit) linkPage() error {
	by, err := v.Service.Invited(v.ctx, v.r.PathValue("code"))
	switch {
	case err != nil:
		return v.showSignIn(signInForm{}, err)
	case by.Via == run.ViaAPI:
		return v.redeem()
	}
	return v.showSignIn(signInForm{Invited: by.String()}, nil)
}

func (v visit) redeem() error { return v.enter(v.Service.Redeem(v.ctx, v.r.PathValue("code"))) }

func (v visit) enter(session string, err error) error {
	if err != nil {
		return v.showSignIn(signInForm{}, err)
	}
	v.setCookie(sessionCookie, session, int(service.SessionLife.Seconds()))
	return v.redirect(v.back(), "")
}

func (v visit) signOut() error {
	if session := v.cookie(sessionCookie); session != "" {
		if err := v.Service.SignOut(v.ctx, session); err != nil {
			return err
		}
	}
	v.setCookie(sessionCookie, "", -1)
	return v.redirect(root+"sign-in", "")
}
