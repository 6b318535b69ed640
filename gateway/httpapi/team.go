package httpapi

import (
	"math"
	"net/http"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/service"
)

type approvalList struct {
	Approvals []view.Wait `json:"approvals"`
}

type answer struct {
	Choice string `json:"choice" jsonschema:"enum=approve,enum=deny,enum=reply,enum=retry,enum=done,enum=abort"`
	Text   string `json:"text,omitempty" jsonschema_description:"The reply to a question, or a comment."`
}

type jobList struct {
	Jobs []view.Job `json:"jobs"`
}

type deliveryList struct {
	Deliveries []view.Delivery `json:"deliveries"`
}

func (a *API) operations() []Operation {
	return append(a.runOperations(),
		returning(Operation{Pattern: "GET /v1/approvals", ID: "listApprovals", Summary: "List open approvals and questions", Params: []Param{limitParam}}, http.StatusOK, a.approvals),
		returning(Operation{Pattern: "POST /v1/approvals/{id}", ID: "answerApproval", Summary: "Answer an approval or a question", Body: answer{}}, http.StatusOK, a.answer),
		returning(Operation{Pattern: "GET /v1/costs", ID: "getCosts", Summary: "Break down what was spent", Params: []Param{{"days", "integer", "How far back: 7, or up to 400."}}}, http.StatusOK, a.costs),
		returning(Operation{Pattern: "GET /v1/jobs", ID: "listJobs", Summary: "List scheduled jobs"}, http.StatusOK,
			func(r *http.Request, by run.Caller) (jobList, error) {
				jobs, err := a.service.Jobs(r.Context(), by, "")
				return jobList{jobs}, err
			}),
		returning(Operation{Pattern: "POST /v1/jobs/{name}/run", ID: "runJob", Summary: "Start a scheduled job now (admin)"}, http.StatusAccepted,
			func(r *http.Request, by run.Caller) (started, error) {
				id, err := a.service.RunJob(r.Context(), by, r.PathValue("name"))
				return started{ID: id}, err
			}),
		returning(Operation{Pattern: "GET /v1/deliveries", ID: "listDeliveries", Summary: "List webhook deliveries, newest first (admin)", Params: []Param{limitParam}}, http.StatusOK, a.deliveries),
		returning(Operation{Pattern: "GET /v1/audit", ID: "listAudit", Summary: "Read the audit trail, newest first (admin)", Params: []Param{
			{"run", "string", "A run's id."}, {"person", "string", "Who acted or asked."}, {"tool", "string", "A tool's name."}, {"action", "string", "Such as decided or started."},
			{"since", "string", "A time, as in RFC 3339."}, {"until", "string", "A time, as in RFC 3339."}, {"before", "integer", "The next of the page before."}, limitParam,
		}}, http.StatusOK, a.audit),
	)
}

func (a *API) approvals(r *http.Request, by run.Caller) (list approvalList, err error) {
	q := query{Values: r.URL.Query()}
	limit := q.limit()
	if q.err != nil {
		return list, q.err
	}
	list.Approvals, err = a.service.Waits(r.Context(), by, limit)
	return list, err
}

func (a *API) answer(r *http.Request, by run.Caller) (view.Wait, error) {
	var body answer
	if err := readBody(r, &body); err != nil {
		return view.Wait{}, err
	}
	w, _, err := a.service.Answer(r.Context(), r.PathValue("id"), service.Reply{By: by, Choice: run.Choice(body.Choice), Text: body.Text})
	return w, err
}

func (a *API) costs(r *http.Request, by run.Caller) (view.Spend, error) {
	q := query{Values: r.URL.Query()}
	days := q.number("days", 7, 1, 400)
	if q.err != nil {
		return view.Spend{}, q.err
	}
	return a.service.Costs(r.Context(), by, days)
}

func (a *API) deliveries(r *http.Request, by run.Caller) (list deliveryList, err error) {
	q := query{Values: r.URL.Query()}
	limit := q.limit()
	if q.err != nil {
		return list, q.err
	}
	list.Deliveries, err = a.service.Deliveries(r.Context(), by, limit)
	return list, err
}

func (a *API) audit(r *http.Request, by run.Caller) (view.AuditPage, error) {
	q := query{Values: r.URL.Query()}
	f := view.AuditFilter{
		Run: q.Get("run"), Person: q.Get("person"), Tool: q.Get("tool"), Action: q.Get("action"),
		Since: q.time("since"), Until: q.time("until"), Before: q.number("before", 0, 1, math.MaxInt32), Limit: q.limit(),
	}
	if q.err != nil {
		return view.AuditPage{}, q.err
	}
	return a.service.AuditPage(r.Context(), by, f)
}
