package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/watcher/observe"
)

// maxPresent keeps the closing marker below the 1 MiB that NATS takes by default.
const maxPresent = 80_000

type objectName struct{ namespace, name string }

// snapshot lists the target between two markers, and moves the cursor to the list's version.
func (w *watch) snapshot(ctx context.Context) error {
	s, known, at := w.source, w.need == listKnown, w.cursor
	if w.need == listNow {
		at = ""
	}
	marked := w.target.Whole()
	listed := map[string]objectName{}
	version := ""
	err := s.Client.List(ctx, w.target, at, func(page Page) error {
		if version == "" {
			version = page.Version
			s.locked(func() {
				// What this watch has in the backlog is older than the list.
				s.flushBacklog()
				if marked {
					s.handle(&observe.Input{Type: observe.ListStarted, Known: known, Marker: w.marker(version)})
				}
			})
		}
		for _, in := range page.Objects {
			in.Known = known
			listed[in.Meta.UID] = objectName{in.Meta.Namespace, in.Meta.Name}
			s.Feed(in)
		}
		if s.Pace != nil && len(page.Objects) == pageSize {
			s.Pace(ctx)
		}
		return ctx.Err()
	})
	if err != nil {
		s.locked(func() { maps.Copy(w.present, listed) })
		return err
	}
	s.locked(func() {
		for _, uid := range slices.Sorted(maps.Keys(w.present)) {
			if _, ok := listed[uid]; !ok {
				w.vanish(uid, version)
			}
		}
		if marked {
			s.handle(&observe.Input{Type: observe.ListFinished, Known: known, Marker: withPresence(w.marker(version), listed)})
		}
		if w.need == listNow {
			w.current, w.behind = time.Now(), time.Time{}
		}
		w.present, w.version, w.settled = listed, version, true
	})
	w.need, w.cursor = listNothing, version
	return nil
}

func (w *watch) marker(version string) *v1.Snapshot {
	return &v1.Snapshot{Group: w.target.Group, Kind: w.target.Kind.Kind, Namespace: w.target.Namespace, ResourceVersion: number(version)}
}

func withPresence(marker *v1.Snapshot, listed map[string]objectName) *v1.Snapshot {
	if marker.Truncated = len(listed) > maxPresent; !marker.GetTruncated() {
		for uid := range listed {
			presence := event.Presence(uid)
			marker.Present = append(marker.Present, presence[:]...)
		}
	}
	return marker
}

func (w *watch) vanish(uid, version string) {
	name := w.present[uid]
	w.source.handle(Vanished(w.target, &observe.Meta{Namespace: name.namespace, Name: name.name, UID: uid, ResourceVersion: version}))
}

// Vanished returns the input that has the translators forget an object of the target.
func Vanished(t Target, m *observe.Meta) *observe.Input {
	const format = `"metadata":{"namespace":%q,"name":%q,"uid":%q,"resourceVersion":%q}`
	return &observe.Input{
		Type: observe.Vanished,
		Raw:  t.typed(fmt.Appendf(nil, format, m.Namespace, m.Name, m.UID, m.ResourceVersion)),
		Meta: &observe.Meta{
			Group: t.Group, Kind: t.Kind.Kind, Namespace: m.Namespace, Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion,
		},
	}
}
