// Package demo replays recordings of real Argo CD that are embedded in the binary, as if they had happened in the last
// two weeks.
package demo

import (
	"bytes"
	"compress/gzip"
	"context"
	"embed"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/recorded"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/replay"
	"github.com/syncsleuth/syncsleuth/services/watcher"
)

//go:generate go test . -run TestTheRecordingsAreTheRealOnes -update

//go:embed recordings
var recordings embed.FS

const day = 24 * time.Hour

// stories lists the recordings, each with the cluster that it is shown in and how long ago it ends. No two have an
// Application of the same name in one cluster.
var stories = []struct {
	recording, cluster string
	age                time.Duration
}{
	{"image-missing-argocd3", "production", 0},
	{"test-jobs-pruned-argocd2", "staging", 20 * time.Minute},
	{"canary-analysis-fails-argocd3", "production", 2 * time.Hour},
	{"autoscaler-conflict-argocd3", "production", 5 * time.Hour},
	{"hook-fails-argocd2", "staging", 9 * time.Hour},
	{"volume-at-risk-argocd3", "production", day},
	{"workflows-cleaned-up-argocd3", "production", day + 6*time.Hour},
	{"image-reverted-argocd3", "production", 2 * day},
	{"pipelinerun-pruned-argocd2", "staging", 2*day + 3*time.Hour},
	{"ordinary-deployments-argocd3", "production", 3 * day},
	{"slow-start-argocd3", "production", 4 * day},
	{"crashes-until-database-is-up-argocd3", "production", 6 * day},
	{"ordinary-deployments-argocd2", "staging", 8 * day},
	{"webhook-comes-back-argocd3", "production", 10 * day},
	{"node-arrives-argocd3", "production", 12 * day},
}

// featured is how many of the first stories have their findings printed in full.
const featured = 2

// Demo is what the recordings gave.
type Demo struct {
	recorded.Events
	// Featured holds the finding events of a failed deploy and of a pruned test, and Others those of the rest.
	Featured, Others []event.Event
}

// Replay runs the translators and the rules over each recording. The latest ends at now.
func Replay(ctx context.Context, now time.Time) (*Demo, error) {
	dir, err := os.MkdirTemp("", "syncsleuth-demo")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	d := &Demo{}
	for i, story := range stories {
		findings := &d.Others
		if i < featured {
			findings = &d.Featured
		}
		file := filepath.Join(dir, story.recording+".jsonl")
		if err := unpack(story.recording, file, now.Add(-story.age)); err != nil {
			return nil, fmt.Errorf("unpack the recording %s: %w", story.recording, err)
		}
		opts := replay.Options{Partition: config.DefaultPartition, Cluster: story.cluster}
		if err := replay.Run(ctx, watcher.OpenRecording(file), opts, func(e event.Event) error {
			d.Add(e)
			if e.Finding() != nil {
				*findings = append(*findings, e)
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	d.SortByTime()
	return d, nil
}

var (
	// timestamp matches a time up to its seconds, so that its fraction and zone stay as they are.
	timestamp = regexp.MustCompile(`20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d`)
	// lineTime starts each line of a recording.
	lineTime = []byte(`{"time":"`)
)

const timestampLayout = "2006-01-02T15:04:05"

// unpack writes a recording with every time in it moved by the same amount, so that its last line falls just before
// end. Moving the input, and not the events, keeps the times that findings quote in step.
func unpack(name, file string, end time.Time) error {
	packed, err := recordings.Open("recordings/" + name + ".jsonl.gz")
	if err != nil {
		return err
	}
	defer packed.Close()
	lines, err := gzip.NewReader(packed)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(lines)
	if err != nil {
		return err
	}
	last, err := time.Parse(timestampLayout, string(timestamp.Find(text[bytes.LastIndex(text, lineTime):])))
	if err != nil {
		return err
	}
	// The minute leaves room for the grace periods that end with the input.
	shift := end.Add(-time.Minute).Sub(last).Truncate(time.Second)
	return os.WriteFile(file, timestamp.ReplaceAllFunc(text, func(old []byte) []byte {
		at, err := time.Parse(timestampLayout, string(old))
		if err != nil {
			return old
		}
		return at.Add(shift).AppendFormat(nil, timestampLayout)
	}), 0o600)
}
