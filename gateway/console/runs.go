package console

import (
	"context"
	"mime"
	"net/url"
	"strings"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/service"
	"github.com/tutti/tutti/internal/sse"
)

const pageSize = 50

func runPath(id string) string { return root + "runs/" + url.PathEscape(id) }

// older is the address of this list's next page.
func (v visit) older(before string) string {
	q := v.r.URL.Query()
	q.Set("before", before)
	return "?" + q.Encode()
}

func (v visit) runs() error {
	q := v.r.Form
	f := view.Filter{Status: view.Status(q.Get("status")), Pipeline: q.Get("pipeline"), Search: q.Get("search"), Before: q.Get("before"), Limit: pageSize}
	if f.Search != "" {
		if r, err := v.Service.Run(v.ctx, v.by, f.Search); err == nil {
			return v.redirect(runPath(r.ID), "")
		}
	}
	found, err := v.Service.Page(v.ctx, v.by, f)
	if err != nil {
		return err
	}
	data := map[string]any{
		"Runs": found.Runs, "Filter": f, "Filtered": f != view.Filter{Limit: pageSize}, "Pipelines": v.Service.Team().PlanNames(),
		"Statuses": []view.Status{view.Running, view.Waiting, view.Queued, view.Completed, view.Partial, view.Failed, view.Cancelled},
	}
	p := page{Name: "runs", Title: "Runs", Data: data}
	short := found.Next != "" && len(found.Runs) < pageSize
	if found.Next != "" {
		data["Older"], data["Short"] = v.older(found.Next), short
	}
	if f.Before == "" && !short { // The script adds to a short page, which a refresh would undo.
		p.Poll = poll
	}
	return v.render(p)
}

func (v visit) run() error {
	r, err := v.Service.Run(v.ctx, v.by, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	p := page{Name: "run", Section: "runs", Title: r.Title, Data: map[string]any{
		"Run": r, "Cards": v.cards(r.Waits, runPath(r.ID)), "Graph": newGraph(r), "Waterfall": newWaterfall(r, time.Now()),
	}}
	if !r.Status.Over() {
		p.follow(r)
	}
	return v.render(p)
}

// events sends the text that agents write, and a bare notice of any other change.
func (v visit) events() error {
	r, err := v.Service.Run(v.ctx, v.by, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	stream, deltas := sse.Open(v.w), view.Deltas{}
	defer stream.Close()
	for e, err := range v.Service.Follow(v.ctx, v.by, r.ID, r.Seq) {
		if e = deltas.Trim(e); e.Type != view.TextWritten {
			e = view.Event{Type: e.Type, At: e.At, Path: e.Path}
		}
		if err != nil || stream.Send(0, "", e) != nil {
			break // The browser connects again.
		}
	}
	return nil
}

func (v visit) file() error {
	data, err := v.Service.File(v.ctx, v.by, v.r.PathValue("id"), v.r.PathValue("name"))
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "application/octet-stream")
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": v.r.PathValue("name")}))
	_, _ = v.w.Write(data) // The client has gone.
	return nil
}

func (v visit) act() (err error) {
	id := v.r.PathValue("id")
	switch v.r.PathValue("action") {
	case "cancel":
		err = v.Service.Cancel(v.ctx, v.by, id)
	case "retry":
		if err = v.mayAsk(); err == nil {
			id, err = v.Service.Retry(v.ctx, v.by, id)
		}
	default:
		err = view.Errorf(view.NotFound, "There is no such page.")
	}
	if err != nil {
		return err
	}
	return v.redirect(runPath(id), "")
}

// mayAsk refuses someone who signed in from a chat in which they may only approve.
func (v visit) mayAsk() error {
	if !v.Service.Crew().People.Current(v.ctx, v.by) {
		return view.Errorf(view.Forbidden, "You may answer approvals, but not make requests.")
	}
	return nil
}

func (v visit) startPipeline() error {
	if err := v.mayAsk(); err != nil {
		return err
	}
	o := service.Order{Pipeline: v.r.PostFormValue("pipeline"), By: v.by, Vars: map[string]any{}}
	for field, values := range v.r.PostForm {
		if name, ok := strings.CutPrefix(field, "var."); ok && values[0] != "" {
			o.Vars[name] = values[0]
		}
	}
	id, _, err := v.Service.Start(context.WithoutCancel(v.ctx), o.Within("", v.r.PostFormValue("key")))
	if err != nil {
		return err
	}
	return v.redirect(runPath(id), "")
}
