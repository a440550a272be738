package world

import (
	"maps"
	"slices"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

const (
	// TickInterval is how often the runner publishes a tick.
	TickInterval = 5 * time.Second
	// silentTicks is how many ticks a source may miss. Silence is counted in ticks, not read off a clock, so that an
	// outage of NATS or of the analyzer, which stops the ticks too, makes no watcher look silent.
	silentTicks = 12
	// watcherTicks is how many ticks a replica's report stands for, when others go on reporting.
	watcherTicks = 3
	maxGaps      = 20
)

// Cluster is a source of activity: one cluster, with all replicas of its watcher.
type Cluster struct {
	Name string
	// Time is how far its clock has got.
	Time time.Time
	// Missed counts the ticks since it was last heard.
	Missed int
	// Starting is true during its first snapshot, when the model is not whole. Started is true ever after.
	Starting, Started bool
	// Watchers holds the last report of each replica.
	Watchers map[string]*Watcher
	// Heartbeat is the last one from any replica.
	Heartbeat Fact
	Gaps      []*Gap
	// Duplicates lists the kinds that its /openapi/v2 defines twice, as first shown by Schema.
	Duplicates []*v1.DuplicateKind
	Schema     Fact
}

// Watcher is one replica's last report.
type Watcher struct {
	// Troubled lists its watches that are forbidden or failing.
	Troubled []*v1.Watch
	Missed   int
}

// Gap is a span in which a cluster's changes may have been lost.
type Gap struct {
	*v1.Gap
	Fact Fact
}

// Silent reports whether the cluster has stopped sending.
func (c *Cluster) Silent() bool { return c.Missed >= silentTicks }

// Troubled lists the watches that no replica can keep up.
func (c *Cluster) Troubled() []*v1.Watch {
	var troubled []*v1.Watch
	for i, id := range sortedKeys(c.Watchers) {
		own := c.Watchers[id].Troubled
		if i == 0 {
			troubled = slices.Clone(own)
			continue
		}
		troubled = slices.DeleteFunc(troubled, func(a *v1.Watch) bool {
			return !slices.ContainsFunc(own, func(b *v1.Watch) bool { return sameWatch(a, b) })
		})
	}
	return troubled
}

func sameWatch(a, b *v1.Watch) bool {
	return a.GetGroup() == b.GetGroup() && a.GetKind() == b.GetKind() && a.GetNamespace() == b.GetNamespace() &&
		a.GetState() == b.GetState()
}

// Hear notes that a cluster's clock has reached a time, and returns the time that all live sources have now reached.
func (w *World) Hear(name string, at time.Time) time.Time {
	c := w.cluster(name)
	wasLast := !c.Time.After(w.Now)
	if c.Silent() {
		w.touch(KindCluster.Subject(name))
	}
	c.Time, c.Missed = Later(c.Time, at), 0
	if !wasLast {
		return w.Now
	}
	return w.watermark()
}

// Tick notes that TickInterval has passed, and returns the time that all sources that are still live have reached.
func (w *World) Tick(at time.Time) time.Time {
	w.Ticked = Later(w.Ticked, at)
	for _, name := range sortedKeys(w.Clusters) {
		c := w.Clusters[name]
		if c.Missed++; c.Missed == silentTicks {
			w.touch(KindCluster.Subject(name))
		}
		for _, watcher := range c.Watchers {
			watcher.Missed++
		}
	}
	return w.watermark()
}

// ClusterNames lists the sources, sorted.
func (w *World) ClusterNames() []string { return sortedKeys(w.Clusters) }

func (w *World) watermark() time.Time {
	var lowest time.Time
	for _, c := range w.Clusters {
		if !c.Silent() && !c.Time.IsZero() && (lowest.IsZero() || c.Time.Before(lowest)) {
			lowest = c.Time
		}
	}
	return Later(w.Now, lowest)
}

func (w *World) cluster(name string) *Cluster {
	c := w.Clusters[name]
	if c == nil {
		c = &Cluster{Name: name, Watchers: map[string]*Watcher{}}
		w.Clusters[name] = c
	}
	return c
}

func (w *World) applyHeartbeat(name string, beat *v1.Heartbeat, fact Fact) {
	c := w.cluster(name)
	before := c.Troubled()
	troubled := slices.DeleteFunc(slices.Clone(beat.GetWatches()), func(watch *v1.Watch) bool {
		return watch.GetState() != v1.WatchState_WATCH_STATE_FORBIDDEN && watch.GetState() != v1.WatchState_WATCH_STATE_FAILING
	})
	maps.DeleteFunc(c.Watchers, func(_ string, other *Watcher) bool { return other.Missed >= watcherTicks })
	c.Watchers[beat.GetWatcher()] = &Watcher{Troubled: troubled}
	c.Heartbeat = fact
	if !slices.EqualFunc(before, c.Troubled(), sameWatch) {
		w.touch(KindCluster.Subject(name))
	}
	if beat.GetSynced() {
		w.started(c)
	}
}

// Complete declares every cluster's first snapshot whole, as it is at the end of the input.
func (w *World) Complete() {
	for _, name := range sortedKeys(w.Clusters) {
		w.started(w.Clusters[name])
	}
}

func (w *World) started(c *Cluster) {
	if c.Starting {
		w.touchAll()
	}
	c.Starting, c.Started = false, true
}

func (w *World) applyGap(name string, gap *v1.Gap, fact Fact) {
	c := w.cluster(name)
	if !slices.ContainsFunc(c.Gaps, func(known *Gap) bool { return known.Fact.ID == fact.ID }) {
		c.Gaps = appendBounded(c.Gaps, &Gap{Gap: gap, Fact: fact}, maxGaps)
		w.touch(KindCluster.Subject(name))
	}
}

func (w *World) applySchema(name string, schema *v1.Schema, fact Fact) {
	c := w.cluster(name)
	if c.Schema.ID == "" || !equalLists(c.Duplicates, schema.GetDuplicates()) {
		c.Duplicates, c.Schema = schema.GetDuplicates(), fact
		w.touch(KindCluster.Subject(name))
	}
}
