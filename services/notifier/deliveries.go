package notifier

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/notifier/queue"
	"github.com/syncsleuth/syncsleuth/services/notifier/store"
)

const resendPrefix = "resend."

// Delivery is what `syncsleuth deliveries` shows of one finding at one destination.
type Delivery struct {
	Finding     string      `json:"finding"`
	Partition   string      `json:"partition"`
	Destination string      `json:"destination"`
	State       queue.State `json:"state"`
	Severity    string      `json:"severity"`
	Summary     string      `json:"summary"`
	// Updated is when the finding last changed.
	Updated time.Time `json:"updated"`
	// Attempts and Error describe the failures since the last success.
	Attempts int    `json:"attempts,omitempty"`
	Error    string `json:"error,omitempty"`
	// Silence is the id of the silence that covers the finding.
	Silence string `json:"silence,omitempty"`
}

// Selection picks deliveries. Its zero value picks all.
type Selection struct {
	// Findings lists ids, or their beginnings.
	Findings    []string `json:"findings,omitempty"`
	Destination string   `json:"destination,omitempty"`
}

func (s Selection) picks(d *queue.Delivery) bool {
	return (s.Destination == "" || s.Destination == d.Destination) &&
		(len(s.Findings) == 0 || slices.ContainsFunc(s.Findings, func(id string) bool { return strings.HasPrefix(d.Finding().GetId(), id) }))
}

// Deliveries returns the stored deliveries, oldest first. No notifier need be running.
func Deliveries(ctx context.Context, b *bus.Bus, selection Selection) ([]Delivery, error) {
	if _, err := store.Open(ctx, b); err != nil {
		return nil, err
	}
	// A record that changes while they are read comes twice.
	latest := map[string]*queue.Delivery{}
	err := store.Follow(ctx, b, store.Bucket, queue.DeliveryPrefix+">", bus.Stop, func(r store.Record) error {
		if delete(latest, r.Key); r.Deleted() {
			return nil
		}
		d := new(queue.Delivery)
		ok, err := r.Decode(d)
		if ok && selection.picks(d) {
			latest[r.Key] = d
		}
		return err
	})
	list := make([]Delivery, 0, len(latest))
	for _, d := range latest {
		f := d.Finding()
		list = append(list, Delivery{
			Finding: f.GetId(), Partition: d.Latest.Partition, Destination: d.Destination, State: d.State(), Severity: event.SeverityName(f.GetSeverity()),
			Summary: f.GetSummary(), Updated: d.Updated.UTC(), Attempts: d.Attempts, Error: d.Error, Silence: d.SilencedBy,
		})
	}
	slices.SortFunc(list, func(a, b Delivery) int {
		return cmp.Or(a.Updated.Compare(b.Updated), cmp.Compare(a.Destination, b.Destination))
	})
	return list, err
}

// Resend asks the notifier to try parked deliveries again. The request waits in the bucket if none is running.
func Resend(ctx context.Context, b *bus.Bus, selection Selection) error {
	kv, err := store.Open(ctx, b)
	if err != nil {
		return err
	}
	value, err := store.Encode(selection)
	if err != nil {
		return err
	}
	if _, err := kv.Put(ctx, resendPrefix+rand.Text(), value); err != nil {
		return fmt.Errorf("store the request: %w", err)
	}
	return nil
}

// followResends starts the drain once it has seen the requests that were waiting, or the drain could end before them.
func (s *session) followResends(ctx context.Context) error {
	startDrain := func() error {
		s.group.Go(func() error { return s.drain(ctx) })
		return nil
	}
	return store.Follow(ctx, s.Bus, store.Bucket, resendPrefix+"*", startDrain, func(r store.Record) error {
		if r.Deleted() {
			return nil
		}
		var selection Selection
		ok, err := r.Decode(&selection)
		if err != nil {
			return err
		}
		for _, q := range s.allQueues() {
			q.Resend(func(d *queue.Delivery) bool { return ok && selection.picks(d) })
		}
		return s.store.Delete(ctx, r.Key)
	})
}
