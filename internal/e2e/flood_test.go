package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/tutti/tutti/internal/rig"
)

func TestAFloodStarvesNobody(t *testing.T) {
	r := start(t, rig.Gated(nil), "telegram")
	s := r.Start(fmt.Sprintf(`
limits: {concurrency: 32, backlog: 40}
pipelines: {work: {allow: ben, steps: [{agent: writer, task: "{task}"}]}}
webhooks:
  - {path: /noisy, verify: bearer, secret: %[1]s, pipeline: work, vars: {task: '"slowly"'}}
  - {path: /quiet, verify: bearer, secret: %[1]s, pipeline: work, vars: {task: '"now"'}}
`, rig.Secret))
	for range 20 {
		r.Direct(0, "ben").Say("ben", "@writer slowly")
	}
	var last rig.Answer
	for range 100 {
		last = r.Bearer(s.URL+"/noisy", "{}")
	}
	equal(t, last.Code, http.StatusServiceUnavailable)

	holds(t, r.Bearer(s.URL+"/quiet?wait=1m", "{}").Body, "writer says: now")
	holds(t, r.Send(http.MethodPost, s.URL+"/v1/runs?wait=1m", `{"agent": "writer", "message": "soon"}`, rig.As("ben")...).Body, "writer says: soon")
	r.Direct(0, "ana").Say("ana", "@writer hello").Sees("writer says: hello")
}
