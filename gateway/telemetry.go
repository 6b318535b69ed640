package gateway

import (
	"context"
	"net/http"
	"os"

	"github.com/tutti/tutti/internal/run"
	otel "github.com/tutti/tutti/internal/telemetry"
)

type telemetry struct {
	metrics otel.Metrics
	traces  *otel.Exporter // nil unless the environment asks for them
}

func (t *telemetry) start(g *Gateway) {
	if g.options.wrap != nil { // An eval's runs are rehearsals.
		return
	}
	var err error
	// The variables are often set for a whole cluster, so a fault in them stops only the traces.
	if t.traces, err = otel.NewExporter(otel.Options{Store: g.db, Getenv: os.Getenv, Provider: g.provider, Log: g.log}); err != nil {
		g.log.Error().Err(err).Msg("traces are off")
	}
}

func (t *telemetry) ended(st *run.State) {
	if t.metrics.Ended(st); t.traces != nil {
		t.traces.Export(st.ID)
	}
}

func (t *telemetry) stop(ctx context.Context) {
	if t.traces != nil {
		t.traces.Stop(ctx)
	}
}

// provider finds the provider of a model, by the name that its usage gives.
func (g *Gateway) provider(model string) string {
	for name, m := range g.Team().Models {
		if m.Model == model || name == model {
			return m.Provider
		}
	}
	return "unknown"
}

func (s *server) serveMetrics(w http.ResponseWriter, r *http.Request, _ run.Caller) error {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = w.Write(s.telemetry.metrics.Text(s.service.Health(r.Context()))) // The client has gone.
	return nil
}
