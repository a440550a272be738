package query

import "time"

// Status says how far the answers of a Reader can be trusted.
type Status struct {
	// CatchingUp means that stored events are still being read. Pending is how many, and is zero short of AllProjects.
	CatchingUp bool
	Pending    uint64
	// CutOffSince is when NATS last answered. It is zero while it does.
	CutOffSince time.Time
	// RecordedUntil is set if the events are those of a recording or a scan, and says when that ended.
	RecordedUntil time.Time
	// Clusters are sorted by partition and name. Short of AllProjects, they are those that hold an Application that is
	// seen, or that one deploys to.
	Clusters []ClusterStatus
	// Analyzers has an entry for each partition of those clusters.
	Analyzers []AnalyzerStatus
	// NotifierLastHeard is when a notifier last said that it is at work. It is zero if none has.
	NotifierLastHeard time.Time
	// Streams is empty short of AllProjects.
	Streams []StreamStatus
	// Warnings has one sentence for each reason why a list may lack something. With none, an empty list is an all-clear.
	Warnings []string
}

// ClusterStatus is what a cluster's watcher last reported.
type ClusterStatus struct {
	Partition, Name string
	State           ClusterState
	// LastHeard is zero if no report is stored.
	LastHeard time.Time
	// Problems has a phrase for each watch that does not work, such as "may not read pods".
	Problems []string
}

// ClusterState says whether a cluster is being seen.
type ClusterState string

// The states of a cluster.
const (
	ClusterSeen ClusterState = "seen"
	// ClusterStarting means that its watcher is still making its first lists.
	ClusterStarting ClusterState = "starting"
	// ClusterPartlySeen means that some watch does not work.
	ClusterPartlySeen ClusterState = "partly-seen"
	// ClusterSilent means that its watcher has not reported for a minute.
	ClusterSilent ClusterState = "silent"
)

// AnalyzerStatus says whether an analyzer works on a partition.
type AnalyzerStatus struct {
	Partition string
	Working   bool
	LastHeard time.Time
}

// StreamStatus is the state of a stream in NATS.
type StreamStatus struct {
	Name            string
	Messages, Bytes uint64
	// MaxBytes is not positive if there is no limit.
	MaxBytes int64
	// Oldest is when its first message was stored.
	Oldest time.Time
}
