package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Position says where a Cursor starts: after the sequence After if that is set, else at Since, else at the beginning.
type Position struct {
	Stream string
	Filter string
	After  uint64
	Since  time.Time
	// HeadersOnly leaves the payloads out.
	HeadersOnly bool
}

// Stored is a message with its position in the stream.
type Stored struct {
	jetstream.Msg
	Sequence uint64
	// Time is when the stream stored it, by the NATS server's clock.
	Time time.Time
	// Pending is how many matching messages followed it.
	Pending uint64
	// AfterDamage is true if messages before it were skipped, because NATS cannot read them.
	AfterDamage bool
}

// ErrIdle is what Cursor.Next returns when it had to replace its consumer, which may have changed Pending. The
// caller should call Next again.
var ErrIdle = errors.New("no message yet")

const (
	// prefetch is how many messages a Cursor asks for ahead of its reader.
	prefetch = 1024
	// pullHeartbeat is how often an idle server shows that the consumer lives. Two missed ones replace it.
	pullHeartbeat = time.Second
	// overdueAfter is how long a pending message may take. It never comes if it was purged or has aged out meanwhile.
	overdueAfter = 3 * pullHeartbeat
)

// Cursor reads a stream in order, without acknowledgements, each message once. It does the job of the ordered consumer
// of nats.go, which is not used for two reasons: it backs off for up to ten seconds after a fault, which would delay
// findings, and it does not report that it has replaced its consumer, which is when a reader must check whether the
// stream has lost messages or was replaced.
type Cursor struct {
	bus      *Bus
	position Position
	consumer string
	messages jetstream.MessagesContext
	// delivered counts this consumer's messages. A jump means that one was lost on the way.
	delivered uint64
	pending   uint64
	// overdue ends the wait for a pending message, so that a new consumer counts them again.
	overdue *time.Timer
	// next is the sequence from which the consumer looks for a message, and stalls counts the consumers in a row that
	// had one pending and did not send it.
	next        uint64
	stalls      int
	afterDamage bool

	// Reopened, if set, is called before the consumer is replaced, with the last sequence read. Its error ends Next.
	Reopened func(ctx context.Context, after uint64) error
}

// Open starts a Cursor. Close it when done.
func (b *Bus) Open(ctx context.Context, from Position) (*Cursor, error) {
	c := &Cursor{bus: b, position: from}
	return c, c.open(ctx)
}

// Pending is how many matching messages were unread when the last one was sent.
func (c *Cursor) Pending() uint64 { return c.pending }

func (c *Cursor) open(ctx context.Context) error {
	cfg := jetstream.ConsumerConfig{
		FilterSubject:     c.position.Filter,
		HeadersOnly:       c.position.HeadersOnly,
		AckPolicy:         jetstream.AckNonePolicy,
		InactiveThreshold: 30 * time.Second,
		MemoryStorage:     true,
		Replicas:          1,
	}
	if c.position.After > 0 {
		cfg.DeliverPolicy, cfg.OptStartSeq = jetstream.DeliverByStartSequencePolicy, c.position.After+1
	} else if !c.position.Since.IsZero() {
		cfg.DeliverPolicy, cfg.OptStartTime = jetstream.DeliverByStartTimePolicy, &c.position.Since
	}
	return c.bus.Retry(ctx, "read the stream "+c.position.Stream, func(ctx context.Context) error {
		consumer, err := c.bus.JS.CreateConsumer(ctx, c.position.Stream, cfg)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return errors.Join(err, c.bus.ensureStream(ctx, c.position.Stream))
		} else if err != nil {
			return err
		}
		c.consumer, c.delivered, c.pending = consumer.CachedInfo().Name, 0, consumer.CachedInfo().NumPending
		c.next = max(consumer.CachedInfo().Delivered.Stream, c.position.After) + 1
		c.messages, err = consumer.Messages(jetstream.PullMaxMessages(prefetch), jetstream.PullHeartbeat(pullHeartbeat),
			jetstream.WithMessagesErrOnMissingHeartbeat(true))
		if err != nil {
			return err
		}
		c.overdue = time.AfterFunc(overdueAfter, c.messages.Stop)
		c.overdue.Stop()
		return nil
	})
}

// rewindIfReplaced handles a stream that was deleted and created again, or that lost its end. Its sequences then mean
// other messages, so the cursor goes on from the time of the last message that was read.
func (c *Cursor) rewindIfReplaced(ctx context.Context, lastRead time.Time) error {
	if c.position.After == 0 || lastRead.IsZero() {
		return nil
	}
	return c.bus.Retry(ctx, "read the stream "+c.position.Stream, func(ctx context.Context) error {
		stream, err := c.bus.Stream(ctx, c.position.Stream)
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		if err == nil && isSameStream(stream.CachedInfo(), c.position.After, lastRead) {
			return nil
		}
		slog.WarnContext(ctx, "a stream was replaced, so all that is new in it is read", "stream", c.position.Stream)
		c.position.After, c.position.Since = 0, lastRead
		return nil
	})
}

// isSameStream reports whether a stream is still the one in which a sequence was read at some time. A stream that was
// restored from a backup may look new, but it holds older messages.
func isSameStream(info *jetstream.StreamInfo, sequence uint64, readAt time.Time) bool {
	isNew := info.Created.After(readAt) && (info.State.Msgs == 0 || info.State.FirstTime.After(readAt))
	return !isNew && sequence <= info.State.LastSeq
}

// Next waits for the next message. Only one goroutine may call it.
func (c *Cursor) Next(ctx context.Context) (Stored, error) {
	msg, err := c.receive(ctx)
	switch {
	case err == nil:
		return msg, nil
	case ctx.Err() != nil:
		return Stored{}, ctx.Err()
	case c.bus.Conn.IsClosed():
		return Stored{}, nats.ErrConnectionClosed
	}
	slog.DebugContext(ctx, "replacing a consumer", "stream", c.position.Stream, "error", err)
	c.Close()
	if c.pending > 0 && errors.Is(err, jetstream.ErrMsgIteratorClosed) {
		c.stalls++
		if err := c.skipDamage(ctx); err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "a message does not come, and the stream cannot be checked for damage",
				"stream", c.position.Stream, "sequence", c.next, "error", clarify(err))
		}
	}
	if c.Reopened != nil {
		if err := c.Reopened(ctx, c.position.After); err != nil {
			return Stored{}, err
		}
	}
	if err := c.open(ctx); err != nil {
		return Stored{}, err
	}
	return Stored{}, ErrIdle
}

func (c *Cursor) receive(ctx context.Context) (Stored, error) {
	if c.pending > 0 {
		c.overdue.Reset(overdueAfter)
		defer c.overdue.Stop()
	}
	msg, err := c.messages.Next(jetstream.NextContext(ctx))
	if err != nil {
		return Stored{}, err
	}
	meta, err := msg.Metadata()
	if err != nil {
		return Stored{}, err
	}
	c.delivered++
	if meta.Sequence.Consumer != c.delivered {
		return Stored{}, fmt.Errorf("got delivery %d in place of %d", meta.Sequence.Consumer, c.delivered)
	}
	if meta.Sequence.Stream > c.next {
		if err := c.checkJump(ctx, meta.Sequence.Stream); err != nil {
			return Stored{}, err
		}
	}
	c.position.After, c.pending = meta.Sequence.Stream, meta.NumPending
	stored := Stored{
		Msg: msg, Sequence: meta.Sequence.Stream, Time: meta.Timestamp, Pending: meta.NumPending, AfterDamage: c.afterDamage,
	}
	c.next, c.stalls, c.afterDamage = meta.Sequence.Stream+1, 0, false
	return stored, nil
}

// Close ends the consumer. It does not wait for the server, which also removes an abandoned one by itself.
func (c *Cursor) Close() {
	if c.messages != nil {
		c.messages.Stop()
		subject := jetstream.DefaultAPIPrefix + "CONSUMER.DELETE." + c.position.Stream + "." + c.consumer
		_ = c.bus.Conn.PublishRequest(subject, c.bus.Conn.NewInbox(), nil)
	}
}
