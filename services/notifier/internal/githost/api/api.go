// Package api is the contract between package githost and the package of each kind of Git host.
package api

import (
	"context"

	"github.com/syncsleuth/syncsleuth/services/internal/commits"
)

// PageSize is the most items that either host puts on a page.
const PageSize = 100

// Client is one account on one host. A repository is a path such as acme/shop. A Client makes one attempt at each
// request, and is not safe for concurrent use.
type Client interface {
	// Account returns the name under which the Client writes.
	Account(ctx context.Context) (string, error)
	// Private reports whether the host says that only members can read a repository.
	Private(ctx context.Context, repository string) (bool, error)
	// Check returns an error if the account is known to lack a right that it needs in a repository. It writes nothing.
	Check(ctx context.Context, repository string) error

	// Commit describes the commit that an id, a branch or a tag names. It leaves RepoURL empty.
	Commit(ctx context.Context, repository, ref string) (Commit, error)
	// Files lists the files in which a commit differs from its first parent. If there are too many, complete is false.
	Files(ctx context.Context, repository, sha string) (files []string, complete bool, err error)
	// SetStatus sets a commit status. Repeating it is harmless.
	SetStatus(ctx context.Context, repository, sha string, status Status) error

	// FindComment returns the id of the account's own comment that begins with a marker, or 0.
	FindComment(ctx context.Context, repository string, pullRequest int64, marker string) (int64, error)
	// AddComment returns the id of the new comment.
	AddComment(ctx context.Context, repository string, pullRequest int64, body string) (int64, error)
	EditComment(ctx context.Context, repository string, pullRequest, id int64, body string) error
}

// Commit is a commit with its place in the history.
type Commit struct {
	commits.Commit
	// Parent is the first parent, if there is one.
	Parent string
}

// State is the state of a commit status. Its values are stored.
type State string

// The states.
const (
	Pending State = "pending"
	Success State = "success"
	Failure State = "failure"
	// Abandoned is for a deploy that ended with no verdict on the commit.
	Abandoned State = "abandoned"
)

// Status is a commit status. Its JSON is a stored format.
type Status struct {
	Name        string `json:"name"`
	State       State  `json:"state,omitempty"`
	Description string `json:"description,omitempty"`
	URL         string `json:"url,omitempty"`
}

// Shorten cuts a text to a number of characters, the last of them an ellipsis.
func Shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}
