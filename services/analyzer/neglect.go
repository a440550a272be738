package analyzer

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ctxtime"
)

// neglectRounds is how often a replica looks for partitions that nobody analyzes.
const neglectRounds = 30

// warnOfNeglect tells of a watcher whose partition no analyzer lists. Nothing else would: its findings are simply
// never made.
func (r *replica) warnOfNeglect(ctx context.Context) {
	partitionsNeglected.WithLabelValues()
	for ctxtime.Sleep(ctx, neglectRounds*r.Intervals.Round) {
		stream, err := r.Bus.JS.Stream(ctx, event.ActivityStream)
		if err != nil {
			continue
		}
		heartbeats := "syncsleuth.activity.*.*." + event.SourceReported.Short()
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(heartbeats))
		if err != nil {
			continue
		}
		neglected := map[string]bool{}
		for subject := range info.State.Subjects {
			token := strings.Split(subject, ".")[2]
			if _, err := r.stores.partitions.Get(ctx, token); errors.Is(err, jetstream.ErrKeyNotFound) && !neglected[token] {
				neglected[token] = true
				slog.Warn("a watcher publishes to a partition that no analyzer lists: add it to analyzer.partitions", "partition", token)
			}
		}
		partitionsNeglected.WithLabelValues().Set(float64(len(neglected)))
	}
}
