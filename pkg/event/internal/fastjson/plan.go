// Package fastjson reads and writes the JSON form of the events' protobuf messages, several times as fast as protojson.
//
// It handles only the kinds of field that the events have, and reads only what it or protojson writes: known fields, in
// their order, and no line breaks. It gives up on anything else without saying why, and the caller then uses protojson.
// Whatever it does accept has the result that protojson gives.
package fastjson

import (
	"reflect"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// maxDepth is far more messages than the events nest, and less than the limit that protojson is given.
const maxDepth = 40

// kind is the type of a field, or of the items of a list.
type kind int

const (
	unsupported kind = iota
	kindString
	kindBool
	kindInt32
	kindUint32
	kindInt64
	kindUint64
	kindEnum
	kindBytes
	kindTimestamp
	kindMessage
	kindStringMap
)

var scalarKinds = map[protoreflect.Kind]kind{
	protoreflect.StringKind:  kindString,
	protoreflect.BoolKind:    kindBool,
	protoreflect.Int32Kind:   kindInt32,
	protoreflect.Uint32Kind:  kindUint32,
	protoreflect.Int64Kind:   kindInt64,
	protoreflect.Uint64Kind:  kindUint64,
	protoreflect.Fixed64Kind: kindUint64,
	protoreflect.EnumKind:    kindEnum,
	protoreflect.BytesKind:   kindBytes,
}

// plan says how to read and write one type of message.
type plan struct {
	fields []field
	// supported is false if one of the fields is not.
	supported bool
}

type field struct {
	// key is the JSON name in quotes, with its colon.
	key string
	// index is that of the field in the generated struct.
	index int
	kind  kind
	list  bool
	// optional means that the struct holds a pointer to the scalar.
	optional bool
	message  *plan
	enum     protoreflect.EnumValueDescriptors
}

// plans holds the *plan for each reflect.Type of a generated struct.
var plans sync.Map

func planOf(message reflect.Type) *plan {
	known, found := plans.Load(message)
	if !found {
		known, _ = plans.LoadOrStore(message, newPlan(message, map[reflect.Type]*plan{}))
	}
	return known.(*plan)
}

// newPlan takes the plans that are being made, since a message can contain its own type.
func newPlan(message reflect.Type, made map[reflect.Type]*plan) *plan {
	if p := made[message]; p != nil {
		return p
	}
	descriptor := reflect.New(message).Interface().(proto.Message).ProtoReflect().Descriptor()
	// The well-known types have JSON forms of their own.
	p := &plan{supported: descriptor.ParentFile().Package() != "google.protobuf"}
	made[message] = p
	for i := range descriptor.Fields().Len() {
		f := newField(message, descriptor.Fields().Get(i), made)
		p.fields, p.supported = append(p.fields, f), p.supported && f.kind != unsupported
	}
	return p
}

func newField(message reflect.Type, d protoreflect.FieldDescriptor, made map[reflect.Type]*plan) field {
	f := field{key: `"` + d.JSONName() + `":`, list: d.IsList()}
	// The member of a oneof has no field of its own in the struct.
	var goType reflect.Type
	for candidate := range message.Fields() {
		if strings.Contains(candidate.Tag.Get("protobuf")+",", ",name="+string(d.Name())+",") {
			f.index, goType = candidate.Index[0], candidate.Type
		}
	}
	if goType != nil && f.list {
		goType = goType.Elem()
	}
	switch {
	case goType == nil, d.Kind() == protoreflect.BytesKind && d.HasPresence():
	case goType == reflect.TypeFor[map[string]string]():
		f.kind = kindStringMap
	case goType == reflect.TypeFor[*timestamppb.Timestamp]():
		f.kind = kindTimestamp
	case d.Kind() == protoreflect.MessageKind && !d.IsMap():
		f.kind, f.message = kindMessage, newPlan(goType.Elem(), made)
	default:
		f.kind, f.optional = scalarKinds[d.Kind()], goType.Kind() == reflect.Pointer
	}
	if f.kind == kindEnum {
		f.enum = d.Enum().Values()
	}
	return f
}
