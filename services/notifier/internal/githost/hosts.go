package githost

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/clock"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost/api"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost/github"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost/gitlab"
)

// repository is a listed repository. Its JSON is a stored format.
type repository struct {
	// Host is the configured address, never one from a repoURL.
	Host string `json:"host"`
	Path string `json:"path"`
}

// host is one configured account.
type host struct {
	web     *url.URL
	aliases []string
	// listed holds the configured repositories, and patterns the same when compiled.
	listed   []string
	patterns []glob.Glob
	client   api.Client
	budget   *budget

	queue map[task]*schedule
	wake  chan struct{}

	// Only the host's worker uses these. visibility is by path, and history by the key of a commit.
	visibility map[string]visibility
	history    map[string]*ancestor
}

type hosts []*host

func newHosts(settings config.Git, do api.Doer, c clock.Clock) (all hosts, err error) {
	// Accounts on one host may be one user's, and the limits are for each user.
	budgets := map[string]*budget{}
	add := func(listed config.GitHost, defaultURL string, hourly bool) (*host, api.Doer, error) {
		h, err := newHost(listed, defaultURL)
		if err != nil {
			return nil, nil, err
		}
		h.budget = cmp.Or(budgets[h.web.String()], &budget{hourly: hourly})
		budgets[h.web.String()] = h.budget
		all = append(all, h)
		return h, func(request *http.Request) (*http.Response, error) {
			h.budget.countRequest(c.Now())
			return do(request)
		}, nil
	}
	for _, account := range settings.GitHub {
		h, counted, err := add(account.GitHost, github.DefaultURL, true)
		if err != nil {
			return nil, err
		}
		h.client = github.New(account, h.web, counted)
	}
	for _, account := range settings.GitLab {
		h, counted, err := add(account.GitHost, gitlab.DefaultURL, false)
		if err != nil {
			return nil, err
		}
		if h.client, err = gitlab.New(account, h.web, counted); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func newHost(settings config.GitHost, defaultURL string) (*host, error) {
	web, err := url.Parse(strings.TrimRight(cmp.Or(settings.URL, defaultURL), "/"))
	if err != nil {
		return nil, fmt.Errorf("the url of a Git host: %w", err)
	}
	web.Host = strings.ToLower(web.Host)
	h := &host{
		web: web, aliases: settings.Aliases, queue: map[task]*schedule{}, wake: make(chan struct{}, 1),
		visibility: map[string]visibility{}, history: map[string]*ancestor{},
	}
	for _, listed := range settings.Repositories {
		listed = strings.TrimSuffix(strings.ToLower(listed), ".git")
		pattern, err := glob.Compile(listed, '/')
		if err != nil {
			return nil, fmt.Errorf("the repository %s: %w", listed, err)
		}
		h.listed, h.patterns = append(h.listed, listed), append(h.patterns, pattern)
	}
	return h, nil
}

// find returns the listed repository that a repoURL names. The URL only chooses among the configured hosts.
func (all hosts) find(repoURL string) (repository, bool) {
	parsed, ok := commits.ParseRepository(repoURL)
	if !ok {
		return repository{}, false
	}
	for _, h := range all {
		if path, ok := h.pathOf(parsed); ok && h.lists(path) {
			return repository{Host: h.web.String(), Path: path}, true
		}
	}
	return repository{}, false
}

// serving returns the first account that lists a repository. It is nil for one that is no longer listed.
func (all hosts) serving(r repository) *host {
	for _, h := range all {
		if h.web.String() == r.Host && h.lists(r.Path) {
			return h
		}
	}
	return nil
}

func (h *host) lists(path string) bool {
	return slices.ContainsFunc(h.patterns, func(pattern glob.Glob) bool { return pattern.Match(path) })
}

// pathOf returns a repository's path, if it is on this host.
func (h *host) pathOf(r commits.Repository) (string, bool) {
	isAlias := slices.ContainsFunc(h.aliases, func(alias string) bool { return strings.EqualFold(alias, r.Host) })
	overSSH := r.WebPort == ""
	isDefault := func(port string) bool { return port == "" || port == "80" || port == "443" }
	samePort := r.WebPort == h.web.Port() || isDefault(r.WebPort) && isDefault(h.web.Port())
	if r.Host != h.web.Hostname() || !overSSH && !samePort {
		return r.Path, isAlias
	}
	// GitLab can be installed under a path, which its SSH addresses do not have.
	if root := strings.ToLower(strings.Trim(h.web.Path, "/")); root != "" && !overSSH {
		return strings.CutPrefix(r.Path, root+"/")
	}
	return r.Path, true
}
