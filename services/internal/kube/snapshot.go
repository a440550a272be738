package kube

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
)

// maxSnapshotUIDs keeps the ListFinished event below 1 MiB, the default max_payload of NATS.
const maxSnapshotUIDs = 80_000

// snapshot is a reflector's list while it is in progress. The objects of an unfiltered target are handled between a
// ListStarted and a ListFinished input, from which the analyzer learns which objects no longer exist.
type snapshot struct {
	*reflector
	// requestedVersion is empty for a list of the latest objects.
	requestedVersion string
	requestedAt      time.Time
	// version is the list's resourceVersion. It is empty until the first page arrives.
	version      string
	listed       knownObjects
	listedDigest digest
}

// list makes the list that is due, and moves the cursor to its resourceVersion.
func (r *reflector) list(ctx context.Context) error {
	s := &snapshot{reflector: r, listed: knownObjects{}}
	if r.nextList != listLatest {
		s.requestedVersion = r.cursor
	}
	var resets int
	r.source.locked(func() {
		resets = r.resetsSeen
		if s.requestedVersion == "" {
			resets = r.source.resets
			r.cancelResync()
		}
	})
	s.requestedAt = r.source.time()
	err := r.source.Client.List(ctx, r.target, s.requestedVersion, func(page Page) error {
		s.handlePage(page)
		if r.source.Throttle != nil && len(page.Objects) == pageSize {
			r.source.Throttle(ctx)
		}
		return ctx.Err()
	})
	if err == nil && s.contradictsHeartbeat() {
		err = errClusterReset
	}
	if err != nil {
		// The next list must still find out if one of the objects handled so far has vanished.
		r.source.locked(func() { maps.Copy(r.objects, s.listed) })
		return err
	}
	r.source.locked(func() {
		s.finish()
		r.resetsSeen = resets
	})
	r.nextList, r.cursor = noList, s.version
	r.justListed, r.interrupted = true, false
	return nil
}

// cancelResync drops a pending request for a resync, which the list that is starting satisfies.
func (r *reflector) cancelResync() {
	select {
	case <-r.resync:
	default:
	}
}

func (s *snapshot) afterRestart() bool { return s.nextList == listAfterRestart }

func (s *snapshot) handlePage(page Page) {
	if s.version == "" {
		s.version = page.Version
		s.source.locked(func() {
			// This reflector's changes in the backlog are older than the list, so they go first.
			s.source.flushBacklog()
			if s.target.Unfiltered() {
				s.source.handle(&observe.Input{Type: observe.ListStarted, Known: s.afterRestart(), Marker: s.describe()})
			}
		})
	}
	for _, in := range page.Objects {
		m := in.Meta
		in.Known = s.afterRestart()
		s.listed.add(m)
		s.listedDigest.toggle(m.UID, m.ResourceVersion)
		s.source.locked(func() {
			// A restore of etcd can bump the cluster's resourceVersion, but each object goes back to that of the backup.
			last, _ := s.objects.version(m.UID)
			wentBack := m.Version() < parseVersion(last)
			if wentBack && s.requestedVersion == "" {
				s.reportReset()
			}
			s.source.handle(in)
		})
	}
}

// contradictsHeartbeat reports whether the objects at the resumed resourceVersion differ from those that the earlier
// process saw at that same version. Only a restore of etcd explains that.
func (s *snapshot) contradictsHeartbeat() bool {
	sameVersion := s.afterRestart() && s.version == s.requestedVersion
	return sameVersion && s.target.Unfiltered() && s.digest != 0 && s.listedDigest != s.digest
}

// finish reports the objects that the list lacks, and replaces the reflector's objects. The caller holds the source's
// mutex.
func (s *snapshot) finish() {
	vanished := s.objects.missingFrom(s.listed)
	slices.SortFunc(vanished, func(a, b *observe.Meta) int { return cmp.Compare(a.UID, b.UID) })
	for _, m := range vanished {
		m.ResourceVersion = s.version
		s.source.handle(Vanished(s.target, m))
	}
	if s.target.Unfiltered() {
		s.source.handle(&observe.Input{Type: observe.ListFinished, Known: s.afterRestart(), Marker: s.describeWithUIDs()})
	}
	if s.nextList == listLatest {
		s.upToDateAt, s.staleSince = s.source.time(), time.Time{}
	}
	s.objects, s.handledVersion, s.digest = s.listed, s.version, s.listedDigest
	s.initialListDone = true
}

func (s *snapshot) describe() *v1.Snapshot {
	return &v1.Snapshot{
		Group:           s.target.Group,
		Kind:            s.target.Kind.Kind,
		Namespace:       s.target.Namespace,
		ResourceVersion: parseVersion(s.version),
		Exact:           s.requestedVersion != "",
		RequestedAt:     observe.Timestamp(s.requestedAt),
	}
}

// describeWithUIDs adds a hash of each listed object's UID, unless there are too many.
func (s *snapshot) describeWithUIDs() *v1.Snapshot {
	described := s.describe()
	if len(s.listed) > maxSnapshotUIDs {
		described.Truncated = true
		return described
	}
	for hash := range s.listed {
		described.Present = append(described.Present, hash[:]...)
	}
	return described
}
