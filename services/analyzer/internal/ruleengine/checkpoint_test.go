package ruleengine_test

import (
	"bytes"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruleengine"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruletest"
)

func save(t *testing.T, engine *ruleengine.Engine) []byte {
	t.Helper()
	var checkpoint bytes.Buffer
	require.NoError(t, engine.Save(&checkpoint))
	return checkpoint.Bytes()
}

func TestACheckpointOfTenThousandApplications(t *testing.T) {
	t.Parallel()
	engine := ruleengine.New("test", rules.All())
	for i := range 10_000 {
		ref := &v1.ObjectRef{
			Group:     "argoproj.io",
			Kind:      "Application",
			Namespace: "argocd",
			Name:      fmt.Sprint("app-", i),
			Uid:       strconv.Itoa(i),
		}
		group := &v1.ResourceGroup{Kind: "ConfigMap", Namespace: ref.GetName()}
		for j := range 30 {
			group.Names = append(group.Names, fmt.Sprint("settings-", j))
		}
		e := event.Event{ID: ref.GetUid(), Time: Start, Cluster: Hub}
		e.Type, e.Data = event.ApplicationObserved, &v1.Application{
			Object:     &v1.Object{Ref: ref, ResourceVersion: 1},
			SyncStatus: "Synced",
		}
		engine.Apply(e)
		e.Type, e.Data = event.ApplicationInventoried, &v1.Inventory{
			Application:     ref,
			ResourceVersion: 1,
			Groups:          []*v1.ResourceGroup{group},
		}
		engine.Apply(e)
	}
	checkpoint := save(t, engine)
	loaded, err := ruleengine.Load(bytes.NewReader(checkpoint), rules.All())
	require.NoError(t, err)
	assert.Equal(t, 10_000, loaded.Stats().Applications)
	assert.True(t, bytes.Equal(checkpoint, save(t, loaded)), "saving what was loaded gives other bytes")
}

func TestACheckpointEndsWhileEachEventChangesMoreThanAStepSaves(t *testing.T) {
	t.Parallel()
	s := New(t, rules.All())
	for i := range 50 {
		kill(s, s.App(fmt.Sprint("shop-", i), SelfHealing), fmt.Sprint("smoke-", i))
	}
	engine := ruleengine.New("test", rules.All())
	feed(engine, s)
	checkpoint, steps := engine.BeginCheckpoint(), 0
	for ; checkpoint.Step(); steps++ {
		require.Less(t, steps, 100)
		// A new version of Argo CD marks every Application as changed.
		instance := &v1.Instance{Namespace: "argocd", Version: fmt.Sprint("3.0.", steps)}
		engine.Apply(event.Event{Type: event.InstanceObserved, Time: Start, Cluster: Hub, Data: instance})
	}
	assert.Greater(t, steps, 5)
	saved, err := checkpoint.Finish()
	require.NoError(t, err)
	loaded, err := ruleengine.Load(bytes.NewReader(saved), rules.All())
	require.NoError(t, err)
	assert.True(t, bytes.Equal(save(t, engine), save(t, loaded)))
}

func TestLoadRefusesWhatItCannotReadWhole(t *testing.T) {
	t.Parallel()
	load := func(checkpoint []byte) error {
		_, err := ruleengine.Load(bytes.NewReader(checkpoint), rules.All())
		return err
	}
	whole := save(t, ruleengine.New("test", rules.All()))
	require.NoError(t, load(whole))
	require.ErrorContains(t, load(whole[:len(whole)/2]), "read the checkpoint")
	require.ErrorContains(t, load(zstd.EncodeTo(nil, []byte(`{"Format":1,"World":{}}`))), "read the checkpoint")
	noSummary := zstd.EncodeTo(nil, []byte(`{"Format":2} {"End":true}`))
	require.ErrorContains(t, load(noSummary), "read the checkpoint")
	newer := zstd.EncodeTo(nil, []byte(`{"Format":3,"World":"of another shape"}`))
	require.ErrorIs(t, load(newer), ruleengine.ErrNewerFormat)
}

func TestStateStaysFlatAtASteadyRate(t *testing.T) {
	t.Parallel()
	s := New(t, rules.All())
	shop := s.App("shop", SelfHealing)
	engine := ruleengine.New("test", rules.All())
	var sizes []int
	for hour := range 8 * 24 {
		for minute := 0; minute < 60; minute += 20 {
			s.At((time.Duration(hour)*time.Hour + time.Duration(minute+1)*time.Minute).String())
			kill(s, shop, fmt.Sprintf("smoke-%03d%02d", hour, minute))
			failed := s.Run(fmt.Sprintf("once%03d%02d", hour, minute))
			failed.Fails(v1.FailureCause_FAILURE_CAUSE_STEP_FAILED)
			failed.Delete()
		}
		for _, e := range s.TakeEvents() {
			engine.Apply(e)
		}
		if hour == 5*24 || hour == 8*24-1 {
			sizes = append(sizes, len(save(t, engine)))
		}
	}
	assert.InEpsilon(t, sizes[0], sizes[1], 0.05)
	assert.LessOrEqual(t, engine.Stats().Runs, 12)
}
