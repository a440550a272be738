package fixes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/internal/eventlog"
)

// checkResolved waits until the finding is resolved, and no other is open.
func (i *incident) checkResolved() {
	require.NotNil(i.t, i.finding, "the scenario did not wait for its finding")
	var findings []*v1.Finding
	i.eventually(func() error {
		findings = eventlog.Latest(i.states())
		isOurs := func(f *v1.Finding) bool { return f.GetId() == i.finding.GetId() }
		if slices.ContainsFunc(findings, isOpen) || !slices.ContainsFunc(findings, isOurs) {
			return fmt.Errorf("a finding is open after the fix:\n%s", eventlog.Describe(findings))
		}
		return nil
	})
	wanted := v1.Resolution_RESOLUTION_FIXED
	if i.scenario.quiet {
		wanted = v1.Resolution_RESOLUTION_QUIET
	}
	for _, f := range findings {
		if f.GetId() == i.finding.GetId() {
			require.Equal(i.t, wanted.String(), f.GetResolution().String(), f.GetResolutionReason())
		} else {
			i.t.Logf("also raised: %s, %s: %s", eventlog.KindOf(f), f.GetResolution(), f.GetSummary())
		}
	}
}

// checkNothingIsBrokenOrLeft waits until each Application is synced and healthy, and the namespace holds only what Git
// declares, what that owns, and what the scenario expects.
func (i *incident) checkNothingIsBrokenOrLeft() {
	wanted := append([]string{"ConfigMap/kube-root-ca.crt"}, i.wanted...)
	for _, files := range i.git {
		for path, manifests := range files {
			if strings.Count(path, "/") == 1 && strings.HasSuffix(path, ".yaml") {
				wanted = append(wanted, i.namesIn(manifests)...)
			}
		}
	}
	i.eventually(func() error {
		for _, app := range i.applications() {
			state := cluster.Field(&app, "status.sync.status") + " and " + cluster.Field(&app, "status.health.status")
			if state != "Synced and Healthy" || cluster.Field(&app, "operation") != "" || app.GetDeletionTimestamp() != nil {
				return fmt.Errorf("%s is %s, or busy", app.GetName(), state)
			}
		}
		for _, kind := range inspected {
			for _, object := range i.List(kind, "") {
				name := object.GetKind() + "/" + object.GetName()
				if object.GetDeletionTimestamp() != nil || len(object.GetOwnerReferences()) == 0 && !slices.Contains(wanted, name) {
					return fmt.Errorf("%s is left behind", name)
				}
			}
		}
		return nil
	})
}

var inspected = []cluster.Kind{
	cluster.ConfigMaps, cluster.Secrets, cluster.Pods, cluster.Jobs, cluster.Deployments, statefulSets, claims, services,
}

// applications returns those of the scenario's Applications that still exist.
func (i *incident) applications() (apps []unstructured.Unstructured) {
	for app := range i.git {
		found, err := i.cluster.Admin.In(cluster.Applications, i.argo.Namespace).
			Get(i.t.Context(), app.Name, metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			require.NoError(i.t, err)
			apps = append(apps, *found)
		}
	}
	return apps
}

// eventually is cluster.Eventually, with the Applications' status in a failure's message.
func (i *incident) eventually(check func() error) {
	i.t.Helper()
	if err := cluster.Poll(i.t.Context(), check); err != nil {
		i.t.Fatalf("after %s: %v%s", cluster.WaitTimeout, err, i.status())
	}
}

// status describes the Applications, for a failure's message.
func (i *incident) status() string {
	var text strings.Builder
	for _, app := range i.applications() {
		fmt.Fprintf(&text, "\nApplication %s:", app.GetName())
		for _, path := range []string{
			"sync.status", "health.status", "conditions", "operationState.phase", "operationState.message", "resources",
		} {
			fmt.Fprintf(&text, "\n  %s: %.600s", path, cluster.Field(&app, "status."+path))
		}
	}
	return text.String()
}
