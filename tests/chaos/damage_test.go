//go:build chaos

package chaos

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

const checkpointStream = "OBJ_SYNCSLEUTH_CHECKPOINTS"

// Each case stops the analyzer and NATS, overwrites bytes in a file of NATS's, and starts them again.
func TestADamagedBlock(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		short bool
		// prepare runs while the analyzer is down, and returns what to damage.
		prepare func(*system) place
		// unclean has NATS check each block at its start, as it does after a crash.
		unclean bool
		want    string
	}{
		"of unread activity, compressed":   {false, (*system).unreadBlock, false, "is damaged"},
		"of unread activity":               {true, (*system).unreadEnd, false, "is damaged"},
		"of read activity, after a crash":  {false, (*system).readActivity, true, "NATS lost part"},
		"of the checkpoint":                {true, (*system).checkpointBlock, false, "checkpoint is damaged"},
		"of the checkpoint, after a crash": {false, (*system).checkpointBlock, true, "checkpoint is damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && !tt.short {
				t.Skip("only in the long run")
			}
			t.Parallel()
			s := setup{single: true}.start(t)
			incidents := s.createFound("before")
			startAnalyzer := s.stop(s.groups["analyzer"][0])
			at := tt.prepare(s)
			startNATS := s.stop(s.groups["nats"][0])
			damage(t, at)
			if tt.unclean {
				require.NoError(t, os.Remove(filepath.Join(filepath.Dir(at.file), "index.db")))
			}
			startNATS()
			startAnalyzer()

			s.awaitGap(tt.want)
			s.awaitLog(s.groups["watcher"][0], "publishing the whole cluster again")
			incidents = append(incidents, s.createFound("after")...)
			// The new checkpoint loads.
			s.stop(s.groups["analyzer"][0])()
			s.checkRecovery(append(incidents, s.createFound("restarted")...))
		})
	}
}

// NATS then refuses the whole stream, and no client can mend that. The test takes the step that the log names.
func TestADamagedCompressedBlockAfterACrash(t *testing.T) {
	if testing.Short() {
		t.Skip("only in the long run")
	}
	t.Parallel()
	s := setup{single: true}.start(t)
	incidents, block := s.createFound("before"), s.unreadBlock()
	node, messages := s.groups["nats"][0], filepath.Dir(block.file)
	start := s.stop(node)
	damage(t, block)
	require.NoError(t, os.Remove(filepath.Join(messages, "index.db")))
	start()
	s.awaitLog(s.groups["watcher"][0], "move the stream's directory")

	start = s.stop(node)
	require.NoError(t, os.Rename(filepath.Dir(messages), s.Path("damaged")))
	start()
	s.awaitGap("NATS lost part")
	s.checkRecovery(append(incidents, s.createFound("after")...))
}

// checkRecovery requires one finding and one message for each incident, and one report of the loss.
func (s *system) checkRecovery(incidents []incident) {
	s.t.Helper()
	stored := s.awaitFindings(func(streams) error { return nil })
	_, err := stored.checkIncidents(incidents, nil)
	assert.NoError(s.t, err)
	stored.checkFindings(s.t, "blind")
	for _, f := range stored.latest() {
		assert.Empty(s.t, f.GetResolutionReason(), f.GetSummary())
		assert.True(s.t, f.GetRule() != "blind" || f.GetCount() == 1, "one loss is reported once: %v", f)
	}
	s.checkSlack(stored)
	s.checkAllRun()
}

// The notifier must not stay behind the damage, whatever was in it.
func TestADamagedBlockOfFindings(t *testing.T) {
	if testing.Short() {
		t.Skip("only in the long run")
	}
	t.Parallel()
	s := setup{single: true}.start(t)
	s.awaitMessage(s.createIncident("before"))
	notifier := s.groups["notifier"][0]
	startNotifier := s.stop(notifier)
	s.createFound("unsent")
	last := s.createFound("whole")[4]
	startNATS := s.stop(s.groups["nats"][0])
	damage(t, place{file: s.lastBlock(event.FindingsStream)})
	startNATS()
	startNotifier()

	s.awaitLog(notifier, "skipped messages that NATS cannot read")
	cluster.Eventually(t, func() error {
		for _, entries := range s.slack.Entries("alerts") {
			if strings.Contains(entries[0].Text, last.name) {
				return nil
			}
		}
		return errors.New("the finding after the damage was not sent")
	})
}

// unreadBlock puts incidents into a block that is followed by another, and so compressed.
func (s *system) unreadBlock() place {
	s.sealBlock()
	block := s.unreadEnd().file
	s.sealBlock()
	return place{file: block}
}

func (s *system) unreadEnd() place {
	block := s.lastBlock(event.ActivityStream)
	read, err := os.Stat(block)
	require.NoError(s.t, err)
	s.createIncidents("unread")
	s.awaitWatches(time.Now())
	return place{block, int(read.Size())}
}

func (s *system) readActivity() place { return place{file: s.lastBlock(event.ActivityStream)} }

func (s *system) checkpointBlock() place { return place{file: s.lastBlock(checkpointStream)} }

// sealBlock publishes another partition's activity until NATS begins a new block.
func (s *system) sealBlock() {
	noise := event.Event{ID: "noise", Type: event.SourceReported, Partition: "other", Cluster: "other", Time: time.Now(),
		Data: &v1.Heartbeat{}}
	data, err := event.Marshal(noise)
	require.NoError(s.t, err)
	data = append(data, strings.Repeat(" ", 512<<10)...)
	for block := s.lastBlock(event.ActivityStream); block == s.lastBlock(event.ActivityStream); {
		_, err := s.js.Publish(s.t.Context(), noise.Subject(), data)
		require.NoError(s.t, err)
	}
}

// lastBlock returns the file to which the only server appends a stream's messages.
func (s *system) lastBlock(stream string) string {
	blocks, err := filepath.Glob(s.Path(fmt.Sprintf("nats-0/jetstream/$G/streams/%s/msgs/*.blk", stream)))
	require.NoError(s.t, err)
	require.NotEmpty(s.t, blocks)
	return slices.MaxFunc(blocks, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
}

// place is a file from an offset on.
type place struct {
	file string
	from int
}

// damage inverts 64 bytes in the middle of a place. Where it can, it takes them from an event and not from a record's
// header, so that each run damages the same kind of thing.
func damage(t *testing.T, at place) {
	t.Helper()
	data, err := os.ReadFile(at.file)
	require.NoError(t, err)
	middle := (at.from + len(data)) / 2
	middle += max(bytes.Index(data[middle:], []byte(`"specversion"`)), 0)
	for i := range 64 {
		data[middle+i] ^= 0xff
	}
	require.NoError(t, os.WriteFile(at.file, data, 0o600))
}
