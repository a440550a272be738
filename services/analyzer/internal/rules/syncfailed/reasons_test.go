package syncfailed_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules"
	. "github.com/syncsleuth/syncsleuth/services/analyzer/internal/ruletest"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
)

func refusal(kind, message string, options ...Option) func(*Story) {
	return func(s *Story) {
		sync := s.Sync(s.App("shop"), Manual).Reports(s.Object(kind, "api", append(options, Unwatched)...), "SyncFailed",
			redact.Message(message))
		sync.Observed.Results[0].HookPhase = "Error"
		sync.End("Failed")
	}
}

func condition(kind, message string) func(*Story) {
	return func(s *Story) {
		s.App("shop", func(app *v1.Application) {
			app.Conditions = []*v1.Condition{{Type: kind, Message: redact.Message(message)}}
		})
		s.RunUntil("2m")
	}
}

func TestEachReasonHasItsOwnSafeFix(t *testing.T) {
	t.Parallel()
	const (
		deployment = "apps/Deployment"
		claim      = "PersistentVolumeClaim"
		noCRD      = `The Kubernetes API could not find it. Make sure the "Pear" CRD is installed on the destination cluster.`
		noVersion  = `The Kubernetes API could not find version "v1beta1" of it. Version "v1" of `
		installed  = " is installed on the destination cluster."
		gone       = "Resource batch/Job/api is missing, it might have been deleted"
	)
	source := func(message string) func(*Story) { return condition("ComparisonError", renderPrefix+message) }
	for _, row := range []struct {
		name         string
		story        func(*Story)
		want         string
		says, avoids string
	}{
		{"a selector", refusal(deployment, immutable), "apply-rejected/immutable-field", "a new name", "orphan"},
		{
			"a claim's class", refusal(claim, "is invalid: spec: Forbidden: spec is immutable after creation"),
			"apply-rejected/immutable-field", "copy the data", "new name",
		},
		{
			"a claim shrinks", refusal(claim, "is invalid: storage: Forbidden: field can not be less than previous value"),
			"apply-rejected/immutable-field", "smaller size", "kubectl",
		},
		{
			"a Job's template", refusal("batch/Job", "is invalid: spec.template: field is immutable"),
			"apply-rejected/immutable-field", "take the old Job for the hook", "",
		},
		{
			"a StatefulSet", refusal("apps/StatefulSet", "Forbidden: updates to statefulset spec for fields other than"),
			"apply-rejected/immutable-field", "delete statefulset api --cascade=orphan", "new name",
		},
		{
			"a name that is no word", refusal("apps/StatefulSet", "field is immutable",
				func(o *Object) { o.Ref().Name = "a;reboot" }), "apply-rejected/immutable-field", "delete statefulset NAME ", "",
		},
		{
			"a database", refusal("example.com/Database", "is invalid: spec.engine: Value is immutable"),
			"apply-rejected/immutable-field", "with any data", "Or ",
		},
		{"a CRD", refusal("example.com/Pear", noCRD), "apply-rejected/missing-crd", "CRD of Pear.example.com", ""},
		{
			"a namesake in another group", refusal("example.com/Service", noVersion+"/Service"+installed),
			"apply-rejected/missing-crd", "", "apiVersion",
		},
		{
			"a CRD's old version", refusal("example.com/Pear", noVersion+"example.com/Pear"+installed),
			"apply-rejected/api-version-removed", "to example.com/v1,", "CRD",
		},
		{
			"a kind that moved", refusal("extensions/Ingress", noVersion+"networking.k8s.io/Ingress"+installed),
			"apply-rejected/api-version-removed", "to networking.k8s.io/v1,", "CRD",
		},
		{
			"a kind that was dropped", refusal("policy/PodSecurityPolicy", noCRD), "apply-rejected/api-version-removed",
			"take it out", "Install",
		},
		{
			"the destination", refusal("Service", `namespaces "tests" not found`), "apply-rejected/missing-namespace",
			"CreateNamespace=true", "",
		},
		{
			"another namespace", refusal("Service", `namespaces "far" not found`), "apply-rejected/missing-namespace",
			"Prune=false", "CreateNamespace=true",
		},
		{
			"a namespace that goes", refusal("Service", "is forbidden: unable to create new content in namespace tests "+
				"because it is being terminated"), "apply-rejected/namespace-terminating", "describe namespace tests", "",
		},
		{
			"the annotation", refusal("ConfigMap", "is invalid: metadata.annotations: Too long: must have at most 262144 bytes"),
			"apply-rejected/too-large", "ServerSideApply=true", "",
		},
		{
			"over 1 MiB", refusal("ConfigMap", "is invalid: []: Too long: may not be more than 1048576 bytes"),
			"apply-rejected/too-large", "split it", "ServerSideApply",
		},
		{
			"another field is too long",
			refusal("Service", "is invalid: metadata.name: Too long: may not be more than 63 bytes"),
			"apply-rejected/invalid-manifest", "as the error says", "",
		},
		{
			"a policy that says immutable",
			refusal(deployment, `admission webhook "guard" denied the request: the label is immutable`),
			"apply-rejected/admission-denied", "owner of guard", "Revert",
		},
		{
			"a webhook", refusal(deployment, `failed calling webhook "guard": x509: expired`),
			"apply-rejected/webhook-unreachable", "webhook guard", "",
		},
		{
			"a quota", refusal(claim, "is forbidden: exceeded quota: storage"), "apply-rejected/quota-exceeded", "ResourceQuota",
			"",
		},
		{
			"RBAC", refusal(deployment, `is forbidden: User "argo" cannot patch resource "deployments"`),
			"apply-rejected/forbidden", "Grant argo", "",
		},
		{
			"a project's kinds", refusal("storage.k8s.io/StorageClass",
				"resource storage.k8s.io:StorageClass is not permitted in project default"), "apply-rejected/project-forbids",
			"clusterResourceWhitelist", "API server",
		},
		{
			"a project's namespaces", refusal("Service", "namespace far is not permitted in project 'default'"),
			"apply-rejected/project-forbids", "project's destinations", "API server",
		},
		{
			"a project's repositories", condition("InvalidSpecError",
				"application repo x is not permitted in project 'default'"), "refused/project-forbids", "sourceRepos", "",
		},
		{
			"no such project", condition("InvalidSpecError", "referencing project team which does not exist"), "refused/",
			"argocd proj list", "",
		},
		{
			"an error that is withheld", refusal("Secret", "details are withheld for a Secret"), "apply-rejected/",
			"--show-operation", "as the error says",
		},
		{
			"an error whose end is dropped", refusal("Service", `unforeseen: {"port": 1}`), "apply-rejected/",
			"--show-operation", "as the error says",
		},
		{
			"a patch that is dropped", refusal(deployment, `error when applying patch: {"spec":{"a":1}} is invalid`),
			"apply-rejected/invalid-manifest", "--show-operation", "as the error says",
		},
		{
			"a value that is dropped", refusal(deployment, `is invalid: spec.ports: Invalid value: {"a":1}: must be a list`),
			"apply-rejected/invalid-manifest", "as the error says", "",
		},
		{
			"a hook goes", refusal("batch/Job", gone, func(o *Object) { o.Observed.Hook = "PreSync" }),
			"hook-failed/hook-deleted", "ttlSecondsAfterFinished", "apply",
		},
		{"an object goes", refusal("batch/Job", gone), "unknown/", "", "apply"},
		{
			"the timeout", ends("Operation terminated, triggered by controller sync timeout"), "unknown/timed-out",
			"argocd-cmd-params-cm", "",
		},
		{"a path", source("shop: app path does not exist"), "render-error/path-missing", "Put the folder back", "delete"},
		{
			"a branch", source("Unable to resolve 'next' to a commit SHA"), "render-error/revision-missing",
			"does not have next", "",
		},
		{
			"a chart that says immutable", source("`helm template` failed exit status 1: Error: the name is immutable"),
			"render-error/template-error", "revert the commit", "",
		},
		{
			"a server-side diff", condition("ComparisonError",
				`serverSideDiff error: admission webhook "guard" denied the request`), "unknown/admission-denied", "guard", "",
		},
		{
			"an empty folder", condition("SyncError", "Skipping sync attempt to [a]: auto-sync will wipe out all resources"),
			"refused/would-delete-everything", "--prune --dry-run", "",
		},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			s := New(t, rules.All())
			row.story(s)
			events := s.Findings()
			require.Len(t, events, 1)
			f := events[0].Data.(*v1.Finding)
			assert.Equal(t, row.want, f.GetCause()+"/"+f.GetReason())
			advice := strings.Join(append(append([]string{f.GetSummary()}, f.GetFix().GetSteps()...),
				f.GetFix().GetSideEffects()...), "\n")
			assert.Contains(t, advice, row.says)
			if row.avoids != "" {
				assert.NotContains(t, advice, row.avoids)
			}
		})
	}
}
