//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
)

// progressDeadline is Kubernetes' default, after which Argo CD calls a Deployment Degraded.
const progressDeadline = 10 * time.Minute

// TestTimeToCause commits a bad image and a crashing version on real Argo CD. It times syncsleuth's message, which must
// name the cause, and that of Argo CD Notifications' on-health-degraded. Both keep their defaults.
func TestTimeToCause(t *testing.T) {
	c, err := cluster.StartAll(t.Context(), cluster.Options{DefaultTracking: true})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Remove()) })
	theirs := newReceiver(t, wholeBody)
	_, err = c.ArgoCD.StartNotifications(t.Context(), map[string]string{
		"service.webhook.bench":      "url: " + theirs.URL,
		"template.degraded":          "webhook: {bench: {method: POST, body: '{{.app.metadata.name}}'}}",
		"trigger.on-health-degraded": "- {send: [degraded], when: app.status.health.status == 'Degraded'}",
		"subscriptions":              "- {recipients: [bench], triggers: [on-health-degraded]}",
	})
	require.NoError(t, err)
	// Each Application is named after its cause.
	ours := newReceiver(t, func(body []byte) string {
		e, _ := event.Unmarshal(body)
		if f := e.Finding(); f.GetRule() == "deploy-failed" && f.GetApplications()[0].GetName() == f.GetCause() {
			return f.GetCause()
		}
		return ""
	})
	r := newTestEnv(t)
	defer r.stop(r.services(c.Admin.Kubeconfig, ours.URL)...)

	// With minReadySeconds, the second before the crash does not complete the rollout.
	crashing := strings.NewReplacer("image:", "command: [stand-in], args: [work 1s, exit 1], image:",
		"replicas: 1", "replicas: 1\n  minReadySeconds: 10")
	broken := map[string]string{
		"image-pull": cluster.Deployment("api", kubelet.MissingTag),
		"crash-loop": crashing.Replace(cluster.Deployment("api", "2.7")),
	}
	causes := []string{"image-pull", "crash-loop"}
	for _, cause := range causes {
		working := cluster.Files{"app/api.yaml": cluster.Deployment("api", "2.6")}
		app := c.NewScenario(t, cause).NewApp(cluster.AppSpec{Name: cause, Policy: cluster.Automatic, Files: working})
		app.WaitSynced()
		app.WaitFor("status.health.status", "Healthy")
		ours.expect(cause, time.Now())
		theirs.expect(cause, time.Now())
		app.Commit(cluster.Files{"app/api.yaml": broken[cause]})
	}
	ours.delays(t)
	// Each restart that becomes ready counts as progress, so a crash loop may never be Degraded.
	for end := time.Now().Add(progressDeadline); len(theirs.missing()) > 0 && time.Now().Before(end); {
		time.Sleep(time.Second)
	}
	require.NotContains(t, theirs.missing(), "image-pull", "Argo CD Notifications does not work")
	for _, cause := range causes {
		our, _ := ours.delay(cause)
		their, arrived := theirs.delay(cause)
		baseline := fmt.Sprintf("%.0f s, on-health-degraded", their.Seconds())
		if !arrived {
			baseline = "none in " + baseline
		}
		report(t, "from the commit to a message: "+cause,
			fmt.Sprintf("%.0f s, 1/%.1f", our.Seconds(), their.Seconds()/our.Seconds()), baseline, "1/5", 5*our <= their)
	}
}

// delay is the time to an Application's first notification, or until now if none has arrived.
func (r *receiver) delay(app string) (delay time.Duration, arrived bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.received[app]) == 0 {
		return time.Since(r.sent[app]), false
	}
	return r.received[app][0].Sub(r.sent[app]), true
}
