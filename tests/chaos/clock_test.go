//go:build chaos

package chaos

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

func TestClockJumps(t *testing.T) {
	if testing.Short() {
		t.Skip("only in the long run, since it builds syncsleuth with another clock")
	}
	t.Parallel()
	binary := buildWithJumpingClock(t)
	s := setup{single: true, edit: func(s *system, command *cluster.Command) {
		command.Path = binary
		command.Env = append(command.Env, "CLOCK_OFFSET_FILE="+s.Path(command.Name+".offset"))
	}}.start(t)
	incidents := s.createFound("before")

	// Four minutes is less than the analyzer corrects by itself.
	for i, offset := range []string{"4m", "-1h", "25h", "0s"} {
		for _, service := range []string{"watcher", "analyzer", "notifier"} {
			s.Write(service+"-0.offset", offset)
		}
		// Long enough for a tick, and for the watcher to ask the API server for the time.
		time.Sleep(6 * time.Second)
		in := s.createIncident(fmt.Sprint("jump-", i))
		s.awaitMessage(in)
		incidents = append(incidents, in)

		stored, err := s.readStreams()
		require.NoError(t, err)
		var latest time.Time
		for _, e := range stored.activity {
			if e.Cluster != "" {
				latest = e.Time
			}
		}
		assert.WithinRange(t, latest, in.from.Add(-2*time.Second), time.Now().Add(2*time.Second),
			"the watcher's time, with its clock off by %s", offset)
	}
	assert.Contains(t, s.groups["watcher"][0].process.Log(), "clock has jumped")
	stored := s.checkWhole(incidents, nil)
	for _, e := range stored.findings {
		assert.WithinDuration(t, time.Now(), e.Time, time.Hour/2, "the time of a finding")
	}
}

var (
	clockCall     = regexp.MustCompile(`\btime\.(Now|Since|Until)\b`)
	packageClause = regexp.MustCompile(`(?m)^package \w+$`)
)

// buildWithJumpingClock builds syncsleuth with testdata/jumping.go in place of the clock of package time. A Go program
// reads the clock without libc, so libfaketime cannot reach it, and a time namespace cannot move the wall clock.
func buildWithJumpingClock(t *testing.T) string {
	t.Helper()
	const jumping = "services/internal/jumping"
	root, dir := cluster.RepositoryRoot(), t.TempDir()
	replace := map[string]string{
		filepath.Join(root, jumping, "jumping.go"): filepath.Join(root, "tests/chaos/testdata/jumping.go"),
	}
	services := filepath.Join(root, "services")
	require.NoError(t, filepath.WalkDir(services, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		if err != nil || !clockCall.Match(source) || !strings.Contains(string(source), `"time"`) {
			return err
		}
		source = packageClause.ReplaceAll(source, []byte(`$0; import "github.com/syncsleuth/syncsleuth/`+jumping+`"`))
		source = append(clockCall.ReplaceAll(source, []byte("jumping.$1")), "\nvar _, _ = time.Now, jumping.Now\n"...)
		replace[path] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		return os.WriteFile(replace[path], source, 0o600)
	}))
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	require.NoError(t, err)
	file, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "syncsleuth")
	require.NoError(t, os.WriteFile(file, overlay, 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-overlay", file, "-ldflags", "-s -w", "-o", binary,
		"./services/syncsleuth")
	build.Dir = root
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return binary
}
