package dispatch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/click"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/notify"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

const (
	// clickPatience is how long a click waits for its message to be known. People can see a message whose post has
	// timed out, and the notifier learns where it is only when a search has worked.
	clickPatience = time.Hour
	clickRetry    = time.Second
)

// waitingClick is a click with the time when this dispatcher first saw it.
type waitingClick struct {
	click.Click
	since time.Time
}

// followClicks carries out the stored clicks. Those on one message are carried out in order.
func (d *dispatcher) followClicks(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	arrivals := make(chan click.Click)
	group.Go(func() error {
		return click.Watch(ctx, d.Bus, func(c click.Click) error {
			select {
			case arrivals <- c:
			case <-ctx.Done():
			}
			return ctx.Err()
		})
	})
	group.Go(func() (err error) {
		var waiting []waitingClick
		for err == nil {
			var retry <-chan time.Time
			if len(waiting) > 0 {
				retry = d.Clock.After(clickRetry)
			}
			select {
			case <-ctx.Done():
				return nil
			case <-retry:
			case c := <-arrivals:
				waiting = append(waiting, waitingClick{c, d.Clock.Now()})
			}
			waiting, err = d.serveClicks(ctx, waiting)
		}
		return err
	})
	return group.Wait()
}

// serveClicks returns the clicks whose message is not known yet.
func (d *dispatcher) serveClicks(ctx context.Context, clicks []waitingClick) (waiting []waitingClick, err error) {
	for _, c := range clicks {
		posted, known := d.shared.Posted(c.Message)
		behindAnother := slices.ContainsFunc(waiting, func(w waitingClick) bool { return maps.Equal(w.Message, c.Message) })
		if behindAnother || !known && d.Clock.Since(c.since) < clickPatience {
			waiting = append(waiting, c)
			continue
		}
		if err := d.Lease.Await(ctx); err != nil {
			return nil, err
		}
		targets := d.clicked(posted, c.Finding)
		if len(targets) == 0 {
			slog.WarnContext(ctx, "ignored a click, since its message does not show that finding as open; "+
				"if it is another installation's, give each its own Slack app", "by", c.By, "message", c.Message)
		}
		for _, target := range targets {
			if err := d.act(ctx, c.Click, target, posted.Digest); err != nil {
				return nil, err
			}
		}
		if err := click.SetDone(ctx, d.Bus, c.ID); err != nil {
			return nil, err
		}
	}
	return waiting, nil
}

// clicked returns the open findings of a message, up to the one that the button names. Later ones were added after the
// person saw it. If the message does not have that finding, there are none.
func (d *dispatcher) clicked(posted notify.Posted, finding string) (open []*delivery.Delivery) {
	suffix := "." + event.Token(finding)
	last := slices.IndexFunc(posted.Keys, func(key string) bool { return strings.HasSuffix(key, suffix) })
	for _, key := range posted.Keys[:last+1] {
		if found := d.pipeline(posted.Destination).Queue.Copy(key); found != nil && !send.Resolved(found.Finding()) {
			open = append(open, found)
		}
	}
	return open
}

// act carries out a click for one finding. To repeat it changes nothing.
func (d *dispatcher) act(ctx context.Context, c click.Click, target *delivery.Delivery, inDigest bool) error {
	request := ack.Request{Finding: target.Finding().GetId(), By: c.By, ID: c.ID}
	current, err := ack.Get(ctx, d.Bus, request.Finding)
	if err != nil {
		return err
	}
	// The first to click is on it. A digest's buttons stand for many findings, and leave those of other people alone.
	switch {
	case c.Action == click.Acknowledge && !current.Active():
		_, err = ack.Put(ctx, d.Bus, request)
	case c.Action == click.TakeBack && (!inDigest || current.By == c.By):
		_, err = ack.Remove(ctx, d.Bus, request)
	case c.Action == click.Silence && !inDigest:
		err = d.silence(ctx, c, target)
	}
	if errors.Is(err, ack.ErrNotAcknowledged) || errors.Is(err, ack.ErrInvalid) {
		return nil
	}
	return err
}

// silence silences the share of a finding that sends it to the channel where the click was made.
func (d *dispatcher) silence(ctx context.Context, c click.Click, target *delivery.Delivery) error {
	f := target.Finding()
	lists := d.receivers.Share(target.Destination, f, target.EscalatedAfter > 0).Matchers(f)
	if len(lists) == 0 {
		slog.WarnContext(ctx, "ignored a click to silence, since no part of the finding is this channel's any more",
			"by", c.By, "finding", f.GetId(), "destination", target.Destination)
	}
	for i, matchers := range lists {
		s, err := silence.New(matchers, c.Length, "with a button in "+target.Destination, c.By)
		if err != nil {
			slog.WarnContext(ctx, "ignored a click to silence", "by", c.By, "finding", f.GetId(), "error", err)
			return nil
		}
		s.ID = event.Hash(c.ID, fmt.Sprint(i))[:len(s.ID)]
		if err := silence.Add(ctx, d.Bus, s); err != nil && !errors.Is(err, jetstream.ErrKeyExists) {
			return err
		}
	}
	return nil
}
