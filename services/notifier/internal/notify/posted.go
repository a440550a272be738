package notify

import (
	"fmt"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// Posted is a message that shows findings, as it was last stored.
type Posted struct {
	Destination string
	// Keys are those of the findings' deliveries, in the order in which they were added.
	Keys []string
	// Digest says that the message is a page of a digest.
	Digest bool
}

// Posted returns the message that a channel's Post returned a Ref for.
func (s *Shared) Posted(ref send.Ref) (Posted, bool) {
	value, _ := s.posted.Load(refKey(ref))
	posted, found := value.(Posted)
	return posted, found
}

// remember makes a message known to Posted.
func (s *Shared) remember(m *message) {
	if m.Ref == nil || m.Kind == reply || m.Kind == summary {
		return
	}
	posted := Posted{Destination: m.Destination, Digest: m.Kind != single}
	for _, e := range m.Entries {
		posted.Keys = append(posted.Keys, e.Key)
	}
	s.posted.Store(refKey(m.Ref), posted)
}

func (s *Shared) forget(m *message) { s.posted.Delete(refKey(m.Ref)) }

// refKey relies on package fmt, which sorts the keys of a map.
func refKey(ref send.Ref) string { return fmt.Sprintf("%q", ref) }
