package fixes

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

const applyRejected = "sync-failed/apply-rejected"

// rejected commits a manifest as the file object, syncs by hand, and waits for the finding.
func (i *incident) rejected(manifest string) {
	i.t.Helper()
	if i.app == nil {
		i.create(cluster.Manual, file("object", manifest))
	} else {
		i.commit(file("object", manifest))
	}
	i.sync()
	i.found()
}

// corrected commits the file object anew, and runs the printed sync.
func (i *incident) corrected(manifest string) {
	i.t.Helper()
	i.commit(file("object", manifest))
	i.run("argocd app sync")
}

var rejectedSyncs = []scenario{
	{kind: applyRejected, reason: "immutable-field", variant: "stateful-set", run: func(i *incident) {
		manifest := pod{}.workload("StatefulSet")
		i.deployHealthy(cluster.Manual, file("object", manifest))
		before := i.uid(cluster.Pods, "api-0")
		i.rejected(i.patched(manifest, "spec: {podManagementPolicy: Parallel}"))
		i.run("--cascade=orphan")
		i.run("argocd app sync")
		i.WaitFor(statefulSets, "api", "status.readyReplicas", "1")
		assert.Equal(i.t, before, i.uid(cluster.Pods, "api-0"))
	}},
	{kind: applyRejected, reason: "immutable-field", variant: "job", run: func(i *incident) {
		i.deployHealthy(cluster.Manual, file("object", job("seed")))
		changed := job("seed", "log changed")
		i.rejected(changed)
		i.corrected(i.withAdvisedAnnotations(changed))
		if len(i.List(cluster.Jobs, "")) == 0 {
			i.advised(`if no new Job appears, (sync once more)`)
			i.run("argocd app sync")
		}
		assert.Contains(i.t, cluster.Field(i.Get(cluster.Jobs, "seed"), "spec.template"), "log changed")
	}},
	{kind: applyRejected, reason: "invalid-manifest", variant: "while-auto-sync-retries", run: func(i *incident) {
		i.create("{automated: {}, retry: {limit: 20}}", file("object", service("Balanced")))
		i.found("terminate-op")
		i.commit(file("object", service("ClusterIP")))
		i.run("terminate-op")
	}},
	{kind: applyRejected, reason: "missing-crd", run: func(i *incident) {
		group := i.Name + ".example.com"
		i.rejected("apiVersion: " + group + "/v1\nkind: Widget\nmetadata: {name: shop}\n")
		i.Apply(cluster.CRD(group, "v1", "Widget", cluster.AnyFields))
		i.run("argocd app sync")
	}},
	{kind: applyRejected, reason: "api-version-removed", run: func(i *incident) {
		const budget = "\nkind: PodDisruptionBudget\nmetadata: {name: api}\nspec: {maxUnavailable: 1}\n"
		i.rejected("apiVersion: policy/v1beta1" + budget)
		i.corrected("apiVersion: " + i.advised(`to (\S+), which the cluster serves`) + budget)
	}},
	{kind: applyRejected, reason: "missing-namespace", run: func(i *incident) {
		i.create(cluster.Manual)
		i.app.Patch("spec: {destination: {namespace: " + i.Name + "-new}}")
		i.sync()
		i.found()
		i.app.Patch("spec: {syncPolicy: {syncOptions: [" + i.advised(`Add (\S+) to`) + "]}}")
		i.run("argocd app sync")
	}},
	{kind: applyRejected, reason: "namespace-terminating", run: func(i *incident) {
		namespaces, all := cluster.Kind{Version: "v1", Resource: "namespaces"}, i.cluster.Existing(i.t, "")
		old := i.cluster.Existing(i.t, i.Name+"-old")
		old.Apply(cluster.Namespace(old.Name) + "---\n" + i.patched(cluster.ConfigMap("held", "1"), heldByOperator))
		all.Delete(namespaces, old.Name)
		i.eventually(func() error {
			conditions := cluster.Field(all.Get(namespaces, old.Name), "status.conditions")
			if !strings.Contains(conditions, finalizer) {
				return fmt.Errorf("the namespace's conditions are %s", conditions)
			}
			return nil
		})
		i.rejected(i.patched(cluster.ConfigMap("late", "1"), "metadata: {namespace: "+old.Name+"}"))
		i.run("describe namespace", finalizer)
		old.Patch(cluster.ConfigMaps, "held", "metadata: {finalizers: null}")
		all.WaitGone(namespaces, old.Name)
		old.Apply(cluster.Namespace(old.Name))
		i.run("argocd app sync")
	}},
	{kind: applyRejected, reason: "too-large", run: func(i *incident) {
		large := cluster.ConfigMap("large", strings.Repeat("data ", 60_000))
		i.rejected(large)
		i.corrected(i.withAdvisedAnnotations(large))
	}},
	{kind: applyRejected, reason: "admission-denied", run: func(i *incident) {
		i.Apply(fmt.Sprintf(hostPolicy, i.Name))
		i.awaitRefusal(route("{}"), "denied request")
		i.rejected(route("{weight: 1}"))
		i.corrected(route("{host: shop.example.com}"))
	}},
	{kind: applyRejected, reason: "webhook-unreachable", run: func(i *incident) {
		start := i.registerWebhook("", "[]")
		i.rejected(route("{host: shop.example.com}"))
		start()
		i.run("argocd app sync")
	}},
	{kind: applyRejected, reason: "quota-exceeded", run: func(i *incident) {
		const quota = "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: team}\nspec: {hard: {services: %d}}"
		i.Apply(fmt.Sprintf(quota, 0))
		i.awaitRefusal(service("ClusterIP"), "exceeded quota")
		i.rejected(service("ClusterIP"))
		i.Apply(fmt.Sprintf(quota, 1))
		i.WaitFor(cluster.Kind{Version: "v1", Resource: "resourcequotas"}, "team", "status.hard.services", "1")
		i.run("argocd app sync")
	}},
	{kind: applyRejected, reason: "forbidden", run: func(i *incident) {
		address := cluster.FreeAddress()
		i.forward(address, i.cluster.URL)
		i.Apply(role(i.Name, `{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}`))
		i.create(cluster.Manual)
		i.deployThrough(address)
		i.sync()
		i.found()
		i.Apply(role(i.advised(`Grant (\S+) the rights`), `{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}`))
		i.run("argocd app sync")
	}},
	{kind: applyRejected, reason: "project-forbids", run: func(i *incident) {
		i.create(cluster.Manual)
		i.moveToProject("")
		i.rejected("apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: " + i.Name + "}\nvalue: 1\n")
		i.found("to the project's clusterResourceWhitelist")
		i.run("argocd proj get", "Allowed Cluster Resources")
		i.hub().Apply(i.project("clusterResourceWhitelist: [" + i.advised("add `(.*)` to") + "]"))
		i.app.Refresh()
		i.run("argocd app sync")
	}},
}

// role is the manifests that give a user one rule in a namespace.
func role(user, rule string) string {
	return fmt.Sprintf(`apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: deployer}
rules: [%s]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployer}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: %s}]
`, rule, user)
}

const hostPolicy = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [example.com], apiVersions: [v1], resources: [routes], operations: [CREATE]}]
  validations: [{expression: has(object.spec.host)}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`
