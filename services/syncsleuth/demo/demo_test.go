package demo

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "copy the recordings")

// A package can embed only what is in its own directory.
func TestTheRecordingsAreTheRealOnes(t *testing.T) {
	for _, story := range stories {
		original, err := os.ReadFile(filepath.Join("../../../testdata/recordings", story.recording, "watch.jsonl.gz"))
		require.NoError(t, err)
		file := filepath.Join("recordings", story.recording+".jsonl.gz")
		if *update {
			require.NoError(t, os.WriteFile(file, original, 0o644))
		}
		copied, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(original, copied), "%s is stale: run go generate", file)
	}
	files, err := os.ReadDir("recordings")
	require.NoError(t, err)
	assert.Len(t, files, len(stories))
}

func TestTheStoriesAreRecentWheneverTheDemoRuns(t *testing.T) {
	now := time.Date(2031, time.March, 9, 0, 3, 0, 0, time.UTC)
	d, err := Replay(t.Context(), now)
	require.NoError(t, err)
	assert.WithinRange(t, d.Until, now.Add(-15*time.Minute), now)
	for _, e := range append(d.Featured, d.Others...) {
		assert.WithinRange(t, e.Finding().GetFirstTime().AsTime(), now.Add(-14*day), now, e.Finding().GetSummary())
	}

	var text strings.Builder
	require.NoError(t, d.WriteText(&text))
	assert.Regexp(t, `(?s)^api in nectar.*deploy-failed.*run-killed.*Prune=false.*sync-loop.*prune-risk`, text.String())
}
