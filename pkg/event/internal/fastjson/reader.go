package fastjson

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"hash/maphash"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// maxShared is the length of the longest string that is worth sharing. It is that of a SHA-256 in hex.
const maxShared = 64

// Reader reads JSON from the front. Once it has given up, its methods return zero values, and Close reports false.
type Reader struct {
	rest   []byte
	failed bool
	// recent holds strings by their hash. Kinds, namespaces and labels repeat in every event, and the analyzer keeps
	// them, so sharing them saves both allocations and memory.
	recent [2048]string
}

var (
	readers = sync.Pool{New: func() any { return &Reader{} }}
	seed    = maphash.MakeSeed()
)

// NewReader returns a Reader. Nothing that it returns refers to the input.
func NewReader(input []byte) *Reader {
	r := readers.Get().(*Reader)
	r.rest, r.failed = input, false
	return r
}

// Close reports whether the whole input was read. The Reader must not be used afterwards.
func (r *Reader) Close() bool {
	whole := !r.failed && len(r.rest) == 0
	r.rest = nil
	readers.Put(r)
	return whole
}

// Require gives up unless the condition holds.
func (r *Reader) Require(condition bool) {
	if !condition {
		r.rest, r.failed = nil, true
	}
}

// Skip reads that exact text if it comes next, and reports whether it did.
func (r *Reader) Skip(text string) bool {
	if len(r.rest) < len(text) || string(r.rest[:len(text)]) != text {
		return false
	}
	r.rest = r.rest[len(text):]
	return true
}

// Expect reads that exact text.
func (r *Reader) Expect(text string) { r.Require(r.Skip(text)) }

// more reads what comes before an item of a list or an object, and reports whether there is one.
func (r *Reader) more(first bool, end string) bool {
	if r.failed || r.Skip(end) {
		return false
	}
	if !first {
		r.Expect(",")
		r.Skip(" ") // Some builds of protojson write one.
	}
	return !r.failed
}

// plain marks the bytes that stand for themselves in a string, and need no check.
var plain = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// text reads a string. The result may be part of the input.
func (r *Reader) text() []byte {
	if input := r.rest; len(input) > 0 && input[0] == '"' {
		end := 1
		for end < len(input) && plain[input[end]] {
			end++
		}
		if end < len(input) && input[end] == '"' {
			r.rest = input[end+1:]
			return input[1:end]
		}
	}
	return r.escapedText()
}

func (r *Reader) escapedText() []byte {
	end := 1
	for ; end < len(r.rest) && r.rest[end] != '"'; end++ {
		if r.rest[end] == '\\' {
			end++
		}
	}
	var text string
	valid := end < len(r.rest) && r.rest[0] == '"' && json.Unmarshal(r.rest[:end+1], &text) == nil
	// Package json puts this rune in place of what protojson refuses.
	r.Require(valid && !strings.ContainsRune(text, utf8.RuneError))
	if r.failed {
		return nil
	}
	r.rest = r.rest[end+1:]
	return []byte(text)
}

// Text reads a string.
func (r *Reader) Text() string {
	text := r.text()
	if len(text) > maxShared {
		return string(text)
	}
	shared := &r.recent[maphash.Bytes(seed, text)%uint64(len(r.recent))]
	if *shared != string(text) {
		*shared = string(text)
	}
	return *shared
}

// Time reads a time in UTC, from the year 1 on.
func (r *Reader) Time() (t time.Time) {
	const seconds, nanoseconds = len("2006-01-02T15:04:05"), len("2006-01-02T15:04:05.999999999")
	text := r.text()
	last := len(text) - 1
	inUTC := last >= seconds && last <= nanoseconds && text[last] == 'Z'
	r.Require(inUTC && (last == seconds || text[seconds] == '.') && t.UnmarshalText(text) == nil && t.Year() >= 1)
	return t
}

// digits reads an integer that has no leading zero.
func (r *Reader) digits(quoted bool) string {
	if quoted {
		r.Expect(`"`)
	}
	end := 0
	for end < len(r.rest) && (r.rest[end] == '-' || '0' <= r.rest[end] && r.rest[end] <= '9') {
		end++
	}
	digits := r.rest[:end]
	r.rest = r.rest[end:]
	r.Require(end == 1 || !bytes.HasPrefix(bytes.TrimPrefix(digits, []byte("-")), []byte("0")))
	if quoted {
		r.Expect(`"`)
	}
	return string(digits)
}

// Message reads into an empty message.
func (r *Reader) Message(m proto.Message) {
	message := reflect.ValueOf(m).Elem()
	r.message(planOf(message.Type()), message, 0)
}

func (r *Reader) message(p *plan, message reflect.Value, depth int) {
	r.Require(p.supported && depth < maxDepth && r.Skip("{"))
	// Only the fields after the last one can follow, which also rules out a duplicate.
	for next := 0; r.more(next == 0, "}"); next++ {
		for next < len(p.fields) && !r.Skip(p.fields[next].key) {
			next++
		}
		r.Require(next < len(p.fields))
		if r.failed {
			return
		}
		f := &p.fields[next]
		switch value := message.Field(f.index); {
		case f.list:
			r.list(f, value, depth)
		case f.optional:
			r.value(f, allocate(value), depth)
		default:
			r.value(f, value, depth)
		}
	}
}

// allocate points a pointer at a new zero value, and returns that.
func allocate(pointer reflect.Value) reflect.Value {
	pointer.Set(reflect.New(pointer.Type().Elem()))
	return pointer.Elem()
}

func (r *Reader) list(f *field, list reflect.Value, depth int) {
	r.Expect("[")
	for n := 0; r.more(n == 0, "]"); n++ {
		list.Grow(1)
		list.SetLen(n + 1)
		r.value(f, list.Index(n), depth)
	}
}

func (r *Reader) value(f *field, value reflect.Value, depth int) {
	switch f.kind {
	case kindString:
		value.SetString(r.Text())
	case kindMessage:
		r.message(f.message, allocate(value), depth+1)
	case kindTimestamp:
		value.Set(reflect.ValueOf(timestamppb.New(r.Time())))
	case kindBool:
		value.SetBool(r.Skip("true"))
		r.Require(value.Bool() || r.Skip("false"))
	case kindInt32, kindInt64:
		n, err := strconv.ParseInt(r.digits(f.kind == kindInt64), 10, value.Type().Bits())
		r.Require(err == nil)
		value.SetInt(n)
	case kindUint32, kindUint64:
		n, err := strconv.ParseUint(r.digits(f.kind == kindUint64), 10, value.Type().Bits())
		r.Require(err == nil)
		value.SetUint(n)
	case kindEnum:
		named := f.enum.ByName(protoreflect.Name(r.Text()))
		r.Require(named != nil)
		if named != nil {
			value.SetInt(int64(named.Number()))
		}
	case kindBytes:
		text := r.text()
		decoded, err := base64.StdEncoding.AppendDecode([]byte{}, text)
		r.Require(err == nil && len(text) == base64.StdEncoding.EncodedLen(len(decoded)))
		value.SetBytes(decoded)
	case kindStringMap:
		value.Set(reflect.ValueOf(r.stringMap()))
	}
}

func (r *Reader) stringMap() map[string]string {
	entries := map[string]string{}
	r.Expect("{")
	for n := 0; r.more(n == 0, "}"); n++ {
		key := r.Text()
		r.Expect(":")
		entries[key] = r.Text()
		r.Require(len(entries) == n+1) // Else the key is a duplicate.
	}
	return entries
}
