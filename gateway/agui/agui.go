// Package agui speaks AG-UI 1.0. A Tutti run outlives the protocol's: it is shown
// as one AG-UI run up to each interrupt, and one more after each resume.
package agui

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/clip"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
	"github.com/tutti/tutti/internal/sse"
)

const (
	// maxBody is large since a client sends its whole transcript, files and all.
	maxBody = 64 << 20
	// patience is how long an interrupt is held back for steps that are still at work.
	patience = 10 * time.Second
)

// Handler serves the protocol's one request.
type Handler struct{ Service *service.Service }

// Serve returns an error only if it has written nothing. A client that hangs up
// does not stop the run.
func (h Handler) Serve(w http.ResponseWriter, r *http.Request, by run.Caller) error {
	var in RunAgentInput
	d := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody))
	d.UseNumber()
	if err := d.Decode(&in); err != nil {
		return view.Errorf(view.Invalid, "The body is not a RunAgentInput of up to %d MB: %s.", maxBody>>20, clip.Line(err.Error(), 200))
	}
	if in.ThreadID == "" || in.RunID == "" {
		return view.Errorf(view.Invalid, "threadId and runId are required.")
	}
	stream := sse.Open(w)
	defer stream.Close()
	t := newTranslator(stream, in.ThreadID, in.RunID, h.Service.Team().Principal.ID)
	t.send("RUN_STARTED", event{"threadId": in.ThreadID, "runId": in.RunID, "protocolVersion": "1.0"})
	from, err := h.begin(context.WithoutCancel(r.Context()), by, &in)
	if err == nil {
		err = h.follow(r.Context(), by, from, t)
	}
	if err != nil { // A stream that just stopped would count as a success.
		public, ok := errors.AsType[*view.Error](err)
		if !ok {
			public = &view.Error{Code: view.Unavailable, Message: "The stream has been cut. Send the same request to pick it up again."}
		}
		if !ok && r.Context().Err() == nil && t.err == nil {
			h.Service.Log.Error().Err(err).Msg("cannot serve an AG-UI run")
		}
		t.send("RUN_ERROR", event{"message": public.Message, "code": public.Code})
	}
	return nil
}

func (h Handler) begin(ctx context.Context, by run.Caller, in *RunAgentInput) (from position, err error) {
	if len(in.Resume) > 0 {
		// To write something new, a client must cancel what is open.
		movedOn := in.asked() != nil && !slices.ContainsFunc(in.Resume, func(e resumeEntry) bool { return e.Status != cancelled })
		var r view.Run
		if from, r, err = h.resume(ctx, by, in.Resume); err != nil || !movedOn {
			return from, err
		}
		if o, _ := in.order(by); h.Service.Crew().Mask.Text(strings.TrimSpace(o.Text)) == r.Request {
			return from, nil
		}
	}
	o, err := in.order(by)
	if err != nil {
		return from, err
	}
	id, _, err := h.Service.Start(ctx, o)
	return position{run: id, resumed: len(in.Resume) > 0}, err
}

func (h Handler) follow(ctx context.Context, by run.Caller, from position, t *translator) error {
	following, impatient := context.WithCancel(ctx)
	defer impatient()
	timer := time.AfterFunc(time.Hour, impatient)
	timer.Stop()
	defer timer.Stop()
	// The run is read from its start, to learn which steps are open at from.
	t.position = from
	pending := false
	for e, err := range h.Service.Follow(following, by, from.run, 0) {
		if err != nil && (ctx.Err() != nil || following.Err() == nil) {
			return err
		}
		if err != nil && !pending { // The wait closed just as patience ran out.
			return context.DeadlineExceeded
		}
		if err != nil || e.Type == view.RunStalled && pending {
			t.interrupt()
			break
		}
		if t.translate(e); t.err != nil {
			break
		}
		if was := pending; len(t.unanswered()) == 0 {
			pending = false
			timer.Stop()
		} else if pending = true; !was {
			timer.Reset(patience)
		}
	}
	return t.err
}
