package redact

import (
	"reflect"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

// EventData returns the data of an event with all its text clean. That is the data itself if nothing had to change, and
// else a copy. Every string passes through Field unless cleanerOf makes an exception, so a new field is safe from the
// start.
func EventData[M proto.Message](data M) M {
	if !clean(reflect.ValueOf(data), Field, false) {
		return data
	}
	data = proto.CloneOf(data)
	clean(reflect.ValueOf(data), Field, true)
	return data
}

// clean reports whether any text in a value is not clean, and replaces it if told to. Every event passes here, and
// package reflect is several times as fast at this as protoreflect.
func clean(value reflect.Value, cleaner func(string) string, write bool) (dirty bool) {
	switch value.Kind() {
	case reflect.String:
		text := cleaner(value.String())
		dirty = text != value.String()
		if dirty && write {
			value.SetString(text)
		}
	case reflect.Pointer, reflect.Interface:
		return clean(value.Elem(), cleaner, write)
	case reflect.Slice:
		for i := 0; i < value.Len() && value.Type().Elem().Kind() != reflect.Uint8; i++ {
			dirty = clean(value.Index(i), cleaner, write) || dirty
		}
	case reflect.Map:
		item := reflect.New(value.Type().Elem()).Elem()
		for entries := value.MapRange(); entries.Next(); {
			item.SetIterValue(entries)
			changed := clean(item, cleaner, write)
			if changed && write {
				value.SetMapIndex(entries.Key(), item)
			}
			dirty = dirty || changed
		}
	case reflect.Struct:
		message := value.Addr().Interface()
		for i := range value.NumField() {
			field := value.Field(i)
			if !field.CanSet() || !mayHoldText(field) {
				continue
			}
			if cleaner := cleanerOf(message, field.Addr().Interface()); cleaner != nil {
				dirty = clean(field, cleaner, write) || dirty
			}
		}
	}
	return dirty
}

func mayHoldText(field reflect.Value) bool {
	switch field.Kind() {
	case reflect.String, reflect.Slice, reflect.Map:
		return field.Len() > 0
	case reflect.Pointer, reflect.Interface:
		return !field.IsNil() && field.Type() != reflect.TypeFor[*timestamppb.Timestamp]()
	}
	return false
}

// cleanerOf returns what cleans the field at an address in a message, or nil if it stays as it is.
func cleanerOf(message, field any) func(string) string {
	switch m := message.(type) {
	case *timestamppb.Timestamp, *v1.FieldPath, *v1.Settings, *v1.Fix:
		return nil
	case *v1.Finding:
		if field == &m.Summary || field == &m.ResolutionReason || field == &m.Evidence && !quotesErrors[m.GetRule()] {
			// These are syncsleuth's own words.
			return nil
		}
	case *v1.Evidence:
		return exceptOrField(field == &m.Text, cleanEvidence)
	case *v1.Watch:
		return exceptOrField(field == &m.Selector, nil)
	case *v1.RunOutput:
		// The value is redacted part by part, so that it is still JSON.
		return exceptOrField(field == &m.Value, nil)
	case *v1.FieldDiff:
		switch field {
		case &m.LiveHash:
			return hashCleaner(m.GetLive())
		case &m.DesiredHash:
			return hashCleaner(m.GetDesired())
		}
		return exceptOrField(field == &m.Live || field == &m.Desired, Text)
	case *v1.ResourceResult:
		if field == &m.Message {
			return func(text string) string {
				return Message(PodResult(m.GetKind(), m.GetStatus(), m.GetHookPhase(), text))
			}
		}
	case *v1.LogLine:
		return exceptOrField(!m.GetEvent(), Text)
	case *v1.RunObservation:
		return exceptOrField(field == &m.LogTail, Text)
	case *v1.PodProblem:
		return exceptOrField(field == &m.LogLines, Text)
	case *v1.Source:
		return exceptOrField(field == &m.RepoUrl, URL)
	case *v1.Destination:
		return exceptOrField(field == &m.Server, URL)
	case *v1.SyncWindow:
		return Pattern
	case *v1.Instance:
		return exceptOrField(field == &m.Url, URL)
	case interface{ GetMessage() string }:
		// A message goes through Message even if it is one word, which Field would take for an identifier.
		text, ok := field.(*string)
		return exceptOrField(ok && *text == m.GetMessage(), Message)
	}
	return Field
}

// exceptOrField returns the cleaner if the exception applies, and otherwise Field.
func exceptOrField(exception bool, cleaner func(string) string) func(string) string {
	if exception {
		return cleaner
	}
	return Field
}

// quotesErrors lists the rules whose findings repeat a cluster's errors. The others quote only names and diffs.
var quotesErrors = setOf(`sync-failed sync-stuck run-failed run-killed applicationset-stalled argocd-degraded blind`)

// cleanEvidence cleans the error that a sentence repeats after its colon.
func cleanEvidence(text string) string {
	if sentence, repeated, ok := strings.Cut(text, ": "); ok {
		return sentence + ": " + Message(repeated)
	}
	return text
}

// hashCleaner returns a cleaner that cuts the hash of a masked value to one byte. That shows 255 changes in 256, and is
// too little to check a guess against.
func hashCleaner(value string) func(string) string {
	if !strings.Contains(Text(value), Mask) {
		return nil
	}
	return func(hash string) string { return hash[:min(len(hash), 2)] }
}

// Field is Message for a field that may hold an identifier. One word, such as a name, an image or a tracking id, stays.
func Field(text string) string {
	for i := range len(text) {
		if c := text[i]; c <= ' ' || c > '~' || c == '"' || c == '\'' || c == '{' || c == '=' || c == '(' {
			return Message(text)
		}
	}
	if strings.Contains(text, "://") {
		return Message(text)
	}
	return text
}
