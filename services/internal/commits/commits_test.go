package commits_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/services/internal/bus"
	"github.com/syncsleuth/syncsleuth/services/internal/bus/bustest"
	"github.com/syncsleuth/syncsleuth/services/internal/commits"
)

const revision = "9c1e4ab09c1e4ab09c1e4ab09c1e4ab09c1e4ab0"

func TestEverySpellingOfARepositoryHasOneKey(t *testing.T) {
	want := commits.Key("https://git.example.com/acme/shop", revision)
	require.NotEmpty(t, want)
	for _, same := range []string{
		"https://git.example.com/acme/shop.git", "HTTPS://Git.Example.com/Acme/Shop.GIT/",
		" http://git.example.com/acme/shop", "git://git.example.com:9418/acme/shop.git",
		"git@git.example.com:acme/shop.git", "git.example.com:/acme/shop", "ssh://git@git.example.com:2222/acme/shop.git",
		"https://bot:secret@git.example.com:443/acme/shop",
	} {
		assert.Equal(t, want, commits.Key(same, strings.ToUpper(revision)), same)
	}
	for _, other := range []string{
		"https://git.example.com.example.net/acme/shop", "https://git.example.com@example.net/acme/shop",
		"https://git.example.com/acme/shop2", "https://git.example.com/acme/shop/sub",
	} {
		assert.NotContains(t, []string{"", want}, commits.Key(other, revision), other)
	}
	for _, refused := range []string{
		"", "git.example.com/acme/shop", "oci://git.example.com/acme/shop", "https://git.example.com/shop",
		"https://git.example.com/acme/../other/shop", "https://git.example.com/acme/./shop", "git@git.example.com:acme/..",
		"https://git.example.com/acme/%2e%2e/shop", "https://git.example.com/acme%2Fx/shop", "file:///acme/shop",
		"https://git.example.com/acme//shop", "https://git.example.com/acme/shop?x", "https://git.example.com/acme/shop#x",
		"https://git.example.com/acme/...git", "https://gіt.example.com/acme/shop", `https://git.example.com\@a/acme/shop`,
	} {
		assert.Empty(t, commits.Key(refused, revision), refused)
	}
	assert.Empty(t, commits.Key("https://git.example.com/acme/shop", "1.2.3"))
}

func TestACommitIsStoredRedactedAndBounded(t *testing.T) {
	store, err := commits.Open(t.Context(), bustest.Start(t))
	require.NoError(t, err)
	const repoURL = "https://git.example.com/acme/shop"
	_, found, err := store.Get(t.Context(), repoURL, revision)
	require.NoError(t, err)
	require.False(t, found)

	require.NoError(t, store.Put(t.Context(), commits.Commit{
		RepoURL: "https://bot:hunter2hunter2@git.example.com/acme/shop", Revision: revision,
		Title: "Set password=hunter2hunter2\r\n\r\nThe body.", Author: "Ada\x1b\u202e L", AuthorEmail: "ada@example.com",
		URL:         "javascript:alert(1)",
		PullRequest: &commits.PullRequest{Number: 7, Reference: "#7", Title: strings.Repeat("é ", 5000), URL: repoURL},
	}))
	got, found, err := store.Get(t.Context(), "git@git.example.com:acme/shop.git", revision)
	require.NoError(t, err)
	require.True(t, found)
	assert.Regexp(t, `^Set password=\S+$`, got.Title)
	assert.NotContains(t, got.Title+got.RepoURL, "hunter2")
	assert.Equal(t, "Ada L", got.Author)
	assert.Equal(t, "ada@example.com", got.AuthorEmail)
	assert.Empty(t, got.URL)
	assert.Equal(t, repoURL, got.PullRequest.URL)
	assert.LessOrEqual(t, len(got.PullRequest.Title), 200)

	var watched []commits.Commit
	require.NoError(t, store.Watch(t.Context(), bus.StopWhenCaughtUp, func(c commits.Commit) error {
		watched = append(watched, c)
		return nil
	}))
	assert.Equal(t, []commits.Commit{got}, watched)
}
