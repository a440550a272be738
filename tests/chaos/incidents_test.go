//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

const namespace = "tests"

// incident is a Job that a sync of the Application of the same name pruned while it ran.
type incident struct {
	name     string
	from, to time.Time
}

const application = `
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %s}
spec:
  project: default
  source: {repoURL: "git://127.0.0.1/shop.git", path: app}
  destination: {server: "https://kubernetes.default.svc", namespace: ` + namespace + `}
  syncPolicy: {automated: {prune: true, selfHeal: true}}
`

const syncStarted = `{"status": {
  "controllerNamespace": "argocd", "reconciledAt": %[2]q, "sync": {"status": "OutOfSync", "revision": "4f2a91c"},
  "resources": [{"group": "batch", "version": "v1", "kind": "Job", "namespace": "` + namespace + `", "name": %[1]q,
    "status": "OutOfSync", "requiresPruning": true}],
  "operationState": {"phase": "Running", "startedAt": %[2]q, "operation": {"initiatedBy": {"automated": true},
    "sync": {"prune": true, "revision": "4f2a91c", "resources": [{"group": "batch", "kind": "Job", "name": %[1]q}]}}}}}`

const syncFinished = `{"status": {
  "sync": {"status": "Synced"}, "resources": null,
  "operationState": {"phase": "Succeeded", "finishedAt": %[2]q, "syncResult": {"revision": "4f2a91c",
    "resources": [{"group": "batch", "version": "v1", "kind": "Job", "namespace": "` + namespace + `", "name": %[1]q,
      "status": "Pruned", "message": "pruned", "hookPhase": "Succeeded", "syncPhase": "Sync"}]}}}}`

// createIncident writes to the API server what Argo CD and the Job controller would, much faster than they do.
// The Job is gone within milliseconds, so no later list can recover a missed watch event.
func (s *system) createIncident(name string) incident {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), cluster.WaitTimeout)
	defer cancel()
	admin, began := s.cluster.Admin, time.Now()
	patch := func(kind cluster.Kind, in, format string, subresource ...string) {
		body := fmt.Sprintf(format, name, time.Now().UTC().Format(time.RFC3339))
		resource := admin.In(kind, in)
		_, err := resource.Patch(ctx, name, types.MergePatchType, []byte(body), metav1.PatchOptions{}, subresource...)
		require.NoError(s.t, err)
	}
	require.NoError(s.t, admin.Apply(ctx, "argocd", fmt.Sprintf(application, name)))
	job := cluster.Job{Name: name, Labels: map[string]string{cluster.TrackingLabel: name}}
	require.NoError(s.t, admin.Apply(ctx, namespace, job.YAML()))
	patch(cluster.Jobs, namespace, `{"status": {"active": 1, "startTime": %[2]q}}`, "status")
	patch(cluster.Applications, "argocd", syncStarted)
	background := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	require.NoError(s.t, admin.In(cluster.Jobs, namespace).Delete(ctx, name, background))
	patch(cluster.Applications, "argocd", syncFinished)
	return incident{name, began, time.Now()}
}

// createIncidents creates five, with names that begin alike.
func (s *system) createIncidents(prefix string) (incidents []incident) {
	s.t.Helper()
	for i := range 5 {
		incidents = append(incidents, s.createIncident(fmt.Sprint(prefix, "-", i)))
	}
	return incidents
}

// createFound creates incidents, and waits for the finding of the last.
func (s *system) createFound(prefix string) []incident {
	s.t.Helper()
	incidents := s.createIncidents(prefix)
	s.awaitKill(incidents[len(incidents)-1])
	return incidents
}
