package notify

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
)

// messageIndex holds and stores the messages of one channel. Only one goroutine uses it, so it has no lock.
type messageIndex struct {
	destination string
	shared      *Shared
	// canonical is the channel's canonical name, as far as it is known.
	canonical string

	byID map[string]*message
	// byFinding maps the key of a finding to the message that shows it.
	byFinding map[string]*message
	// byFingerprint maps the key of a fingerprint to its newest single message.
	byFingerprint map[string]*message
	// unposted lists the planned messages, oldest first.
	unposted []*message
	// changedDigests holds the first pages whose totals may be out of date.
	changedDigests map[*message]bool
}

func newMessageIndex(destination string, shared *Shared) *messageIndex {
	return &messageIndex{
		destination: destination, shared: shared, canonical: destination,
		byID: map[string]*message{}, byFinding: map[string]*message{}, byFingerprint: map[string]*message{},
		changedDigests: map[*message]bool{},
	}
}

// rebuild indexes the messages that were restored, and makes the deliveries agree with them.
func (x *messageIndex) rebuild(tx delivery.Tx) {
	oldestFirst := func(a, b *message) int { return a.Created.Compare(b.Created) }
	for _, m := range slices.SortedFunc(maps.Values(x.byID), oldestFirst) {
		x.insert(tx, m)
		x.reconcile(tx, m)
	}
}

// create plans a message that has no entries yet.
func (x *messageIndex) create(tx delivery.Tx, k kind) *message {
	m := &message{
		ID: event.Hash(rand.Text()), Kind: k, Created: x.shared.Clock.Now(),
		Destination: x.destination, Canonical: x.canonical,
	}
	x.insert(tx, m)
	return m
}

// insert adds a message that is new, or that must be posted anew.
func (x *messageIndex) insert(tx delivery.Tx, m *message) {
	x.byID[m.ID] = m
	if !m.posted() {
		x.unposted = append(x.unposted, m)
	}
	if m.Kind != reply {
		for _, d := range deliveriesOf(tx, m) {
			x.link(m, d)
		}
	}
}

// addEntry has a message show one more finding.
func (x *messageIndex) addEntry(m *message, d *delivery.Delivery) {
	m.Entries = append(m.Entries, entry{Key: d.Key()})
	m.unsaved = true
	x.link(m, d)
}

func (x *messageIndex) link(m *message, d *delivery.Delivery) {
	x.byFinding[d.Key()] = m
	if m.Kind == single {
		x.byFingerprint[fingerprintKey(d)] = m
	}
}

func fingerprintKey(d *delivery.Delivery) string {
	return delivery.Key(d.Latest.Partition, d.Finding().GetFingerprint())
}

// reconcile makes a message's deliveries agree with it.
func (x *messageIndex) reconcile(tx delivery.Tx, m *message) {
	if m.Kind == reply {
		return
	}
	for _, key := range m.Earlier {
		if d := tx.Get(key); d != nil {
			tx.SetMerged(d)
		}
	}
	for _, e := range m.Entries {
		d := tx.Get(e.Key)
		switch {
		case d == nil:
		case m.posted() && e.LastSent.ID == d.Finding().GetId() && e.LastSent != d.LastSent:
			tx.SetSent(d, e.LastSent)
		case !m.posted() && d.LastSent.Revision > 0:
			tx.SetUnsent(d)
		}
	}
	if first := x.byID[m.Parent]; first != nil {
		x.changedDigests[first] = true
	} else if m.Page == 1 {
		x.changedDigests[m] = true
	}
}

// pages returns all pages of a digest, in order.
func (x *messageIndex) pages(first *message) []*message {
	pages := []*message{first}
	for _, m := range x.byID {
		if m.Parent == first.ID && m.Kind != reply {
			pages = append(pages, m)
		}
	}
	slices.SortFunc(pages, func(a, b *message) int { return cmp.Compare(a.Page, b.Page) })
	return pages
}

// totalsChanged reports whether the first page of a digest shows totals that are out of date.
func (x *messageIndex) totalsChanged(tx delivery.Tx, first *message) bool {
	return first.Totals != x.digest(tx, first).Totals()
}

// deliveriesOf returns the deliveries of a message's entries, except for those that were forgotten.
func deliveriesOf(tx delivery.Tx, m *message) []*delivery.Delivery {
	var list []*delivery.Delivery
	for _, e := range m.Entries {
		if d := tx.Get(e.Key); d != nil {
			list = append(list, d)
		}
	}
	return list
}

func findingsOf(tx delivery.Tx, messages ...*message) []*v1.Finding {
	var findings []*v1.Finding
	for _, m := range messages {
		for _, d := range deliveriesOf(tx, m) {
			findings = append(findings, d.Finding())
		}
	}
	return findings
}

// needsPost reports whether a message is planned and should go out. It should not while its findings are parked.
func needsPost(tx delivery.Tx, m *message) bool {
	if m == nil || m.posted() {
		return false
	}
	return m.summary != nil || slices.ContainsFunc(deliveriesOf(tx, m), func(d *delivery.Delivery) bool {
		return inReply(m, d) && (tx.IsPending(d) || m.Kind == reply && !d.IsParked)
	})
}

func (x *messageIndex) save(ctx context.Context, m *message) error {
	value, err := kvrecord.Encode(m)
	if err != nil {
		return err
	}
	m.unsaved = false
	x.shared.remember(m)
	return x.shared.Store.Put(ctx, x.storeKey(m), value)
}

// remove forgets some messages, in the store too.
func (x *messageIndex) remove(ctx context.Context, unwanted func(*message) bool) error {
	byValue := func(_ string, m *message) bool { return unwanted(m) }
	maps.DeleteFunc(x.byFinding, byValue)
	maps.DeleteFunc(x.byFingerprint, byValue)
	x.unposted = slices.DeleteFunc(x.unposted, unwanted)
	for id, m := range x.byID {
		if !unwanted(m) {
			continue
		}
		delete(x.byID, id)
		x.shared.forget(m)
		delete(x.changedDigests, m)
		if err := x.shared.Store.Delete(ctx, x.storeKey(m)); err != nil {
			return err
		}
	}
	return nil
}

// gc forgets the messages whose findings were all forgotten, unless they begin a thread that is still needed.
func (x *messageIndex) gc(ctx context.Context, q *delivery.Queue) error {
	needed := map[string]bool{}
	q.Update(func(tx delivery.Tx) {
		for _, m := range x.byID {
			if len(deliveriesOf(tx, m)) > 0 || m.Kind == summary && x.shared.Clock.Since(m.Created) < keepSummary {
				needed[m.ID], needed[m.Parent] = true, true
			}
		}
		maps.DeleteFunc(x.byFinding, func(key string, _ *message) bool { return tx.Get(key) == nil })
	})
	return x.remove(ctx, func(m *message) bool { return !needed[m.ID] })
}

func (x *messageIndex) storeKey(m *message) string {
	return messageKeyPrefix + event.Token(x.destination) + "." + m.ID
}
