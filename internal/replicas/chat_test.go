package replicas

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tutti/tutti/internal/fake/fakeslack"
	"github.com/tutti/tutti/internal/rig"
)

// listenerAndStandby starts two replicas, of which the first has the channels.
func (c *cluster) listenerAndStandby(config string) (a, b replica) {
	c.T.Helper()
	c.Configure(config)
	a = c.serve("a")
	a.WaitLog("channel is up", len(c.Chats))
	b = c.serve("b")
	b.WaitLog("channel is on standby", len(c.Chats))
	return a, b
}

func TestOneReplicaListensAndAnotherTakesOver(t *testing.T) {
	t.Parallel()
	for _, platform := range rig.Platforms {
		t.Run(platform, func(t *testing.T) {
			c := start(t, rig.Obedient, platform)
			a, b := c.listenerAndStandby(deploy)
			holds(t, b.get("/readyz"), `"ready":true`, "standby")
			ben := c.Direct(0, "ben").Say("ben", "@ops "+callDeploy("v1"))
			ana := c.Direct(0, "ana")
			card := ana.Card("v1")
			equal(t, strings.Contains(b.Log(), "channel is up"), false)
			a.Stop()
			b.WaitLog("channel is up", 1)
			ana.Press("ana", card, "Approve")
			ben.Sees("v1 is out")
			b.Stop()
			equal(t, ben.Count("v1 is out"), 1)
			equal(t, c.ran(), "v1")
		})
	}
}

func TestSlackMayPostToAnyReplica(t *testing.T) {
	c := start(t, rig.Obedient)
	var replicas atomic.Pointer[[]replica]
	var turn atomic.Int64
	balancer := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		to, _ := url.Parse((*replicas.Load())[turn.Add(1)%3].URL)
		r.SetURL(to)
	}})
	defer balancer.Close()
	slack := fakeslack.Start(fakeslack.Options{EventsURL: balancer.URL + "/slack/events"})
	c.Chats = append(c.Chats, slack)
	all := c.three(deploy)
	replicas.Store(&all)
	for _, r := range all {
		r.WaitLog("channel is up", 1)
		equal(t, r.get("/readyz").Code, http.StatusOK)
	}

	ana := c.Direct(0, "ana").Say("ana", "@ops "+callDeploy("v1"))
	slack.Repeat()
	card := ana.Card("v1")
	for range all {
		ana.Press("ana", card, "Approve")
	}
	ana.Sees("v1 is out")
	c.Must(slack.WaitAcknowledged(c.Ctx))
	equal(t, len(all[0].runs()), 1)
	equal(t, c.ran(), "v1")
}
