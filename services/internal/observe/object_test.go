package observe_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/observe"
	"github.com/syncsleuth/syncsleuth/services/internal/observe/observetest"
)

func job(t *testing.T, metadata string) *v1.Object {
	manifest := "{apiVersion: batch/v1, kind: Job, metadata: {name: smoke, " + metadata + "}}"
	in := observetest.Object(t, observe.Modified, manifest)
	return (&observe.Emitter{Cluster: "hub"}).Object(in)
}

func TestOnlyWhatArgoCDAppliedCountsAsApplied(t *testing.T) {
	lastApplied := func(kind, name string) string {
		return fmt.Sprintf(`annotations: {%s: '{"kind":%q,"metadata":{"name":%q}}'}`, observe.LastApplied, kind, name)
	}
	for metadata, want := range map[string]bool{
		"managedFields: [{manager: argocd-controller}]":                      true,
		"managedFields: [{manager: argocd-application-controller}]":          true,
		"managedFields: [{manager: argocd-image-updater}]":                   false,
		"managedFields: [{manager: tekton}], " + lastApplied("Job", "smoke"): false,
		lastApplied("Job", "smoke"):                                          true,
		lastApplied("Test", "smoke"):                                         false,
		lastApplied("Job", "template"):                                       false,
	} {
		assert.Equal(t, want, job(t, metadata).GetApplied(), metadata)
	}
}

func TestTheCreatorOwnsMostOutsideTheStatus(t *testing.T) {
	assert.Equal(t, "testkube", job(t, `managedFields: [
		{manager: labeller, fieldsV1: {"f:metadata": {}, "f:status": {"f:a-very-long-list-of-conditions-and-more": {}}}},
		{manager: testkube, fieldsV1: {"f:spec": {"f:template": {}}}}]`).GetCreator())
}

func TestFieldsThatOthersOwn(t *testing.T) {
	owners := job(t, `managedFields: [
		{manager: argocd-controller, fieldsV1: {"f:spec": {"f:template": {}}}},
		{manager: kube-controller-manager, subresource: status, fieldsV1: {"f:metadata": {"f:annotations": {}}}},
		{manager: tuner, fieldsV1: {
			"f:metadata": {"f:labels": {".": {}, "f:a.io/b": {}}},
			"f:spec": {"f:containers": {'k:{"name":"api"}': {"f:image": {}}}},
			"f:status": {"f:ready": {}}}}]`).GetFieldOwners()
	require.Len(t, owners, 1)
	var paths []string
	for _, field := range owners[0].GetFields() {
		paths = append(paths, field.GetPointer(), field.GetJq())
	}
	assert.Equal(t, []string{
		"/metadata/labels/a.io~1b", `.metadata.labels."a.io/b"`,
		"", `.spec.containers[] | select(.name == "api") | .image`,
	}, paths)
}

func TestDeletionBeginsBeforeItsGracePeriod(t *testing.T) {
	object := job(t, "deletionTimestamp: '2026-01-02T12:00:30Z', deletionGracePeriodSeconds: 30")
	assert.Equal(t, time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC), object.GetDeletingSince().AsTime())
}

func TestEveryLabelIsKept(t *testing.T) {
	labels := []string{"zz.example.com/instance: shop", "job-name: smoke"}
	for i := range 50 {
		labels = append(labels, fmt.Sprintf("a%d: x", i))
	}
	kept := job(t, "labels: {"+strings.Join(labels, ", ")+"}").GetLabels()
	assert.Len(t, kept, 51)
	assert.Equal(t, "shop", kept["zz.example.com/instance"])
	assert.NotContains(t, kept, "job-name")
}

func TestAnAnnotationPicksChannelsButNeverAURL(t *testing.T) {
	var got []string
	for _, s := range job(t, `annotations: {
		syncsleuth.io/slack-channel: "#shop, https://example.com/hook, <!channel>",
		notifications.argoproj.io/subscribe.on-deployed.slack: "ops;shop",
		notifications.argoproj.io/subscribe.on-deployed.email: other,
		notifications.argoproj.io/subscribe.teams: shop,
		notifications.argoproj.io/subscribe.on-deployed.teams-workflows: "shop; https://example.com/?sig=1",
		notifications.argoproj.io/subscribe.on-failed.pagerdutyv2: "pager;0f1e2d3c4b5a69788796a5b4c3d2e1f0"}`,
	).GetSubscriptions() {
		got = append(got, fmt.Sprintf("%s/%s/%s %t", s.GetChannel(), s.GetService(), s.GetRecipient(), s.GetBorrowed()))
	}
	assert.Equal(t, []string{"shop// false", "ops// true", "/pagerduty/pager true", "/teams/shop true"}, got)
}

func TestHooks(t *testing.T) {
	for annotation, want := range map[string]string{
		"argocd.argoproj.io/hook: PostSync":        "PostSync",
		"argocd.argoproj.io/hook: Skip":            "",
		"helm.sh/hook: 'pre-install, pre-upgrade'": "PreSync",
		"helm.sh/hook: crd-install":                "",
	} {
		assert.Equal(t, want, job(t, "annotations: {"+annotation+"}").GetHook(), annotation)
	}
}
