package deploys_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruleengine"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruletest"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// blamer opens a deploy-failed finding while the Application has a condition Blame, whose message is the revision. It
// lets a story choose when the finding comes. The tests of package replay have the real rule.
var blamer = []*rule.Rule{{
	Name:     "deploy-failed",
	Subjects: []state.Kind{state.KindApplication},
	Check: func(c *rule.Context) {
		app := c.Application()
		switch blame := app.Condition("Blame"); {
		case blame == nil:
			c.End(rule.Fixed("It is healthy.").Immediately())
		case blame.GetMessage() == "":
			c.End(rule.Retracted("It was not the commit.").Immediately())
		default:
			c.Report(rule.Report{
				Key:          string(c.Subject),
				Cause:        "crash-loop",
				Severity:     v1.Severity_SEVERITY_WARNING,
				Summary:      "It crashes",
				Applications: []*v1.ApplicationRef{c.State.Ref(app)},
				Sources:      []*v1.SourceRevision{{Revision: blame.GetMessage()}},
			})
		}
	},
}}

// shop is a story about one Application, which is Synced and Healthy at revision a when it is first seen.
type shop struct {
	*Story
	app *App
	// revisions holds those of each operation, since Story.Sync publishes its start with a fixed one.
	revisions map[string][]string
}

func newShop(t *testing.T) shop {
	s := New(t, blamer)
	app := s.App("shop", SelfHealing, func(app *v1.Application) { app.Revisions = []string{"a"} })
	return shop{s, app, map[string][]string{}}
}

// status publishes a comparison. Revisions are separated by "+".
func (s shop) status(at, revisions, syncStatus, health string) {
	s.At(at)
	s.app.Observed.Revisions = strings.Split(revisions, "+")
	s.app.Observed.SyncStatus, s.app.Observed.Health = syncStatus, health
	s.app.Publish()
}

// sync begins an operation, which has applied one object.
func (s shop) sync(at, revisions string, initiator v1.Initiator) *Sync {
	operation := s.At(at).Sync(s.app, initiator)
	operation.Observed.Revisions = strings.Split(revisions, "+")
	s.revisions[operation.Observed.GetId()] = operation.Observed.GetRevisions()
	operation.Observed.Results = []*v1.ResourceResult{{Kind: "ConfigMap", Name: "shop", Status: "Synced"}}
	return operation
}

// rollOut is a commit at a whole minute that is synced two seconds later, and is then Progressing.
func (s shop) rollOut(minute int, revisions string) {
	at := func(second int) string { return fmt.Sprintf("%dm%ds", minute, second) }
	s.status(at(0), revisions, "OutOfSync", s.app.Observed.GetHealth())
	s.sync(at(2), revisions, Automatic).Succeeds()
	s.status(at(3), revisions, "Synced", "Progressing")
}

func (s shop) blame(at string, revision ...string) {
	s.At(at)
	s.app.Observed.Conditions = nil
	for _, message := range revision {
		s.app.Observed.Conditions = []*v1.Condition{{Type: "Blame", Message: message}}
	}
	s.app.Publish()
}

// deployEvents runs the story to its end. A restart after every event must change nothing.
func (s shop) deployEvents(t *testing.T) []event.Event {
	t.Helper()
	s.RunUntil("3h")
	activity := s.TakeEvents()
	for _, e := range activity {
		if e.Type == event.SyncStarted {
			sync := e.Data.(*v1.Sync)
			sync.Revisions = s.revisions[sync.GetId()]
		}
	}
	replay := func(restart bool) (out []event.Event) {
		engine := ruleengine.New("test", blamer)
		for _, e := range activity {
			e.Data = proto.Clone(e.Data)
			for _, output := range engine.Apply(e) {
				if output.Deploy() != nil {
					out = append(out, output)
				}
			}
			require.Zero(t, engine.Stats().Panics)
			if restart {
				var checkpoint bytes.Buffer
				require.NoError(t, engine.Save(&checkpoint))
				var err error
				engine, err = ruleengine.Load(&checkpoint, blamer)
				require.NoError(t, err)
			}
		}
		return out
	}
	straight, restarted := replay(false), replay(true)
	require.Len(t, restarted, len(straight))
	for i, e := range straight {
		require.True(t, e.ID == restarted[i].ID && proto.Equal(e.Data, restarted[i].Data), "%v\n%v", e, restarted[i])
	}
	return straight
}

// describe writes "b<a" for the start of a deploy of b whose last healthy revision is a, and leaves out syncs.
func describe(events []event.Event) (lines []string) {
	since := func(at time.Time) time.Duration { return at.Sub(Start).Truncate(time.Second) }
	for _, e := range events {
		d := e.Deploy()
		revisions := strings.Join(event.Revisions(d), "+")
		switch d.GetChange() {
		case v1.DeployChange_DEPLOY_CHANGE_SYNCED:
		case v1.DeployChange_DEPLOY_CHANGE_STARTED:
			lines = append(lines, revisions+"<"+d.GetSources()[0].GetLastHealthyRevision())
		case v1.DeployChange_DEPLOY_CHANGE_FINISHED:
			outcome := event.OutcomeName(d.GetOutcome())
			lines = append(lines, fmt.Sprint(revisions, " ", outcome, " ", since(d.GetFinishedAt().AsTime())))
		case v1.DeployChange_DEPLOY_CHANGE_RECOVERED:
			lines = append(lines, fmt.Sprint(revisions, " recovered ", since(d.GetFailure().GetRecoveredAt().AsTime())))
		default:
			lines = append(lines, revisions+" update: "+event.EnumName(d.GetChange(), "DEPLOY_CHANGE_"))
		}
	}
	return lines
}

func TestStories(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		story func(shop)
		want  string
	}{
		"health from before the sync does not count": {func(s shop) {
			s.status("1m", "b", "OutOfSync", "Healthy")
			s.sync("1m2s", "b", Automatic).Succeeds()
			s.status("1m30s", "b", "Synced", "Healthy")
			s.status("1m32s", "b", "Synced", "Progressing")
			s.status("2m", "b", "Synced", "Healthy")
		}, "b<a, b healthy 2m0s"},
		"a self-heal, a repeated sync and a dry run are none": {func(s shop) {
			s.status("1m", "a", "OutOfSync", "Healthy")
			s.sync("1m1s", "a", SelfHeal).Succeeds()
			s.sync("2m", "a", Manual).Succeeds()
			s.status("3m", "b", "OutOfSync", "Healthy")
			dryRun := s.sync("4m", "b", Manual)
			dryRun.Observed.DryRun = true
			dryRun.Succeeds()
		}, ""},
		"a commit that changes nothing is none, nor is the repair of a drift after it": {func(s shop) {
			s.status("1m", "n", "Synced", "Healthy")
			s.status("2m", "n", "OutOfSync", "Healthy")
			s.sync("2m1s", "n", Automatic).Succeeds()
			s.status("2m2s", "n", "Synced", "Healthy")
			s.rollOut(3, "b")
		}, "b<n"},
		"a commit that changes nothing overtakes nothing": {func(s shop) {
			s.rollOut(1, "b")
			s.status("1m10s", "n", "Synced", "Progressing")
			s.status("1m20s", "n", "Synced", "Healthy")
		}, "b<a, b healthy 1m20s"},
		"the next commit overtakes": {func(s shop) {
			s.rollOut(1, "b")
			s.rollOut(2, "c")
			s.status("3m", "c", "Synced", "Healthy")
		}, "b<a, b overtaken 2m2s, c<a, c healthy 3m0s"},
		"a rollback is one, though it stays OutOfSync": {func(s shop) {
			s.rollOut(1, "b")
			s.blame("2m", "b")
			s.sync("3m", "a", Manual).Succeeds()
			s.status("3m1s", "b", "OutOfSync", "Progressing")
			s.status("3m20s", "b", "OutOfSync", "Healthy")
			s.blame("3m30s")
		}, "b<a, b failed 2m0s, a<a, a healthy 3m20s, b recovered 3m20s"},
		"a crash after the rollout is an update, and flapping is no recovery": {func(s shop) {
			s.rollOut(1, "b")
			s.status("1m10s", "b", "Synced", "Healthy")
			s.status("2m", "b", "Synced", "Progressing")
			s.blame("3m", "b")
			s.status("4m", "b", "Synced", "Healthy")
			s.rollOut(5, "c")
			s.status("6m", "c", "Synced", "Healthy")
			s.blame("7m")
		}, "b<a, b healthy 1m10s, b update: failed, c<a, c healthy 6m0s, b recovered 6m0s"},
		"the blame goes to the commit that the finding names": {func(s shop) {
			s.rollOut(1, "b")
			s.rollOut(2, "c")
			s.blame("3m", "b")
		}, "b<a, b overtaken 2m2s, c<a, b update: failed"},
		"a retraction clears a deploy that came up": {func(s shop) {
			s.rollOut(1, "b")
			s.status("1m10s", "b", "Synced", "Healthy")
			s.blame("3m", "b")
			s.blame("4m", "")
			s.rollOut(5, "c")
		}, "b<a, b healthy 1m10s, b update: failed, b update: cleared, c<b"},
		"a retry is the same deploy": {func(s shop) {
			s.status("1m", "b", "OutOfSync", "Healthy")
			s.sync("1m1s", "b", Automatic).End("Failed")
			s.sync("5m", "b", Manual).Succeeds()
			s.status("5m1s", "b", "Synced", "Healthy")
		}, "b<a, b failed 1m1s, b recovered 5m1s"},
		"the revert of a failed sync needs no operation": {func(s shop) {
			s.status("1m", "b", "OutOfSync", "Healthy")
			s.sync("1m1s", "b", Automatic).End("Failed")
			s.status("9m", "r", "Synced", "Healthy")
			s.rollOut(10, "c")
		}, "b<a, b failed 1m1s, b recovered 9m0s, c<r"},
		"Degraded fails a deploy": {func(s shop) {
			s.rollOut(1, "b")
			s.status("11m", "b", "Synced", "Degraded")
		}, "b<a, b failed 12m0s"},
		"Degraded from before does not": {func(s shop) {
			s.status("30s", "a", "Synced", "Degraded")
			s.status("1m", "b", "OutOfSync", "Degraded")
			s.sync("1m1s", "b", Automatic).Succeeds()
			s.status("1m2s", "b", "Synced", "Degraded")
		}, "b<a"},
		"any one of several sources": {func(s shop) {
			s.status("30s", "a+1.0", "Synced", "Healthy")
			s.rollOut(1, "a+1.1")
			s.status("2m", "a+1.1", "Synced", "Healthy")
		}, "a+1.1<a, a+1.1 healthy 2m0s"},
		"a new Helm value at the same revision is one": {func(s shop) {
			s.app.Observed.SpecHash = "edited"
			s.status("50s", "a", "Synced", "Healthy")
			s.rollOut(1, "a")
			s.status("2m", "a", "Synced", "Healthy")
		}, "a<a, a healthy 2m0s"},
		"an edit that changed nothing is none": {func(s shop) {
			s.app.Observed.SpecHash = "edited"
			s.status("50s", "a", "Synced", "Healthy")
			s.status("9m", "a", "OutOfSync", "Healthy")
			s.sync("10m", "a", Manual).Succeeds()
		}, ""},
		"deletion ends one in progress": {func(s shop) {
			s.rollOut(1, "b")
			s.At("2m")
			s.app.FinishDeletion()
		}, "b<a, b overtaken 2m0s"},
		"deletion is no recovery": {func(s shop) {
			s.rollOut(1, "b")
			s.blame("2m", "b")
			s.At("3m")
			s.app.FinishDeletion()
		}, "b<a, b failed 2m0s, b update: application-deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t)
			tt.story(s)
			assert.Equal(t, tt.want, strings.Join(describe(s.deployEvents(t)), ", "))
		})
	}
}

// list publishes the Application and a finished operation with one resource version, as a watcher's list does.
func (s shop) list(at, revision string) {
	s.status(at, revision, "Synced", "Healthy")
	object := s.app.Observed.GetObject()
	s.Emit(Hub, event.SyncObserved, &v1.Sync{
		Id:              "listed-" + revision,
		Application:     &v1.ApplicationRef{Namespace: "argocd", Name: "shop", Uid: object.GetRef().GetUid()},
		ResourceVersion: object.GetResourceVersion(),
		Phase:           "Succeeded",
		Initiator:       Automatic,
		Revisions:       []string{revision},
		StartedAt:       s.Timestamp(Hub),
		FinishedAt:      s.Timestamp(Hub),
		Listed:          true,
	})
}

func TestADeployDuringAGapIsFoundInTheList(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.list("1m", "a")
	s.list("10m", "b")
	events := s.deployEvents(t)
	assert.Equal(t, []string{"b<a", "b healthy 10m0s"}, describe(events))
	_, known := event.TimeToHealthy(events[len(events)-1].Deploy())
	assert.False(t, known, "when it became healthy was not seen")
}

func TestADeploySaysWhatItMoved(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.status("1m", "n", "Synced", "Healthy")
	s.rollOut(2, "b")
	s.rollOut(3, "c")
	s.status("4m", "c", "Synced", "Healthy")
	idle := s.sync("5m", "d", Manual)
	idle.Observed.Results = nil
	idle.Succeeds()
	s.status("5m1s", "d", "Synced", "Healthy")
	s.sync("6m", "e", Manual).Succeeds()
	s.status("6m1s", "e", "Synced", "Healthy")
	s.list("10m", "f")

	var got []string
	for _, e := range s.deployEvents(t) {
		if d := e.Deploy(); e.Type == event.DeployStarted {
			source := d.GetSources()[0]
			got = append(got, fmt.Sprint(source.GetPreviousRevision(), ">", source.GetRevision(), " ", d.GetUnchanged()))
		}
	}
	assert.Equal(t, []string{"n>b false", "b>c false", "c>d true", "d>e false", "e>f false"}, got)
}
