package mcptools

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/consoleapi"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

const listDeploysHelp = "List deploys, the latest first: which revision reached which Application, and how that " +
	"ended. A failed deploy names the finding that explains it."

type deploysInput struct {
	Project     string `json:"project,omitempty" jsonschema:"only this Argo CD project"`
	Application string `json:"application,omitempty" jsonschema:"only the Application with this [NAMESPACE/]NAME"`
	Outcome     string `json:"outcome,omitempty" jsonschema:"only healthy, failed, overtaken or in-progress"`
	Hours       int    `json:"hours,omitempty" jsonschema:"how many hours to look back; 168 if unset"`
	Limit       int    `json:"limit,omitempty" jsonschema:"the most to return, up to 100; 20 if unset"`
}

type deploysOutput struct {
	Notice  string   `json:"notice"`
	Deploys []deploy `json:"deploys"`
	More    bool     `json:"more,omitempty" jsonschema:"earlier deploys match too; narrow the filter to see them"`
}

type deploy struct {
	Application string   `json:"application"`
	Project     string   `json:"project"`
	Sources     []source `json:"sources"`
	NewImages   []string `json:"new_images,omitempty"`
	By          string   `json:"by,omitempty" jsonschema:"who asked for a manual sync"`
	StartedAt   string   `json:"started_at"`
	Outcome     string   `json:"outcome" jsonschema:"healthy, failed, overtaken or in-progress"`
	HealthyAt   string   `json:"healthy_at,omitempty"`
	Failure     string   `json:"failure,omitempty"`
	FindingID   string   `json:"finding_id,omitempty" jsonschema:"give it to explain for the evidence and the fix"`
	RecoveredAt string   `json:"recovered_at,omitempty"`
}

func listDeploys(ctx context.Context, source Source, in deploysInput) (out deploysOutput, _ error) {
	if in.Outcome != "" && !slices.Contains(consoleapi.DeployOutcomes, in.Outcome) {
		return out, fmt.Errorf("outcome must be one of %s", strings.Join(consoleapi.DeployOutcomes, ", "))
	}
	limit, err := limitOf(in.Limit, 20)
	if err != nil {
		return out, err
	}
	since, err := hoursAgo(in.Hours, 7*24)
	if err != nil {
		return out, err
	}
	filter := query.DeployFilter{Project: in.Project, Application: in.Application, Outcome: in.Outcome, Since: since}
	events, err := source.Deploys(ctx, filter, limit+1)
	out.Notice = dataNotice
	out.Deploys, out.More = fit(events, limit, func(e event.Event) deploy { return describeDeploy(e.Deploy()) })
	return out, err
}

func describeDeploy(d *v1.Deploy) deploy {
	app, failure := d.GetApplication(), d.GetFailure()
	sources, _ := fit(d.GetSources(), maxNames, func(s *v1.DeploySource) source {
		return source{
			Repository: text(s.GetRepoUrl()), Path: text(s.GetPath()), Chart: text(s.GetChart()),
			Revision: text(s.GetRevision()), LastHealthy: text(s.GetLastHealthyRevision()),
		}
	})
	return deploy{
		Application: text(app.GetNamespace() + "/" + app.GetName()), Project: text(app.GetProject()), Sources: sources,
		NewImages: texts(d.GetNewImages()), By: text(d.GetUsername()), StartedAt: stamp(d.GetStartedAt()),
		Outcome: event.OutcomeName(d.GetOutcome()), HealthyAt: stamp(d.GetHealthyAt()),
		Failure: text(failure.GetSummary()), FindingID: text(failure.GetFindingId()),
		RecoveredAt: stamp(failure.GetRecoveredAt()),
	}
}
