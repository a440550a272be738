package analyzer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// peersSubject is where replicas announce themselves. Each also answers on a subject under it.
const peersSubject = "syncsleuth.internal.analyzers"

// presenceRounds is how many rounds a replica counts as present after it was last heard.
const presenceRounds = 3

// peers is what a replica knows of the others. It serves only to share the work out and to hasten a takeover. Who
// owns a partition is decided by its lease alone.
type peers struct {
	conn   *nats.Conn
	id     string
	expiry time.Duration
	subs   []*nats.Subscription

	mu    sync.Mutex
	heard map[string]presence
}

type presence struct {
	at time.Time
	// work tells configurations apart. Partitions cannot be handed to a replica that does not list them.
	work string
}

func joinPeers(conn *nats.Conn, id string, round time.Duration) (*peers, error) {
	p := &peers{conn: conn, id: id, expiry: presenceRounds * round, heard: map[string]presence{}}
	for subject, handler := range map[string]nats.MsgHandler{
		peersSubject:            p.hear,
		peersSubject + "." + id: func(m *nats.Msg) { _ = m.Respond(nil) },
	} {
		sub, err := conn.Subscribe(subject, handler)
		if err != nil {
			p.leave()
			return nil, fmt.Errorf("subscribe to %s: %w", subject, err)
		}
		p.subs = append(p.subs, sub)
	}
	return p, nil
}

func (p *peers) leave() {
	for _, sub := range p.subs {
		_ = sub.Unsubscribe()
	}
}

func (p *peers) announce(work string) { _ = p.conn.Publish(peersSubject, []byte(p.id+" "+work)) }

func (p *peers) hear(m *nats.Msg) {
	var id, work string
	if _, err := fmt.Sscan(string(m.Data), &id, &work); err == nil && id != p.id {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.heard[id] = presence{time.Now(), work}
	}
}

// count returns how many replicas, this one included, offer to do the same work.
func (p *peers) count(work string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := 1
	for id, peer := range p.heard {
		if time.Since(peer.at) > p.expiry {
			delete(p.heard, id)
		} else if peer.work == work {
			n++
		}
	}
	return n
}

// gone reports that a replica has no connection to NATS, as after a crash. A paused or unreachable one is not gone.
func (p *peers) gone(ctx context.Context, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	_, err := p.conn.RequestWithContext(ctx, peersSubject+"."+id, nil)
	return errors.Is(err, nats.ErrNoResponders)
}
