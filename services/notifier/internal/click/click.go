// Package click carries a click on a message's button from the replica that got it to the one that leads.
package click

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/store"
)

// KeyPrefix begins the key of each click in the notifier's store.
const KeyPrefix = "click."

// keepDone is how long a click that was carried out keeps a repeat of it from being stored.
const keepDone = 24 * time.Hour

// Action is what a button does. The values are stored, and are in messages that were posted.
type Action string

// The actions.
const (
	Acknowledge Action = "acknowledge"
	TakeBack    Action = "take-back"
	Silence     Action = "silence"
)

// Click is one use of a button. Its JSON is a stored format.
type Click struct {
	// ID is the same each time that the click is delivered.
	ID     string `json:"id"`
	Action Action `json:"action,omitempty"`
	// By is the name of who clicked.
	By string `json:"by,omitempty"`
	// Message is the message that has the button.
	Message send.Ref `json:"message,omitempty"`
	// Finding is what the button says it is for: the message's finding, or the last that a digest's page showed. It
	// counts only if the stored message agrees.
	Finding string `json:"finding,omitempty"`
	// Length is how long a silence should last.
	Length time.Duration `json:"length,omitempty"`
	// Done says that the click was carried out.
	Done bool `json:"done,omitempty"`
}

// Store stores a click, unless it was stored before. Any replica may call it.
func Store(ctx context.Context, bucket jetstream.KeyValue, c Click) error {
	value, err := kvrecord.Encode(c)
	if err != nil {
		return err
	}
	if _, err := bucket.Create(ctx, KeyPrefix+c.ID, value); err != nil && !errors.Is(err, jetstream.ErrKeyExists) {
		return fmt.Errorf("store the click: %w", err)
	}
	return nil
}

// Watch calls fn with each click that is not done, in order, until ctx ends.
func Watch(ctx context.Context, b *bus.Bus, fn func(Click) error) error {
	return kvrecord.Watch(ctx, b, store.Bucket, KeyPrefix+"*", nil, func(r kvrecord.Record) error {
		if r.Deleted() {
			return nil
		}
		var c Click
		ok, err := r.Decode(&c)
		if !ok || c.Done {
			return err
		}
		return fn(c)
	})
}

// SetDone records that a click was carried out.
func SetDone(ctx context.Context, b *bus.Bus, id string) error {
	value, err := kvrecord.Encode(Click{ID: id, Done: true})
	if err != nil {
		return err
	}
	// The key-value API gives a lifetime only to a new key.
	_, err = b.JS.Publish(ctx, kvrecord.Subject(store.Bucket, KeyPrefix+id), value, jetstream.WithMsgTTL(keepDone))
	return err
}
