package index

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

func (r reader) Status(ctx context.Context) (query.Status, error) {
	x, v := r.x, viewer{x: r.x, access: r.access}
	status := query.Status{RecordedUntil: x.opts.RecordedUntil}
	for _, s := range x.all {
		x.addProgress(&status, s, r.access.All())
	}
	// While NATS is cut off nobody is heard, so time stands still at its last answer.
	activity, now := x.activity.snapshot(), time.Now()
	if activity.info != nil && !activity.info.TimeStamp.IsZero() {
		now = activity.info.TimeStamp
	}
	v.addClusters(&status, now)
	err := x.file.View(func(tx *bolt.Tx) error {
		if active := x.begin(tx).keyed(x.deliveries, notifierKey); active != nil {
			status.NotifierLastHeard = active.stored
		}
		return nil
	})
	status.Warnings = warnings(status, activity.caughtUp && !activity.lagging, r.access.All())
	if r.access.All() {
		status.Warnings = append(status.Warnings, x.opts.Warnings...)
	}
	return status, cmp.Or(ctx.Err(), err)
}

// notifierKey is the key of the delivery log under which a notifier says that it is at work.
const notifierKey = "active"

func (x *Index) addProgress(status *query.Status, s *source, withFigures bool) {
	p := s.snapshot()
	status.CatchingUp = status.CatchingUp || !p.caughtUp || p.lagging
	isCutOff := p.failing || !x.opts.Bus.Conn.IsConnected()
	if isCutOff && (status.CutOffSince.IsZero() || p.answered.Before(status.CutOffSince)) {
		status.CutOffSince = p.answered
	}
	if p.info == nil || !withFigures {
		return
	}
	state := p.info.State
	if !p.caughtUp || p.lagging {
		status.Pending += min(state.Msgs, state.LastSeq-min(p.reached(), state.LastSeq))
	}
	if s.bucket == "" {
		status.Streams = append(status.Streams, query.StreamStatus{
			Name: s.stream, Messages: state.Msgs, Bytes: state.Bytes, MaxBytes: p.info.Config.MaxBytes, Oldest: state.FirstTime,
		})
	}
}

// placements yields where the Applications are that are seen. The caller must hold the memory's lock.
func (v *viewer) placements() iter.Seq[placement] {
	return func(yield func(placement) bool) {
		only, narrowed := v.access.Application()
		for _, app := range v.x.memory.byName[only.Name] {
			if v.access.SeesApplication(app.project, app.key) && !yield(app.placement) {
				return
			}
		}
		for project, placements := range v.x.memory.placements {
			if narrowed || !v.access.SeesProject(project) {
				continue
			}
			for p := range placements {
				if !yield(p) {
					return
				}
			}
		}
	}
}

func (v *viewer) addClusters(status *query.Status, now time.Time) {
	x, m := v.x, v.x.memory
	m.RLock()
	defer m.RUnlock()
	clusters, partitions, destinations := map[clusterKey]bool{}, map[string]bool{}, map[clusterKey]bool{}
	for p := range v.placements() {
		clusters[p.clusterKey], destinations[clusterKey{p.partition, p.destination}] = true, true
	}
	for _, r := range m.reports {
		key := clusterKey{r.Partition, r.Cluster}
		if r.Type == event.SourceReported && (v.access.All() || destinations[key]) {
			clusters[key] = true
		}
	}
	isRecent := func(r *record) bool {
		return !x.opts.RecordedUntil.IsZero() || r != nil && now.Sub(r.stored) < x.maxSilence
	}
	for _, key := range slices.SortedFunc(maps.Keys(clusters), func(a, b clusterKey) int {
		return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.name, b.name))
	}) {
		heartbeat := m.heartbeat(key)
		status.Clusters = append(status.Clusters, v.clusterStatus(key, heartbeat, isRecent(heartbeat)))
		partitions[key.partition] = true
	}
	for _, partition := range slices.Sorted(maps.Keys(partitions)) {
		tick := m.reports[event.Event{Type: event.ClockTicked, Partition: partition}.Subject()]
		analyzer := query.AnalyzerStatus{Partition: partition, Working: isRecent(tick)}
		if tick != nil {
			analyzer.LastHeard = tick.stored
		}
		status.Analyzers = append(status.Analyzers, analyzer)
	}
}

func (v *viewer) clusterStatus(key clusterKey, heartbeat *record, isRecent bool) query.ClusterStatus {
	status := query.ClusterStatus{Partition: key.partition, Name: key.name, State: query.ClusterSeen}
	if !isRecent {
		status.State = query.ClusterSilent
	}
	if heartbeat == nil {
		return status
	}
	status.LastHeard = heartbeat.stored
	data, _ := heartbeat.Data.(*v1.Heartbeat)
	for _, w := range data.GetWatches() {
		if problem := v.problemOf(w); problem != "" && !slices.Contains(status.Problems, problem) {
			status.Problems = append(status.Problems, problem)
		}
	}
	if isRecent && len(status.Problems) > 0 {
		status.State = query.ClusterPartlySeen
	} else if isRecent && !data.GetSynced() {
		status.State = query.ClusterStarting
	}
	return status
}

// problemOf is empty for a watch that works. Its namespace and its error may be another project's.
func (v *viewer) problemOf(w *v1.Watch) string {
	resource := strings.TrimSuffix(w.GetResource()+"."+w.GetGroup(), ".")
	if w.GetNamespace() != "" && v.access.All() {
		resource += " in " + w.GetNamespace()
	}
	switch {
	case w.GetState() == v1.WatchState_WATCH_STATE_FORBIDDEN:
		return "may not read " + resource
	case w.GetState() != v1.WatchState_WATCH_STATE_FAILING:
		return ""
	case v.access.All() && w.GetError() != "":
		return "cannot watch " + resource + ": " + w.GetError()
	default:
		return "cannot watch " + resource
	}
}

// warnings says nothing of watchers and analyzers until their last reports have been read. No sentence holds a time, so
// that they change only when the state does.
func warnings(status query.Status, hasActivity, seesAll bool) (list []string) {
	if !status.CutOffSince.IsZero() {
		list = append(list, "The console is cut off from NATS, so what it shows may be out of date.")
	}
	if status.CatchingUp {
		list = append(list, "The console is still reading stored events, so what it shows may be incomplete.")
	}
	if !hasActivity {
		return list
	}
	switch {
	case len(status.Clusters) > 0 || !status.RecordedUntil.IsZero():
	case seesAll:
		list = append(list, "No watcher has reported, so no cluster is being seen.")
	default:
		list = append(list, "No Application of your projects has been seen.")
	}
	for _, cluster := range status.Clusters {
		switch who := "The watcher of cluster " + cluster.Name; cluster.State {
		case query.ClusterSilent:
			list = append(list, "Cluster "+cluster.Name+" is not being seen: its watcher has stopped reporting.")
		case query.ClusterPartlySeen:
			list = append(list, who+" "+strings.Join(cluster.Problems, "; ")+".")
		case query.ClusterStarting:
			list = append(list, who+" is still making its first lists.")
		}
	}
	for _, analyzer := range status.Analyzers {
		if !analyzer.Working {
			list = append(list, "No analyzer works on partition "+analyzer.Partition+", so no new finding appears there.")
		}
	}
	return list
}
