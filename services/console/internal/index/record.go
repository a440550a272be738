package index

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
)

// record is the copy of a message. For one of a bucket, ID is the key and value is what it holds.
type record struct {
	event.Event
	seq    uint64
	stored time.Time
	value  []byte
}

func seqKey(seq uint64) []byte { return binary.BigEndian.AppendUint64(nil, seq) }

var errDamaged = errors.New("a record is damaged")

// timeSize is the length of an encoded time: seconds, and then nanoseconds.
const timeSize = 12

func appendTime(to []byte, t time.Time) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(to, uint64(t.Unix())), uint32(t.Nanosecond()))
}

// readTime reads the time at the start of data. That of an encoded record is when it was stored.
func readTime(data []byte) time.Time {
	return time.Unix(int64(binary.BigEndian.Uint64(data)), int64(binary.BigEndian.Uint32(data[8:]))).UTC()
}

func (r *record) texts() []*string {
	return []*string{(*string)(&r.Type), &r.ID, &r.Partition, &r.Cluster, &r.TraceParent, &r.TraceState}
}

// encode gives two times, the texts with their lengths, and then the data as Protobuf, or else the value.
func (r *record) encode() ([]byte, error) {
	data := appendTime(appendTime(make([]byte, 0, 512), r.stored), r.Time)
	for _, text := range r.texts() {
		data = append(binary.AppendUvarint(data, uint64(len(*text))), *text...)
	}
	if r.Data == nil {
		return append(data, r.value...), nil
	}
	return proto.MarshalOptions{}.MarshalAppend(data, r.Data)
}

// decodeRecord keeps no reference to data.
func decodeRecord(seq uint64, data []byte) (*record, error) {
	if len(data) < 2*timeSize {
		return nil, errDamaged
	}
	r := &record{seq: seq, stored: readTime(data)}
	r.Time, data = readTime(data[timeSize:]), data[2*timeSize:]
	for _, text := range r.texts() {
		length, size := binary.Uvarint(data)
		if size <= 0 || length > uint64(len(data)-size) {
			return nil, errDamaged
		}
		*text, data = string(data[size:size+int(length)]), data[size+int(length):]
	}
	if r.Data = r.Type.NewData(); r.Data == nil {
		r.value = bytes.Clone(data)
		return r, nil
	}
	return r, proto.Unmarshal(data, r.Data)
}

// hasType reports whether an encoded record has a type.
func hasType(data []byte, t event.Type) bool {
	return len(data) > 2*timeSize+len(t) && string(data[2*timeSize+1:][:len(t)]) == string(t)
}

func (r *record) kv() kvrecord.Record {
	return kvrecord.Record{Key: r.ID, Value: r.value, Revision: r.seq, Time: r.stored}
}

// valueOf decodes the record of a bucket. It returns nil if there is none, or if it is damaged or of a later format.
func valueOf[T any](r *record) *T {
	if r == nil {
		return nil
	}
	value := new(T)
	if ok, _ := r.kv().Decode(value); !ok {
		return nil
	}
	return value
}
