package githost

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleurl"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/githost/api"
)

const (
	// maxStatuses is how many Applications can each have a status on one commit.
	maxStatuses = 10
	// maxStatusName is under the 255 characters that both hosts allow.
	maxStatusName = 200
)

// writeStatus writes one of a commit's statuses that is out of date.
func (r *reporter) writeStatus(ctx context.Context, h *host, c *commit) (again time.Time, err error) {
	private, err := h.private(ctx, c.Repository.Path, r.Clock.Now())
	if err != nil {
		return again, err
	}
	r.mu.Lock()
	status, again := r.nextStatus(c, private, h.budget.tight(r.Clock.Now()))
	if status.Name == "" {
		r.mu.Unlock()
		return again, nil
	}
	if c.Statuses == nil {
		c.Statuses = map[string]api.Status{}
	}
	before, existed := c.Statuses[status.Name]
	c.Statuses[status.Name], r.dirty[c.key()] = api.Status{Name: status.Name}, c
	r.mu.Unlock()

	err = r.write(ctx, h, writeStatus, func() error { return h.client.SetStatus(ctx, c.Repository.Path, c.SHA, status) })

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err == nil:
		c.Statuses[status.Name] = status
		if status.Name == r.Name {
			c.summary.wrote(r.Clock.Now())
		}
	case didNothing(err) && existed:
		c.Statuses[status.Name] = before
	case didNothing(err):
		delete(c.Statuses, status.Name)
	}
	r.dirty[c.key()] = c
	return r.Clock.Now(), err
}

// nextStatus returns a status to write now, failures first. If there is none, it says when there will be.
func (r *reporter) nextStatus(c *commit, private, tight bool) (next api.Status, later time.Time) {
	for _, status := range r.statuses(c, private, tight) {
		written := c.Statuses[status.Name]
		newFailure := status.State == api.Failure && written.State != api.Failure
		switch {
		case status == written:
		case newFailure:
			return status, time.Time{}
		case status.Name == r.Name && r.Clock.Now().Before(c.summary.next):
			later = c.summary.next
		case next.Name == "":
			next = status
		}
	}
	return next, later
}

// statuses returns those that a commit should have. A status cannot be deleted, so each that was ever written is kept
// up to date, even once there is a summary.
func (r *reporter) statuses(c *commit, private, tight bool) (statuses []api.Status) {
	entries := reported(func(*entry) bool { return true }, c)
	if len(entries) == 0 {
		return nil
	}
	_, summarize := c.Statuses[r.Name]
	summarize = summarize || !private || len(entries) > maxStatuses || tight && len(entries) > 1 && len(c.Statuses) == 0
	page := consoleurl.Absolute(r.consoleURL, consoleurl.Commit(c.SHA))
	if summarize {
		status := summaryOf(entries, private)
		status.Name, status.URL = r.Name, page
		statuses = append(statuses, status)
	}
	for _, e := range entries {
		status := api.Status{Name: r.statusName(e.Application), State: e.state(), Description: e.describe(private), URL: page}
		if status.State == api.Failure && private && e.Failure != nil && e.Failure.FindingID != "" {
			status.URL = consoleurl.Absolute(r.consoleURL, consoleurl.Finding(e.Failure.FindingID))
		}
		if _, written := c.Statuses[status.Name]; written || !summarize {
			statuses = append(statuses, status)
		}
	}
	return statuses
}

func (r *reporter) statusName(app application) string {
	name := r.Name + "/" + strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' {
			return '_'
		}
		return r
	}, app.String())
	if hash := event.Hash(name); len(name) > maxStatusName {
		return name[:maxStatusName-len(hash)] + hash
	}
	return name
}

// describe is the description of an Application's own status. Neither host reads Markdown or mentions in it.
func (e *entry) describe(private bool) string {
	switch {
	case e.state() == api.Failure:
		text := "Failed"
		if !e.failing() {
			text = "Failed, and no longer deployed"
		}
		if !private || e.Failure == nil {
			return text
		}
		if e.Failure.Cause != "" {
			text += " (" + oneLine(e.Failure.Cause) + ")"
		}
		return text + ": " + oneLine(e.Failure.Summary)
	case e.Outcome == deploying:
		return "Deploying"
	case e.Outcome == healthy:
		return "Healthy"
	case e.Outcome == overtaken:
		return "Overtaken by another deploy, or deleted, before it was healthy"
	case e.DeployID == "":
		return "Did not render, and was not deployed"
	}
	return "No outcome was seen"
}

// summaryOf counts the Applications in each state. It is a success only if all are healthy.
func summaryOf(entries []*entry, private bool) (status api.Status) {
	counts := map[api.State]int{}
	for _, e := range entries {
		counts[e.state()]++
	}
	words := map[api.State]string{
		api.Failure: "failed", api.Pending: "deploying", api.Abandoned: "without an outcome", api.Success: "healthy",
	}
	var parts []string
	for _, state := range []api.State{api.Failure, api.Pending, api.Abandoned, api.Success} {
		if counts[state] == 0 {
			continue
		}
		if parts = append(parts, fmt.Sprint(counts[state], " ", words[state])); status.State == "" {
			status.State = state
		}
	}
	status.Description = applications(len(entries)) + ": " + strings.Join(parts, ", ")
	if i := slices.IndexFunc(entries, (*entry).failing); i >= 0 && private {
		status.Description += ". " + oneLine(entries[i].Application.Name+": "+entries[i].Failure.Summary)
	}
	return status
}
