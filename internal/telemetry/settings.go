package telemetry

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// settings are what the standard OTEL variables say.
type settings struct {
	endpoint string
	headers  map[string]string
	timeout  time.Duration
	resource attributes
	// ratio is the share of runs to export, and content lets prompts and outputs go too.
	ratio   float64
	content bool
}

// readSettings returns nil if traces are off.
func readSettings(getenv func(string) string) (*settings, error) {
	otlp := func(name string) string {
		return cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	exporter := getenv("OTEL_TRACES_EXPORTER")
	if strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true") || !strings.Contains(exporter, "otlp") && (exporter != "" || otlp("ENDPOINT") == "") {
		return nil, nil
	}
	if protocol := otlp("PROTOCOL"); protocol != "" && protocol != "http/protobuf" {
		return nil, fmt.Errorf("the OTLP protocol is %s, and Tutti speaks only http/protobuf", protocol)
	}
	base := strings.TrimRight(cmp.Or(getenv("OTEL_EXPORTER_OTLP_ENDPOINT"), "http://localhost:4318"), "/")
	s := &settings{
		endpoint: cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), base+"/v1/traces"), headers: pairs(otlp("HEADERS")),
		timeout: 10 * time.Second, resource: attributes{"service.name": "tutti"}, ratio: 1,
		content: strings.EqualFold(getenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"), "true"),
	}
	if u, err := url.Parse(s.endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("the OTLP endpoint is not an http or https URL")
	}
	if ms, err := strconv.Atoi(otlp("TIMEOUT")); err == nil && ms > 0 {
		s.timeout = time.Duration(ms) * time.Millisecond
	}
	for key, value := range pairs(getenv("OTEL_RESOURCE_ATTRIBUTES")) {
		s.resource[key] = value
	}
	if name := getenv("OTEL_SERVICE_NAME"); name != "" {
		s.resource["service.name"] = name
	}
	switch strings.TrimPrefix(getenv("OTEL_TRACES_SAMPLER"), "parentbased_") {
	case "always_off":
		return nil, nil
	case "traceidratio":
		if ratio, err := strconv.ParseFloat(getenv("OTEL_TRACES_SAMPLER_ARG"), 64); err == nil && ratio >= 0 {
			s.ratio = ratio
		}
	}
	return s, nil
}

// pairs reads a=1,b=2, with percent-encoded values.
func pairs(list string) map[string]string {
	all := map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		key, value, ok := strings.Cut(pair, "=")
		if value, err := url.PathUnescape(strings.TrimSpace(value)); ok && err == nil {
			all[strings.TrimSpace(key)] = value
		}
	}
	return all
}
