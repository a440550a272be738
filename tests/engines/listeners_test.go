//go:build engines

package engines

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

// The kernel's tables of TCP sockets write a state and an address in hexadecimal.
const (
	stateListening = "0A"
	loopbackInHex  = "0100007F"
)

// assertLoopbackOnly catches a new release that opens another listener. The controllers have known flaws, and they may
// do anything in the cluster.
func assertLoopbackOnly(t *testing.T, process *cluster.Process) {
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", process.Pid()))
	require.NoError(t, err)
	open := map[string]bool{}
	for _, descriptor := range descriptors {
		if target, err := os.Readlink(descriptor); err == nil {
			open[target] = true
		}
	}
	var addresses []string
	tables, err := filepath.Glob("/proc/net/tcp*")
	require.NoError(t, err)
	for _, file := range tables {
		table, err := os.ReadFile(file)
		require.NoError(t, err)
		for line := range strings.Lines(string(table)) {
			if columns := strings.Fields(line); columns[3] == stateListening && open["socket:["+columns[9]+"]"] {
				addresses = append(addresses, columns[1])
			}
		}
	}
	require.NotEmpty(t, addresses, "each controller serves its health")
	for _, address := range addresses {
		assert.True(t, strings.HasPrefix(address, loopbackInHex+":"), "it listens on %s", address)
	}
}
