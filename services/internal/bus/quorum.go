package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// electionTimeout is the least time for which NATS's nodes go without their leader before they elect another.
const electionTimeout = 4 * time.Second

var errNoQuorum = errors.New("the stream has no leader that most of its replicas follow")

// Stream looks up a stream, and fails if the state in the answer may be out of date. Any replica answers for a stream
// that has no leader, and a leader that is cut off goes on answering. Either would seem to have lost messages.
func (b *Bus) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := b.JS.Stream(ctx, name)
	if err == nil && !hasQuorum(stream.CachedInfo()) {
		return nil, errNoQuorum
	}
	return stream, err
}

// hasQuorum reports whether an answer comes from a leader that cannot have been replaced yet.
func hasQuorum(info *jetstream.StreamInfo) bool {
	if info.Config.Replicas <= 1 || info.Cluster == nil {
		return true
	}
	votes := 1
	for _, peer := range info.Cluster.Replicas {
		// Active is zero for a peer that was never heard from.
		if peer.Active > 0 && peer.Active < electionTimeout {
			votes++
		}
	}
	return info.Cluster.Leader != "" && votes > info.Config.Replicas/2
}
