// Package gitlab is the client of gitlab.com and of a self-hosted GitLab.
package gitlab

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/time/rate"

	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost/api"
)

// DefaultURL is the host unless another is configured.
const DefaultURL = "https://gitlab.com"

// Client implements api.Client.
type Client struct {
	rest *gitlab.Client
	web  *url.URL
}

// secret gives the library the token anew for each request, so that it can rotate.
type secret struct{ config.Secret }

func (secret) Init(context.Context, *gitlab.Client) error { return nil }

func (s secret) Header(context.Context) (key, value string, err error) {
	token, err := s.Read()
	return "Authorization", "Bearer " + token, err
}

// New returns the client of the host that a browser finds at web.
func New(settings config.GitLab, web *url.URL, do api.Doer) (*Client, error) {
	// The caller paces and retries the requests. A retry in the library could add a note twice.
	rest, err := gitlab.NewAuthSourceClient(secret{settings.TokenFrom},
		gitlab.WithBaseURL(web.JoinPath("api/v4/").String()), gitlab.WithUserAgent("syncsleuth"),
		gitlab.WithHTTPClient(&http.Client{Transport: api.Transport{Origin: web, Do: do}}),
		gitlab.WithoutRetries(), gitlab.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)))
	return &Client{rest: rest, web: web}, err
}

// Account implements api.Client.
func (c *Client) Account(ctx context.Context) (string, error) {
	user, _, err := c.rest.Users.CurrentUser(gitlab.WithContext(ctx))
	if err != nil {
		return "", err
	}
	return user.Username, nil
}

// Private implements api.Client. An internal project is not private: anyone who can sign up can read it.
func (c *Client) Private(ctx context.Context, repository string) (bool, error) {
	project, _, err := c.rest.Projects.GetProject(repository, nil, gitlab.WithContext(ctx))
	return err == nil && project.Visibility == gitlab.PrivateVisibility, err
}

// Check implements api.Client.
func (c *Client) Check(ctx context.Context, repository string) error {
	project, _, err := c.rest.Projects.GetProject(repository, nil, gitlab.WithContext(ctx))
	if err != nil {
		return err
	}
	if project.Archived {
		return errors.New("the project is archived")
	}
	if role := roleIn(project); role != gitlab.NoPermissions && role < gitlab.DeveloperPermissions {
		return errors.New("the token needs the role Developer, or Maintainer for a protected branch")
	}
	// Older releases, and OAuth tokens, have no answer to this.
	token, _, err := c.rest.PersonalAccessTokens.GetSinglePersonalAccessToken(gitlab.WithContext(ctx))
	if err == nil && len(token.Scopes) > 0 && !slices.Contains(token.Scopes, "api") {
		return errors.New("the token needs the scope api")
	}
	return nil
}

// roleIn returns the account's role, if GitLab gives it. It does not for an administrator or through a shared group.
func roleIn(project *gitlab.Project) (role gitlab.AccessLevelValue) {
	if granted := project.Permissions; granted != nil {
		if granted.ProjectAccess != nil {
			role = granted.ProjectAccess.AccessLevel
		}
		if granted.GroupAccess != nil {
			role = max(role, granted.GroupAccess.AccessLevel)
		}
	}
	return role
}

func pageOptions(page int) gitlab.ListOptions {
	return gitlab.ListOptions{Page: int64(page), PerPage: api.PageSize}
}

// FindComment implements api.Client.
func (c *Client) FindComment(ctx context.Context, repository string, iid int64, marker string) (id int64, err error) {
	account, err := c.Account(ctx)
	if err != nil {
		return 0, err
	}
	err = api.Pages(api.CommentPages, func(page int) (bool, error) {
		// With the oldest first, a note that is added meanwhile moves no other to a later page.
		options := &gitlab.ListMergeRequestNotesOptions{ListOptions: pageOptions(page), Sort: new("asc")}
		notes, response, err := c.rest.Notes.ListMergeRequestNotes(repository, iid, options, gitlab.WithContext(ctx))
		for _, note := range notes {
			if note != nil && !note.System && note.Author.Username == account && strings.HasPrefix(note.Body, marker) {
				id = note.ID
				return false, nil
			}
		}
		return err == nil && response.NextPage != 0, err
	})
	return id, err
}

// AddComment implements api.Client.
func (c *Client) AddComment(ctx context.Context, repository string, iid int64, body string) (int64, error) {
	options := &gitlab.CreateMergeRequestNoteOptions{Body: &body}
	note, _, err := c.rest.Notes.CreateMergeRequestNote(repository, iid, options, gitlab.WithContext(ctx))
	if err != nil {
		return 0, err
	}
	return note.ID, nil
}

// EditComment implements api.Client.
func (c *Client) EditComment(ctx context.Context, repository string, iid, id int64, body string) error {
	options := &gitlab.UpdateMergeRequestNoteOptions{Body: &body}
	_, _, err := c.rest.Notes.UpdateMergeRequestNote(repository, iid, id, options, gitlab.WithContext(ctx))
	return err
}
