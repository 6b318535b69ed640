// Package console is the web console. Pages are rendered here and work without
// JavaScript; one small script keeps them up to date.
package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
	"github.com/tutti/tutti/internal/sse"
)

const (
	root    = "/console/"
	maxForm = 4 << 20
	policy  = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// Console serves everything under /console.
type Console struct {
	Service *service.Service
	Evals   Evals
	// Say treats an order's text as a chat would: as a command, or else a request.
	Say func(context.Context, *service.Service, service.Order) (answer, runID string, err error)
}

// visit is one request. by is zero until someone has signed in.
type visit struct {
	*Console
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	by  run.Caller
}

// Handler returns the console's routes.
func (c *Console) Handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(visit) error{
		"GET /console/static/{name}": visit.static,
		"GET /console/sign-in":       visit.signInPage,
		"POST /console/sign-in":      visit.signIn,
		"GET /console/link/{code}":   visit.linkPage,
		"POST /console/link/{code}":  visit.redeem,
		"POST /console/sign-out":     visit.signOut,
	} {
		mux.Handle(pattern, c.handle(serve))
	}
	for pattern, serve := range map[string]func(visit) error{
		"GET /console/{$}":                       visit.inbox,
		"POST /console/approvals/{id}":           visit.answer,
		"GET /console/runs":                      visit.runs,
		"POST /console/runs":                     visit.startPipeline,
		"GET /console/runs/{id}":                 visit.run,
		"GET /console/runs/{id}/events":          visit.events,
		"GET /console/runs/{id}/files/{name...}": visit.file,
		"POST /console/runs/{id}/{action}":       visit.act,
		"GET /console/chat":                      visit.chat,
		"POST /console/chat":                     visit.say,
		"GET /console/costs":                     visit.costs,
		"GET /console/schedules":                 visit.schedules,
		"POST /console/schedules/{name}/run":     visit.runJob,
		"GET /console/webhooks":                  visit.webhooks,
		"GET /console/health":                    visit.health,
		"GET /console/team":                      visit.team,
		"GET /console/audit":                     visit.audit,
		"GET /console/evals":                     visit.evals,
		"POST /console/evals/{suite}":            visit.runSuite,
		"/console/":                              func(visit) error { return view.Errorf(view.NotFound, "There is no such page.") },
	} {
		mux.Handle(pattern, c.handle(signedIn(serve)))
	}
	return http.NewCrossOriginProtection().Handler(mux)
}

func (c *Console) handle(serve func(visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		v := visit{Console: c, w: w, r: r, ctx: r.Context()}
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		if err := r.ParseForm(); err != nil {
			v.fail(view.Errorf(view.Invalid, "The form is over %d MB, or cannot be read.", maxForm>>20))
		} else if err := serve(v); err != nil {
			v.fail(err)
		}
	})
}

func signedIn(serve func(visit) error) func(visit) error {
	return func(v visit) (err error) {
		session, ctx := v.cookie(sessionCookie), v.ctx
		if v.by, err = v.Service.SignedIn(ctx, session); view.CodeOf(err) == view.Forbidden {
			return v.askToSignIn()
		} else if err != nil {
			return err
		}
		watched, done := sse.While(v.r, func() bool {
			_, err := v.Service.SignedIn(ctx, session)
			return view.CodeOf(err) != view.Forbidden
		})
		defer done()
		v.ctx = watched.Context()
		if err := serve(v); err != nil {
			v.fail(err)
		}
		return nil
	}
}

// public returns an error's words for the person. One that has none is logged.
func (v visit) public(err error) *view.Error {
	if public, ok := errors.AsType[*view.Error](err); ok {
		return public
	}
	if v.ctx.Err() == nil {
		v.Service.Log.Error().Err(err).Str("route", v.r.Pattern).Msg("cannot serve the console")
	}
	return &view.Error{Code: view.Unavailable, Message: "The gateway cannot do this now. Try again."}
}

// fail sends someone whose form was refused back to it.
func (v visit) fail(err error) {
	public := v.public(err)
	if v.r.PostForm.Has("back") {
		_ = v.redirect(v.back(), trouble+public.Message) // It never fails.
		return
	}
	status := public.Code.HTTPStatus()
	if err := v.render(page{Name: "error", Title: http.StatusText(status), status: status, Data: public}); err != nil {
		http.Error(v.w, public.Message, status)
	}
}

// back is the page that a form names, if that is one of the console's.
func (v visit) back() string {
	back := v.r.FormValue("back")
	if !strings.HasPrefix(back, root) || strings.Contains(back, "..") || strings.Contains(back, `\`) {
		return root
	}
	return back
}

// redirect shows the notice, if any, on the next page.
func (v visit) redirect(to, notice string) error {
	if notice != "" {
		v.setCookie(noticeCookie, url.QueryEscape(notice[:min(len(notice), 1000)]), 60)
	}
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}
