//go:build chaos

package chaos

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

const diskBytes = 32 << 20

func TestAFullDiskUnderTheOnlyServer(t *testing.T) {
	t.Parallel()
	s := setup{single: true, beforeNATS: (*system).mountSmallDisks}.start(t)
	incidents, node := s.createFound("before"), s.groups["nats"][0]

	makeRoom := s.fillDisk(node)
	incidents = append(incidents, s.createIncidents("full")...)
	s.awaitLog(node, syscall.ENOSPC.Error())
	s.awaitLog(s.groups["watcher"][0], "cannot publish to "+event.ActivityStream)

	start := s.stop(node)
	makeRoom()
	start()
	s.checkWhole(incidents, nil)
}

func TestAFullDiskUnderOneNodeOfThree(t *testing.T) {
	if testing.Short() {
		t.Skip("only in the long run")
	}
	t.Parallel()
	s := setup{beforeNATS: (*system).mountSmallDisks}.start(t)
	incidents := s.createFound("before")
	node := s.groups["nats"][max(s.leader(event.ActivityStream), 0)]

	makeRoom := s.fillDisk(node)
	incidents = append(incidents, s.createFound("full")...)
	s.awaitLog(node, syscall.ENOSPC.Error())
	s.awaitMessage(incidents[len(incidents)-1])

	start := s.stop(node)
	makeRoom()
	start()
	s.awaitReplicas(event.ActivityStream)
	s.checkWhole(incidents, nil)
}

// mountSmallDisks gives each NATS node a tmpfs of its own. It is mounted in the namespaces of a process that only
// sleeps, so it needs no privilege and ends with the test. The node reaches it through that process's root.
func (s *system) mountSmallDisks() {
	unshare, err := exec.LookPath("unshare")
	if err == nil {
		err = exec.CommandContext(s.t.Context(), unshare, "--map-root-user", "--mount", "true").Run()
	}
	if err != nil {
		s.t.Skipf("this user cannot have a mount namespace: %v", err)
	}
	for i := range natsNodes {
		name := fmt.Sprint("disk-", i)
		require.NoError(s.t, os.Mkdir(s.Path(name), 0o700))
		mount := fmt.Sprintf(`mount -t tmpfs -o size=%d tmpfs "$0" && exec sleep infinity`, diskBytes)
		holder := s.Start(cluster.Command{
			Name: name, Path: unshare, Args: []string{"--map-root-user", "--mount", "sh", "-c", mount, s.Path(name)},
		})
		disk := fmt.Sprintf("/proc/%d/root%s", holder.Pid(), s.Path(name))
		require.NoError(s.t, holder.WaitReady(s.t.Context(), func() error { return checkSmall(disk) }))
		require.NoError(s.t, os.Symlink(disk, s.Path(fmt.Sprint("nats-", i))))
	}
}

func checkSmall(dir string) error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil || disk.Blocks*uint64(disk.Bsize) != diskBytes {
		return errors.Join(err, fmt.Errorf("%s is not on a disk of the test's own", dir))
	}
	return nil
}

func (s *system) fillDisk(node *replica) (makeRoom func()) {
	dir := s.Path(node.command.Name)
	require.NoError(s.t, checkSmall(dir))
	ballast := filepath.Join(dir, "ballast")
	require.ErrorIs(s.t, os.WriteFile(ballast, make([]byte, diskBytes), 0o600), syscall.ENOSPC)
	return func() { require.NoError(s.t, os.Remove(ballast)) }
}
