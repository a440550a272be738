package notify

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/delivery"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// nextToPost returns the planned message that should go first: critical findings first, and replies last. Among equals,
// a message that keeps failing does not hold up the others. A message waits for the one whose thread it belongs in.
func (w *channelWorker) nextToPost(tx delivery.Tx) *message {
	var best *message
	var bestRank []int
	for _, m := range w.messages.unposted {
		if !needsPost(tx, m) || needsPost(tx, w.messages.byID[m.Parent]) {
			continue
		}
		rank := []int{postOrder(tx, m), m.failures}
		if best == nil || slices.Compare(rank, bestRank) < 0 {
			best, bestRank = m, rank
		}
	}
	return best
}

func postOrder(tx delivery.Tx, m *message) int {
	switch {
	case m.Kind == single && send.Critical(findingsOf(tx, m)[0]):
		return 0
	case m.Kind == reply, m.Kind == summary:
		return 2
	}
	return 1
}

// post makes one attempt to post a message. Chat APIs have no idempotency key, so the intent is stored first, and an
// attempt whose outcome is not known is followed by a search before any second post.
func (w *channelWorker) post(ctx context.Context, m *message, s snapshot) error {
	var ref send.Ref
	if !m.Attempted.IsZero() && w.editor != nil {
		err := w.attempt(ctx, "find", s.traces, func(ctx context.Context) (err error) {
			ref, err = w.editor.Find(ctx, s.content, m.Attempted)
			return err
		})
		if err != nil {
			return w.postFailed(ctx, m, err)
		}
		if ref != nil {
			return w.postSucceeded(ctx, m, ref)
		}
	}

	if err := w.adopt(ctx, m, s); err != nil {
		return err
	}
	// Find compares this with the times of the channel's server, so it is taken from the real clock.
	m.Attempted = time.Now()
	if err := w.messages.save(ctx, m); err != nil {
		return err
	}
	err := w.attempt(ctx, "post", s.traces, func(ctx context.Context) (err error) {
		ref, err = w.Channel.Post(ctx, s.content)
		return err
	})
	w.pacer.pausePosts(w.limits.PostInterval)
	if err == nil {
		return w.postSucceeded(ctx, m, ref)
	}
	if resultOf(err) != resultFailed {
		// The channel has said that it posted nothing.
		m.Attempted = time.Time{}
	}
	return w.postFailed(ctx, m, err)
}

func (w *channelWorker) postSucceeded(ctx context.Context, m *message, ref send.Ref) error {
	m.Ref, m.Attempted = ref, time.Time{}
	w.messages.unposted = slices.DeleteFunc(w.messages.unposted, func(other *message) bool { return other == m })
	return w.requestSucceeded(ctx, m)
}

func (w *channelWorker) postFailed(ctx context.Context, m *message, err error) error {
	if errors.Is(err, send.ErrGone) && m.Parent != "" {
		// The thread was deleted, so the message goes to the channel itself.
		m.Parent = ""
		return nil
	}
	pause := w.requestFailed(ctx, m, err)
	w.pacer.pausePosts(pause)
	if errors.Is(err, send.ErrRefused) && m.Attempted.IsZero() && m.Kind != reply {
		// The findings are planned afresh when they are resent, so that a day's backlog becomes one digest.
		return w.messages.remove(ctx, func(other *message) bool { return other == m })
	}
	return nil
}
