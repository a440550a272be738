package config

import (
	"errors"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var (
	gitName           = regexp.MustCompile(`^[A-Za-z0-9]+([._-][A-Za-z0-9]+)*$`)
	gitHostName       = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)
	repositoryPattern = regexp.MustCompile(`^[\w.-]+(/[\w.*?-]+)+$`)
)

const maxGitName = 40

// Git reports each deploy on its commit and its pull request. It is off until a host is listed.
type Git struct {
	// Name begins the name of each commit status. Installations that share a repository need different ones. The
	// default is syncsleuth.
	Name string `yaml:"name" json:"name,omitempty"`
	// GitHub lists accounts on github.com or GitHub Enterprise.
	GitHub []GitHub `yaml:"github" json:"github,omitempty"`
	// GitLab lists accounts on gitlab.com or a self-hosted GitLab.
	GitLab []GitLab `yaml:"gitlab" json:"gitlab,omitempty"`
}

// GitHost is what an account on any Git host has.
type GitHost struct {
	// URL is the host's address in a browser. The default is https://github.com or https://gitlab.com.
	URL string `yaml:"url" json:"url,omitempty"`
	// TokenFrom holds the access token.
	TokenFrom Secret `yaml:"tokenFrom" json:"tokenFrom,omitzero"`
	// Repositories lists the repositories to report on, as owner/name. After the owner, * and ? match within one part
	// of the path, and ** across subgroups.
	Repositories []string `yaml:"repositories" json:"repositories,omitempty"`
	// Aliases lists other host names by which a repoURL names this host, such as a mirror's. No request goes to them.
	Aliases []string `yaml:"aliases" json:"aliases,omitempty"`
}

// GitHub is one account on GitHub. Set either tokenFrom or app.
type GitHub struct {
	GitHost `yaml:",inline"`
	// App signs in as a GitHub App.
	App GitHubApp `yaml:"app" json:"app,omitzero"`
}

// GitHubApp is a GitHub App. Its installation is looked up for each repository.
type GitHubApp struct {
	// ID is the App ID on the App's settings page.
	ID int `yaml:"id" json:"id,omitempty"`
	// PrivateKeyFrom holds the App's private key, in PEM.
	PrivateKeyFrom Secret `yaml:"privateKeyFrom" json:"privateKeyFrom,omitzero"`
}

// GitLab is one account on GitLab.
type GitLab struct {
	GitHost `yaml:",inline"`
}

// Enabled reports whether any host is listed.
func (g Git) Enabled() bool { return len(g.GitHub)+len(g.GitLab) > 0 }

func (g Git) validate() error {
	if g.Name != "" && (!gitName.MatchString(g.Name) || len(g.Name) > maxGitName) {
		return errorAt(errors.New("expected a short name such as syncsleuth-staging"), "name")
	}
	return nil
}

func (h GitHost) problems() []error {
	var problems []error
	u, err := url.Parse(h.URL)
	if h.URL != "" && (err != nil || !IsHTTP(h.URL) || u.User != nil || strings.ContainsAny(h.URL, "?#")) {
		err := errors.New("expected an address such as https://git.example.com, without a user or a query")
		problems = append(problems, errorAt(err, "url"))
	} else if strings.Contains(h.URL, "/api/v") || strings.EqualFold(u.Hostname(), "api.github.com") {
		problems = append(problems, errorAt(errors.New("give the address that a browser shows, not the API's"), "url"))
	}
	if len(h.Repositories) == 0 {
		problems = append(problems, errors.New("list repositories, such as [acme/deploy]"))
	}
	for i, pattern := range h.Repositories {
		if !repositoryPattern.MatchString(pattern) {
			err := errors.New("expected a path such as acme/deploy or acme/*, with no host and no wildcard in the owner")
			problems = append(problems, errorAt(err, "repositories", strconv.Itoa(i)))
		}
	}
	for i, alias := range h.Aliases {
		if !gitHostName.MatchString(alias) {
			err := errors.New("expected a host name such as ssh.example.com, without a scheme or a port")
			problems = append(problems, errorAt(err, "aliases", strconv.Itoa(i)))
		}
	}
	return problems
}

func (g GitHub) validate() error {
	problems := g.problems()
	for i, pattern := range g.Repositories {
		if repositoryPattern.MatchString(pattern) && strings.Count(pattern, "/") > 1 {
			err := errors.New("a repository on GitHub is owner/name, with no host")
			problems = append(problems, errorAt(err, "repositories", strconv.Itoa(i)))
		}
	}
	if g.TokenFrom.IsZero() == (g.App == GitHubApp{}) {
		problems = append(problems, errors.New("set either tokenFrom or app"))
	}
	return errors.Join(problems...)
}

func (a GitHubApp) validate() error {
	if a != (GitHubApp{}) && (a.ID <= 0 || a.PrivateKeyFrom.IsZero()) {
		return errors.New("set both id and privateKeyFrom")
	}
	return nil
}

func (g GitLab) validate() error {
	problems := g.problems()
	if g.TokenFrom.IsZero() {
		problems = append(problems, errors.New("set tokenFrom"))
	}
	return errors.Join(problems...)
}
