package gitlab

import (
	"context"
	"errors"
	"strconv"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/syncsleuth/syncsleuth/services/internal/commits"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost/api"
)

// Commit implements api.Client.
func (c *Client) Commit(ctx context.Context, repository, ref string) (commit api.Commit, err error) {
	options := &gitlab.GetCommitOptions{Stats: new(false)}
	found, _, err := c.rest.Commits.GetCommit(repository, ref, options, gitlab.WithContext(ctx))
	if err != nil {
		return commit, err
	}
	sha := found.ID
	commit.Commit = commits.Commit{
		Revision: sha, Title: found.Title, Author: found.AuthorName, AuthorEmail: found.AuthorEmail,
		URL: c.web.JoinPath(repository, "-/commit", sha).String(),
	}
	if len(found.ParentIDs) > 0 {
		commit.Parent = found.ParentIDs[0]
	}
	requests, _, err := c.rest.Commits.ListMergeRequestsByCommit(repository, sha, gitlab.WithContext(ctx))
	if request := broughtBy(requests, sha); request != nil {
		iid := strconv.FormatInt(request.IID, 10)
		commit.PullRequest = &commits.PullRequest{
			Number: request.IID, Reference: "!" + iid, Title: request.Title,
			URL: c.web.JoinPath(repository, "-/merge_requests", iid).String(),
		}
		if request.Author != nil {
			commit.PullRequest.Author = request.Author.Username
		}
	}
	return commit, err
}

// broughtBy picks the merge request whose merge made the commit, else the first merged one that holds it, else an open
// one whose head it is. The list may also have open ones that only contain it.
func broughtBy(requests []*gitlab.BasicMergeRequest, sha string) *gitlab.BasicMergeRequest {
	var merged, open *gitlab.BasicMergeRequest
	for _, request := range requests {
		switch {
		case request == nil:
		case request.State != "merged":
			if request.State == "opened" && request.SHA == sha {
				open = request
			}
		case request.MergeCommitSHA == sha || request.SquashCommitSHA == sha:
			return request
		case merged == nil || request.IID < merged.IID:
			merged = request
		}
	}
	if merged != nil {
		return merged
	}
	return open
}

// Files implements api.Client.
func (c *Client) Files(ctx context.Context, repository, sha string) (files []string, complete bool, err error) {
	diffs := 0
	err = api.Pages(api.FilePages, func(page int) (bool, error) {
		options := &gitlab.GetCommitDiffOptions{ListOptions: pageOptions(page)}
		found, response, err := c.rest.Commits.GetCommitDiff(repository, sha, options, gitlab.WithContext(ctx))
		for _, diff := range found {
			if diff != nil {
				files = append(files, diff.OldPath, diff.NewPath)
			}
		}
		diffs += len(found)
		return err == nil && response.NextPage != 0, err
	})
	if errors.Is(err, api.ErrTooManyPages) {
		err = nil
	}
	// By default GitLab cuts a diff off at 1,000 files, and does not say so.
	return files, err == nil && diffs < api.FilePages*api.PageSize, err
}
