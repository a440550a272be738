package github

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/google/go-github/v88/github"

	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost/api"
)

// Commit implements api.Client.
func (c *Client) Commit(ctx context.Context, repository, ref string) (commit api.Commit, err error) {
	err = c.in(ctx, repository, func(r repo) error {
		// The pages are of the commit's files, each with its patch.
		found, _, err := r.rest.Repositories.GetCommit(ctx, r.owner, r.name, ref, &github.ListOptions{PerPage: 1})
		if err != nil {
			return err
		}
		sha, author := found.GetSHA(), found.GetCommit().GetAuthor()
		commit.Commit = commits.Commit{
			Revision: sha, Title: found.GetCommit().GetMessage(), Author: author.GetName(), AuthorEmail: author.GetEmail(),
			AuthorLogin: found.GetAuthor().GetLogin(), URL: c.web.JoinPath(repository, "commit", sha).String(),
		}
		if len(found.Parents) > 0 {
			commit.Parent = found.Parents[0].GetSHA()
		}
		options := &github.ListOptions{PerPage: api.PageSize}
		pulls, _, err := r.rest.PullRequests.ListPullRequestsWithCommit(ctx, r.owner, r.name, sha, options)
		if pull := broughtBy(pulls, repository, sha); pull != nil {
			number := strconv.Itoa(pull.GetNumber())
			commit.PullRequest = &commits.PullRequest{
				Number: int64(pull.GetNumber()), Reference: "#" + number, Title: pull.GetTitle(),
				Author: pull.GetUser().GetLogin(), URL: c.web.JoinPath(repository, "pull", number).String(),
			}
		}
		return err
	})
	return commit, err
}

// broughtBy picks the pull request whose merge made the commit, else the first merged one that holds it, else an open
// one whose head it is. The list may also have open ones that only contain it, and those of a fork's parent.
func broughtBy(pulls []*github.PullRequest, repository, sha string) *github.PullRequest {
	var merged, open *github.PullRequest
	for _, pull := range pulls {
		switch {
		case !strings.EqualFold(pull.GetBase().GetRepo().GetFullName(), repository):
		case pull.MergedAt == nil:
			if pull.GetState() == "open" && pull.GetHead().GetSHA() == sha {
				open = pull
			}
		case pull.GetMergeCommitSHA() == sha:
			return pull
		case merged == nil || pull.MergedAt.Before(merged.MergedAt.Time):
			merged = pull
		}
	}
	if merged != nil {
		return merged
	}
	return open
}

// Files implements api.Client.
func (c *Client) Files(ctx context.Context, repository, sha string) (files []string, complete bool, err error) {
	err = c.in(ctx, repository, func(r repo) error {
		return api.Pages(api.FilePages, func(page int) (bool, error) {
			options := &github.ListOptions{Page: page, PerPage: api.PageSize}
			found, response, err := r.rest.Repositories.GetCommit(ctx, r.owner, r.name, sha, options)
			if err != nil {
				return false, err
			}
			for _, file := range found.Files {
				files = append(files, file.GetFilename())
				if previous := file.GetPreviousFilename(); previous != "" {
					files = append(files, previous)
				}
			}
			return response.NextPage != 0, nil
		})
	})
	if errors.Is(err, api.ErrTooManyPages) {
		return files, false, nil
	}
	return files, err == nil, err
}
