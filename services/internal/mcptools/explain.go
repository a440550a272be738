package mcptools

import (
	"cmp"
	"context"
	"slices"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

const explainHelp = "Say what happened around a finding, an Application, a commit or a run (a Job, a workflow or a " +
	"test): its findings with their evidence and fixes, and a timeline of syncs, prunes, deploys and changes of " +
	"health. An Application comes with its state now, and a commit with how it fared in each Application."

type explainInput struct {
	Query string `json:"query" jsonschema:"an id of a finding or run, a [NAMESPACE/]NAME, or 7 or more digits of a commit"`
	Hours int    `json:"hours,omitempty" jsonschema:"how far back an Application's timeline goes; 24 if unset"`
}

type explainOutput struct {
	Notice       string         `json:"notice"`
	Title        string         `json:"title"`
	Warnings     []string       `json:"warnings,omitempty" jsonschema:"reasons why this may lack something"`
	States       []state        `json:"states,omitempty" jsonschema:"the Application now, in each cluster that has it"`
	Commit       []commitResult `json:"commit,omitempty" jsonschema:"how the commit fared, the worst first"`
	MoreCommit   bool           `json:"more_commit,omitempty" jsonschema:"it reached more Applications"`
	Findings     []finding      `json:"findings" jsonschema:"the open ones first, then the more recent"`
	MoreFindings bool           `json:"more_findings,omitempty"`
	Timeline     []entry        `json:"timeline" jsonschema:"in order of time"`
	MoreTimeline bool           `json:"more_timeline,omitempty" jsonschema:"earlier entries are left out"`
}

type state struct {
	Cluster    string   `json:"cluster"`
	Project    string   `json:"project"`
	Deleted    bool     `json:"deleted,omitempty"`
	Health     string   `json:"health"`
	SyncStatus string   `json:"sync_status"`
	Revisions  []string `json:"revisions,omitempty"`
	Images     []string `json:"images,omitempty"`
	Conditions []string `json:"conditions,omitempty"`
	Operation  string   `json:"operation,omitempty" jsonschema:"the latest news of its running or last sync"`
	Failing    []string `json:"failing,omitempty" jsonschema:"what is wrong with its workloads"`
	LastDeploy *deploy  `json:"last_deploy,omitempty"`
	LastHeard  string   `json:"last_heard,omitempty" jsonschema:"when its watcher last reported; this is the state then"`
}

type commitResult struct {
	Application string `json:"application"`
	Cluster     string `json:"cluster"`
	Outcome     string `json:"outcome"`
	Detail      string `json:"detail,omitempty"`
}

type entry struct {
	Time    string `json:"time"`
	Subject string `json:"subject"`
	Text    string `json:"text"`
	Adverse bool   `json:"adverse,omitempty" jsonschema:"a prune, a deletion, a problem or a failure"`
}

func explain(ctx context.Context, source Source, in explainInput) (out explainOutput, _ error) {
	since, err := hoursAgo(in.Hours, 24)
	if err != nil {
		return out, err
	}
	history, err := source.Explain(ctx, in.Query, since)
	if err != nil {
		return out, err
	}
	warnings, err := source.Warnings(ctx)
	out.Notice, out.Title, out.Warnings = dataNotice, text(history.Title), texts(warnings)
	out.States, _ = fit(history.States, maxNames, describeState)
	if history.Commit != nil {
		out.Commit, out.MoreCommit = fit(history.Commit.Results, maxLimit, func(r query.Result) commitResult {
			return commitResult{text(r.Namespace + "/" + r.Name), text(r.Cluster), string(r.Outcome), text(r.Detail)}
		})
	}

	findings := history.Timeline.Findings()
	slices.Reverse(findings)
	slices.SortStableFunc(findings, func(a, b *v1.Finding) int {
		return cmp.Compare(min(a.GetResolution(), 1), min(b.GetResolution(), 1))
	})
	out.Findings, out.MoreFindings = fit(findings, maxNames, describeFinding)

	entries := history.Timeline.Entries()
	slices.Reverse(entries)
	out.Timeline, out.MoreTimeline = fit(entries, maxLimit, func(e query.Entry) entry {
		return entry{instant(e.Time), text(e.Subject), text(e.Text), e.Adverse}
	})
	slices.Reverse(out.Timeline)
	return out, err
}

func describeState(s query.State) state {
	app := s.Application
	var conditions, failing []string
	for _, c := range app.GetConditions() {
		conditions = append(conditions, c.GetType()+": "+c.GetMessage())
	}
	for _, workload := range s.Failing {
		for _, failure := range workload.Failures {
			failing = append(failing, failure.Workload.String()+": "+failure.Text)
		}
	}
	described := state{
		Cluster: text(s.Cluster), Project: text(app.GetProject()), Deleted: app.GetObject().GetGone(),
		Health: text(app.GetHealth()), SyncStatus: text(app.GetSyncStatus()), Revisions: texts(app.GetRevisions()),
		Images: texts(app.GetImages()), Conditions: texts(conditions), Failing: texts(failing),
		LastHeard: instant(s.LastHeard),
	}
	if s.Sync != nil {
		described.Operation = text(cmp.Or(s.SyncMessage, s.Sync.Latest().Text))
	}
	if s.Deploy != nil {
		described.LastDeploy = new(describeDeploy(s.Deploy))
	}
	return described
}
