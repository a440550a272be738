package gitlab

import (
	"context"
	"net/http"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost/api"
)

// maxText is the limit of a status's description and of its URL.
const maxText = 255

var states = map[api.State]gitlab.BuildStateValue{
	api.Pending: gitlab.Pending, api.Success: gitlab.Success, api.Failure: gitlab.Failed, api.Abandoned: gitlab.Skipped,
}

// SetStatus implements api.Client.
//
// GitLab makes a status a job in the commit's newest pipeline. If another pipeline has begun since the job was added,
// it would add a second job and leave the first pending. So the pipeline that has the job is named.
func (c *Client) SetStatus(ctx context.Context, repository, sha string, status api.Status) error {
	options := &gitlab.SetCommitStatusOptions{
		Name: &status.Name, State: states[status.State], Description: new(api.Shorten(status.Description, maxText)),
	}
	if status.URL != "" && len(status.URL) <= maxText {
		options.TargetURL = &status.URL
	}
	last, err := c.lastStatus(ctx, repository, sha, status.Name)
	if err != nil {
		return err
	}
	if last != nil {
		// GitLab refuses to go from pending to pending, even with another description.
		if last.Status == string(options.State) && (status.State == api.Pending || last.Description == *options.Description) {
			return nil
		}
		if last.PipelineID != 0 {
			options.PipelineID = &last.PipelineID
		}
		if last.Ref != "" {
			options.Ref = &last.Ref
		}
	}
	_, _, err = c.rest.Commits.SetCommitStatus(repository, sha, options, gitlab.WithContext(ctx))
	switch {
	case api.Code(err) != http.StatusBadRequest:
	case status.State == api.Pending && strings.Contains(err.Error(), "Cannot transition status"):
		return nil
	case status.State == api.Abandoned:
		// Older releases do not take skipped.
		options.State = gitlab.Canceled
		_, _, err = c.rest.Commits.SetCommitStatus(repository, sha, options, gitlab.WithContext(ctx))
	}
	return err
}

// lastStatus returns the commit's newest status of a name, or nil.
func (c *Client) lastStatus(ctx context.Context, repository, sha, name string) (last *gitlab.CommitStatus, err error) {
	options := &gitlab.GetCommitStatusesOptions{ListOptions: pageOptions(1), Name: &name}
	statuses, _, err := c.rest.Commits.GetCommitStatuses(repository, sha, options, gitlab.WithContext(ctx))
	for _, status := range statuses {
		if status != nil && status.Name == name && (last == nil || status.ID > last.ID) {
			last = status
		}
	}
	return last, err
}
