package githost

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost/api"
)

// settleFor is how long a host may still be adding a comment after the request has been given up. It is longer than
// the 10 s after which GitHub ends a request.
const settleFor = 20 * time.Second

// writeComment brings the comment on a commit's pull request up to date.
func (r *reporter) writeComment(ctx context.Context, h *host, c *commit) (again time.Time, err error) {
	pull, err := r.pullRequestOf(ctx, h, c)
	if pull == 0 {
		return again, err
	}
	private, err := h.private(ctx, c.Repository.Path, r.Clock.Now())
	if err != nil {
		return again, err
	}

	r.mu.Lock()
	key, failures := c.commentKey(), r.failuresOn(c)
	body, lasts := r.commentText(failures, private), slices.ContainsFunc(failures, (*entry).failing)
	known := r.comments[key] != nil
	var record comment
	if known {
		record = *r.comments[key]
	}
	r.mu.Unlock()
	digest, now := event.Hash(body), r.Clock.Now()
	switch settled := record.Attempted.Add(settleFor); {
	case len(failures) == 0, !known && !lasts, record.Digest == digest:
		return again, nil
	case record.ID == 0 && now.Before(settled):
		return settled, nil
	case now.Before(record.edits.next):
		return record.edits.next, nil
	}

	if record.ID == 0 {
		// The record may have been lost with a kill, or have expired since an earlier failure.
		if record.ID, err = h.client.FindComment(ctx, c.Repository.Path, pull, r.marker()); err != nil {
			return again, err
		}
	}
	if record.ID != 0 || lasts {
		if err = r.putComment(ctx, h, c, &record, body); err != nil {
			return again, err
		}
		record.edits.wrote(r.Clock.Now())
	}
	record.Digest = digest
	r.keepComment(key, record)
	return again, nil
}

// putComment adds or edits a comment. If the comment turns out to be gone, it leaves the record without an id.
func (r *reporter) putComment(ctx context.Context, h *host, c *commit, record *comment, body string) error {
	key, path := c.commentKey(), c.Repository.Path
	adding := record.ID == 0
	if record.Digest = ""; adding {
		record.Attempted = r.Clock.Now()
	}
	r.keepComment(key, *record)
	err := r.write(ctx, h, writeComment, func() (err error) {
		if adding {
			record.ID, err = h.client.AddComment(ctx, path, c.PullRequest, body)
			return err
		}
		return h.client.EditComment(ctx, path, c.PullRequest, record.ID, body)
	})
	code := api.Code(err)
	switch {
	case adding && err != nil:
		record.Attempted = r.Clock.Now()
	case code == http.StatusNotFound || code == http.StatusForbidden:
		// Someone has deleted it, or the token is another account's by now. The next attempt looks for it again.
		record.ID = 0
	}
	r.keepComment(key, *record)
	return err
}

func (r *reporter) keepComment(key string, record comment) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.comments[key], r.dirty[key] = &record, &record
}

// pullRequestOf returns the number of a commit's pull request, or 0. If none is known when a failure needs one, it asks
// again: just after a merge, a host may not have linked the two yet.
func (r *reporter) pullRequestOf(ctx context.Context, h *host, c *commit) (int64, error) {
	r.mu.Lock()
	ask := c.PullRequest == 0 && len(reported((*entry).failing, c)) > 0 && r.Clock.Since(c.askedAgain) > maxPace
	r.mu.Unlock()
	if ask {
		if err := r.describe(ctx, h, c); err != nil {
			return 0, err
		}
		c.askedAgain = r.Clock.Now()
	}
	// Only this worker sets it.
	return c.PullRequest, nil
}

// failuresOn returns each Application's latest failure at any commit of the same pull request, lasting ones first.
func (r *reporter) failuresOn(c *commit) []*entry {
	var related []*commit
	for _, other := range r.commits {
		if other.Repository == c.Repository && other.PullRequest == c.PullRequest {
			related = append(related, other)
		}
	}
	var lasting, over []*entry
	for _, e := range reported(func(e *entry) bool { return e.Failure != nil }, related...) {
		if e.failing() {
			lasting = append(lasting, e)
		} else {
			over = append(over, e)
		}
	}
	return append(lasting, over...)
}
