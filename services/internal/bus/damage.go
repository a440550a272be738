package bus

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/syncsleuth/syncsleuth/services/internal/telemetry"
)

// NATS does not check a stream's messages when it starts after a clean stop. A consumer passes over a damaged message
// in silence, and stops for ever at a block that cannot be decompressed. This file has a Cursor notice both, and go on.

// stallsPerCopy is how many consumers must fail at one place, for each further replica of the stream, before a Cursor
// gives up on it. NATS puts each consumer on a replica of its choice, and another replica may be whole.
const stallsPerCopy = 5

var damagedMessages = promauto.With(telemetry.Registry).NewCounter(prometheus.CounterOpts{
	Name: "syncsleuth_bus_damaged_messages_total",
	Help: "Messages that were skipped because NATS cannot read them from its disk.",
})

// checkJump is called when a message comes after a later sequence than was due. In an event stream that is read whole,
// only expiry explains that. An error has the Cursor try another consumer.
func (c *Cursor) checkJump(ctx context.Context, sequence uint64) error {
	if _, ours := streams[c.position.Stream]; !ours || c.position.Filter != "" || c.position.After == 0 {
		return nil
	}
	stream, err := c.bus.Stream(ctx, c.position.Stream)
	if err != nil {
		return err
	}
	from := max(c.next, stream.CachedInfo().State.FirstSeq)
	if from >= sequence {
		return nil
	}
	if c.stalls++; c.mayBeWholeElsewhere(stream.CachedInfo()) {
		return errLost
	}
	c.recordDamage(ctx, from, sequence-1)
	return nil
}

func (c *Cursor) mayBeWholeElsewhere(info *jetstream.StreamInfo) bool {
	return c.stalls <= stallsPerCopy*(info.Config.Replicas-1)
}

func (c *Cursor) recordDamage(ctx context.Context, from, to uint64) {
	damagedMessages.Add(float64(to - from + 1))
	slog.ErrorContext(ctx, "skipped messages that NATS cannot read; check its disk", "stream", c.position.Stream,
		"from", from, "to", to)
	c.position.After, c.stalls, c.afterDamage = to, 0, true
}

// skipDamage is called when a pending message did not come. It moves the position only if the stream's leader answers
// that it cannot load a message which it should have, so a slow or absent server never causes a skip.
func (c *Cursor) skipDamage(ctx context.Context) error {
	stream, err := c.bus.Stream(ctx, c.position.Stream)
	if err != nil {
		return err
	}
	info := stream.CachedInfo()
	from, last := max(c.next, info.State.FirstSeq), info.State.LastSeq
	if from > last || c.mayBeWholeElsewhere(info) {
		return nil
	}
	if wanted, err := loadNext(ctx, stream, from, c.position.Filter); wanted != nil || err != nil {
		return err
	}
	// The messages before the damage are on other subjects.
	for ; from <= last; from++ {
		msg, err := loadNext(ctx, stream, from, "")
		if err != nil {
			return err
		}
		if msg == nil {
			break
		}
		from = msg.Sequence
	}
	if from > last {
		return nil
	}
	to, err := endOfDamage(ctx, stream, from, last)
	if err != nil {
		return err
	}
	c.recordDamage(ctx, from, to)
	return nil
}

// endOfDamage returns the last of the unreadable messages that begin at a sequence. It doubles its steps and then
// bisects, because the server reads the whole damaged block again for each request.
func endOfDamage(ctx context.Context, stream jetstream.Stream, bad, last uint64) (uint64, error) {
	good := last + 1
	for step := uint64(1); bad+1 < good; {
		step = min(step, (good-bad)/2)
		msg, err := loadNext(ctx, stream, bad+step, "")
		if err != nil {
			return 0, err
		}
		if msg != nil {
			good = bad + step
		} else {
			bad, step = bad+step, 2*step
		}
	}
	return bad, nil
}

// loadNext returns the first message from a sequence on that matches a filter, or nil if the server cannot load one.
func loadNext(ctx context.Context, stream jetstream.Stream, from uint64, filter string) (
	*jetstream.RawStreamMsg, error,
) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	msg, err := stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(cmp.Or(filter, ">")))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return msg, err
}
