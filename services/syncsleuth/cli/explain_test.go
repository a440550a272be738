package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/bus/bustest"
)

var (
	goodCommit = strings.Repeat("4f2a91c0", 5)
	badCommit  = strings.Repeat("9f3c2e1a", 5)
)

// hostile is text from a cluster that would be markup on a page, and would set a terminal's title.
const hostile = "<img src=x>\x1b]0;title\x07"

// storeBadDeploy stores a commit that broke shop ten minutes ago. It changed nothing in blog, waits for a manual sync
// in docs, and was healthy in cart. The watcher last reported silentFor ago.
func storeBadDeploy(t *testing.T, silentFor time.Duration) {
	b, now := bustest.Start(t), time.Now()
	t.Setenv("SYNCSLEUTH_NATS_URL", b.Conn.ConnectedUrl())
	_, err := b.KeyValue(withTimeout(t), jetstream.KeyValueConfig{Bucket: event.OpenFindingsBucket})
	require.NoError(t, err)
	require.NoError(t, b.EnsureStream(withTimeout(t), event.DeploysStream))

	ago := func(minutes int) *timestamppb.Timestamp {
		return timestamppb.New(now.Add(-time.Duration(minutes) * time.Minute))
	}
	var events []event.Event
	add := func(at *timestamppb.Timestamp, kind event.Type, data proto.Message) {
		id := fmt.Sprint(len(events))
		events = append(events, event.Event{
			ID: id, Type: kind, Time: at.AsTime(), Partition: "default", Cluster: "prod", Data: data,
		})
	}
	ref := func(name string) *v1.ApplicationRef {
		return &v1.ApplicationRef{Namespace: "argocd", Name: name, Project: "retail"}
	}
	observe := func(minutes int, name, status, health, commit string, images ...string) {
		add(ago(minutes), event.ApplicationObserved, &v1.Application{
			Object:     &v1.Object{Ref: &v1.ObjectRef{Namespace: "argocd", Name: name}, ResourceVersion: uint64(len(events))},
			Project:    "retail",
			SyncStatus: status,
			Health:     health,
			Revisions:  []string{commit},
			Images:     images,
		})
	}
	failing := func(name, tracker string) {
		add(ago(9), event.WorkloadObserved, &v1.Workload{
			Object: &v1.Object{
				Ref:        &v1.ObjectRef{Kind: "Deployment", Namespace: "shop", Name: name},
				TrackingId: tracker + ":apps/Deployment:shop/" + name,
			},
			WantedPods: 2,
			Problems: []*v1.PodProblem{
				{Cause: v1.PodCause_POD_CAUSE_IMAGE_PULL, Since: ago(9), PodCount: 1, Image: "api:2.7", Message: hostile},
			},
		})
	}
	observe(60, "shop", "Synced", "Healthy", goodCommit, "api:2.6")
	observe(11, "shop", "OutOfSync", "Healthy", badCommit, "api:2.6")
	observe(10, "blog", "Synced", "Healthy", badCommit)
	observe(10, "docs", "OutOfSync", "Healthy", badCommit)
	add(ago(10), event.SyncFinished, &v1.Sync{
		Id: "s", Application: ref("shop"), Phase: "Succeeded", Revisions: []string{badCommit},
		StartedAt: ago(10), FinishedAt: ago(10),
	})
	observe(9, "shop", "Synced", "Progressing", badCommit, "api:2.6", "api:2.7")
	failing("api", "shop")
	failing("stranger", "team_shop")
	add(ago(9), event.DeployFinished, &v1.Deploy{
		Id: "cart", Application: ref("cart"), Sources: []*v1.DeploySource{{Revision: badCommit}},
		Outcome: v1.DeployOutcome_DEPLOY_OUTCOME_HEALTHY, SeenAt: ago(10), StartedAt: ago(10), HealthyAt: ago(9),
	})
	add(ago(8), event.DeployFinished, &v1.Deploy{
		Id: "shop", Application: ref("shop"), SeenAt: ago(10), StartedAt: ago(10),
		Sources: []*v1.DeploySource{{Revision: badCommit, LastHealthyRevision: goodCommit}},
		Outcome: v1.DeployOutcome_DEPLOY_OUTCOME_FAILED,
		Failure: &v1.DeployFailure{FailedAt: ago(8), Summary: "api has not come up", FindingId: "4f2a91cffff"},
	})
	add(ago(8), event.FindingOpened, &v1.Finding{
		Id: "4f2a91cffff", Revision: 1, Rule: "deploy-failed", Cause: "image-pull", Reason: "not-found", Cluster: "prod",
		Severity: v1.Severity_SEVERITY_WARNING, FirstTime: ago(8), LastTime: ago(8), Count: 1,
		Applications: []*v1.ApplicationRef{ref("shop"), ref("till")},
		Summary:      "api has not come up, " + strings.Repeat("and goes on at length ", 8) + hostile,
	})
	add(timestamppb.New(now.Add(-silentFor)), event.SourceReported, &v1.Heartbeat{Synced: true})
	require.NoError(t, b.PublishAll(withTimeout(t), events))
}

// extensionsOf returns "TYPE=VALUE" for each line of JSON that has an extension attribute.
func extensionsOf(t *testing.T, name, lines string) (list []string) {
	for line := range strings.Lines(lines) {
		e, err := event.Unmarshal([]byte(line))
		require.NoError(t, err)
		var attributes map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(line), &attributes))
		if value, ok := attributes[name]; ok {
			list = append(list, e.Type.Short()+"="+strings.Trim(string(value), `"`))
		}
	}
	return list
}

func TestExplainShowsAnApplicationsStateNow(t *testing.T) {
	storeBadDeploy(t, 0)
	// The state does not depend on how far back the timeline goes.
	for _, since := range []string{"24h", "1ms"} {
		text := runCommand(t, "explain", "shop", "--since", since).stdout
		for _, want := range []string{
			`Health +Progressing (for 9m )?in Argo CD, but with 1 failing workload`,
			`Failing +Deployment shop/api, for \dm \(0 of 2 pods ready\): 1 pod cannot pull api:2.7`,
			`Sync +Synced at 9f3c2e1`,
			`Operation +\d+m ago, sync at 9f3c2e1 succeeded after 0s, but Deployment shop/api was left failing`,
			`Deploy +9f3c2e1 failed 8m ago · last healthy at 4f2a91c`,
			`Findings +4f2a91cffff · warning · deploy-failed`,
		} {
			assert.Regexp(t, want, text, since)
		}
		assert.NotRegexp(t, "stranger|Stale|\x1b", text, since)
		assert.ElementsMatch(t, []string{
			"application.observed=current", "sync.finished=current", "workload.observed=current",
			"deploy.finished=current", "finding.opened=current",
		}, extensionsOf(t, "state", runCommand(t, "explain", "shop", "--since", since, "-o", "json").stdout), since)
	}
}

func TestExplainShowsHealthAndImagesOnThePageToo(t *testing.T) {
	storeBadDeploy(t, 0)
	path := filepath.Join(t.TempDir(), "page.html")
	text := runCommand(t, "explain", "shop", "--html", path).stdout
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, want := range []string{"became Progressing", "has pods with api:2.7", "1 failing workload"} {
		assert.Contains(t, text, want)
		assert.Contains(t, string(page), want)
	}
	assert.Contains(t, string(page), `<rect class="health Degraded" x=`)
	assert.Contains(t, string(page), "&lt;img src=x&gt;")
	assert.NotRegexp(t, "<img|\x1b", string(page))
}

func TestExplainSaysWhenTheStateIsStale(t *testing.T) {
	storeBadDeploy(t, 5*time.Minute)
	assert.Contains(t, runCommand(t, "explain", "shop").stdout, "The watcher of prod last reported 5m ago.")
}

func TestExplainFindsACommit(t *testing.T) {
	storeBadDeploy(t, 0)
	for _, commit := range []string{"9f3c2e1", "9F3C2E1A", badCommit, "commit/9f3c2e1"} {
		text := runCommand(t, "explain", commit).stdout
		assert.Contains(t, text, `reached 4 Applications: 1 failed, 1 not-synced, 1 healthy, 1 unchanged

  failed      argocd/shop (project retail), 11m ago: api has not come up
  not-synced  argocd/docs (project retail), 10m ago: OutOfSync, and auto-sync is off
  healthy     argocd/cart (project retail), 10m ago: was deployed and healthy after 1m0s
  unchanged   argocd/blog (project retail), 10m ago: was in sync with it, and Healthy
`, commit)
		assert.Contains(t, text, "finding 4f2a91cffff")
	}
	assert.ElementsMatch(t, []string{
		"deploy.finished=failed", "deploy.finished=healthy",
		"application.observed=not-synced", "application.observed=unchanged",
	}, extensionsOf(t, "outcome", runCommand(t, "explain", "9f3c2e1", "-o", "json").stdout))
	assert.Equal(t, 1, runCommand(t, "explain", "9f3c2e").status, "six digits are too few")
}

func TestACommitDoesNotShadowAFinding(t *testing.T) {
	storeBadDeploy(t, 0)
	assert.True(t, strings.HasPrefix(runCommand(t, "explain", "4f2a91c").stdout, "api has not come up"))
	earlier := runCommand(t, "explain", "commit/4f2a91c").stdout
	assert.True(t, strings.HasPrefix(earlier, "Commit "+goodCommit), earlier)
	assert.NotContains(t, earlier, "was left failing", "that is the next commit's doing")
}

func TestFindingsShowsWhoseAFindingIsAndItsSilence(t *testing.T) {
	storeBadDeploy(t, 0)
	const row = `\n4f2a91cf +open +warning +deploy-failed +1 +8m +8m +image-pull/not-found +argocd/shop,argocd/till ` +
		`+retail +prod +%s +api has not come up`
	assert.Regexp(t, fmt.Sprintf(row, "-"), runCommand(t, "findings").stdout)
	assert.Empty(t, extensionsOf(t, "silence", runCommand(t, "findings", "-o", "json").stdout))

	for _, step := range [][2]string{{"application=shop", "partial"}, {"application=till", "whole"}} {
		require.Zero(t, runCommand(t, "silence", "add", step[0], "--reason", "known").status)
		assert.Regexp(t, fmt.Sprintf(row, step[1]), runCommand(t, "findings").stdout)
		assert.Equal(t, []string{"finding.opened=" + step[1]},
			extensionsOf(t, "silence", runCommand(t, "findings", "-o", "json").stdout))
	}

	t.Setenv("COLUMNS", "80")
	var narrow strings.Builder
	require.Zero(t, Main(withTimeout(t), "test", []string{"findings"}, nil, &narrow, &narrow))
	assert.Contains(t, narrow.String(), `4f2a91cf  argocd/shop, argocd/till · project retail · cluster prod
warning   open for 8m · deploy-failed: image-pull (not-found)
`)
	assert.Contains(t, narrow.String(), "Silenced for ")
	assert.NotRegexp(t, `.{81}|\x1b`, narrow.String())
}
