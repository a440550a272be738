package ruleengine_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruleengine"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruletest"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
)

// Release 5bd122d gave the finding of oneKill this id and fingerprint in any partition.
// testdata/staging-5bd122d.checkpoint is its state after that story.
const releasedID, releasedFingerprint = "d8ddf080712783f44b0a", "4355a458dcb4981bc62e"

func oneKill(t *testing.T) *Story {
	s := New(t, rules.All())
	kill(s, s.App("shop", SelfHealing), "smoke-1")
	return s
}

func feed(engine *ruleengine.Engine, s *Story) (findings []*v1.Finding) {
	for _, e := range s.TakeEvents() {
		for _, out := range engine.Apply(e) {
			if out.Type.Stream() == event.FindingsStream {
				findings = append(findings, out.Data.(*v1.Finding))
			}
		}
	}
	return findings
}

func TestTwoHubsOfOneNameShareNoFingerprint(t *testing.T) {
	t.Parallel()
	opened := func(partition string) *v1.Finding { return feed(ruleengine.New(partition, rules.All()), oneKill(t))[0] }
	assert.NotEqual(t, opened("staging").GetFingerprint(), opened("production").GetFingerprint())
	assert.NotEqual(t, opened("staging").GetId(), opened("production").GetId())
	assert.Equal(t, releasedID, opened(config.DefaultPartition).GetId())
	assert.Equal(t, releasedFingerprint, opened(config.DefaultPartition).GetFingerprint())
}

func released(t *testing.T, all []*rule.Rule) (*ruleengine.Engine, *Story) {
	checkpoint, err := os.ReadFile("testdata/staging-5bd122d.checkpoint")
	require.NoError(t, err)
	engine, err := ruleengine.Load(bytes.NewReader(checkpoint), all)
	require.NoError(t, err)
	s := oneKill(t)
	s.TakeEvents()
	return engine, s
}

func TestAFindingOfTheLastReleaseKeepsItsIdentity(t *testing.T) {
	t.Parallel()
	engine, s := released(t, rules.All())
	s.At("25h").Heartbeat()
	findings := feed(engine, s)
	require.NotEmpty(t, findings)
	for _, finding := range findings {
		assert.Equal(t, releasedID, finding.GetId())
		assert.Equal(t, releasedFingerprint, finding.GetFingerprint())
	}
	assert.Equal(t, v1.Resolution_RESOLUTION_QUIET, findings[len(findings)-1].GetResolution())
}

func TestTheFindingsOfARemovedRuleAreResolved(t *testing.T) {
	t.Parallel()
	engine, s := released(t, nil)
	engine, err := ruleengine.Load(bytes.NewReader(save(t, engine)), nil)
	require.NoError(t, err)
	s.At("1m").Heartbeat().At("100h").Heartbeat()
	findings := feed(engine, s)
	require.Len(t, findings, 1)
	assert.Equal(t, releasedID, findings[0].GetId())
	assert.Equal(t, v1.Resolution_RESOLUTION_QUIET, findings[0].GetResolution())
	assert.Zero(t, engine.Stats().Panics)
}

func TestACheckpointUnderWayHoldsTheResolutionOfARemovedRule(t *testing.T) {
	t.Parallel()
	engine, s := released(t, nil)
	checkpoint := engine.BeginCheckpoint()
	for more := true; more; {
		more = checkpoint.Step()
	}
	s.At("1m").Heartbeat()
	require.Len(t, feed(engine, s), 1)
	saved, err := checkpoint.Finish()
	require.NoError(t, err)
	engine, err = ruleengine.Load(bytes.NewReader(saved), nil)
	require.NoError(t, err)
	s.At("2m").Heartbeat()
	assert.Empty(t, feed(engine, s))
}
