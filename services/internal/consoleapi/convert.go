// Package consoleapi is the Go side of the console's API: a client that returns the types of package query, and the
// conversions between those types and the messages, which the server uses too.
package consoleapi

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	consolev1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/console/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

// Each converts every item of a list.
func Each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// EncodeTime gives nil for the zero time.
func EncodeTime(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// DecodeTime gives the zero time for nil.
func DecodeTime(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

// EncodeContext returns all of an event but its data.
func EncodeContext(e event.Event) *consolev1.EventContext {
	return &consolev1.EventContext{
		Id: e.ID, Type: string(e.Type), Time: EncodeTime(e.Time), Partition: e.Partition, Cluster: e.Cluster,
		Traceparent: e.TraceParent, Tracestate: e.TraceState,
	}
}

func decodeEvent(c *consolev1.EventContext, data proto.Message) event.Event {
	return event.Event{
		ID: c.GetId(), Type: event.Type(c.GetType()), Time: DecodeTime(c.GetTime()), Partition: c.GetPartition(),
		Cluster: c.GetCluster(), TraceParent: c.GetTraceparent(), TraceState: c.GetTracestate(), Data: data,
	}
}

// EncodeFinding returns the message for a finding.
func EncodeFinding(f query.Finding) *consolev1.Finding {
	encoded := &consolev1.Finding{
		Context: EncodeContext(f.Event), Finding: f.Finding(), Partial: f.Partial,
		Silences: Each(f.Silences, EncodeSilence), Silenced: f.Silenced,
	}
	if f.Ack != nil {
		encoded.Acknowledgement = EncodeAck(*f.Ack)
	}
	return encoded
}

func decodeFinding(f *consolev1.Finding) query.Finding {
	decoded := query.Finding{
		Event: decodeEvent(f.GetContext(), f.GetFinding()), Partial: f.GetPartial(),
		Silences: Each(f.GetSilences(), decodeSilence), Silenced: f.GetSilenced(),
	}
	if f.GetAcknowledgement() != nil {
		decoded.Ack = new(decodeAck(f.GetAcknowledgement()))
	}
	return decoded
}

// EncodeAck returns the message for an acknowledgement.
func EncodeAck(a ack.Ack) *consolev1.Acknowledgement {
	return &consolev1.Acknowledgement{FindingId: a.Finding, By: a.By, Note: a.Note, Time: EncodeTime(a.At)}
}

func decodeAck(a *consolev1.Acknowledgement) ack.Ack {
	return ack.Ack{Finding: a.GetFindingId(), By: a.GetBy(), Note: a.GetNote(), At: DecodeTime(a.GetTime())}
}

// EncodeSilence returns the message for a silence.
func EncodeSilence(s silence.Silence) *consolev1.Silence {
	return &consolev1.Silence{
		Id: s.ID, Matchers: s.Matchers, Reason: s.Reason, Author: s.Author,
		Created: EncodeTime(s.Created), Until: EncodeTime(s.Until),
	}
}

// decodeSilence returns a silence to show. Its matchers are not parsed, so do not match findings with it.
func decodeSilence(s *consolev1.Silence) silence.Silence {
	return silence.Silence{
		ID: s.GetId(), Matchers: s.GetMatchers(), Reason: s.GetReason(), Author: s.GetAuthor(),
		Created: DecodeTime(s.GetCreated()), Until: DecodeTime(s.GetUntil()),
	}
}
