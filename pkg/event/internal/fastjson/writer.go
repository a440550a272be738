package fastjson

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// Writer builds JSON. If it has given up on the way, Close reports false.
type Writer struct {
	out    []byte
	failed bool
}

var writers = sync.Pool{New: func() any { return &Writer{} }}

// NewWriter returns an empty Writer.
func NewWriter() *Writer {
	w := writers.Get().(*Writer)
	w.out, w.failed = w.out[:0], false
	return w
}

// Close returns what was written. The Writer must not be used afterwards.
func (w *Writer) Close() (written []byte, ok bool) {
	defer writers.Put(w)
	return slices.Clone(w.out), !w.failed
}

// Require gives up unless the condition holds.
func (w *Writer) Require(condition bool) { w.failed = w.failed || !condition }

// Raw writes text as it is.
func (w *Writer) Raw(text string) { w.out = append(w.out, text...) }

// Text writes a string.
func (w *Writer) Text(text string) {
	for i := range len(text) {
		if !plain[text[i]] {
			w.escapedText(text)
			return
		}
	}
	w.out = append(append(append(w.out, '"'), text...), '"')
}

func (w *Writer) escapedText(text string) {
	out := bytes.NewBuffer(w.out)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	w.Require(utf8.ValidString(text) && encoder.Encode(text) == nil)
	w.out = bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// Time writes a time in UTC, with as few digits as it needs.
func (w *Writer) Time(t time.Time) {
	t = t.UTC()
	w.Require(t.Year() >= 1 && t.Year() <= 9999)
	w.out = append(t.AppendFormat(append(w.out, '"'), time.RFC3339Nano), '"')
}

// timestamp writes 0, 3, 6 or 9 digits after the seconds.
func (w *Writer) timestamp(t *timestamppb.Timestamp) {
	const end = `Z"`
	w.Require(t.IsValid())
	start := len(w.out)
	w.Time(t.AsTime())
	w.out = w.out[:len(w.out)-len(end)]
	for t.GetNanos() != 0 && (len(w.out)-start-len(`"2006-01-02T15:04:05.`))%3 != 0 {
		w.Raw("0")
	}
	w.Raw(end)
}

// Message writes a message.
func (w *Writer) Message(m proto.Message) {
	pointer := reflect.ValueOf(m)
	w.Require(pointer.Kind() == reflect.Pointer)
	if !w.failed {
		w.message(planOf(pointer.Type().Elem()), pointer, 0)
	}
}

// separate writes a comma unless the item is the first of its list or object.
func (w *Writer) separate() {
	if last := w.out[len(w.out)-1]; last != '{' && last != '[' {
		w.Raw(",")
	}
}

func (w *Writer) message(p *plan, pointer reflect.Value, depth int) {
	w.Require(p.supported && depth < maxDepth && !pointer.IsNil())
	if w.failed {
		return
	}
	w.Raw("{")
	message := pointer.Elem()
	for i := range p.fields {
		f := &p.fields[i]
		value := message.Field(f.index)
		if value.IsZero() || (f.list || f.kind == kindBytes || f.kind == kindStringMap) && value.Len() == 0 {
			continue
		}
		w.separate()
		w.Raw(f.key)
		switch {
		case f.list:
			w.list(f, value, depth)
		case f.optional:
			w.value(f, value.Elem(), depth)
		default:
			w.value(f, value, depth)
		}
	}
	w.Raw("}")
}

func (w *Writer) list(f *field, list reflect.Value, depth int) {
	w.Raw("[")
	for i := range list.Len() {
		w.separate()
		w.value(f, list.Index(i), depth)
	}
	w.Raw("]")
}

func (w *Writer) value(f *field, value reflect.Value, depth int) {
	switch f.kind {
	case kindString:
		w.Text(value.String())
	case kindMessage:
		w.message(f.message, value, depth+1)
	case kindTimestamp:
		w.timestamp(value.Interface().(*timestamppb.Timestamp))
	case kindBool:
		w.out = strconv.AppendBool(w.out, value.Bool())
	case kindInt32:
		w.out = strconv.AppendInt(w.out, value.Int(), 10)
	case kindUint32:
		w.out = strconv.AppendUint(w.out, value.Uint(), 10)
	case kindInt64:
		w.out = append(strconv.AppendInt(append(w.out, '"'), value.Int(), 10), '"')
	case kindUint64:
		w.out = append(strconv.AppendUint(append(w.out, '"'), value.Uint(), 10), '"')
	case kindEnum:
		named := f.enum.ByNumber(protoreflect.EnumNumber(value.Int()))
		w.Require(named != nil)
		if named != nil {
			w.Text(string(named.Name()))
		}
	case kindBytes:
		w.out = append(base64.StdEncoding.AppendEncode(append(w.out, '"'), value.Bytes()), '"')
	case kindStringMap:
		w.stringMap(value.Interface().(map[string]string))
	}
}

func (w *Writer) stringMap(entries map[string]string) {
	w.Raw("{")
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		w.separate()
		w.Text(key)
		w.Raw(":")
		w.Text(entries[key])
	}
	w.Raw("}")
}
