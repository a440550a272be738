package githost

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost/api"
)

// visibilityFor is how long a repository is taken to be as private as it was.
const visibilityFor = time.Minute

// describe looks up a commit's title, author and pull request.
func (r *reporter) describe(ctx context.Context, h *host, c *commit) error {
	found, err := h.client.Commit(ctx, c.Repository.Path, c.SHA)
	if err != nil {
		return err
	}
	h.remember(c.Repository, c.SHA, found.Parent)
	r.mu.Lock()
	repoURLs := slices.Clone(c.RepoURLs)
	r.mu.Unlock()
	storing, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	for _, repoURL := range repoURLs {
		found.RepoURL, found.Revision = repoURL, c.SHA
		if err := r.described.Put(storing, found.Commit); err != nil && ctx.Err() == nil {
			// Statuses and comments need not wait for room in that bucket.
			failures.WithLabelValues(h.web.Host, string(describe), "not-stored").Inc()
			slog.WarnContext(ctx, "messages will lack a commit's title and author", "error", err)
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	c.Described = len(repoURLs) == len(c.RepoURLs) && ctx.Err() == nil
	if c.PullRequest == 0 && found.PullRequest != nil {
		c.PullRequest = found.PullRequest.Number
	}
	r.dirty[c.key()] = c
	return nil
}

type visibility struct {
	private bool
	asked   time.Time
}

// private reports whether text from a cluster may be written in a repository. If the host will not say, it may not.
func (h *host) private(ctx context.Context, path string, now time.Time) (bool, error) {
	if known, ok := h.visibility[path]; ok && now.Sub(known.asked) < visibilityFor {
		return known.private, nil
	}
	private, err := h.client.Private(ctx, path)
	if code := api.Code(err); code == http.StatusForbidden || code == http.StatusNotFound {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	h.visibility[path] = visibility{private: private, asked: now}
	return private, nil
}
