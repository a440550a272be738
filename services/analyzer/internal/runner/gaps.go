package runner

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
)

// maxMessagesPerBlock is how many of the smallest events fit in one of the 8 MB files of a stream.
const maxMessagesPerBlock = 20_000

// gapDetector notices activity that was lost before it was read, which JetStream skips silently. It reports each loss
// by publishing a gap event to the activity stream.
type gapDetector struct {
	bus       *bus.Bus
	partition string
	// unchecked is the first jump that has not been checked against the stream.
	unchecked *jump
	lastCheck time.Time
	// missing holds the sequences that are absent from the middle of the stream, in order. syncsleuth deletes none.
	missing []uint64
}

// jump is two messages that were read one after the other, and whose sequences are not consecutive.
type jump struct{ from, to position }

// checkStep reports a gap if messages between two that were read are damaged or have expired.
func (g *gapDetector) checkStep(ctx context.Context, from position, next bus.Stored) (damaged bool, err error) {
	to := position{next.Sequence, next.Time}
	i, _ := slices.BinarySearch(g.missing, from.Sequence+1)
	if next.AfterDamage || i < len(g.missing) && g.missing[i] < to.Sequence {
		g.unchecked = nil
		return true, g.reportDamage(ctx, from, to)
	}
	return g.checkJump(ctx, from, to)
}

// checkJump asks the server at most once a second, since most jumps are only other partitions' messages.
func (g *gapDetector) checkJump(ctx context.Context, from, to position) (damaged bool, err error) {
	if g.unchecked == nil && to.Sequence > from.Sequence+1 {
		g.unchecked = &jump{from, to}
	}
	if g.unchecked == nil || time.Since(g.lastCheck) < time.Second {
		return false, nil
	}
	from, to = g.unchecked.from, g.unchecked.to
	var expired bool
	err = g.withStream(ctx, func(ctx context.Context, stream jetstream.Stream) error {
		expired = stream.CachedInfo().State.FirstSeq > from.Sequence+1
		if expired || from.Sequence == 0 {
			return nil
		}
		// The leader has a message of this partition there if the consumer reads a replica that is damaged.
		skipped, err := stream.GetMsg(ctx, from.Sequence+1)
		if damaged = errors.Is(err, jetstream.ErrMsgNotFound); damaged {
			return nil
		}
		prefix := strings.TrimSuffix(event.Filter(event.ActivityStream, g.partition), ">")
		damaged = err == nil && strings.HasPrefix(skipped.Subject, prefix)
		return err
	})
	g.unchecked, g.lastCheck = nil, time.Now()
	switch {
	case err != nil:
		return false, err
	case damaged:
		return true, g.reportDamage(ctx, from, to)
	case expired:
		const reason = "they left the stream " + event.ActivityStream + " before the analyzer had read them"
		return false, g.report(ctx, from, to.Stored, v1.GapCause_GAP_CAUSE_UNSPECIFIED, reason)
	}
	return false, nil
}

func (g *gapDetector) reportDamage(ctx context.Context, from, to position) error {
	const reason = "a part of the stream " + event.ActivityStream + " is damaged or was deleted"
	return g.report(ctx, from, to.Stored, v1.GapCause_GAP_CAUSE_STREAM_DAMAGED, reason)
}

// checkStream finds the holes that lie ahead, and then calls checkHistory. It is called before each new consumer, and
// so after each restart of NATS.
func (g *gapDetector) checkStream(ctx context.Context, at position) error {
	var state jetstream.StreamState
	err := g.withStream(ctx, func(ctx context.Context, stream jetstream.Stream) (err error) {
		info := stream.CachedInfo()
		if info.State.NumDeleted > 0 {
			if info, err = stream.Info(ctx, jetstream.WithDeletedDetails(true)); err != nil {
				return err
			}
		}
		state = info.State
		return nil
	})
	if err != nil {
		return err
	}
	unreadable, err := g.findUnreadable(ctx, at, state)
	if err != nil {
		return err
	}
	g.missing = slices.Sorted(slices.Values(append(state.Deleted, unreadable...)))
	return g.checkHistory(ctx, at)
}

// findUnreadable returns the last sequence of each damaged part of the stream's last block, which alone is not
// compressed. Only a reader of all partitions can tell those from other partitions' messages.
func (g *gapDetector) findUnreadable(ctx context.Context, at position, state jetstream.StreamState) (
	found []uint64, err error,
) {
	after := max(at.Sequence, state.LastSeq-min(state.LastSeq, maxMessagesPerBlock))
	if after >= state.LastSeq {
		return nil, nil
	}
	from := bus.Position{Stream: event.ActivityStream, After: after, HeadersOnly: true}
	err = g.bus.Scan(ctx, from, bus.StopWhenCaughtUp, func(msg bus.Stored) error {
		if msg.AfterDamage {
			found = append(found, msg.Sequence-1)
		}
		if msg.Sequence >= state.LastSeq {
			return bus.ErrStop
		}
		return nil
	})
	return found, err
}

// checkHistory reports a gap, and returns errRewound, if the stream ends before at or has another message there.
func (g *gapDetector) checkHistory(ctx context.Context, at position) error {
	if at.Sequence == 0 {
		return nil
	}
	var rewound bool
	err := g.withStream(ctx, func(ctx context.Context, stream jetstream.Stream) error {
		rewound = stream.CachedInfo().State.LastSeq < at.Sequence
		if rewound || at.Stored.IsZero() {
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
	g.unchecked = nil
	const reason = "NATS lost part of the stream " + event.ActivityStream
	if err := g.report(ctx, at, time.Now(), v1.GapCause_GAP_CAUSE_UNSPECIFIED, reason); err != nil {
		return err
	}
	return errRewound
}

// withStream calls use with the activity stream, and retries until that succeeds. It recreates a missing stream.
func (g *gapDetector) withStream(ctx context.Context, use func(context.Context, jetstream.Stream) error) error {
	return g.bus.Retry(ctx, "inspect the stream "+event.ActivityStream, func(ctx context.Context) error {
		stream, err := g.bus.Stream(ctx, event.ActivityStream)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return errors.Join(err, g.bus.EnsureStream(ctx, event.ActivityStream))
		}
		if err != nil {
			return err
		}
		return use(ctx, stream)
	})
}

func (g *gapDetector) report(ctx context.Context, from position, to time.Time, cause v1.GapCause, reason string) error {
	gap := &v1.Gap{From: timestamppb.New(to), To: timestamppb.New(to), Reason: reason, Cause: cause}
	if !from.Stored.IsZero() {
		gap.From = timestamppb.New(from.Stored)
	}
	slog.Warn("changes were lost because "+reason, "partition", g.partition, "after", from.Sequence)
	return g.bus.Publish(ctx, event.Event{
		ID:        event.Hash("gap", strconv.FormatUint(from.Sequence, 10), strconv.FormatInt(from.Stored.UnixNano(), 10)),
		Type:      event.SourceInterrupted,
		Time:      time.Now(),
		Partition: g.partition,
		Data:      gap,
	})
}

// reportLostCheckpoint publishes a gap for state that the stored activity may not bring back. key tells one loss from
// the next.
func (p *partition) reportLostCheckpoint(ctx context.Context, key string) error {
	now := timestamppb.Now()
	return p.Bus.Publish(ctx, event.Event{
		ID:        event.Hash("lost checkpoint", key),
		Type:      event.SourceInterrupted,
		Time:      now.AsTime(),
		Partition: p.name,
		Data: &v1.Gap{
			From: now, To: now, Cause: v1.GapCause_GAP_CAUSE_CHECKPOINT_LOST, Reason: "its checkpoint is damaged or missing",
		},
	})
}
