//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/syncsleuth/syncsleuth/services/watcher"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/stack"
)

// releasedMemory is what the last release's documentation gives for its three services.
const releasedMemory = 285 << 20

// TestMemory compares the resident memory of the four services with that of the last release's three, after they have
// listed a hub's Applications and told of the failed syncs of a twentieth of them.
func TestMemory(t *testing.T) {
	applications := scaled(10_000)
	start := func(binary string) (*testEnv, []*cluster.Process) {
		r, hook := newTestEnv(t), newReceiver(t, applicationOfFinding("sync-failed"))
		r.binary = binary
		f := newFleet(fleetSpec{applications: applications}, time.Now())
		server := newFakeAPIServer(t, f)
		services := r.services(r.Write("kubeconfig", server.kubeconfig()), hook.URL)
		if binary == "" {
			services = append(services, r.console())
		}
		for _, a := range f.apps[:scaled(500)] {
			f.now = time.Now()
			a.revision, a.sync, a.phase, a.started = a.revision+1, "OutOfSync", "Running", f.now
			server.watches["applications"] <- watchLine(f.application(watcher.Modified, a))
			a.phase, a.finished = "Failed", f.now
			hook.expect(a.name, f.now)
			server.watches["applications"] <- watchLine(f.application(watcher.Modified, a))
		}
		_, repeats := hook.delays(t)
		assert.Zero(t, repeats)
		return r, services
	}
	releasedEnv, released := start(stack.Release(t))
	defer releasedEnv.stop(released...)
	env, ours := start("")
	defer env.stop(ours...)
	time.Sleep(settleTime)

	// RssAnon leaves out mapped files, above all the binary, whose pages the processes of one machine share.
	describe := func(processes ...*cluster.Process) string {
		return fmt.Sprintf("%s (%s without files, peak %s)", memory(t, "VmRSS", processes...),
			memory(t, "RssAnon", processes...), memory(t, "VmHWM", processes...))
	}
	resident := memory(t, "VmRSS", ours...)
	report(t, fmt.Sprintf("memory of all services with %d Applications", applications),
		describe(ours...), describe(released...)+", release "+stack.LastRelease,
		"the release's, and "+size(releasedMemory).String(), resident <= min(memory(t, "VmRSS", released...), releasedMemory))
	shared, releasedShared := memory(t, "Pss", ours...), memory(t, "Pss", released...)
	report(t, "  with the binary counted once", shared.String(), releasedShared.String(), "the release's",
		shared <= releasedShared)
	for i, name := range []string{"watcher", "analyzer", "notifier"} {
		note(t, "  "+name, describe(ours[i]), describe(released[i]), "")
	}
	note(t, "  console", describe(ours[len(ours)-1]), "", "")
	note(t, "  beside them, NATS", describe(env.nats), describe(releasedEnv.nats), "")
}
