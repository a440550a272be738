package event

import (
	"encoding/json"
	"errors"
	"fmt"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"google.golang.org/protobuf/encoding/protojson"
)

// ContentType marks a message as a structured CloudEvent. Without it, a NATS consumer assumes the binary mode.
const ContentType = cloudevents.ApplicationCloudEventsJSON

// ErrUnknownType is returned for a well-formed event of a type that this release does not know. Skip such an event.
var ErrUnknownType = errors.New("unknown event type")

// Marshal encodes the event as a CloudEvent 1.0 in structured JSON.
func Marshal(e Event) ([]byte, error) {
	if encoded, ok := marshalFast(e); ok {
		return encoded, nil
	}
	return marshal(e, "")
}

// marshal encodes any event. It adds the extension wholedata, unless that is empty.
func marshal(e Event, whole string) ([]byte, error) {
	data, err := protojson.Marshal(e.Data)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", e.Type, err)
	}
	ce := cloudevents.New()
	ce.SetID(e.ID)
	ce.SetType(string(e.Type))
	ce.SetSource(e.source())
	ce.SetTime(e.Time)
	for _, extension := range e.extensions() {
		if *extension.value != "" {
			ce.SetExtension(extension.name, *extension.value)
		}
	}
	if whole != "" {
		ce.SetExtension(wholeData, whole)
	}
	// Setting the bytes directly spares a second pass over them, and keeps them out of data_base64.
	ce.SetDataContentType(cloudevents.ApplicationJSON)
	ce.DataEncoded = json.RawMessage(data)
	if err := ce.Validate(); err != nil {
		return nil, fmt.Errorf("encode %s: %w", e.Type, err)
	}
	return ce.MarshalJSON()
}

// Unmarshal decodes a structured CloudEvent. Fields that a later release added are ignored. The data of an event
// that MarshalWithin shortened comes back whole.
func Unmarshal(raw []byte) (Event, error) {
	if e, ok := unmarshalFast(raw); ok {
		return e, nil
	}
	return unmarshal(raw)
}

// unmarshal decodes an event in any layout.
func unmarshal(raw []byte) (Event, error) {
	var ce cloudevents.Event
	if err := ce.UnmarshalJSON(raw); err != nil {
		return Event{}, fmt.Errorf("not a CloudEvent: %w", err)
	}
	if err := ce.Validate(); err != nil {
		return Event{}, fmt.Errorf("not a CloudEvent: %w", err)
	}
	e := Event{ID: ce.ID(), Type: Type(ce.Type()), Time: ce.Time().UTC()}
	found := ce.Extensions() // Each call copies the map.
	for _, extension := range e.extensions() {
		*extension.value, _ = found[extension.name].(string)
	}
	e.Data = e.Type.NewData()
	if e.Data == nil {
		return e, fmt.Errorf("%w %q", ErrUnknownType, e.Type)
	}
	if whole, ok := found[wholeData].(string); ok {
		return e, unpack(whole, e)
	}
	options := protojson.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxNesting}
	if err := options.Unmarshal(ce.Data(), e.Data); err != nil {
		return e, fmt.Errorf("data of %s: %w", e.Type, err)
	}
	return e, nil
}

// maxNesting bounds the depth of an event's data. Only a run's tree of steps nests at all.
const maxNesting = 100

func (e *Event) source() string { return "/syncsleuth/" + Token(e.Partition) + "/" + Token(e.Cluster) }

// extension is a CloudEvents extension, with the field that holds it.
type extension struct {
	name  string
	value *string
}

// extensions lists the event's extensions, sorted by name.
func (e *Event) extensions() [4]extension {
	return [...]extension{
		{"cluster", &e.Cluster}, {"partition", &e.Partition}, {"traceparent", &e.TraceParent}, {"tracestate", &e.TraceState},
	}
}
