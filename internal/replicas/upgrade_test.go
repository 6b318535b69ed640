package replicas

import (
	"bytes"
	"compress/gzip"
	"flag"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/rig"
)

// The fixture stands for the stores that are in use, so a failure here calls for a
// migration, not a new fixture. It was made by a build that wrote format 1, with
//
//	go test ./internal/replicas -run Format1 -fixture
const format1 = "testdata/format1.db.gz"

var makeFixture = flag.Bool("fixture", false, "write "+format1+" with this build")

// An approval is for a tool in one folder, and must not expire in the fixture.
const format1Team = `
tools:
  deploy:
    dir: /
    run: [sh, -c, 'echo "$1" >> "$HOME/ran"; echo "$1 is out"', --, "{version}"]
    params: {version: string}
    approval: {from: [oncall], quorum: 2, timeout: 36500d}
pipelines:
  release:
    allow: member
    lock: production
    steps:
      - {id: notes, agent: writer, task: "Describe {version}"}
      - {id: ship, tool: deploy, args: {version: "{version}"}}
      - {id: tell, agent: writer, task: "{notes.output}, and {prev.output}"}`

func format1Rig(t *testing.T) *rig.Rig {
	r := rig.New(t, rig.Obedient)
	r.Store = ".tutti"
	r.Configure(format1Team)
	return r
}

// writeFormat1 leaves an agent's call with one yes of two, a pipeline that waits for
// both, and another that waits for its lock.
func writeFormat1(r *rig.Rig) {
	r.Exec(0, "run", "--as", "ben", "--agent", "writer", "Hello")
	first := rig.JSON[view.Run](r, "run", "--as", "ben", "--agent", "ops", callDeploy("v1"))
	r.Exec(0, "approvals", "approve", first.Waits[0].ID, "--as", "ana")
	r.Exec(3, "run", "--as", "ben", "--pipeline", "release", "--var", "version=v2")
	s := replica{r.Serve(), &cluster{Rig: r}}
	s.begin(object{"pipeline": "release", "vars": object{"version": "v3"}})
	s.Stop()
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := io.WriteString(w, r.Read(".tutti/tutti.db"))
	r.Must(err)
	r.Must(w.Close())
	r.Must(os.WriteFile(format1, zipped.Bytes(), 0o644))
}

func TestAFormat1StoreFinishesItsWaitingApprovals(t *testing.T) {
	t.Parallel()
	if *makeFixture {
		writeFormat1(format1Rig(t))
		return
	}
	r := format1Rig(t)
	zipped, err := os.ReadFile(format1)
	r.Must(err)
	unzipped, err := gzip.NewReader(bytes.NewReader(zipped))
	r.Must(err)
	db, err := io.ReadAll(unzipped)
	r.Must(err)
	equal(t, string(db[60:64]), "\x00\x00\x00\x01") // SQLite's user_version
	r.Write(".tutti/tutti.db", string(db))

	s := replica{r.Serve(), &cluster{Rig: r}}
	runs := s.runs()
	slices.Reverse(runs)
	equal(t, s.show(runs[0].ID).Output, "writer says: Hello")
	holds(t, s.ended(runs[3].ID).Error, "was not free within a day") // The fixture is older than that.
	for i, want := range []struct{ approvers, output string }{
		{"cat", "ops got: v1 is out"},
		{"ana cat", "writer says: writer says: Describe v2, and v2 is out"},
	} {
		w := s.waiting(runs[i+1].ID)
		for name := range strings.FieldsSeq(want.approvers) {
			decoded[object](t, s.post("/v1/approvals/"+w.ID, object{"choice": "approve"}, "Authorization", "Bearer token-of-"+name))
		}
		equal(t, s.ended(w.Run).Output, want.output)
	}
	equal(t, r.Read("ran"), "v1\nv2\n")
	equal(t, r.Model.Count(), 2) // No finished step ran again.
	s.Stop()
	holds(t, r.Exec(0, "audit", "verify"), "The chain is whole")
}
