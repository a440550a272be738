package event

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

// generator makes events with any field set to any value, edge cases above all.
type generator struct{ *rand.Rand }

func newGenerator() generator { return generator{rand.New(rand.NewPCG(1, 2))} }

func pick[T any](g generator, values ...T) T { return values[g.IntN(len(values))] }

func (g generator) text() string {
	return pick(g, "", "shop", "a b", `"{[\`, "<&>/", "\n\t\x00\x1f\x7f", "größe 日本 🙂", strings.Repeat("long", 20))
}

func (g generator) time() time.Time {
	seconds := pick(g, -62135596799, 0, 1767614400, 253402300799, g.Int64N(4e9))
	return time.Unix(seconds, pick[int64](g, 0, 1, 10, 1000, 120_000, 5e8, 999_999_999)).UTC()
}

func (g generator) event(t Type) Event {
	e := Event{ID: "id" + g.text() + "1", Type: t, Time: g.time(), Data: t.NewData()}
	e.Partition, e.Cluster, e.TraceParent, e.TraceState = g.text(), g.text(), g.text(), g.text()
	g.fill(e.Data.ProtoReflect(), 0)
	return e
}

func (g generator) fill(m protoreflect.Message, depth int) {
	if timestamp, ok := m.Interface().(*timestamppb.Timestamp); ok {
		proto.Merge(timestamp, timestamppb.New(g.time()))
		return
	}
	for i := range m.Descriptor().Fields().Len() {
		switch f := m.Descriptor().Fields().Get(i); {
		case g.IntN(depth+2) > 0:
		case f.IsMap():
			for entries := m.Mutable(f).Map(); g.IntN(3) > 0; {
				entries.Set(protoreflect.ValueOf(g.text()).MapKey(), g.value(f.MapValue(), entries.NewValue(), depth))
			}
		case f.IsList():
			for list := m.Mutable(f).List(); g.IntN(2) > 0; {
				list.Append(g.value(f, list.NewElement(), depth))
			}
		default:
			m.Set(f, g.value(f, m.NewField(f), depth))
		}
	}
}

func (g generator) value(f protoreflect.FieldDescriptor, empty protoreflect.Value, depth int) protoreflect.Value {
	var value any
	switch f.Kind() {
	case protoreflect.MessageKind:
		g.fill(empty.Message(), depth+1)
		return empty
	case protoreflect.StringKind:
		value = g.text()
	case protoreflect.BytesKind:
		value = []byte(g.text())
	case protoreflect.BoolKind:
		value = pick(g, false, true)
	case protoreflect.EnumKind:
		value = f.Enum().Values().Get(g.IntN(f.Enum().Values().Len())).Number()
	case protoreflect.Int32Kind:
		value = pick[int32](g, 0, 7, -1, math.MinInt32, math.MaxInt32)
	case protoreflect.Uint32Kind:
		value = pick[uint32](g, 0, 10, math.MaxUint32)
	case protoreflect.Int64Kind:
		value = pick[int64](g, 0, 7, -1, math.MinInt64, math.MaxInt64)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		value = pick[uint64](g, 0, 10, math.MaxUint64)
	default:
		panic("package fastjson must learn the type of " + f.FullName())
	}
	return protoreflect.ValueOf(value)
}

func requireSame(t *testing.T, want, got Event) {
	t.Helper()
	require.True(t, proto.Equal(want.Data, got.Data), "want %v\ngot %v", want.Data, got.Data)
	want.Data, got.Data = nil, nil
	require.Equal(t, want, got)
}

func TestTheFastCodecHandlesEveryTypeAsTheLibrariesDo(t *testing.T) {
	g := newGenerator()
	for _, eventType := range Types() {
		for range 100 {
			sent := g.event(eventType)
			general, err := marshal(sent, "")
			require.NoError(t, err)
			var compact bytes.Buffer
			require.NoError(t, json.Compact(&compact, general))
			fast, ok := marshalFast(sent)
			require.True(t, ok, "%s", general)
			require.JSONEq(t, compact.String(), string(fast))

			// A build of protojson may or may not put a space after each comma.
			for _, raw := range [][]byte{fast, general, compact.Bytes()} {
				received, ok := unmarshalFast(raw)
				require.True(t, ok, "%s", raw)
				requireSame(t, sent, received)
			}
		}
	}
}

func TestTheFastCodecLeavesErrorsToTheLibraries(t *testing.T) {
	valid := func(data proto.Message) Event { return Event{ID: "1", Type: RunUpdated, Time: time.Now(), Data: data} }
	for name, e := range map[string]Event{
		"no id":         {Type: RunUpdated, Time: time.Now(), Data: &v1.Run{}},
		"not UTF-8":     valid(&v1.Run{Id: "\xff"}),
		"the year 1e4":  valid(&v1.Run{StartedAt: &timestamppb.Timestamp{Seconds: 1e12}}),
		"invalid nanos": valid(&v1.Run{StartedAt: &timestamppb.Timestamp{Nanos: -1}}),
	} {
		_, err := Marshal(e)
		assert.Error(t, err, name)
	}
	for _, e := range []Event{valid(nil), valid((*v1.Run)(nil)), valid(&v1.Run{Status: 99, Steps: []*v1.Step{nil}})} {
		want, err := marshal(e, "")
		require.NoError(t, err)
		got, err := Marshal(e)
		require.NoError(t, err)
		assert.Equal(t, string(want), string(got))
	}
}

// requireAgreement checks that the libraries accept whatever the fast codec does, with the same result.
func requireAgreement(t *testing.T, raw []byte) (accepted bool) {
	fast, accepted := unmarshalFast(raw)
	if accepted {
		general, err := unmarshal(raw)
		require.NoError(t, err, "%q", raw)
		requireSame(t, general, fast)
	}
	return accepted
}

func TestTheFastCodecAgreesOnDamagedEvents(t *testing.T) {
	g, accepted := newGenerator(), 0
	for range 3000 {
		whole, err := Marshal(g.event(pick(g, Types()...)))
		require.NoError(t, err)
		for range 20 {
			at := g.IntN(len(whole))
			inserted := pick(g, "", "0", "-", ".", ",", ", ", " ", `"`, `\`, "e1", "null", "}", "]", "\xff", "\n", "=", "Z",
				`\ud800`, `\u0041`, `\n`, `"shop":"",`)
			damaged := string(whole[:at]) + inserted + string(whole[min(at+g.IntN(3), len(whole)):])
			if requireAgreement(t, []byte(damaged)) {
				accepted++
			}
		}
	}
	assert.Greater(t, accepted, 1000)
}

func FuzzTheFastCodecAgrees(f *testing.F) {
	g := newGenerator()
	for _, eventType := range Types() {
		raw, err := Marshal(g.event(eventType))
		require.NoError(f, err)
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw []byte) { requireAgreement(t, raw) })
}
