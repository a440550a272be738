package contract

import (
	"cmp"
	"encoding/json"
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/syncsleuth/syncsleuth/pkg/event"
)

const docs = "../../docs/"

var update = flag.Bool("update", false, "write docs/events.schema.json and the OpenAPI document anew")

func TestTheSchemasAreThoseOfTheProtos(t *testing.T) {
	all := definer{
		all: definitions{}, prefix: "#/definitions/",
		name: func(d protoreflect.Descriptor) string { return string(d.Name()) },
	}
	for _, kind := range event.Types() {
		all.message(kind.NewData().ProtoReflect().Descriptor())
	}
	want, err := json.MarshalIndent(schema{
		Schema:      "http://json-schema.org/draft-07/schema#",
		Description: "The data of syncsleuth's events, generated from proto/ by: go test ./tests/contract -update",
		Definitions: all.all,
	}, "", "  ")
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(docs+"events.schema.json", append(want, '\n'), 0o600))
	}
	assert.JSONEq(t, string(want), read(t, "events.schema.json"), "run: go test ./tests/contract -update")
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(docs + name)
	require.NoError(t, err)
	return string(text)
}

type schema struct {
	Schema      string      `json:"$schema,omitempty"`
	Ref         string      `json:"$ref,omitempty"`
	Description string      `json:"description,omitempty"`
	Type        string      `json:"type,omitempty"`
	Format      string      `json:"format,omitempty"`
	Examples    []string    `json:"examples,omitempty"`
	Items       *schema     `json:"items,omitempty"`
	Values      *schema     `json:"additionalProperties,omitempty"`
	Properties  definitions `json:"properties,omitempty"`
	Definitions definitions `json:"definitions,omitempty"`
}

type definitions map[string]*schema

// definer collects the schemas of messages, and of all that they hold.
type definer struct {
	all definitions
	// prefix and name make up a reference to a message.
	prefix string
	name   func(protoreflect.Descriptor) string
	// comments, by full name, become descriptions.
	comments map[protoreflect.FullName]string
}

func (d definer) message(m protoreflect.MessageDescriptor) *schema {
	switch m.FullName() {
	case "google.protobuf.Timestamp":
		return &schema{Type: "string", Format: "date-time"}
	case "google.protobuf.Duration":
		return &schema{Type: "string", Examples: []string{"7200s"}}
	case "google.protobuf.Any":
		return &schema{Type: "object", Description: "The fields of the message that @type names."}
	}
	name := d.name(m)
	if d.all[name] == nil {
		d.all[name] = &schema{Type: "object", Description: d.comments[m.FullName()], Properties: definitions{}}
		for i := range m.Fields().Len() {
			f := m.Fields().Get(i)
			property := d.field(f)
			property.Description = cmp.Or(d.comments[f.FullName()], property.Description)
			d.all[name].Properties[f.JSONName()] = property
		}
	}
	return &schema{Ref: d.prefix + name}
}

func (d definer) field(f protoreflect.FieldDescriptor) *schema {
	switch {
	case f.IsMap():
		return &schema{Type: "object", Values: d.value(f.MapValue())}
	case f.IsList():
		return &schema{Type: "array", Items: d.value(f)}
	}
	return d.value(f)
}

func (d definer) value(f protoreflect.FieldDescriptor) *schema {
	switch f.Kind() {
	case protoreflect.MessageKind:
		return d.message(f.Message())
	case protoreflect.EnumKind:
		// Examples, not an enum: a later release may add values.
		s := &schema{Type: "string"}
		for i := 1; i < f.Enum().Values().Len(); i++ {
			s.Examples = append(s.Examples, string(f.Enum().Values().Get(i).Name()))
		}
		return s
	case protoreflect.BoolKind:
		return &schema{Type: "boolean"}
	case protoreflect.Int32Kind, protoreflect.Uint32Kind:
		return &schema{Type: "integer"}
	case protoreflect.Int64Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return &schema{Type: "string", Description: "A 64-bit integer."}
	case protoreflect.DoubleKind:
		return &schema{Type: "number"}
	case protoreflect.BytesKind:
		return &schema{Type: "string", Description: "Base64."}
	default:
		return &schema{Type: "string"}
	}
}
