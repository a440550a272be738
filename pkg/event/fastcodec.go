package event

import (
	"strings"

	"github.com/syncsleuth/syncsleuth/pkg/event/internal/fastjson"
)

// This file handles an event in the one layout that every release writes, which is the CloudEvents SDK's. Any other
// event, and every error, is left to the SDK and protojson.

const (
	beforeID     = `{"specversion":"1.0","id":`
	beforeSource = `,"source":`
	beforeType   = `,"type":`
	beforeTime   = `,"datacontenttype":"application/json","time":`
	beforeData   = `,"data":`
)

func marshalFast(e Event) (encoded []byte, ok bool) {
	w := fastjson.NewWriter()
	w.Require(isTrimmed(e.ID) && isTrimmed(string(e.Type)) && !e.Time.IsZero())
	w.Raw(beforeID)
	w.Text(e.ID)
	w.Raw(beforeSource)
	w.Text(e.source())
	w.Raw(beforeType)
	w.Text(string(e.Type))
	w.Raw(beforeTime)
	w.Time(e.Time)
	w.Raw(beforeData)
	w.Message(e.Data)
	for _, extension := range e.extensions() {
		if *extension.value != "" {
			w.Raw(`,"` + extension.name + `":`)
			w.Text(*extension.value)
		}
	}
	w.Raw("}")
	return w.Close()
}

func unmarshalFast(raw []byte) (e Event, ok bool) {
	r := fastjson.NewReader(raw)
	r.Expect(beforeID)
	e.ID = r.Text()
	r.Expect(beforeSource)
	source := r.Text()
	r.Expect(beforeType)
	e.Type = Type(r.Text())
	r.Expect(beforeTime)
	e.Time = r.Time()
	r.Expect(beforeData)
	e.Data = e.Type.NewData()
	r.Require(e.Data != nil)
	if e.Data != nil {
		r.Message(e.Data)
	}
	for _, extension := range e.extensions() {
		if r.Skip(`,"` + extension.name + `":`) {
			*extension.value = r.Text()
		}
	}
	r.Expect("}")
	r.Require(isTrimmed(e.ID) && source == e.source())
	return e, r.Close()
}

// isTrimmed reports whether an attribute is one that the SDK neither changes nor refuses.
func isTrimmed(text string) bool { return text != "" && text == strings.TrimSpace(text) }
