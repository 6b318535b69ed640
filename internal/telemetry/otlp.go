// Package telemetry exports runs as OpenTelemetry traces, and counts them for
// Prometheus. It writes both formats itself: the official libraries would add to
// every start of the program, whether or not they are used.
package telemetry

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"time"
)

// attributes hold strings, ints and float64s. Empty strings are left out.
type attributes map[string]any

type span struct {
	trace      []byte
	id, parent []byte
	name       string
	// client marks a call to another service.
	client     bool
	start, end time.Time
	attributes attributes
	failed     bool
	why        string
}

// message is a protocol buffer. The field numbers below are those of
// opentelemetry/proto/trace/v1/trace.proto.
type message []byte

func (m message) tag(field, wireType uint64) message {
	return binary.AppendUvarint(m, field<<3|wireType)
}

func (m message) number(field, n uint64) message { return binary.AppendUvarint(m.tag(field, 0), n) }

func (m message) fixed(field, n uint64) message {
	return binary.LittleEndian.AppendUint64(m.tag(field, 1), n)
}

func (m message) bytes(field uint64, b []byte) message {
	return append(binary.AppendUvarint(m.tag(field, 2), uint64(len(b))), b...)
}

// text mends its string, since a receiver refuses the whole batch for bad UTF-8.
func (m message) text(field uint64, s string) message {
	return m.bytes(field, []byte(string([]rune(s))))
}

func (m message) attributes(field uint64, all attributes) message {
	for _, key := range slices.Sorted(maps.Keys(all)) {
		var value message
		switch v := all[key].(type) {
		case string:
			if v == "" {
				continue
			}
			value = value.text(1, v)
		case int:
			value = value.number(3, uint64(v))
		case float64:
			value = value.fixed(4, math.Float64bits(v))
		}
		m = m.bytes(field, message{}.text(1, key).bytes(2, value))
	}
	return m
}

func (s *span) encode() message {
	const internal, client, statusError = 1, 3, 2
	kind := uint64(internal)
	if s.client {
		kind = client
	}
	m := message{}.bytes(1, s.trace).bytes(2, s.id).bytes(4, s.parent).text(5, s.name).number(6, kind).
		fixed(7, uint64(s.start.UnixNano())).fixed(8, uint64(s.end.UnixNano())).attributes(9, s.attributes)
	if s.failed {
		m = m.bytes(15, message{}.text(2, s.why).number(3, statusError))
	}
	return m
}

// request wraps spans, each already written as field 2, in an ExportTraceServiceRequest.
func request(resource attributes, spans message) message {
	scope := append(message{}.bytes(1, message{}.text(1, "tutti")), spans...)
	return message{}.bytes(1, message{}.bytes(1, message{}.attributes(1, resource)).bytes(2, scope))
}
