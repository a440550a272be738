package analyzer

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
)

// gaps notices activity that will never be read, which JetStream skips without a word, and says so in the stream.
type gaps struct {
	bus       *bus.Bus
	partition string
	// jump is the first skip in the sequences that has not been looked into.
	jump    *[2]position
	checked time.Time
}

// checkStep looks into a skip in the sequences. Other partitions' messages cause most skips, so it asks the server at
// most once a second.
func (g *gaps) checkStep(ctx context.Context, from, to position) error {
	if g.jump == nil && to.Sequence > from.Sequence+1 {
		g.jump = &[2]position{from, to}
	}
	if g.jump == nil || time.Since(g.checked) < time.Second {
		return nil
	}
	from, to = g.jump[0], g.jump[1]
	var first uint64
	if err := g.inspect(ctx, func(_ context.Context, stream jetstream.Stream) error {
		first = stream.CachedInfo().State.FirstSeq
		return nil
	}); err != nil {
		return err
	}
	g.jump, g.checked = nil, time.Now()
	if first <= from.Sequence+1 {
		return nil
	}
	return g.report(ctx, from, to.Stored, "they left the stream "+event.ActivityStream+" before the analyzer had read them")
}

// checkHistory returns errRewound, after reporting it, if the stream no longer holds the history that led to at.
func (g *gaps) checkHistory(ctx context.Context, at position) error {
	if at.Sequence == 0 {
		return nil
	}
	var rewound bool
	err := g.inspect(ctx, func(ctx context.Context, stream jetstream.Stream) error {
		if rewound = stream.CachedInfo().State.LastSeq < at.Sequence; rewound || at.Stored.IsZero() {
			return nil
		}
		msg, err := stream.GetMsg(ctx, at.Sequence)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		rewound = err == nil && !msg.Time.Equal(at.Stored)
		return err
	})
	if err != nil || !rewound {
		return err
	}
	g.jump = nil
	if err := g.report(ctx, at, time.Now(), "NATS lost part of the stream "+event.ActivityStream); err != nil {
		return err
	}
	return errRewound
}

func (g *gaps) inspect(ctx context.Context, look func(context.Context, jetstream.Stream) error) error {
	return g.bus.Retry(ctx, "inspect the stream "+event.ActivityStream, func(ctx context.Context) error {
		stream, err := g.bus.JS.Stream(ctx, event.ActivityStream)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return errors.Join(err, g.bus.EnsureStream(ctx, event.ActivityStream))
		} else if err != nil {
			return err
		}
		return look(ctx, stream)
	})
}

func (g *gaps) report(ctx context.Context, from position, to time.Time, reason string) error {
	gap := &v1.Gap{From: timestamppb.New(to), To: timestamppb.New(to), Reason: reason}
	if !from.Stored.IsZero() {
		gap.From = timestamppb.New(from.Stored)
	}
	slog.Warn("changes were lost because "+reason, "partition", g.partition, "after", from.Sequence)
	return g.bus.Publish(ctx, event.Event{
		ID:   event.Hash("gap", strconv.FormatUint(from.Sequence, 10), strconv.FormatInt(from.Stored.UnixNano(), 10)),
		Type: event.SourceInterrupted, Time: time.Now(), Partition: g.partition, Data: gap,
	})
}
