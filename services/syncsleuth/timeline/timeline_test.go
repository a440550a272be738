package timeline

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

func at(seconds float64) time.Time {
	return time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC).Add(time.Duration(seconds * float64(time.Second)))
}

func stamp(seconds float64) *timestamppb.Timestamp { return timestamppb.New(at(seconds)) }

func seen(seconds float64, data proto.Message) event.Event {
	return event.Event{Time: at(seconds), Cluster: "prod", Data: data}
}

// killed is a run that a sync prunes, all within the same second by Kubernetes' own timestamps.
func killed(name string) []event.Event {
	app := &v1.ApplicationRef{Namespace: "argocd", Name: name, Link: "javascript:alert(1)"}
	job := &v1.ObjectRef{Kind: "Job", Namespace: "tests", Name: name}
	sync := &v1.Sync{
		Id:              "s",
		Application:     app,
		ResourceVersion: 1,
		Initiator:       v1.Initiator_INITIATOR_SELF_HEAL,
		StartedAt:       stamp(5),
		Revisions:       []string{strings.Repeat("4f2a91c0", 5)},
	}
	done := proto.CloneOf(sync)
	done.ResourceVersion, done.Phase, done.FinishedAt = 2, "Succeeded", stamp(5)
	done.Results = []*v1.ResourceResult{
		{Kind: "Job", Namespace: "tests", Name: name, Status: "Pruned"},
		{Kind: "Job", Namespace: "tests", Name: "spared", Status: "Pruned", DryRun: true},
	}
	return []event.Event{
		seen(0, &v1.Sync{
			Id:          "old",
			Application: app,
			Listed:      true,
			Phase:       "Failed",
			StartedAt:   stamp(-9000),
			FinishedAt:  stamp(-8000),
		}),
		seen(1.25, &v1.Run{
			Id:       "r",
			Revision: 1,
			Object:   job,
			QueuedAt: stamp(1),
			Steps:    []*v1.Step{{Ref: "a", Name: name, StartedAt: stamp(1)}},
		}),
		seen(5.25, sync),
		seen(5.5, &v1.RunObservation{Object: &v1.Object{Ref: job, DeletingSince: stamp(5)}}),
		seen(5.75, done),
		seen(8, &v1.Run{
			Id: "r", Revision: 2, Object: job, QueuedAt: stamp(1), FinishedAt: stamp(5), Status: v1.RunStatus_RUN_STATUS_ABORTED,
			Steps: []*v1.Step{
				{Ref: "a", Name: name, StartedAt: stamp(1), FinishedAt: stamp(5), Status: v1.StepStatus_STEP_STATUS_ABORTED},
				{Ref: "b"},
			},
			Failure: &v1.Failure{Cause: v1.FailureCause_FAILURE_CAUSE_DELETED, Step: "a"},
		}),
		seen(8, &v1.Finding{
			Id: name, Rule: name, Cause: name, Summary: name, FirstTime: stamp(5.5), Applications: []*v1.ApplicationRef{app},
			Evidence: []*v1.Evidence{{Time: stamp(5.5), Text: name}},
			Fix:      &v1.Fix{Steps: []string{name}, Snippet: name, SideEffects: []string{name}},
		}),
	}
}

func of(events []event.Event) *Timeline {
	t := New()
	for _, e := range events {
		t.Add(e)
	}
	return t
}

func TestEntriesAreInTheOrderOfWhatHappened(t *testing.T) {
	backwards := killed("smoke")
	slices.Reverse(backwards)
	for name, events := range map[string][]event.Event{
		"in order":            killed("smoke"),
		"backwards and twice": slices.Repeat(backwards, 2),
	} {
		var text strings.Builder
		require.NoError(t, of(events).WriteText(&text, termtext.Style{}))
		_, list, _ := strings.Cut(text.String(), "Timeline, 2026-03-01 UTC\n")
		assert.Equal(t, `  12:00:01.2  Workflow tests/smoke: Job smoke was created
  12:00:01.2  Workflow tests/smoke: Job smoke began the step "smoke"
  12:00:05.2  Application argocd/smoke: self-heal at 4f2a91c began
  12:00:05.5  Application argocd/smoke: pruned Job tests/smoke
  12:00:05.5  Workflow tests/smoke: Job smoke aborted after 4.3s: deleted in the step "smoke"
  12:00:05.7  Application argocd/smoke: self-heal at 4f2a91c succeeded after 500ms
`, list, name)
	}
}

func html(t *testing.T, timeline *Timeline, title string) string {
	var page strings.Builder
	require.NoError(t, timeline.WriteHTML(&page, title))
	return page.String()
}

func TestClusterTextStaysTextOnThePage(t *testing.T) {
	const name = `"></style><img src=x>`
	page := html(t, of(killed(name)), name)
	assert.Contains(t, page, "&lt;img src=x&gt;")
	for _, live := range []string{"<img", "javascript:", "<script", "url(http", " style="} {
		assert.NotContains(t, page, live)
	}
	assert.Equal(t, 1, strings.Count(page, `<svg class="mark prune"`))
}

func TestNoControlCharacterReachesThePage(t *testing.T) {
	const name = "a\x1b]0;b\x07\x00\u009b\u202ec"
	assert.NotRegexp(t, `[\x00-\x08\x0b-\x1f\x7f-\x9f\x{202e}]`, html(t, of(killed(name)), name))
}

func TestOnlyItsOwnerMayReadAPage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page.html")
	require.NoError(t, os.WriteFile(path, nil, 0o644))
	require.NoError(t, New().WriteFile(path, "nothing"))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}

func TestAnApplicationThatAFinalizerHoldsIsNotDeleted(t *testing.T) {
	held := &v1.Object{Ref: &v1.ObjectRef{Namespace: "argocd", Name: "shop"}, DeletingSince: stamp(1),
		Finalizers: []string{"example.com/a"}}
	timeline := of([]event.Event{seen(1, &v1.Application{Object: held})})
	assert.Equal(t, "began to be deleted, and is held by example.com/a", timeline.Entries()[0].Text)
	gone := proto.CloneOf(held)
	gone.Gone = true
	timeline.Add(seen(2, &v1.Application{Object: gone}))
	assert.Equal(t, "was deleted", timeline.Entries()[0].Text)
}

func TestEmptyPage(t *testing.T) {
	assert.Contains(t, html(t, New(), "nothing"), "No sync, run or finding took place.")
}

func TestAFleetIsCutDownToWhatFindingsName(t *testing.T) {
	timeline := of(killed("zebra"))
	for i := range 400 {
		ref := &v1.ObjectRef{Namespace: "argocd", Name: fmt.Sprint("app-", i)}
		timeline.Add(seen(2, &v1.Application{Object: &v1.Object{Ref: ref, CreatedAt: stamp(2)}}))
	}
	page := html(t, timeline, "fleet")
	assert.Contains(t, page, "Left out for size: 202 of 402 lanes.")
	assert.Contains(t, page, `title="zebra (argocd)"`)
}

func texts(timeline *Timeline) (list []string) {
	for _, e := range timeline.Entries() {
		list = append(list, e.Text)
	}
	return list
}

func TestRetriesAndConditionsAreListedOnce(t *testing.T) {
	attempt := func(n uint32, message string) event.Event {
		return seen(float64(n), &v1.Sync{
			Application:     &v1.ApplicationRef{Name: "shop"},
			ResourceVersion: uint64(n),
			StartedAt:       stamp(0.5),
			RetryCount:      n,
			Message:         fmt.Sprintf("%s. Retrying attempt #%d at 12:00PM.", message, n),
		})
	}
	version := func(n uint64, conditions ...*v1.Condition) event.Event {
		object := &v1.Object{Ref: &v1.ObjectRef{Name: "shop"}, ResourceVersion: n}
		return seen(float64(n), &v1.Application{Object: object, Conditions: conditions})
	}
	events := []event.Event{
		attempt(1, "denied"), attempt(2, `error when patching "/dev/shm/42": denied`), attempt(3, "timed out"),
		version(4, &v1.Condition{Type: "SyncError", Message: "one"}),
		version(5, &v1.Condition{Type: "SyncError", Message: "two"}),
		version(6),
	}
	slices.Reverse(events)
	assert.Equal(t, []string{
		"sync began", "attempt 1 failed: denied", "attempt 2 failed in the same way", "attempt 3 failed: timed out",
		"has the condition SyncError: one", "the condition SyncError cleared",
	}, texts(of(slices.Repeat(events, 2))))
}

func TestASyncIsNotBlamedForAHiccup(t *testing.T) {
	workload := func(seconds float64, problems ...*v1.PodProblem) event.Event {
		object := &v1.Object{
			Ref:     &v1.ObjectRef{Kind: "Deployment", Name: "api"},
			Labels:  map[string]string{"app.kubernetes.io/instance": "shop"},
			Applied: true,
		}
		return seen(seconds, &v1.Workload{Object: object, Problems: problems})
	}
	timeline := of([]event.Event{
		seen(1, &v1.Sync{
			Application: &v1.ApplicationRef{Namespace: "argocd", Name: "shop"},
			Phase:       "Succeeded",
			StartedAt:   stamp(1),
			FinishedAt:  stamp(1),
		}),
		workload(3, &v1.PodProblem{Cause: v1.PodCause_POD_CAUSE_IMAGE_PULL}),
	})
	assert.Contains(t, texts(timeline), "sync succeeded after 0s, but Deployment api was left failing (image-pull)")
	timeline.Add(workload(30))
	assert.Contains(t, texts(timeline), "sync succeeded after 0s")
}
