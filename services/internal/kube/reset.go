package kube

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
)

// This file detects a reset: the cluster was rebuilt, or its etcd restored from a backup. The resourceVersions from
// before a reset then mean nothing, but the API server does not say so.

var (
	errClusterReset = errors.New("the cluster was rebuilt, or its etcd restored")
	// errStopListing ends a list after its first page.
	errStopListing = errors.New("one page is enough")
)

// validateCursor returns an error for which IsExpired is true if the cursor dates from before a reset.
func (r *reflector) validateCursor(ctx context.Context) error {
	if r.justListed || r.nextList == listLatest {
		return nil
	}
	err := r.source.Client.checkVersionReached(ctx, r.target, r.cursor)
	if err == nil && r.interrupted && r.nextList == noList && r.target.Unfiltered() {
		err = r.checkObjectsAtCursor(ctx)
	}
	if err == nil {
		r.interrupted = false
	}
	return err
}

// checkVersionReached returns errClusterReset if the cluster's resourceVersion is below the given one. The API server
// would accept a watch from there, and then send nothing until the cluster had caught up.
func (c *Client) checkVersionReached(ctx context.Context, t Target, version string) error {
	// With a selector, the API server might read the whole kind to find one object. A name stays, as RBAC may require it.
	t.Labels, t.MetadataOnly = "", true
	if !t.SelectsName() {
		t.Fields = ""
	}
	err := c.listPages(ctx, t, "", 1, func(page rawPage) error {
		if parseVersion(page.Metadata.ResourceVersion) < parseVersion(version) {
			return errClusterReset
		}
		return errStopListing
	})
	if errors.Is(err, errStopListing) {
		return nil
	}
	return err
}

// digest is an order-independent hash of a set of objects and their resourceVersions.
//
// It is compared only for unfiltered targets, which leaves out Events. Many Events expire at one resourceVersion, and a
// watch may have delivered only some of those deletions.
type digest uint64

// toggle adds an object version to the set, or removes it if it is in the set.
func (d *digest) toggle(uid, version string) {
	hash := event.Presence(uid + "/" + version)
	*d ^= digest(binary.BigEndian.Uint64(hash[:]))
}

// checkObjectsAtCursor returns errClusterReset if the objects at the cursor differ from those that the reflector saw.
// The cluster has then been restored, and has since reached that resourceVersion a second time.
func (r *reflector) checkObjectsAtCursor(ctx context.Context) error {
	target := r.target
	target.MetadataOnly = true
	var listed, known digest
	r.source.locked(func() {
		r.source.flushBacklog()
		known = r.digest
	})
	err := r.source.Client.List(ctx, target, r.cursor, func(page Page) error {
		if page.Version != r.cursor {
			return errStopListing
		}
		for _, in := range page.Objects {
			listed.toggle(in.Meta.UID, in.Meta.ResourceVersion)
		}
		return nil
	})
	switch {
	case err == nil && listed != known:
		return errClusterReset
	case IsExpired(err) || errors.Is(err, errStopListing):
		// The objects cannot be compared. The watch itself will show whether the cursor is still usable.
		return nil
	}
	return err
}

// reportReset sends a gap and makes every reflector list again, unless another one has already reported this reset.
// The gap is sent at once, ahead of the lists, because it gives their events new ids. The caller holds the source's
// mutex.
func (r *reflector) reportReset() {
	s := r.source
	if r.resetsSeen != s.resets {
		return
	}
	s.resets++
	gapsTotal.Inc()
	slog.Warn(errClusterReset.Error() + ", listing the objects again")
	s.flushBacklog()
	s.handle(&observe.Input{Type: observe.Gap, Marker: &v1.Gap{
		From:   observe.Timestamp(r.upToDateAt),
		To:     observe.Timestamp(s.time()),
		Reason: errClusterReset.Error(),
		Cause:  v1.GapCause_GAP_CAUSE_CLUSTER_RESET,
	}})
	// A pending gap comes from watches that expired a moment ago, because of this same reset.
	s.pendingGap = nil
	s.Resync()
}

// missedReset reports whether a reset was reported after this reflector last listed the latest objects.
func (r *reflector) missedReset() bool {
	r.source.mu.Lock()
	defer r.source.mu.Unlock()
	return r.resetsSeen != r.source.resets
}
