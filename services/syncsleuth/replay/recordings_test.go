package replay_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/analyzer"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/replay"
	"github.com/syncsleuth/syncsleuth/services/watcher"
)

const (
	recordings = "../../../testdata/recordings"
	cases      = "../../../testdata/cases"
)

var options = replay.Options{Partition: "default", Cluster: "in-cluster"}

func glob(t *testing.T, parts ...string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(parts...))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return paths
}

func recordingsAndCases(t *testing.T) []string {
	t.Helper()
	return slices.Concat(glob(t, recordings, "*-argocd?"), glob(t, cases, "*-*"))
}

func eachFolder(t *testing.T, folders []string, test func(t *testing.T, folder string)) {
	t.Helper()
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			test(t, folder)
		})
	}
}

// run returns the watcher's events for a source, and the analyzer's output.
func run(t *testing.T, source observe.Source) (activity, output []event.Event) {
	t.Helper()
	require.NoError(t, replay.Run(t.Context(), source, options, func(e event.Event) error {
		if e.Type.Stream() == event.ActivityStream {
			e.Data = proto.Clone(e.Data)
			activity = append(activity, e)
		} else if e.Type.Stream() != event.LogsStream {
			output = append(output, e)
		}
		return nil
	}))
	return activity, output
}

func TestEveryRecordingGivesItsFindings(t *testing.T) {
	t.Parallel()
	eachFolder(t, recordingsAndCases(t), func(t *testing.T, folder string) {
		activity, output := run(t, watcher.OpenRecording(glob(t, folder, "*.jsonl*")...))
		want := expectations(t, folder)
		want.check(t, output, true)
		want.checkSecrets(t, slices.Concat(activity, output))
		for _, e := range output {
			require.Same(t, e.Data, redact.EventData(e.Data), "readers of the stream redact it, which must change nothing")
		}
	})
}

// Most users have neither the audit log nor Argo CD's diffs, and the watches of different kinds never run in step.
func TestWatchesAloneAreEnoughThoughTheyLag(t *testing.T) {
	t.Parallel()
	eachFolder(t, glob(t, recordings, "*-argocd?"), func(t *testing.T, folder string) {
		inputs, want := read(t, filepath.Join(folder, "watch.jsonl.gz")), expectations(t, folder)
		for seed := range uint64(3) {
			_, output := run(t, delayed(inputs, seed, time.Duration(seed)*time.Second))
			want.check(t, output, false)
			if t.Failed() {
				t.Fatalf("with seed %d", seed)
			}
		}
	})
}

// The recordings of these groups were made side by side, on one cluster for each version, so together they are one
// busy day.
func TestIncidentsSideBySideAreToldApart(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"argocd2", "argocd3"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			var folders, files []string
			for _, folder := range glob(t, recordings, "*-"+version) {
				if slices.Contains([]string{"prune", "runs", "diagnosis"}, expectations(t, folder).Group) {
					folders, files = append(folders, folder), append(files, glob(t, folder, "*.jsonl.gz")...)
				}
			}
			require.NotEmpty(t, files)
			_, output := run(t, watcher.OpenRecording(files...))
			expectations(t, folders...).check(t, output, true)
		})
	}
}

func TestRestartingFromCheckpointsChangesNothing(t *testing.T) {
	t.Parallel()
	eachFolder(t, recordingsAndCases(t), func(t *testing.T, folder string) { restarting(t, folder, 25) })
}

// restarting analyzes a recording with up to that many restarts from a checkpoint, evenly spread. The output must be
// that of an uninterrupted replay.
func restarting(t *testing.T, folder string, restarts int) {
	t.Helper()
	activity, want := run(t, watcher.OpenRecording(glob(t, folder, "*.jsonl*")...))
	rules := analyzer.NewOffline(analyzer.OfflineOptions{})
	var got []event.Event
	whole := func() []byte {
		var saved bytes.Buffer
		require.NoError(t, rules.Save(&saved))
		return saved.Bytes()
	}
	checkpoint := rules.BeginCheckpoint()
	for i, e := range activity {
		checkpoint.Step()
		got = append(got, rules.Apply(e)...)
		if i%(len(activity)/restarts+1) == 0 {
			saved, err := checkpoint.Finish()
			require.NoError(t, err)
			before := whole()
			require.NoError(t, rules.Load(bytes.NewReader(saved)))
			require.True(t, bytes.Equal(before, whole()), "the checkpoint after event %d lacks a change", i)
			checkpoint = rules.BeginCheckpoint()
		}
	}
	got = append(got, rules.Finish()...)

	require.Len(t, got, len(want))
	for i := range want {
		same := want[i].ID == got[i].ID && want[i].Time.Equal(got[i].Time) && proto.Equal(want[i].Data, got[i].Data)
		require.True(t, same, "want %v\ngot %v", want[i], got[i])
	}
}

func read(t *testing.T, file string) []observe.Input {
	t.Helper()
	var inputs []observe.Input
	require.NoError(t, watcher.OpenRecording(file)(t.Context(), func(in *observe.Input) error {
		own := *in
		own.Raw = slices.Clone(in.Raw)
		inputs = append(inputs, own)
		return nil
	}))
	return inputs
}

// delayed delays the watch of each kind by a random time of its own, up to a limit.
func delayed(inputs []observe.Input, seed uint64, limit time.Duration) observe.Source {
	inputs, random := slices.Clone(inputs), rand.New(rand.NewPCG(seed, 0))
	delays := map[string]time.Duration{}
	for i, in := range inputs {
		kind, _, _ := strings.Cut(in.String(), " ")
		if _, ok := delays[kind]; !ok {
			delays[kind] = time.Duration(random.Float64() * float64(limit))
		}
		inputs[i].Time = in.Time.Add(delays[kind])
	}
	slices.SortStableFunc(inputs, func(a, b observe.Input) int { return a.Time.Compare(b.Time) })
	return func(_ context.Context, yield func(*observe.Input) error) error {
		for i := range inputs {
			if err := yield(&inputs[i]); err != nil {
				return err
			}
		}
		return nil
	}
}
