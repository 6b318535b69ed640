package console

import (
	"strconv"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/team/plan"
)

type job struct {
	view.Job
	// Status is that of its last run, if the person may see it.
	Status view.Status
}

func (v visit) schedules() error {
	listed, err := v.Service.Jobs(v.ctx, v.by, "")
	if err != nil {
		return err
	}
	jobs := make([]job, len(listed))
	for i, j := range listed {
		if jobs[i].Job = j; j.LastRun != "" {
			last, _ := v.Service.Run(v.ctx, v.by, j.LastRun)
			jobs[i].Status = last.Status
		}
	}
	return v.render(page{Name: "schedules", Title: "Schedules", Poll: poll, Data: map[string]any{"Jobs": jobs, "Admin": v.Service.IsAdmin(v.ctx, v.by)}})
}

func (v visit) runJob() error {
	id, err := v.Service.RunJob(v.ctx, v.by, v.r.PathValue("name"))
	if err != nil {
		return err
	}
	return v.redirect(runPath(id), "")
}

func (v visit) webhooks() error {
	deliveries, err := v.Service.Deliveries(v.ctx, v.by, 2*pageSize)
	if err != nil {
		return err
	}
	return v.render(page{Name: "webhooks", Title: "Webhooks", Poll: poll, Data: map[string]any{"Deliveries": deliveries, "Routes": v.Service.Team().Webhooks}})
}

func (v visit) health() error {
	return v.render(page{Name: "health", Title: "Health", Poll: poll, Data: v.Service.HealthFor(v.ctx, v.by)})
}

type pipeline struct {
	*plan.Plan
	Description string
}

func (v visit) team() error {
	t := v.Service.Team()
	var pipelines []pipeline
	for _, name := range v.Service.Pipelines(v.ctx, v.by) {
		if p, ok := t.Plan(name); ok {
			description, _ := t.Startable(name)
			pipelines = append(pipelines, pipeline{p, description})
		}
	}
	return v.render(page{Name: "team", Title: "Team", Data: map[string]any{"Team": t, "Pipelines": pipelines}})
}

func (v visit) audit() error {
	q := v.r.Form
	before, _ := strconv.Atoi(q.Get("before")) // Without one, the list starts at the newest.
	f := view.AuditFilter{Run: q.Get("run"), Person: q.Get("person"), Tool: q.Get("tool"), Action: q.Get("action"), Before: before, Limit: pageSize}
	found, err := v.Service.AuditPage(v.ctx, v.by, f)
	if err != nil {
		return err
	}
	data := map[string]any{"Records": found.Records, "Actions": view.AuditActions(), "Filter": f, "Filtered": f != view.AuditFilter{Limit: pageSize}}
	if found.Next != 0 {
		data["Older"], data["Short"] = v.older(strconv.Itoa(found.Next)), len(found.Records) < pageSize
	}
	return v.render(page{Name: "audit", Title: "Audit", Data: data})
}
