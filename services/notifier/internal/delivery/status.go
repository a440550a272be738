package delivery

import (
	"cmp"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/ack"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
)

// Sources tells queues what is known of findings besides their events. It is called with a queue's lock held, and so
// must not block.
type Sources interface {
	// Ack returns who is on a finding, or nil. Until the acknowledgements have been read, known is false.
	Ack(finding string) (a *ack.Ack, known bool)
	// Commit returns what is known of the commit that a finding is about, or nil.
	Commit(*v1.Finding) *commits.Commit
}

// SetSilences puts a set of silences in force, and releases the deliveries that they do not cover.
func (q *Queue) SetSilences(set silence.Set) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.silences = set
	q.refreshAll()
}

// Refresh brings the status of the open findings that pick selects up to date with Options.Sources.
func (q *Queue) Refresh(pick func(*Delivery) bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, d := range q.deliveries {
		if !d.resolved() && pick(d) && q.refresh(d) {
			q.changed(d)
		}
	}
}

func (q *Queue) refreshAll() {
	for _, d := range q.deliveries {
		if !d.resolved() && q.refresh(d) {
			q.changed(d)
		}
	}
}

// refresh works out a delivery's status, and reports whether that has changed it.
func (q *Queue) refresh(d *Delivery) (changed bool) {
	f, before := d.Finding(), *d
	if d.SilencedBy == "" || !d.resolved() {
		d.SilencedBy = q.silencedBy(d)
	}
	if q.opts.Sources != nil {
		if a, known := q.opts.Sources.Ack(f.GetId()); known {
			d.Ack = a
		}
		switch {
		case q.opts.FIFO:
		case !d.hasCommit():
			d.Commit = q.opts.Sources.Commit(f)
		case d.Commit.PullRequest == nil:
			// Just after a merge, a Git host may not have linked the commit to its pull request yet.
			d.Commit = cmp.Or(q.opts.Sources.Commit(f), d.Commit)
		}
	}
	if d.resolved() || d.Ack != nil || d.SilencedBy != "" {
		d.UnattendedSince = time.Time{}
	} else {
		d.UnattendedSince = cmp.Or(d.UnattendedSince, q.opts.Clock.Now())
	}
	d.Status = d.LastSent.Status
	if q.opts.Edits {
		d.Status = d.statusHash()
	}
	return d.statusHash() != before.statusHash() || d.Status != before.Status ||
		!d.UnattendedSince.Equal(before.UnattendedSince)
}

// silencedBy returns the id of a silence if everything that sends the finding here is silenced.
func (q *Queue) silencedBy(d *Delivery) string {
	if !q.silences.Matches(d.Finding()) {
		return ""
	}
	return q.silences.Covering(d.Finding(), q.opts.Scope(d.Finding(), d.EscalatedAfter > 0))
}

// hasCommit reports whether the delivery has the commit that its finding is about now.
func (d *Delivery) hasCommit() bool {
	return d.Commit != nil && d.Commit.Key() == CommitKey(d.Finding())
}

// Source returns the source whose commit a finding is about, or nil. Of several, it prefers one that has changed.
func Source(f *v1.Finding) (picked *v1.SourceRevision) {
	for _, s := range f.GetSources() {
		if !commits.IsCommit(s.GetRevision()) {
			continue
		}
		if s.GetRevision() != s.GetLastHealthyRevision() {
			return s
		}
		picked = cmp.Or(picked, s)
	}
	return picked
}

// CommitKey returns the commits.Key of a finding's Source, or "".
func CommitKey(f *v1.Finding) string {
	s := Source(f)
	if s == nil {
		return ""
	}
	return commits.Key(s.GetRepository(), s.GetRevision())
}

// statusHash is empty if there is nothing to show.
func (d *Delivery) statusHash() string {
	var parts []string
	if d.Ack != nil {
		parts = append(parts, "ack", d.Ack.By, d.Ack.Note)
	}
	if id := d.ActiveSilence(); id != "" {
		parts = append(parts, "silence", id)
	}
	if d.Commit != nil {
		parts = append(parts, "commit", d.Commit.Revision)
		if pull := d.Commit.PullRequest; pull != nil {
			parts = append(parts, pull.Reference)
		}
	}
	if parts == nil {
		return ""
	}
	return event.Hash(parts...)
}

// ActiveSilence returns the id of the silence that covers the finding, if the finding is open.
func (d *Delivery) ActiveSilence() string {
	if d.resolved() {
		return ""
	}
	return d.SilencedBy
}

// AsSent returns what a channel knows once it has been sent the delivery as it stands.
func (d *Delivery) AsSent() send.LastSent {
	sent := send.AsSent(d.Finding())
	sent.Acknowledged, sent.Silenced, sent.Status = d.Ack != nil, d.ActiveSilence() != "", d.Status
	if d.Commit != nil {
		sent.Commit = d.Commit.Revision
	}
	return sent
}

// Status returns what a message shows of a delivery besides its finding, without the link to its page.
func (tx Tx) Status(d *Delivery) send.Status {
	status := send.Status{Ack: d.Ack, Commit: d.Commit}
	if s, found := tx.q.silences.Get(d.ActiveSilence()); found {
		status.Silence = &s
	}
	return status
}
