package telemetry

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/tutti/tutti/internal/run"
	"github.com/tutti/tutti/internal/store"
)

const (
	queueSize = 8192 // runs
	batchSize = 1 << 20
	// batchTime is how long a span waits for others to share its request.
	batchTime = time.Second
	attempts  = 4
)

// Options configure an Exporter.
type Options struct {
	Store  store.Store
	Getenv func(string) string
	// Provider names the provider of a model.
	Provider func(model string) string
	Log      zerolog.Logger
}

// Exporter sends each ended run as a trace, over OTLP/HTTP. A slow or absent
// collector loses traces, and holds up nothing.
type Exporter struct {
	Options
	*settings
	queue          chan string
	dropped        atomic.Int64
	stopping, done chan struct{}
	abort          context.CancelFunc
}

// NewExporter returns nil unless the standard variables ask for traces.
func NewExporter(o Options) (*Exporter, error) {
	s, err := readSettings(o.Getenv)
	if s == nil {
		return nil, err
	}
	ctx, abort := context.WithCancel(context.Background())
	x := &Exporter{Options: o, settings: s, queue: make(chan string, queueSize), stopping: make(chan struct{}), done: make(chan struct{}), abort: abort}
	go x.work(ctx)
	return x, nil
}

// Export queues a run that has ended.
func (x *Exporter) Export(id string) {
	if float64(binary.BigEndian.Uint32(traceID(id)[12:]))/(1<<32) >= x.ratio {
		return
	}
	select {
	case x.queue <- id:
	default:
		x.dropped.Add(1)
	}
}

// Stop sends what is queued, until ctx ends.
func (x *Exporter) Stop(ctx context.Context) {
	close(x.stopping)
	defer x.abort()
	defer context.AfterFunc(ctx, x.abort)()
	<-x.done
}

func (x *Exporter) work(ctx context.Context) {
	defer close(x.done)
	var batch message
	var due <-chan time.Time
	flush := func() {
		if err := x.send(ctx, batch); err != nil {
			x.Log.Warn().Err(err).Msg("cannot export traces")
		}
		if n := x.dropped.Swap(0); n > 0 {
			x.Log.Warn().Int64("runs", n).Msg("traces were dropped, since the collector is behind")
		}
		batch, due = nil, nil
	}
	for ctx.Err() == nil {
		select {
		case id := <-x.queue:
			events, err := run.Read(ctx, x.Store, id, 0)
			if err != nil {
				x.Log.Warn().Err(err).Str("run", id).Msg("cannot read a run for its trace")
				continue
			}
			for _, s := range x.spans(id, events) {
				if batch = batch.bytes(2, s.encode()); len(batch) > batchSize {
					flush()
				}
			}
			if due == nil {
				due = time.After(batchTime)
			}
		case <-due:
			flush()
		case <-x.stopping:
			if len(x.queue) == 0 {
				flush()
				return
			}
		}
	}
}

func (x *Exporter) send(ctx context.Context, spans message) error {
	if len(spans) == 0 {
		return nil
	}
	body := request(x.resource, spans)
	for attempt := 1; ; attempt++ {
		pause, err := x.post(ctx, body, time.Second<<(attempt-1)/2)
		if pause == 0 || attempt == attempts {
			return err
		}
		select {
		case <-time.After(pause):
		case <-x.stopping:
			if attempt > 1 { // A command should not hang on its way out.
				return err
			}
		}
	}
}

// post returns how long to pause if the request may be tried again, or else 0.
func (x *Exporter) post(ctx context.Context, body []byte, pause time.Duration) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, x.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, x.endpoint, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	for name, value := range x.headers {
		req.Header.Set(name, value)
	}
	req.Header.Set("Content-Type", "application/x-protobuf")
	res, err := http.DefaultClient.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return pause, failure.Err // The URL may hold a key.
	}
	defer res.Body.Close()
	_, _ = io.CopyN(io.Discard, res.Body, 64<<10) // This lets the connection be used again.
	if res.StatusCode/100 == 2 {
		return 0, nil
	}
	if seconds, _ := strconv.Atoi(res.Header.Get("Retry-After")); seconds > 0 {
		pause = time.Duration(min(seconds, 60)) * time.Second
	}
	if !slices.Contains([]int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}, res.StatusCode) {
		pause = 0
	}
	return pause, fmt.Errorf("the collector answered %s", res.Status)
}
