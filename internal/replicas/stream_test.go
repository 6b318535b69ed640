package replicas

import (
	"bufio"
	"context"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tutti/tutti/gateway/view"
	"github.com/tutti/tutti/internal/fake/fakemodel"
	"github.com/tutti/tutti/internal/rig"
)

func (r replica) events(id string, since int) iter.Seq[view.Event] {
	return func(yield func(view.Event) bool) {
		resp, err := request(r.c.Ctx, http.MethodGet, r.URL+"/v1/runs/"+id+"/events", nil, "Last-Event-ID", fmt.Sprint(since))
		r.c.Must(err)
		defer resp.Body.Close()
		for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok && !yield(decoded[view.Event](r.c.T, answer{resp.StatusCode, data})) {
				return
			}
		}
	}
}

func TestAStreamResumesOnAnotherReplica(t *testing.T) {
	c := start(t, rig.Obedient)
	all := c.three(deploy)
	id := all[0].ask(callDeploy("v1"))
	var seen, stored []int
	for e := range all[1].events(id, 0) {
		if seen = append(seen, e.Seq); e.Type == view.WaitOpened {
			break
		}
	}
	for e := range all[2].events(id, seen[len(seen)-1]) {
		if seen = append(seen, e.Seq); e.Type == view.RunStalled {
			all[0].approve(id)
		}
	}
	for e := range all[0].events(id, 0) {
		stored = append(stored, e.Seq)
	}
	equal(t, fmt.Sprint(slices.DeleteFunc(seen, func(seq int) bool { return seq == 0 })), fmt.Sprint(stored))
	equal(t, all[1].show(id).Status, view.Completed)
}

func TestTextStreamsFromAnotherReplicaWithSecretsMasked(t *testing.T) {
	heard, hear := context.WithCancel(t.Context())
	defer hear()
	c := start(t, func(context.Context, *fakemodel.Request) fakemodel.Reply {
		return fakemodel.Reply{
			Chunks:      append([]string{"The key is token-of-ben"}, slices.Repeat([]string{"."}, 1000)...),
			BeforeChunk: func(int) { outlast(heard, 50*time.Millisecond) },
		}
	})
	a, b := c.two("")
	wire := c.admin().PSubscribe(c.Ctx, "tutti:news:0:*")
	defer wire.Close()
	_, err := wire.Receive(c.Ctx)
	c.Must(err)

	var texts, types []string
	for e := range b.events(a.ask("Tell me."), 0) {
		if types = append(types, e.Type); e.Type == view.TextWritten {
			texts = append(texts, e.Text)
			hear()
		}
	}
	holds(t, slices.Compact(types), "step_started text turn_ended step_ended")
	message, err := wire.ReceiveMessage(c.Ctx)
	c.Must(err)
	for _, text := range []string{strings.Join(texts, ""), message.Payload} {
		holds(t, text, "The key is")
		equal(t, strings.Contains(text, "token-of-ben"), false)
	}
}
