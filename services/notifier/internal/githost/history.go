package githost

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost/api"
)

const (
	// maxAncestors is how far back the history is searched for the commit that changed an Application.
	maxAncestors = 20
	// maxHistory is how many commits a host's worker keeps in memory.
	maxHistory = 100
)

// ancestor is what is known of a commit in the history.
type ancestor struct {
	sha, parent string
	// listed is true once files has been asked for, and complete if the host gave all of them.
	listed, complete bool
	files            []string
}

func (h *host) remember(repo repository, sha, parent string) *ancestor {
	key := commitKey(repo, sha)
	if h.history[key] == nil {
		if len(h.history) >= maxHistory {
			clear(h.history)
		}
		h.history[key] = &ancestor{sha: sha, parent: commitID(parent)}
	}
	return h.history[key]
}

// attribute moves each new entry under a commit to the commit that changed its Application. Argo CD deploys a branch's
// head, and that is often someone else's later commit to another directory.
func (r *reporter) attribute(ctx context.Context, h *host, c *commit) error {
	var waiting []entry
	r.mu.Lock()
	for _, e := range c.entries {
		if !e.Attributed {
			waiting = append(waiting, *e)
		}
	}
	r.mu.Unlock()
	search := &search{reporter: r, host: h, heads: map[string]string{}}
	for _, copied := range waiting {
		head, culprit, err := search.run(ctx, &copied)
		// If the host will not show the history, a deploy is reported on its own revision.
		if err != nil && (!api.Refused(err) || api.Code(err) == http.StatusUnauthorized) {
			return err
		}
		r.mu.Lock()
		if e := c.entries[copied.Key]; e != nil {
			e.Attributed = true
			// Once a render error is over, the history may hold its fix too.
			if culprit != "" && (e.DeployID != "" || e.failing()) {
				delete(c.entries, e.Key)
				e.Revision, e.Commit, e.Unproven = head, culprit, false
			}
			r.update(e)
		}
		r.mu.Unlock()
	}
	return nil
}

// search looks through one repository's history.
type search struct {
	reporter *reporter
	host     *host
	// heads holds the commit that each branch was found to be at.
	heads map[string]string
	// refusal is kept so that a host that refuses is asked once, and not for each Application.
	refusal error
}

// run returns the commit that an entry's revision names, and the one that is known to have changed its Application. The
// second is empty if none is, as when a Kustomize base in another directory has changed.
func (s *search) run(ctx context.Context, e *entry) (head, culprit string, err error) {
	isDeploy := e.DeployID != ""
	if isDeploy && (e.Paths == nil || e.Previous == "") {
		return e.Revision, e.Revision, nil
	}
	if s.refusal != nil {
		return "", "", s.refusal
	}
	defer func() { s.refusal = err }()
	line, err := s.between(ctx, e)
	if len(line) == 0 || isDeploy && len(line) == 1 && !e.Unproven {
		return "", "", err
	}
	for _, a := range line {
		if !a.listed && e.Paths != nil {
			if a.files, a.complete, err = s.host.client.Files(ctx, e.Repository.Path, a.sha); err != nil {
				return "", "", err
			}
			a.listed = true
		}
		switch touches := e.Paths == nil || a.touches(e.Paths); {
		case touches && isDeploy:
			return line[0].sha, a.sha, nil
		case touches && culprit == "":
			culprit = a.sha
		case touches || !a.complete:
			// Of two changes, either may be the one that does not render.
			return "", "", nil
		}
	}
	return line[0].sha, culprit, nil
}

// between returns the commits from an entry's revision back to its previous one, without that, along first parents. It
// is empty if they are too far apart or not in that order, as after a rollback.
func (s *search) between(ctx context.Context, e *entry) (line []*ancestor, err error) {
	ref := e.Revision
	for ref != "" && len(line) < maxAncestors {
		a, err := s.ancestor(ctx, e.Repository, ref)
		if err != nil {
			return nil, err
		}
		if a.sha == e.Previous || e.DeployID == "" && s.deployed(e, a.sha) {
			return line, nil
		}
		if line, ref = append(line, a), a.parent; ref == e.Previous {
			return line, nil
		}
	}
	return nil, nil
}

// deployed reports whether a sync of the entry's Application to a commit has begun, which shows that it rendered.
func (s *search) deployed(e *entry, sha string) bool {
	s.reporter.mu.Lock()
	defer s.reporter.mu.Unlock()
	return s.reporter.entries[entryKey(e.Repository, sha, e.Application)] != nil
}

func (s *search) ancestor(ctx context.Context, repo repository, ref string) (*ancestor, error) {
	if sha, known := s.heads[ref]; known {
		ref = sha
	}
	if a := s.host.history[commitKey(repo, ref)]; a != nil {
		return a, nil
	}
	found, err := s.host.client.Commit(ctx, repo.Path, ref)
	if err != nil {
		return nil, err
	}
	sha := commitID(found.Revision)
	if sha == "" {
		return nil, &api.Error{Code: http.StatusNotFound, Text: "the answer names no commit"}
	}
	s.heads[ref] = sha
	return s.host.remember(repo, sha, found.Parent), nil
}

// touches reports whether the commit changed a file in any of the directories.
func (a *ancestor) touches(directories []string) bool {
	return slices.ContainsFunc(a.files, func(file string) bool {
		return slices.ContainsFunc(directories, func(directory string) bool {
			return file == directory || strings.HasPrefix(file, directory+"/")
		})
	})
}
