package mcptools

import (
	"context"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

const listFindingsHelp = "List what is wrong with Argo CD Applications, deploys and runs, the worst first. " +
	"Each finding has its cause, the evidence for it, and the fix. An empty list is an all-clear only without warnings."

type findingsInput struct {
	Project     string `json:"project,omitempty" jsonschema:"only this Argo CD project; may hold * and ?"`
	Application string `json:"application,omitempty" jsonschema:"only this [NAMESPACE/]NAME; may hold * and ?"`
	Cluster     string `json:"cluster,omitempty" jsonschema:"only this cluster"`
	Rule        string `json:"rule,omitempty" jsonschema:"only this rule, such as sync-failed or deploy-failed"`
	Severity    string `json:"severity,omitempty" jsonschema:"only this severity: critical, warning or info"`
	Hours       int    `json:"hours,omitempty" jsonschema:"also list those resolved in this many past hours"`
	Limit       int    `json:"limit,omitempty" jsonschema:"the most to return, up to 100; 10 if unset"`
}

type findingsOutput struct {
	Notice   string    `json:"notice"`
	Warnings []string  `json:"warnings,omitempty" jsonschema:"reasons why the list may lack something"`
	Findings []finding `json:"findings"`
	More     bool      `json:"more,omitempty" jsonschema:"more findings match; narrow the filter to see them"`
}

func listFindings(ctx context.Context, source Source, in findingsInput) (out findingsOutput, _ error) {
	limit, err := limitOf(in.Limit, 10)
	if err != nil {
		return out, err
	}
	since, err := hoursAgo(in.Hours, 0)
	if err != nil {
		return out, err
	}
	matchers := slices.DeleteFunc([]string{
		"project=" + in.Project, "application=" + in.Application, "cluster=" + in.Cluster, "rule=" + in.Rule,
		"severity=" + in.Severity,
	}, func(matcher string) bool { return strings.Index(matcher, "=") == len(matcher)-1 })
	findings, err := source.Findings(ctx, matchers, since, limit+1)
	if err != nil {
		return out, err
	}
	warnings, err := source.Warnings(ctx)
	out.Notice, out.Warnings = dataNotice, texts(warnings)
	out.Findings, out.More = fit(findings, limit, func(f query.Finding) finding {
		described := describeFinding(f.Finding())
		described.Partial, described.Silenced = f.Partial, f.Silenced
		if f.Ack != nil {
			described.Acknowledged = &acknowledgement{By: text(f.Ack.By), Note: text(f.Ack.Note), Time: instant(f.Ack.At)}
		}
		return described
	})
	return out, err
}

type finding struct {
	ID           string   `json:"id" jsonschema:"give it to explain for the timeline"`
	State        string   `json:"state" jsonschema:"open, or how it was resolved: fixed, quiet, superseded or retracted"`
	Severity     string   `json:"severity"`
	Confidence   string   `json:"confidence" jsonschema:"how far the evidence goes: proven, likely or suspected"`
	Rule         string   `json:"rule"`
	Cause        string   `json:"cause"`
	Reason       string   `json:"reason,omitempty" jsonschema:"refines the cause"`
	Summary      string   `json:"summary"`
	Cluster      string   `json:"cluster,omitempty"`
	Applications []string `json:"applications,omitempty" jsonschema:"the Applications at fault"`
	Affected     []string `json:"affected,omitempty" jsonschema:"the objects that were harmed or are at risk"`
	Sources      []source `json:"sources,omitempty" jsonschema:"what was being deployed when it failed"`
	Count        uint32   `json:"count,omitempty" jsonschema:"how often it has happened"`
	FirstTime    string   `json:"first_time,omitempty"`
	LastTime     string   `json:"last_time,omitempty"`

	Evidence        []evidence `json:"evidence,omitempty" jsonschema:"the proof, in order of time"`
	EvidenceLeftOut int        `json:"evidence_left_out,omitempty" jsonschema:"how many lines are left out of its middle"`
	Fix             *fix       `json:"fix,omitempty"`
	Resolution      string     `json:"resolution,omitempty"`

	Acknowledged *acknowledgement `json:"acknowledged,omitempty" jsonschema:"who is on it; only list_findings says"`
	Silenced     bool             `json:"silenced,omitempty"`
	Partial      bool             `json:"partial,omitempty" jsonschema:"it also concerns hidden projects"`
}

type source struct {
	Repository  string `json:"repository"`
	Path        string `json:"path,omitempty"`
	Chart       string `json:"chart,omitempty"`
	Revision    string `json:"revision"`
	LastHealthy string `json:"last_healthy_revision,omitempty" jsonschema:"compare with it to find the change"`
}

type evidence struct {
	Time string `json:"time,omitempty"`
	Text string `json:"text"`
}

type fix struct {
	Steps          []string `json:"steps,omitempty" jsonschema:"in a safe order"`
	Snippet        string   `json:"snippet,omitempty" jsonschema:"YAML or a command"`
	SnippetStep    int      `json:"snippet_step,omitempty" jsonschema:"the step that it belongs to, counted from 1"`
	SnippetLeftOut bool     `json:"snippet_left_out,omitempty" jsonschema:"it is too long; syncsleuth explain prints it"`
	SideEffects    []string `json:"side_effects,omitempty"`
}

type acknowledgement struct {
	By   string `json:"by"`
	Note string `json:"note,omitempty"`
	Time string `json:"time"`
}

func describeFinding(f *v1.Finding) finding {
	described := finding{
		ID: text(f.GetId()), State: termtext.State(f), Severity: event.SeverityName(f.GetSeverity()),
		Confidence: event.EnumName(f.GetConfidence(), "CONFIDENCE_"), Rule: text(f.GetRule()), Cause: text(f.GetCause()),
		Reason: text(f.GetReason()), Summary: text(f.GetSummary()), Cluster: text(f.GetCluster()), Count: f.GetCount(),
		FirstTime: stamp(f.GetFirstTime()), LastTime: stamp(f.GetLastTime()),
	}
	var applications, affected []string
	for _, app := range event.Applications(f) {
		applications = append(applications, app.GetNamespace()+"/"+app.GetName())
	}
	for _, o := range f.GetAffected() {
		key := query.ObjectKey{Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
		affected = append(affected, key.String())
	}
	described.Applications, described.Affected = texts(applications), texts(affected)
	described.Sources, _ = fit(f.GetSources(), maxNames, func(s *v1.SourceRevision) source {
		return source{
			Repository: text(s.GetRepository()), Chart: text(s.GetChart()),
			Revision: text(s.GetRevision()), LastHealthy: text(s.GetLastHealthyRevision()),
		}
	})
	// The first lines show the cause, and the last the state now.
	const eachEnd = 6
	lines := f.GetEvidence()
	if len(lines) > 2*eachEnd {
		described.EvidenceLeftOut = len(lines) - 2*eachEnd
		lines = slices.Concat(lines[:eachEnd], lines[len(lines)-eachEnd:])
	}
	for _, line := range lines {
		described.Evidence = append(described.Evidence, evidence{stamp(line.GetTime()), text(line.GetText())})
	}
	if f.GetFix() != nil && !termtext.Withdrawn(f) {
		described.Fix = describeFix(f.GetFix())
	}
	if !event.IsOpen(f) {
		described.Resolution = text(termtext.Outcome(f))
	}
	return described
}

func describeFix(f *v1.Fix) *fix {
	described := &fix{Steps: texts(f.GetSteps()), SideEffects: texts(f.GetSideEffects())}
	switch snippet := visible(strings.Join(termtext.SnippetLines(f), "\n")); {
	case len(snippet) > maxSnippetBytes:
		described.SnippetLeftOut = true
	case snippet != "":
		described.Snippet, described.SnippetStep = snippet, termtext.SnippetStep(f)+1
	}
	return described
}
