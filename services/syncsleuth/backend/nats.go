package backend

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleapi"
	"github.com/syncsleuth/syncsleuth/services/internal/deliverylog"
	"github.com/syncsleuth/syncsleuth/services/internal/match"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
	"github.com/syncsleuth/syncsleuth/services/notifier"
)

// NATS reads the streams and the buckets, with all the rights of its connection.
type NATS struct {
	Bus *bus.Bus
	// User is the name that its writes record.
	User string
	// Warn is told of what an answer does without, such as silences that may not be read.
	Warn func(text string)
}

// Close closes the connection.
func (n NATS) Close() { n.Bus.Close() }

// optionalWait bounds the reads that an answer can do without. A NATS user that may read findings need not be allowed
// to read a bucket, and a request that is refused gets no reply.
const optionalWait = 5 * time.Second

// doWithout warns of an optional read that has failed.
func (n NATS) doWithout(what string, err error) {
	if err != nil {
		n.Warn(fmt.Sprintf("%s are not shown: %v", what, err))
	}
}

// storedSilences does not create their bucket.
func storedSilences(ctx context.Context, b *bus.Bus) (silence.Set, error) {
	if _, err := b.JS.KeyValue(ctx, silence.Bucket); errors.Is(err, jetstream.ErrBucketNotFound) {
		return nil, nil
	}
	return silence.List(ctx, b)
}

func first[T any](list []T, limit int) []T {
	if limit > 0 && limit < len(list) {
		return list[:limit]
	}
	return list
}

// matching returns the last events of the open findings that meet the matchers, and of those resolved since a time.
func (n NATS) matching(ctx context.Context, matchers []string, since time.Time) ([]event.Event, error) {
	matcher, err := match.Parse(matchers)
	if err != nil {
		return nil, err
	}
	from := since
	if since.IsZero() {
		// The bucket has the open findings, and the stream is read for what has not reached the bucket yet.
		from = time.Now().Add(-time.Hour)
	}
	events, err := query.Findings(ctx, n.Bus, from)
	return slices.DeleteFunc(events, func(e event.Event) bool {
		return !match.Finding(matcher, e.Finding()) || since.IsZero() && !event.IsOpen(e.Finding())
	}), err
}

func (n NATS) Findings(ctx context.Context, matchers []string, since time.Time, limit int) ([]query.Finding, error) {
	events, err := n.matching(ctx, matchers, since)
	if err != nil {
		return nil, err
	}
	return n.annotate(ctx, first(events, limit)), nil
}

// annotate adds to each open finding who is on it, and how it is silenced.
func (n NATS) annotate(ctx context.Context, events []event.Event) []query.Finding {
	ctx, cancel := context.WithTimeout(ctx, optionalWait)
	defer cancel()
	var acks map[string]ack.Ack
	var reading errgroup.Group
	reading.Go(func() (err error) {
		acks, err = ack.List(ctx, n.Bus)
		return err
	})
	silences, err := storedSilences(ctx, n.Bus)
	n.doWithout("Silences", err)
	n.doWithout("Acknowledgements", reading.Wait())
	return consoleapi.Each(events, func(e event.Event) query.Finding {
		f, annotated := e.Finding(), query.Finding{Event: e}
		if a, found := acks[f.GetId()]; found {
			annotated.Ack = &a
		}
		if event.IsOpen(f) {
			annotated.Silences = slices.DeleteFunc(slices.Clone(silences), func(s silence.Silence) bool {
				return !silence.Set{s}.Matches(f)
			})
			annotated.Silenced = annotated.Silences.Covering(f, match.Whole(f)) != ""
		}
		return annotated
	})
}

// Finding looks through the last week first, since all of the stream takes long to read.
func (n NATS) Finding(ctx context.Context, id string) (event.Event, error) {
	const minPrefix = 4
	prefix := strings.ToLower(strings.TrimSpace(id))
	for _, since := range []time.Time{time.Now().AddDate(0, 0, -7), {}} {
		events, err := query.Findings(ctx, n.Bus, since)
		if err != nil {
			return event.Event{}, err
		}
		events = slices.DeleteFunc(events, func(e event.Event) bool {
			return len(prefix) < minPrefix || !strings.HasPrefix(e.Finding().GetId(), prefix)
		})
		if len(events) == 1 {
			return events[0], nil
		} else if len(events) > 1 {
			choices := consoleapi.Each(events, func(e event.Event) string { return "finding/" + e.Finding().GetId() })
			slices.Sort(choices)
			return event.Event{}, query.AmbiguousError{Query: id, Choices: choices}
		}
	}
	return event.Event{}, query.NotFoundError{Sought: "finding", Query: id}
}

func (n NATS) Explain(ctx context.Context, what string, since time.Time) (*query.History, error) {
	return query.Explain(ctx, n.Bus, what, since)
}

func (n NATS) Deploys(ctx context.Context, filter query.DeployFilter, limit int) ([]event.Event, error) {
	events, err := query.Deploys(ctx, n.Bus, filter)
	return first(events, limit), err
}

func (n NATS) Report(ctx context.Context, filter query.DeployFilter, by query.GroupBy) (*query.Report, error) {
	return query.NewReport(ctx, n.Bus, filter, by)
}

// Warnings returns the summaries of the findings that say that a cluster is not being seen.
func (n NATS) Warnings(ctx context.Context) ([]string, error) {
	events, err := n.matching(ctx, []string{"rule=blind"}, time.Time{})
	return consoleapi.Each(events, func(e event.Event) string { return e.Finding().GetSummary() }), err
}

func (n NATS) Acknowledge(ctx context.Context, id, note string) (ack.Ack, error) {
	e, err := n.Finding(ctx, id)
	if err != nil {
		return ack.Ack{}, err
	}
	if !event.IsOpen(e.Finding()) {
		return ack.Ack{}, fmt.Errorf("the finding %s is resolved already", e.Finding().GetId())
	}
	return ack.Put(ctx, n.Bus, ack.Request{Finding: e.Finding().GetId(), By: n.User, Note: note})
}

func (n NATS) Unacknowledge(ctx context.Context, id string) error {
	e, err := n.Finding(ctx, id)
	if err == nil {
		_, err = ack.Remove(ctx, n.Bus, ack.Request{Finding: e.Finding().GetId(), By: n.User})
	}
	return err
}

func (n NATS) Silences(ctx context.Context) ([]silence.Silence, error) {
	return silence.List(ctx, n.Bus)
}

func (n NATS) PreviewSilence(ctx context.Context, matchers []string) (consoleapi.Preview, error) {
	matcher, err := match.Parse(matchers)
	if err != nil {
		return consoleapi.Preview{}, err
	}
	events, err := n.matching(ctx, matchers, time.Time{})
	preview := consoleapi.Preview{Matchers: matchers}
	for _, e := range events {
		if _, rest := match.Whole(e.Finding()).Split(matcher, e.Finding()); len(rest) > 0 {
			preview.Partial++
		} else {
			preview.Whole++
		}
	}
	if len(events) > 0 {
		preview.Findings = n.annotate(ctx, first(events, query.DefaultPageSize))
	}
	return preview, err
}

func (n NATS) AddSilence(
	ctx context.Context, matchers []string, length time.Duration, reason string,
) (silence.Silence, error) {
	s, err := silence.New(matchers, length, reason, n.User)
	if err != nil {
		return s, err
	}
	return s, silence.Add(ctx, n.Bus, s)
}

func (n NATS) EndSilence(ctx context.Context, id string) error {
	return silence.End(ctx, n.Bus, id, n.User)
}

// Deliveries reads the notifier's own state, which is there even if no notifier has run since an upgrade.
func (n NATS) Deliveries(ctx context.Context, selection deliverylog.Selection) ([]consoleapi.Delivery, error) {
	list, err := notifier.Deliveries(ctx, n.Bus, selection)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, optionalWait)
	defer cancel()
	entries, err := deliverylog.List(ctx, n.Bus)
	n.doWithout("Requests to resend", err)
	logged := map[string]deliverylog.Entry{}
	for _, e := range entries {
		logged[e.Key()] = e
	}
	return consoleapi.Each(list, func(d notifier.Delivery) consoleapi.Delivery {
		e := logged[deliverylog.Entry{Finding: d.Finding, Destination: d.Destination}.Key()]
		return consoleapi.Delivery{
			Finding: d.Finding, Partition: d.Partition, Destination: d.Destination, State: d.State,
			Severity: d.Severity, Summary: d.Summary, Updated: d.Updated, Attempts: d.Attempts, Error: d.Error,
			FailingSince: d.FailingSince, Silence: d.Silence, ResentBy: e.ResentBy, ResentAt: e.ResentAt,
		}
	}), nil
}

func (n NATS) Resend(ctx context.Context, selection deliverylog.Selection) (int, error) {
	list, err := notifier.Deliveries(ctx, n.Bus, selection)
	if err != nil {
		return 0, err
	}
	if len(list) == 0 && (len(selection.Findings) > 0 || selection.Destination != "") {
		return 0, consoleapi.NotFoundError("no delivery matches")
	}
	list = slices.DeleteFunc(list, func(d notifier.Delivery) bool { return d.State != notifier.Parked })
	if len(list) == 0 {
		return 0, nil
	}
	return len(list), deliverylog.RequestResend(ctx, n.Bus, deliverylog.Resend{Selection: selection, By: n.User})
}
