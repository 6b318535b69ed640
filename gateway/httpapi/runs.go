package httpapi

import (
	"context"
	"mime"
	"net/http"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
	"github.com/tutti/tutti/internal/sse"
)

type runRequest struct {
	Message      string         `json:"message,omitempty"`
	Agent        string         `json:"agent,omitempty" jsonschema_description:"Gives the message to this agent, in the classifier's place."`
	Pipeline     string         `json:"pipeline,omitempty"`
	Vars         map[string]any `json:"vars,omitempty" jsonschema_description:"The pipeline's inputs."`
	Files        []upload       `json:"files,omitempty"`
	Conversation string         `json:"conversation,omitempty" jsonschema_description:"Names a history that the caller's requests share, and puts them in order."`
	DryRun       bool           `json:"dry_run,omitempty" jsonschema_description:"Stops once there is a plan."`
}

type upload struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

type started struct {
	ID        string `json:"id"`
	Duplicate bool   `json:"duplicate,omitempty"`
}

const maxUploads = 100

var waitParam = Param{"wait", "string", "Holds the reply until the run ends, for up to this long, such as 90s."}

func (a *API) runOperations() []Operation {
	return []Operation{
		{
			Pattern: "POST /v1/runs", ID: "startRun", Summary: "Start a run", Body: runRequest{}, Serve: a.start,
			Params:  []Param{waitParam, {"Idempotency-Key", "string", "A repeat within a week returns the first run."}},
			Replies: map[int]any{http.StatusAccepted: started{}, http.StatusOK: view.Run{}},
		},
		returning(Operation{Pattern: "GET /v1/runs", ID: "listRuns", Summary: "List runs, newest first", Params: []Param{
			{"status", "string", "Only runs with this status."}, {"pipeline", "string", "Only runs of this pipeline."},
			{"search", "string", "Text in the id, the title or who asked."}, {"before", "string", "The next of the page before."}, limitParam,
		}}, http.StatusOK, a.list),
		{
			Pattern: "GET /v1/runs/{id}", ID: "getRun", Summary: "Get a run", Serve: a.get,
			Params: []Param{waitParam}, Replies: map[int]any{http.StatusOK: view.Run{}},
		},
		{
			Pattern: "GET /v1/runs/{id}/events", ID: "followRun", Summary: "Follow a run until it ends", Serve: a.events,
			Params:  []Param{{"since", "integer", "The id of the last event seen."}, {"Last-Event-ID", "integer", "Takes the place of since."}},
			Replies: map[int]any{http.StatusOK: Events{view.Event{}}, http.StatusNoContent: nil},
		},
		{
			Pattern: "GET /v1/runs/{id}/files/{name...}", ID: "getFile", Summary: "Download a file that a run made", Serve: a.file,
			Replies: map[int]any{http.StatusOK: Media("application/octet-stream")},
		},
		returning(Operation{Pattern: "POST /v1/runs/{id}/cancel", ID: "cancelRun", Summary: "Stop a run"}, http.StatusAccepted,
			func(r *http.Request, by run.Caller) (started, error) {
				return started{ID: r.PathValue("id")}, a.service.Cancel(r.Context(), by, r.PathValue("id"))
			}),
		returning(Operation{Pattern: "POST /v1/runs/{id}/retry", ID: "retryRun", Summary: "Carry on from where a run went wrong, as a new run"}, http.StatusAccepted,
			func(r *http.Request, by run.Caller) (started, error) {
				id, err := a.service.Retry(r.Context(), by, r.PathValue("id"))
				return started{ID: id}, err
			}),
		returning(Operation{Pattern: "POST /v1/runs/{id}/fork", ID: "forkRun", Summary: "Run an ended run again, with changes", Body: view.Fork{}}, http.StatusAccepted,
			func(r *http.Request, by run.Caller) (s started, err error) {
				var f view.Fork
				if err = readBody(r, &f); err == nil {
					s.ID, err = a.service.Fork(r.Context(), by, r.PathValue("id"), f)
				}
				return s, err
			}),
	}
}

func (b runRequest) order(by run.Caller) (service.Order, error) {
	o := service.Order{Agent: b.Agent, Pipeline: b.Pipeline, By: by, Text: b.Message, Vars: b.Vars, DryRun: b.DryRun}
	switch {
	case b.Agent != "" && b.Pipeline != "":
		return o, view.Errorf(view.Invalid, "Give agent or pipeline, not both.")
	case len(b.Vars) > 0 && b.Pipeline == "":
		return o, view.Errorf(view.Invalid, "vars needs a pipeline.")
	case len(b.Files) > maxUploads:
		return o, view.Errorf(view.Invalid, "A request can carry up to %d files.", maxUploads)
	}
	for _, f := range b.Files {
		if f.Name == "" {
			return o, view.Errorf(view.Invalid, "Each file needs a name.")
		}
		o.Uploads = append(o.Uploads, service.Upload{Name: f.Name, Data: f.Data})
	}
	return o, nil
}

func (a *API) start(w http.ResponseWriter, r *http.Request, by run.Caller) error {
	var body runRequest
	if err := readBody(r, &body); err != nil {
		return err
	}
	wait, err := waitTime(r)
	if err != nil {
		return err
	}
	o, err := body.order(by)
	if err != nil {
		return err
	}
	// A caller that hangs up must not leave it unknown whether the run was stored.
	id, repeat, err := a.service.Start(context.WithoutCancel(r.Context()), o.Within(body.Conversation, r.Header.Get("Idempotency-Key")))
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/v1/runs/"+id)
	if wait > 0 {
		if v, err := a.awaited(w, r, by, id, wait); err == nil && v.Status.Over() {
			write(w, http.StatusOK, v)
			return nil
		}
	}
	write(w, http.StatusAccepted, started{ID: id, Duplicate: repeat})
	return nil
}

// awaited returns a run once it has ended, or the wait is over.
func (a *API) awaited(w http.ResponseWriter, r *http.Request, by run.Caller, id string, wait time.Duration) (view.Run, error) {
	if wait > 0 {
		sse.Linger(w)
	}
	return a.service.Await(r.Context(), by, id, wait)
}

func (a *API) get(w http.ResponseWriter, r *http.Request, by run.Caller) error {
	wait, err := waitTime(r)
	if err != nil {
		return err
	}
	v, err := a.awaited(w, r, by, r.PathValue("id"), wait)
	if err == nil {
		write(w, http.StatusOK, v)
	}
	return err
}

func (a *API) list(r *http.Request, by run.Caller) (view.Page, error) {
	q := query{Values: r.URL.Query()}
	f := view.Filter{Status: view.Status(q.Get("status")), Pipeline: q.Get("pipeline"), Search: q.Get("search"), Before: q.Get("before"), Limit: q.limit()}
	if q.err != nil {
		return view.Page{}, q.err
	}
	return a.service.Page(r.Context(), by, f)
}

func (a *API) events(w http.ResponseWriter, r *http.Request, by run.Caller) error {
	v, err := a.service.Run(r.Context(), by, r.PathValue("id"))
	if err != nil {
		return err
	}
	q := query{Values: r.URL.Query()}
	if last := r.Header.Get("Last-Event-ID"); last != "" {
		q.Set("since", last)
	}
	since := q.number("since", 0, 0, v.Seq)
	if q.err != nil {
		return q.err
	}
	if v.Status.Over() && since == v.Seq {
		w.WriteHeader(http.StatusNoContent) // This tells an EventSource to stop reconnecting.
		return nil
	}
	stream, deltas := sse.Open(w), view.Deltas{}
	defer stream.Close()
	for e, err := range a.service.Follow(r.Context(), by, r.PathValue("id"), since) {
		if err != nil {
			_ = stream.Send(0, "error", failure{view.Error{Code: view.CodeOf(err), Message: "The stream has been cut. Resume it from the last id."}})
			break
		}
		if stream.Send(e.Seq, e.Type, deltas.Trim(e)) != nil {
			break
		}
	}
	return nil
}

func (a *API) file(w http.ResponseWriter, r *http.Request, by run.Caller) error {
	data, err := a.service.File(r.Context(), by, r.PathValue("id"), r.PathValue("name"))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": r.PathValue("name")}))
	_, _ = w.Write(data) // The client has gone.
	return nil
}
