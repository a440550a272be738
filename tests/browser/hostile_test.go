//go:build e2e

package browser

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
)

// markup would leave an element with the class injected, wherever it were taken for HTML.
const markup = `"'></textarea></title></svg><img class=injected src=x onerror=alert(1)>`

func (in *installation) hostileText(t *testing.T) {
	text := markup + "\u202e\x1b]0;x\a" + strings.Repeat("W", 120)
	now, revision := timestamppb.Now(), strings.Repeat("ab", 20)
	app := &v1.ApplicationRef{Cluster: "prod", Namespace: "argocd", Name: text, Project: text, Link: "javascript:alert(1)"}
	job := &v1.ObjectRef{Cluster: "prod", Kind: "Job", Namespace: "tests", Name: text}
	in.publish(t, event.ApplicationObserved, &v1.Application{
		Object: &v1.Object{
			Ref: &v1.ObjectRef{
				Cluster: "prod", Kind: "Application", Namespace: "argocd", Name: text, Uid: "hostile",
			},
			ResourceVersion: 1, CreatedAt: now,
		},
		Project: text, Health: text, SyncStatus: text, Revisions: []string{text}, Images: []string{text},
		Conditions: []*v1.Condition{{Type: text, Message: text}}, Sources: []*v1.Source{{RepoUrl: text}},
	})
	in.publish(t, event.DeployFinished, &v1.Deploy{
		Id: "hostile", Sequence: 1, Application: app, Username: text, SeenAt: now, StartedAt: now, FinishedAt: now,
		Sources: []*v1.DeploySource{{RepoUrl: "javascript:alert(1)", Revision: revision}},
		Outcome: v1.DeployOutcome_DEPLOY_OUTCOME_FAILED,
		Failure: &v1.DeployFailure{FailedAt: now, Summary: text, Rule: text, Cause: text},
	})
	in.publish(t, event.RunFinished, &v1.Run{
		Id: "hostilerun", Revision: 1, Object: job, Engine: text, Workflow: text, Status: v1.RunStatus_RUN_STATUS_FAILED,
		QueuedAt: now, StartedAt: now, FinishedAt: now, Notes: []string{text},
		Steps:   []*v1.Step{{Ref: "a", Name: text, Message: text, StartedAt: now}},
		Failure: &v1.Failure{Reason: text, Message: text, Step: "a", Pod: text},
	})
	in.publish(t, event.RunLogged, &v1.RunLog{RunId: "hostilerun", Object: job, Lines: []*v1.LogLine{{Text: text}}})
	in.publish(t, event.FindingOpened, &v1.Finding{
		Id: "badbadbad", Fingerprint: "hostile", Revision: 1, Rule: "hostile", Cause: text, Summary: text, Cluster: "prod",
		Severity: v1.Severity_SEVERITY_WARNING, FirstTime: now, LastTime: now,
		Applications: []*v1.ApplicationRef{app}, Affected: []*v1.ObjectRef{job},
		Evidence: []*v1.Evidence{{Time: now, Text: text}},
		Sources:  []*v1.SourceRevision{{Repository: "javascript:alert(1)", Revision: revision, Chart: text}},
		Fix:      &v1.Fix{Steps: []string{text}, Snippet: text, SideEffects: []string{text}},
	})

	b := in.newTab(t)
	b.tolerate("404")
	check := func() {
		t.Helper()
		b.expect("main", markup)
		assert.Zero(t, b.count(`.injected, [href^="javascript" i], main script, [style]`), b.address())
		assert.NotRegexp(t, "[\x1b\a\u202e]", evaluate[string](b, "document.documentElement.outerHTML"), b.address())
		b.onAPhone()
	}
	b.open("/findings/badbadbad")
	b.typeInto("#note", markup)
	b.follow("#acknowledge button")
	b.expect("#acknowledgement", markup)
	check()
	b.screenshot("hostile")
	b.follow(`#affected a[href^="/applications/"]`)
	b.expect("#state", markup)
	check()
	for _, path := range []string{
		"/", "/applications", "/deploys", "/commits/" + revision, "/runs", "/runs/hostilerun", "/trends",
		"/deliveries?show=all", "/silences/new?matchers=rule%3Dhostile",
	} {
		b.open(path)
		check()
	}
	b.typeInto("#reason", markup)
	b.follow("#new-silence button")
	check()
}
