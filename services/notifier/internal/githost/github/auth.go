package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v88/github"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost/api"
)

func (c *Client) isApp() bool { return c.settings.App.ID != 0 }

func (c *Client) newREST(transport http.RoundTripper) (*github.Client, error) {
	// The caller paces the requests, by its own clock.
	return github.NewClient(github.WithTransport(transport), github.WithURLs(&c.apiURL, &c.apiURL),
		github.WithUserAgent("syncsleuth"), github.WithDisableRateLimitCheck())
}

// signIn returns a client that acts as the token's owner, or as the App itself. For an App it also returns the
// transport, from which those of its installations are made.
func (c *Client) signIn() (*github.Client, *ghinstallation.AppsTransport, error) {
	if !c.isApp() {
		rest, err := c.newREST(api.WithToken(c.settings.TokenFrom, c.transport))
		return rest, nil, err
	}
	source := c.settings.App.PrivateKeyFrom
	key, err := source.Read()
	if err != nil {
		return nil, nil, err
	}
	app, err := ghinstallation.NewAppsTransport(c.transport, int64(c.settings.App.ID), []byte(key))
	if err != nil {
		return nil, nil, fmt.Errorf("%s holds no RSA private key in PEM", source)
	}
	app.BaseURL = c.apiURL
	rest, err := c.newREST(app)
	return rest, app, err
}

// installation is the App's access to the repositories of one owner.
type installation struct {
	rest        *github.Client
	permissions *github.InstallationPermissions
}

// repo is a repository with a client that may use it.
type repo struct {
	installation
	owner, name string
}

// in calls use with a repository. When GitHub refuses, the installation is forgotten: its token may have been revoked,
// or the App been installed anew or given more rights.
func (c *Client) in(ctx context.Context, repository string, use func(repo) error) error {
	owner, name, _ := strings.Cut(repository, "/")
	if strings.Contains(name, "/") {
		return &api.Error{Code: http.StatusNotFound, Text: "a repository on GitHub is owner/name"}
	}
	access, known := c.installations[owner]
	if !known {
		var err error
		if access, err = c.install(ctx, owner, name); err != nil {
			return err
		}
		c.installations[owner] = access
	}
	err := use(repo{access, owner, name})
	if api.Refused(err) {
		delete(c.installations, owner)
	}
	return err
}

func (c *Client) install(ctx context.Context, owner, name string) (installation, error) {
	rest, app, err := c.signIn()
	if err != nil || app == nil {
		return installation{rest: rest}, err
	}
	found, _, err := rest.Apps.GetRepositoryInstallation(ctx, owner, name)
	if api.Code(err) == http.StatusNotFound {
		return installation{}, fmt.Errorf("the App is not installed on %s/%s: %w", owner, name, err)
	}
	if err != nil {
		return installation{}, err
	}
	rest, err = c.newREST(ghinstallation.NewFromAppsTransport(app, found.GetID()))
	return installation{rest: rest, permissions: found.GetPermissions()}, err
}

// Account implements api.Client.
func (c *Client) Account(ctx context.Context) (string, error) {
	rest, _, err := c.signIn()
	if err != nil {
		return "", err
	}
	if c.isApp() {
		app, _, err := rest.Apps.Get(ctx, "")
		return app.GetSlug() + "[bot]", err
	}
	user, _, err := rest.Users.Get(ctx, "")
	return user.GetLogin(), err
}

// Check implements api.Client. GitHub does not say what a fine-grained token may do, only what its owner may.
func (c *Client) Check(ctx context.Context, repository string) error {
	return c.in(ctx, repository, func(r repo) error {
		found, _, err := r.rest.Repositories.Get(ctx, r.owner, r.name)
		granted := r.permissions
		switch {
		case err != nil:
			return err
		case found.GetArchived():
			return errors.New("the repository is archived")
		case !c.isApp() && !found.GetPermissions().GetPush():
			return errors.New("the token's owner needs write access to the repository")
		case c.isApp() && (granted.GetStatuses() != "write" || granted.GetPullRequests() != "write" ||
			granted.GetContents() == ""):
			return errors.New("the App needs write access to commit statuses and pull requests, and read access to contents")
		}
		return nil
	})
}
