package httpapi

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/service"
	"github.com/tutti/tutti/team"
	"github.com/tutti/tutti/team/plan"
)

const (
	statusPath = "/v1/hooks/"
	maxWait    = time.Hour
)

type accepted struct {
	ID        string `json:"id"`
	StatusURL string `json:"status_url"`
	Duplicate bool   `json:"duplicate,omitempty"`
}

func (a *API) webhook(w http.ResponseWriter, r *http.Request) error {
	reader := a.route(r.URL.Path)
	route, ok := a.service.Route(r.URL.Path)
	if reader == nil || !ok {
		return view.Errorf(view.NotFound, "Nothing at this path takes %s.", clip.Line(r.Method, 20))
	}
	delivery, err := reader.Read(r)
	if err != nil {
		a.service.Log.Warn().Err(err).Str("route", route.Path).Msg("refused a delivery")
		a.service.NoteDelivery(r.Context(), view.Delivery{At: time.Now(), Route: route.Path, Outcome: "refused", Reason: err.Error()})
		return err
	}
	wait, err := waitTime(r)
	if err != nil {
		return err
	}
	// A sender that hangs up must not leave it unknown whether the run was stored.
	v, err := a.service.Deliver(context.WithoutCancel(r.Context()), route, delivery)
	if err != nil {
		return err
	}
	if v.Outcome == "ignored" {
		write(w, http.StatusOK, map[string]string{"ignored": v.Reason})
		return nil
	}
	id, repeat := v.Run, v.Outcome == "repeat"
	link := a.statusURL(r, route, id)
	w.Header().Set("Location", link)
	// The run is stored, so an error now would have the sender start it again.
	if wait > 0 && a.await(w, r, route, id, wait) == nil {
		return nil
	}
	write(w, http.StatusAccepted, accepted{ID: id, StatusURL: link, Duplicate: repeat})
	return nil
}

// signature lets the sender of a delivery read its run, and no other.
func signature(route team.Webhook, id string) string {
	mac := hmac.New(sha256.New, []byte("status of a run:"+string(route.Secret)))
	mac.Write([]byte(id))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

func (a *API) statusURL(r *http.Request, route team.Webhook, id string) string {
	base := strings.TrimRight(a.service.Team().PublicURL, "/")
	if base == "" {
		base = "http://" + r.Host
	}
	return base + statusPath + url.PathEscape(id) + "?key=" + signature(route, id)
}

func (a *API) status(w http.ResponseWriter, r *http.Request) error {
	wait, err := waitTime(r)
	if err != nil {
		return err
	}
	id, key := r.PathValue("id"), []byte(r.URL.Query().Get("key"))
	for _, route := range a.service.Team().Webhooks {
		if !hmac.Equal(key, []byte(signature(route, id))) {
			continue
		}
		// Routes may share a secret, and each sees only its own runs.
		if err := a.await(w, r, route, id, wait); view.CodeOf(err) != view.NotFound {
			return err
		}
	}
	return view.Errorf(view.NotFound, "There is no such run.")
}

func waitTime(r *http.Request) (time.Duration, error) {
	var wait plan.Duration
	if text := r.URL.Query().Get("wait"); text != "" {
		if err := wait.UnmarshalText([]byte(text)); err != nil || wait.Duration > maxWait {
			return 0, view.Errorf(view.Invalid, "wait takes a time of up to an hour, such as 10m.")
		}
	}
	return wait.Duration, nil
}

// await answers with the run once it has ended or the wait is over: 200 if it has
// ended, and 202 if not. After an error it has written nothing.
func (a *API) await(w http.ResponseWriter, r *http.Request, route team.Webhook, id string, wait time.Duration) error {
	v, err := a.awaited(w, r, service.Trigger(route), id, wait)
	if err != nil {
		return err
	}
	status := http.StatusOK
	if !v.Status.Over() {
		status = http.StatusAccepted
	}
	write(w, status, struct {
		view.Run
		StatusURL string `json:"status_url"`
	}{v, a.statusURL(r, route, id)})
	return nil
}
