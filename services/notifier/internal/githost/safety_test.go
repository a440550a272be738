package githost

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/githosttest"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
)

func TestWhichRepositoryARepoURLNames(t *testing.T) {
	t.Parallel()
	all, err := newHosts(config.Git{
		GitHub: []config.GitHub{{GitHost: config.GitHost{Repositories: []string{"acme/shop.git", "acme/web-*"}}}},
		GitLab: []config.GitLab{{GitHost: config.GitHost{
			URL: "https://Example.com:8443/gitlab/", Aliases: []string{"mirror.example.com"}, Repositories: []string{"ops/**"},
		}}},
	}, nil, clock.Real{})
	require.NoError(t, err)
	for repoURL, want := range map[string]string{
		"https://github.com/Acme/Shop.git":            "https://github.com acme/shop",
		"git@github.com:acme/web-eu.git":              "https://github.com acme/web-eu",
		"https://example.com:8443/gitlab/ops/a/b.git": "https://example.com:8443/gitlab ops/a/b",
		"ssh://git@example.com:2222/ops/a.git":        "https://example.com:8443/gitlab ops/a",
		"https://mirror.example.com/ops/a":            "https://example.com:8443/gitlab ops/a",
		"https://github.com/acme/shop2":               "",
		"https://github.com/acme/web-eu/sub":          "",
		"https://github.com:8443/acme/shop":           "",
		"https://github.com.example.net/acme/shop":    "",
		"https://github.com@example.net/acme/shop":    "",
		"https://github.com/acme/web-x/../../b/c":     "",
		"https://example.com:8443/ops/a":              "",
		"https://example.com/gitlab/ops/a":            "",
		"https://mirror.example.com/acme/shop":        "",
	} {
		got := ""
		if found, ok := all.find(repoURL); ok {
			got = found.Host + " " + found.Path
		}
		assert.Equal(t, want, got, repoURL)
	}
}

func TestNoRequestGoesToAnotherHost(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"github", "app", "gitlab"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			var strays atomic.Int32
			other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
			defer other.Close()
			w := newWorld(t, kind, githosttest.Options{LinkHost: other.URL})
			w.restart()
			w.merge(1)
			for range 150 {
				w.host.AddComment(repo, 1, "ada", "Looks good.")
			}
			// Each route redirects the first time.
			seen := map[string]bool{}
			w.host.SetFaults(func(call githosttest.Call) githosttest.Fault {
				if seen[call.Method+call.Path] {
					return githosttest.Fault{}
				}
				seen[call.Method+call.Path] = true
				return githosttest.Fault{Code: 307, Header: http.Header{"Location": {other.URL + call.Path}}}
			})
			w.begin("shop", 0, 1, func(d *v1.Deploy) { d.Sources[0].RepoUrl = other.URL + "/acme/shop" }).fails("It crashes")
			w.run(time.Hour)
			assert.Equal(t, []string{"shop failure"}, w.states(1))
			assert.Len(t, w.host.Comments(repo, 1), 151)
			assert.Zero(t, strays.Load())
		})
	}
}

func TestOnlyAPrivateRepositoryGetsClusterText(t *testing.T) {
	onEachHost(t, func(w *world) {
		for i, visibility := range []string{"public", "", "hidden", "internal", "private"} {
			n := i + 1
			w.merge(n)
			w.host.SetRepository(githosttest.Repository{Path: repo, Visibility: visibility})
			w.host.SetFaults(func(call githosttest.Call) (fault githosttest.Fault) {
				if visibility == "hidden" && strings.HasSuffix(call.Path, "shop") {
					fault.Code = http.StatusForbidden
				}
				return fault
			})
			before := len(w.writes())
			w.begin(fmt.Sprint("payroll", n), n-1, n).fails("ledger crashes").explain(&v1.Fix{Steps: []string{"Ask finance."}})
			w.settle()
			written := fmt.Sprint(w.writes()[before:])
			assert.Contains(w, w.comment(n), "failed for 1 Application")
			if visibility == "private" || visibility == "internal" && w.kind != "gitlab" {
				assert.Regexp(w, "(?s)payroll.*ledger.*finance", written)
			} else {
				assert.NotRegexp(w, "payroll|ledger|finance|prod|argocd|bad-image|f-deploy", written, visibility)
				assert.Equal(w, []string{"syncsleuth failure"}, w.states(n))
			}
		}
	})
}

func TestClusterTextSetsNothingOff(t *testing.T) {
	onEachHost(t, func(w *world) {
		w.config.Console.URL = ""
		w.restart()
		w.merge(1)
		texts := []string{
			"@acme/sre fixes #12 and closes !3", "` @ada `` https://example.com/x ``` www.example.com",
			"x\n/close\r/merge\u2028/approve", "[a](https://example.com) ![b](//example.com) <img src=x> -->", "\\", "",
			"```\n/close\n```", "\n\n@ada\n\n", strings.Repeat("🔥é", 2000),
		}
		for i, text := range texts {
			d := w.begin(fmt.Sprint(i, text[:min(len(text), 60)]), 0, 1).fails(text)
			d.explain(&v1.Fix{Steps: []string{text[:min(len(text), 60)]}, Snippet: text[:min(len(text), 60)]})
			w.settle()
			assert.Contains(w, w.comment(1), "**To fix**")
			assert.NotRegexp(w, `\W@\w`, w.comment(1))
			d.recoversBy(d)
		}
		w.settle()
		assert.Len(w, w.states(1), len(texts))
		assert.Empty(w, w.host.Effects())
		w.requireNoRefusal()

		_, err := w.r.hosts[0].client.AddComment(w.life, repo, 1, "@ada `@bob` closes #1\n/close\nhttps://example.com")
		require.NoError(w, err)
		assert.ElementsMatch(w, []string{"@ada", "#1", "/close", "https://example.com"}, w.host.Effects())
	})
}

func TestTheLargestCommentFits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "github", githosttest.Options{})
	w.restart()
	w.merge(1)
	for i := range maxListed + 1 {
		d := w.begin(fmt.Sprint(i, strings.Repeat("n", 250)), 0, 1).fails(strings.Repeat("@ ", 1000))
		d.explain(&v1.Fix{Steps: []string{strings.Repeat("@ ", maxFix/2)}})
	}
	w.settle()
	assert.Contains(t, w.comment(1), "and 1 more")
}

func TestCheck(t *testing.T) {
	onEachHost(t, func(w *world) {
		check := func() (lines []string) {
			for _, r := range Check(w.Context(), w.config.Notifier.Git) {
				_, path, _ := strings.Cut(r.Subject, "/")
				lines = append(lines, fmt.Sprint(path, ": ", r.Detail, " ", r.Err))
			}
			return lines
		}
		account := githosttest.User
		if w.kind == "app" {
			account = githosttest.AppUser
		}
		assert.Equal(w, []string{
			": signed in as " + account + " <nil>", "acme/shop: private, so it gets names, causes and fixes <nil>",
			"acme/charts-*: a pattern, so it is not checked <nil>",
		}, check())
		w.host.SetRepository(githosttest.Repository{Path: repo, ReadOnly: true})
		assert.Regexp(w, "needs (write access|the role)", check()[1])
		assert.Empty(w, w.writes())

		w.host.SetFaults(func(githosttest.Call) githosttest.Fault { return githosttest.Fault{Code: 502} })
		require.Len(w, check(), 1)
		assert.Contains(w, check()[0], "HTTP 502")
		assert.NotRegexp(w, githosttest.Token+"|eyJ", check()[0])
		require.NoError(w, os.Remove(w.tokenFile))
		assert.Contains(w, check()[0], w.tokenFile)
	})
}
