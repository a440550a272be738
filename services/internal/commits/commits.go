// Package commits keeps what Git hosts say about the commits that were deployed: the title, the author and the pull
// request. Only the notifier has Git tokens, and writes here. Messages and pages read.
package commits

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/kvrecord"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
)

// Bucket holds each commit under its Key, for as long as the deploys stream keeps a deploy.
const Bucket = "SYNCSLEUTH_COMMITS"

const (
	bucketBytes = 16 << 20
	keptFor     = 90 * 24 * time.Hour

	maxTitle = 200
	maxName  = 100
	maxURL   = 500
)

// Commit is one commit of one repository. Its texts are single lines that strangers wrote, so escape them. Its JSON is
// a stored format.
type Commit struct {
	// RepoURL is the repository as an Application names it.
	RepoURL  string `json:"repoURL"`
	Revision string `json:"revision"`
	// Title is the first line of the commit's message.
	Title string `json:"title"`
	// Author is the name that the commit gives.
	Author string `json:"author,omitempty"`
	// AuthorEmail is for finding the author in a chat. Git does not verify it. Do not show it.
	AuthorEmail string `json:"authorEmail,omitempty"`
	// AuthorLogin is the author's account, if the host says.
	AuthorLogin string `json:"authorLogin,omitempty"`
	// URL is the commit's page on the configured host. It is an http or https URL, or empty.
	URL string `json:"url,omitempty"`
	// PullRequest is nil for a commit that was pushed without one.
	PullRequest *PullRequest `json:"pullRequest,omitempty"`
}

// PullRequest is the pull request or merge request that brought a commit.
type PullRequest struct {
	Number int64 `json:"number"`
	// Reference is how the host writes it: #12 on GitHub, and !12 on GitLab.
	Reference string `json:"reference"`
	Title     string `json:"title"`
	// Author is the account that opened it.
	Author string `json:"author,omitempty"`
	// URL is like Commit.URL.
	URL string `json:"url,omitempty"`
}

// Key identifies a commit. It is the same for every spelling of the repository's URL. It is empty if the two do not
// name a commit in a Git repository, as with a chart's version.
func Key(repoURL, revision string) string {
	repository, ok := ParseRepository(repoURL)
	if !ok || !IsCommit(revision) {
		return ""
	}
	return strings.ToLower(revision) + "." + event.Hash(repository.Host, repository.Path)
}

// Key identifies the commit.
func (c Commit) Key() string { return Key(c.RepoURL, c.Revision) }

// Store is the bucket.
type Store struct {
	bus *bus.Bus
	kv  jetstream.KeyValue
}

// Open returns the bucket, and creates it if need be.
func Open(ctx context.Context, b *bus.Bus) (*Store, error) {
	kv, err := b.KeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: Bucket, Description: "The title, author and pull request of each commit that was deployed",
		MaxBytes: bucketBytes, TTL: keptFor,
	})
	if err != nil {
		return nil, err
	}
	return &Store{bus: b, kv: kv}, nil
}

// Put stores a commit, with its texts redacted and cut to length.
func (s *Store) Put(ctx context.Context, c Commit) error {
	key := c.Key()
	if key == "" {
		return errors.New("store a commit: it needs a repository's URL and a full revision")
	}
	value, err := kvrecord.Encode(c.cleaned())
	if err != nil {
		return err
	}
	if _, err := s.kv.Put(ctx, key, value); err != nil {
		return fmt.Errorf("store the commit %s: %w", c.Revision, err)
	}
	return nil
}

// Get returns a commit, if it is stored. It asks only NATS, never the Git host.
func (s *Store) Get(ctx context.Context, repoURL, revision string) (c Commit, found bool, err error) {
	key := Key(repoURL, revision)
	if key == "" {
		return c, false, nil
	}
	entry, err := s.kv.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return c, false, nil
	}
	if err != nil {
		return c, false, fmt.Errorf("read the commit %s: %w", revision, err)
	}
	found, err = kvrecord.Record{Key: key, Value: entry.Value()}.Decode(&c)
	return c, found, err
}

// Watch calls fn with each stored commit, then caughtUp unless that is nil, and then fn with each new or changed one,
// until ctx ends or either returns bus.ErrStop.
func (s *Store) Watch(ctx context.Context, caughtUp func() error, fn func(Commit) error) error {
	return kvrecord.Watch(ctx, s.bus, Bucket, ">", caughtUp, func(r kvrecord.Record) error {
		if r.Deleted() {
			return nil
		}
		var c Commit
		ok, err := r.Decode(&c)
		if !ok {
			return err
		}
		return fn(c)
	})
}

func (c Commit) cleaned() Commit {
	c.RepoURL, c.Revision, c.URL = redact.URL(c.RepoURL), strings.ToLower(c.Revision), link(c.URL)
	c.Title, c.Author = firstLine(c.Title, maxTitle), firstLine(c.Author, maxName)
	c.AuthorEmail, c.AuthorLogin = firstLine(c.AuthorEmail, maxName), firstLine(c.AuthorLogin, maxName)
	if pull := c.PullRequest; pull != nil {
		c.PullRequest = &PullRequest{
			Number: pull.Number, Reference: firstLine(pull.Reference, maxName), URL: link(pull.URL),
			Title: firstLine(pull.Title, maxTitle), Author: firstLine(pull.Author, maxName),
		}
	}
	return c
}

func firstLine(text string, limit int) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	words := strings.FieldsFunc(line, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	})
	return redact.Line(strings.Join(words, " "), limit)
}

func link(address string) string {
	if !config.IsHTTP(address) || len(address) > maxURL {
		return ""
	}
	return redact.URL(address)
}
