package query

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/revision"
)

var commitPrefix = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// maxFollowed is the most Applications whose every event is in the history of a commit. One that reached more, as in a
// repository that all share, has only the events that name it.
const maxFollowed = 100

// Commit says which Applications a commit reached, and how it fared in each.
type Commit struct {
	Revision string
	// Results begins with the worst.
	Results []Result
	// outcomes is keyed by the id of the event that each result rests on.
	outcomes map[string]Outcome
	// periods says when each Application had the commit.
	periods map[namespacedName]Period
}

// covers reports whether an event is from the time in which its Application had the commit. For an event of no one
// Application, any of them will do.
func (c *Commit) covers(e event.Event) bool {
	during := func(p Period) bool { return !e.Time.Before(p.Start) && (p.End.IsZero() || !e.Time.After(p.End)) }
	revisions, app := revisionsOf(e)
	if period, ok := c.periods[app]; ok {
		return slices.Contains(revisions, c.Revision) || during(period)
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(c.periods)), during)
}

// Result is how a commit fared in one Application.
type Result struct {
	LaneKey
	Project string
	Outcome Outcome
	// Time is when the Application was first seen to have the commit.
	Time time.Time
	// Detail says more of the outcome. It may be empty.
	Detail string
}

// Outcome is how a commit fared.
type Outcome string

// The outcomes.
const (
	Failed     Outcome = "failed"
	NotSynced  Outcome = "not-synced"
	InProgress Outcome = "in-progress"
	Overtaken  Outcome = "overtaken"
	Healthy    Outcome = "healthy"
	// Synced means that a sync applied the commit, and no deploy is on record to say more.
	Synced Outcome = "synced"
	// Unchanged means that the Application was in sync with the commit, and no operation for it is on record.
	Unchanged Outcome = "unchanged"
)

var worstFirst = []Outcome{Failed, NotSynced, InProgress, Overtaken, Healthy, Synced, Unchanged}

// revisionsOf returns the revisions that an Application, a sync or a deploy is at, and which Application that is.
func revisionsOf(e event.Event) (revisions []string, app namespacedName) {
	switch data := e.Data.(type) {
	case *v1.Application:
		return data.GetRevisions(), nameOf(data.GetObject().GetRef())
	case *v1.Sync:
		return data.GetRevisions(), nameOf(data.GetApplication())
	case *v1.Deploy:
		return event.Revisions(data), nameOf(data.GetApplication())
	default:
		return nil, app
	}
}

// matchCommits looks among the deploys, which are kept longest, and in the activity, which also shows a commit that was
// never synced.
func (s *search) matchCommits(ctx context.Context) (matches []*scope, _ error) {
	if !commitPrefix.MatchString(s.name) {
		return nil, nil
	}
	scopes := map[string]*scope{}
	consider := func(e event.Event) error {
		revisions, app := revisionsOf(e)
		for _, commit := range revisions {
			if !strings.HasPrefix(commit, s.name) || !revision.IsCommit(commit) {
				continue
			}
			if scopes[commit] == nil {
				scopes[commit] = newScope("commit/"+commit, "Commit "+commit[:revision.ShortLength], "")
				scopes[commit].commit = commit
			}
			scopes[commit].applications[app] = true
			scopes[commit].extendTo(timestamppb.New(e.Time))
		}
		return nil
	}
	for _, sel := range []Selection{{Stream: event.DeploysStream}, {Stream: event.ActivityStream}} {
		sel.Topics = []Topic{{Kind: CommitTopic, Name: s.name, Prefix: true}}
		if err := s.store.Read(ctx, sel, consider); err != nil {
			return nil, err
		}
	}
	for _, sc := range scopes {
		// The commit may still be deployed.
		sc.to = time.Time{}
		sc.commitOnly = len(sc.applications) > maxFollowed
		matches = append(matches, sc)
	}
	return matches, nil
}

// findingsOfCommit returns the findings that name the scope's commit, or that explain why a deploy of it failed.
func (sc *scope) findingsOfCommit(ctx context.Context, store Store) ([]event.Event, error) {
	blamed, topics := map[string]bool{}, []Topic{NewTopic(CommitTopic, sc.commit)}
	for _, e := range sc.events {
		id := e.Deploy().GetFailure().GetFindingId()
		if id != "" && !blamed[id] && slices.Contains(event.Revisions(e.Deploy()), sc.commit) {
			blamed[id], topics = true, append(topics, NewTopic(IDTopic, id))
		}
	}
	findings, err := store.Findings(ctx, topics, time.Time{})
	return slices.DeleteFunc(findings, func(e event.Event) bool {
		named := slices.ContainsFunc(e.Finding().GetSources(), func(s *v1.SourceRevision) bool {
			return s.GetRevision() == sc.commit
		})
		return !named && !blamed[e.Finding().GetId()]
	}), err
}

// commitResults returns how the timeline's commit fared.
func (t *Timeline) commitResults() *Commit {
	commit := &Commit{Revision: t.commit, outcomes: map[string]Outcome{}, periods: map[namespacedName]Period{}}
	workloads := t.workloadsByLane()
	for _, l := range t.sortedRecords() {
		if period := l.periodOf(t.commit); !period.Start.IsZero() {
			r, eventID := t.result(l, period, failuresOf(workloads[l]))
			commit.Results = append(commit.Results, r)
			commit.outcomes[eventID] = r.Outcome
			commit.periods[namespacedName{l.Namespace, l.Name}] = period
		}
	}
	slices.SortStableFunc(commit.Results, func(a, b Result) int {
		return cmp.Compare(slices.Index(worstFirst, a.Outcome), slices.Index(worstFirst, b.Outcome))
	})
	return commit
}

// periodOf returns the time from an Application's first sight of a commit until it moved on to another, or recovered
// from it if that was later. It is zero if the Application never had the commit.
func (l *laneRecord) periodOf(commit string) (whole Period) {
	periods := l.periods(func(app *v1.Application) bool { return slices.Contains(app.GetRevisions(), commit) })
	for _, s := range l.syncs {
		if s.applies(commit) {
			periods = append(periods, Period{s.start, s.end})
		}
	}
	for _, d := range l.deploys {
		if !slices.Contains(event.Revisions(d.Deploy), commit) {
			continue
		}
		p := Period{Start: d.GetSeenAt().AsTime()}
		for _, m := range d.moments() {
			p.End = latest(p.End, m.Time)
		}
		periods = append(periods, p)
	}
	lasts := false
	for _, p := range periods {
		whole = Period{earliest(whole.Start, p.Start), latest(whole.End, p.End)}
		lasts = lasts || p.End.IsZero()
	}
	if lasts {
		whole.End = time.Time{}
	}
	return whole
}

// result goes by the last deploy of the commit, or else by its last sync, or else by the Application's status. It
// also returns the id of that one's last event.
func (t *Timeline) result(l *laneRecord, period Period, failures []Failure) (r Result, eventID string) {
	var last applicationVersion
	for _, v := range l.versions {
		if slices.Contains(v.GetRevisions(), t.commit) {
			last = v
		}
	}
	deploy := l.lastDeploy(func(d *v1.Deploy) bool { return slices.Contains(event.Revisions(d), t.commit) })
	r = Result{
		LaneKey: l.LaneKey,
		Project: cmp.Or(last.GetProject(), deploy.GetApplication().GetProject()),
		Time:    period.Start,
	}
	eventID = last.eventID
	var sync *Span
	spans := t.syncSpans(l, failures)
	for i, s := range l.sortedSyncs() {
		if s.applies(t.commit) {
			sync, eventID = &spans[i], s.eventID
		}
	}
	switch {
	case deploy.Deploy != nil:
		r.Outcome, r.Detail = deploy.outcome()
		if r.Outcome == InProgress && sync != nil {
			r.Detail = sync.Latest().Text
		}
	case sync != nil && sync.End.IsZero():
		r.Outcome, r.Detail = InProgress, sync.Latest().Text
	case sync != nil && sync.Status == SyncFailed:
		r.Outcome, r.Detail = Failed, sync.Latest().Text
	case sync != nil:
		r.Outcome, r.Detail = Synced, sync.Latest().Text
	case last.GetSyncStatus() == synced:
		r.Outcome, r.Detail = Unchanged, "was in sync with it, and "+last.GetHealth()
	default:
		r.Outcome, r.Detail = NotSynced, whyNotSynced(last.Application)
	}
	return r, cmp.Or(deploy.eventID, eventID)
}

func (d deployRecord) outcome() (_ Outcome, detail string) {
	switch d.GetOutcome() {
	case v1.DeployOutcome_DEPLOY_OUTCOME_HEALTHY:
		return Healthy, "was deployed and healthy" + d.took()
	case v1.DeployOutcome_DEPLOY_OUTCOME_FAILED:
		detail = d.GetFailure().GetSummary()
		if d.GetFailure().GetRecoveredAt() != nil {
			detail += " (recovered after " + FormatDuration(event.TimeToRecover(d.Deploy)) + ")"
		}
		return Failed, detail
	case v1.DeployOutcome_DEPLOY_OUTCOME_OVERTAKEN:
		if d.GetApplicationDeleted() {
			return Overtaken, "the Application was deleted before it was healthy"
		}
		return Overtaken, "another deploy began before it was healthy"
	default:
		return InProgress, ""
	}
}

func whyNotSynced(app *v1.Application) string {
	if i := slices.IndexFunc(app.GetConditions(), IsError); i >= 0 {
		return app.GetConditions()[i].GetType() + ": " + app.GetConditions()[i].GetMessage()
	}
	if !app.GetPolicy().GetAutomated() {
		return app.GetSyncStatus() + ", and auto-sync is off"
	}
	return app.GetSyncStatus()
}
