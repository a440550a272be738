package bus

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
)

func TestOnlyALeaderWithAQuorumIsBelieved(t *testing.T) {
	const recently, longAgo, never = time.Second, 9 * time.Second, time.Duration(0)
	for name, tt := range map[string]struct {
		leader string
		peers  []time.Duration
		want   bool
	}{
		"a single server":          {"a", nil, true},
		"three nodes":              {"a", []time.Duration{recently, recently}, true},
		"one is down":              {"a", []time.Duration{longAgo, recently}, true},
		"the leader is cut off":    {"a", []time.Duration{longAgo, longAgo}, false},
		"it has only just started": {"a", []time.Duration{never, never}, false},
		"a replica answers":        {"", []time.Duration{recently, recently}, false},
		"two of five are together": {"a", []time.Duration{recently, longAgo, longAgo, longAgo}, false},
	} {
		info := &jetstream.StreamInfo{Cluster: &jetstream.ClusterInfo{Leader: tt.leader}}
		info.Config.Replicas = len(tt.peers) + 1
		for _, active := range tt.peers {
			info.Cluster.Replicas = append(info.Cluster.Replicas, &jetstream.PeerInfo{Active: active})
		}
		assert.Equal(t, tt.want, hasQuorum(info), name)
	}
}
