//go:build bench

package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

// hub is a real API server that holds a fleet's Applications. No application controller runs: the test writes their
// status as one would.
type hub struct {
	*cluster.Cluster
	t        *testing.T
	instance *cluster.Instance
	fleet    *fleet
	versions map[string]string
}

func newHub(t *testing.T) *hub {
	c, err := cluster.Start(t.Context(), cluster.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Remove()) })
	require.NoError(t, c.InstallArgoCRDs(t.Context()))
	h := &hub{
		Cluster:  c,
		t:        t,
		fleet:    newFleet(fleetSpec{applications: scaled(10_000)}, time.Now()),
		versions: map[string]string{},
	}
	h.instance, err = c.InstallInstance(t.Context(), "argocd")
	require.NoError(t, err)
	h.write(h.fleet.apps, func(*application, time.Time) {})
	return h
}

// write creates or replaces the Applications as fast as the API server takes them, and calls began as each request
// starts.
func (h *hub) write(apps []*application, began func(*application, time.Time)) {
	const writers = 8
	group, ctx := errgroup.WithContext(h.t.Context())
	group.SetLimit(writers)
	versions := make([]string, len(apps))
	for i, a := range apps {
		group.Go(func() (err error) {
			versions[i], err = h.put(ctx, a, began)
			return err
		})
	}
	require.NoError(h.t, group.Wait())
	for i, a := range apps {
		h.versions[a.name] = versions[i]
	}
}

func (h *hub) put(
	ctx context.Context,
	a *application,
	began func(*application, time.Time),
) (version string, err error) {
	object := &unstructured.Unstructured{}
	// The controller skips an Application whose reconciledAt is older than its operation's finishedAt.
	if err := object.UnmarshalJSON(a.json(0, time.Now())); err != nil {
		return "", err
	}
	object.SetUID("")
	object.SetManagedFields(nil)
	object.SetResourceVersion(h.versions[a.name])
	began(a, time.Now())
	if client := h.Admin.In(cluster.Applications, "argocd"); h.versions[a.name] == "" {
		object, err = client.Create(ctx, object, metav1.CreateOptions{})
	} else {
		object, err = client.Update(ctx, object, metav1.UpdateOptions{})
	}
	if err != nil {
		return "", err
	}
	return object.GetResourceVersion(), nil
}

// failSyncs starts syncs of Applications that no earlier call used, and fails them all once the readers are idle.
// Each delay counts from the start of the request that wrote the failure.
func (h *hub) failSyncs(hook *receiver, readers ...*cluster.Process) (delays []time.Duration, repeats int) {
	apps := h.fleet.apps[:scaled(500)]
	h.fleet.apps = h.fleet.apps[len(apps):]
	for _, a := range apps {
		a.revision, a.sync, a.phase, a.started = a.revision+1, "OutOfSync", "Running", time.Now()
	}
	h.write(apps, func(*application, time.Time) {})
	awaitIdle(h.t, readers...)
	began := time.Now()
	for _, a := range apps {
		a.phase, a.finished = "Failed", began
	}
	h.write(apps, func(a *application, at time.Time) { hook.expect(a.name, at) })
	h.t.Logf("the API server took %s to write %d failures", time.Since(began).Round(time.Millisecond), len(apps))
	return hook.delays(h.t)
}

type controllerResult struct {
	delays         []time.Duration
	repeats        int
	resident, peak size
}

// notifications runs the controller with the catalog's on-sync-failed trigger, one webhook and the shortest template.
func (h *hub) notifications(flags ...string) (c controllerResult) {
	hook := newReceiver(h.t, wholeBody)
	// The controller requires the address of a repo server, but calls it only for templates that quote a commit.
	flags = append(flags, "--argocd-repo-server="+cluster.FreeAddress(), "--loglevel=warn")
	controller, err := h.instance.StartNotifications(h.t.Context(), map[string]string{
		"service.webhook.bench": "url: " + hook.URL,
		"template.failed":       "webhook: {bench: {method: POST, body: '{{.app.metadata.name}}'}}",
		"trigger.on-sync-failed": `- send: [failed]
  when: app.status.operationState != nil and app.status.operationState.phase in ['Error', 'Failed']`,
		"subscriptions": "- {recipients: [bench], triggers: [on-sync-failed]}",
	}, flags...)
	require.NoError(h.t, err)
	defer controller.Kill()
	// The controller is also idle while it waits for its first list, so first prove that it sends.
	h.probe(hook)
	awaitIdle(h.t, controller)
	c.delays, c.repeats = h.failSyncs(hook, controller)
	c.resident, c.peak = memory(h.t, "VmRSS", controller), memory(h.t, "VmHWM", controller)
	return c
}

// probe fails one sync, and returns once the webhook has been called for it.
func (h *hub) probe(hook *receiver) {
	a := h.fleet.apps[0]
	h.fleet.apps = h.fleet.apps[1:]
	a.revision, a.sync, a.phase = a.revision+1, "OutOfSync", "Failed"
	a.started, a.finished = time.Now(), time.Now()
	h.write([]*application{a}, func(a *application, at time.Time) { hook.expect(a.name, at) })
	hook.delays(h.t)
	hook.mu.Lock()
	defer hook.mu.Unlock()
	clear(hook.sent)
}

func TestBesideNotifications(t *testing.T) {
	h := newHub(t)
	t.Log("the Applications are created")
	stock := h.notifications()
	tuned := h.notifications(fmt.Sprint("--processors-count=", scaled(500)))

	r, hook := newTestEnv(t), newReceiver(t, applicationOfFinding("sync-failed"))
	services := append(r.services(h.Admin.Kubeconfig, hook.URL), r.console())
	defer r.stop(services...)
	h.probe(hook)
	delays, repeats := h.failSyncs(hook, services...)
	assert.Zero(t, repeats)

	setUps := []string{"its defaults", "a processor for each"}
	for i, c := range []controllerResult{stock, tuned} {
		share := float64(percentile(c.delays, 99)) / float64(percentile(delays, 99))
		report(t, fmt.Sprintf("%d syncs fail at once, p99", len(delays)),
			fmt.Sprintf("%s, 1/%.0f, %d repeats", formatDelays(delays), share, repeats),
			fmt.Sprintf("%s, %d repeats, %s", formatDelays(c.delays), c.repeats, setUps[i]),
			"1/100", share >= 100 && repeats == 0)
	}
	time.Sleep(settleTime)
	resident := memory(t, "VmRSS", services...)
	report(t, fmt.Sprintf("memory of four services with %d Applications on a real API server", len(h.versions)),
		fmt.Sprintf("%s (peak %s), 1/%.1f", resident, memory(t, "VmHWM", services...), stock.resident/resident),
		fmt.Sprintf("%s (peak %s), its defaults", stock.resident, stock.peak),
		"1/5", 5*resident <= stock.resident)
	note(t, "  NATS", fmt.Sprintf("%s (peak %s)", memory(t, "VmRSS", r.nats), memory(t, "VmHWM", r.nats)), "", "")
}
