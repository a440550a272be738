// Package github is the client of github.com and GitHub Enterprise, as an App or with a token.
package github

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/google/go-github/v88/github"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost/api"
)

// DefaultURL is the host unless another is configured.
const DefaultURL = "https://github.com"

const maxDescription = 140

var states = map[api.State]string{
	api.Pending: "pending", api.Success: "success", api.Failure: "failure", api.Abandoned: "error",
}

// Client implements api.Client.
type Client struct {
	settings  config.GitHub
	web       *url.URL
	apiURL    string
	transport api.Transport
	// installations is by owner.
	installations map[string]installation
}

// New returns the client of the host that a browser finds at web.
func New(settings config.GitHub, web *url.URL, do api.Doer) *Client {
	address := apiAddress(web)
	return &Client{
		settings: settings, web: web, apiURL: address.String(), transport: api.Transport{Origin: address, Do: do},
		installations: map[string]installation{},
	}
}

// apiAddress knows that GitHub's own hosts serve the API under another name, and Enterprise Server under a path.
func apiAddress(web *url.URL) *url.URL {
	if host := strings.ToLower(web.Hostname()); host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		return &url.URL{Scheme: "https", Host: "api." + host, Path: "/"}
	}
	return web.JoinPath("api/v3/")
}

// Private implements api.Client. An internal repository is private: only the enterprise's members can read it.
func (c *Client) Private(ctx context.Context, repository string) (private bool, err error) {
	err = c.in(ctx, repository, func(r repo) error {
		found, _, err := r.rest.Repositories.Get(ctx, r.owner, r.name)
		private = found.GetPrivate()
		return err
	})
	return private, err
}

// SetStatus implements api.Client.
func (c *Client) SetStatus(ctx context.Context, repository, sha string, status api.Status) error {
	// GitHub refuses a status that has a character of four bytes, such as an emoji.
	description := strings.Map(func(r rune) rune {
		if r > 0xFFFF {
			return '?'
		}
		return r
	}, api.Shorten(status.Description, maxDescription))
	request := github.RepoStatus{Context: &status.Name, State: new(states[status.State]), Description: &description}
	if status.URL != "" {
		request.TargetURL = &status.URL
	}
	return c.in(ctx, repository, func(r repo) error {
		_, _, err := r.rest.Repositories.CreateStatus(ctx, r.owner, r.name, sha, request)
		return err
	})
}

// FindComment implements api.Client.
func (c *Client) FindComment(ctx context.Context, repository string, pull int64, marker string) (id int64, err error) {
	account, err := c.Account(ctx)
	if err != nil {
		return 0, err
	}
	if account == "" {
		return 0, errors.New("GitHub does not say whose token this is")
	}
	err = c.in(ctx, repository, func(r repo) error {
		return api.Pages(api.CommentPages, func(page int) (bool, error) {
			options := &github.IssueListCommentsOptions{ListOptions: github.ListOptions{Page: page, PerPage: api.PageSize}}
			comments, response, err := r.rest.Issues.ListComments(ctx, r.owner, r.name, int(pull), options)
			for _, comment := range comments {
				if strings.EqualFold(comment.GetUser().GetLogin(), account) && strings.HasPrefix(comment.GetBody(), marker) {
					id = comment.GetID()
					return false, nil
				}
			}
			return err == nil && response.NextPage != 0, err
		})
	})
	return id, err
}

// AddComment implements api.Client.
func (c *Client) AddComment(ctx context.Context, repository string, pull int64, body string) (id int64, err error) {
	err = c.in(ctx, repository, func(r repo) error {
		comment, _, err := r.rest.Issues.CreateComment(ctx, r.owner, r.name, int(pull), &github.IssueComment{Body: &body})
		id = comment.GetID()
		return err
	})
	return id, err
}

// EditComment implements api.Client.
func (c *Client) EditComment(ctx context.Context, repository string, _, id int64, body string) error {
	return c.in(ctx, repository, func(r repo) error {
		_, _, err := r.rest.Issues.EditComment(ctx, r.owner, r.name, id, &github.IssueComment{Body: &body})
		return err
	})
}
