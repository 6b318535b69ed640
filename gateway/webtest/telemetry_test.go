package webtest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	otlp "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
)

// collect runs a deploy, and returns what a collector got of it. The collector
// is busy at first.
func collect(t *testing.T, env ...string) (spans []*trace.Span, text string) {
	var mu sync.Mutex
	busy := true
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var export otlp.ExportTraceServiceRequest
		err := proto.Unmarshal(must(io.ReadAll(r.Body)), &export)
		if got := r.URL.Path + " " + r.Header.Get("Content-Type") + " " + r.Header.Get("Authorization"); err != nil || got != "/v1/traces application/x-protobuf Basic a2V5==" {
			t.Error(got, err)
		}
		if busy {
			busy = false
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		spans, text = append(spans, export.ResourceSpans[0].ScopeSpans[0].Spans...), text+prototext.MarshalOptions{EmitUnknown: true}.Format(&export)
	}))
	defer collector.Close()
	env = append(env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Basic%20a2V5==", "OTEL_SERVICE_NAME=ops-bot")
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	s := serve(t)
	id := s.start("ben", `{"message": "deploy 9.8.7"}`)
	s.expect(200, "ben", "POST /v1/approvals/"+s.waiting(id).ID, `{"choice": "approve"}`)
	s.ended(id)
	check(s.Close(context.Background()))
	mu.Lock()
	defer mu.Unlock()
	return spans, text
}

func TestTraces(t *testing.T) {
	spans, text := collect(t)
	names := map[string]string{}
	for _, s := range spans {
		names[string(s.SpanId)] = s.Name
		equal(t, len(s.TraceId) == 16 && len(s.SpanId) == 8 && s.StartTimeUnixNano <= s.EndTimeUnixNano, true)
	}
	var tree []string
	for _, s := range spans {
		tree = append(tree, names[string(s.ParentSpanId)]+" > "+s.Name)
	}
	slices.Sort(tree)
	equal(t, strings.Join(tree, "\n"), ` > invoke_workflow parallel
execute_tool deploy > wait approval
invoke_agent lead > chat default
invoke_agent ops > chat default
invoke_agent ops > chat default
invoke_agent ops > execute_tool deploy
invoke_agent writer > chat default
invoke_workflow parallel > chat default
invoke_workflow parallel > invoke_agent lead
invoke_workflow parallel > invoke_agent ops
invoke_workflow parallel > invoke_agent writer`)
	contains(t, text, `"ops-bot"`, "gen_ai.usage.input_tokens", "int_value", "double_value", `"script"`, "SPAN_KIND_CLIENT")
	if strings.Contains(text, "9.8.7") {
		t.Fatal("the request's words were exported:", text)
	}
}

func TestTraceSettings(t *testing.T) {
	t.Run("content", func(t *testing.T) {
		_, text := collect(t, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true")
		contains(t, text, "gen_ai.input.messages", "gen_ai.tool.call.arguments", "deployed 9.8.7")
	})
	for _, env := range []string{"OTEL_SDK_DISABLED=true", "OTEL_TRACES_EXPORTER=none", "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_TRACES_SAMPLER=traceidratio OTEL_TRACES_SAMPLER_ARG=0"} {
		t.Run(env, func(t *testing.T) {
			spans, _ := collect(t, strings.Fields(env)...)
			equal(t, len(spans), 0)
		})
	}
}

func TestMetrics(t *testing.T) {
	s := serve(t)
	r := s.ended(s.start("cleo", `{"message": "compare them"}`))
	var text string
	eventually(t, "the run is counted", func() bool {
		text = s.expect(200, "dev", "GET /metrics", "")
		return strings.Contains(text, `tutti_runs_total{via="api",status="completed"} 1`)
	})
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families := must(parser.TextToMetricFamilies(strings.NewReader(text)))
	equal(t, fmt.Sprint(families["tutti_input_tokens_total"].Metric[0].Counter.GetValue()), fmt.Sprint(r.InputTokens))
	equal(t, families["tutti_run_duration_seconds"].Metric[0].Histogram.GetSampleCount(), 1)
	contains(t, text, `tutti_steps_total{kind="agent",status="completed"} 3`, "tutti_ready 1")
}
