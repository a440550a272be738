package fixes

import (
	"fmt"
	"net"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

// moveRepository points the Application at its repository through another address.
func (i *incident) moveRepository(address string) {
	url := strings.Replace(cluster.Field(i.app.Get(), "spec.source.repoURL"), i.cluster.Git.URL, "git://"+address, 1)
	i.app.Patch(`spec: {source: {repoURL: "` + url + `"}}`)
}

var argoCDDegraded = []scenario{
	{kind: "argocd-degraded/controller-stalled", variant: "frozen", run: func(i *incident) {
		i.installInstance()
		i.hub().Patch(cluster.ConfigMaps, "argocd-cm", "data: {timeout.reconciliation: 60s}")
		i.useOwnSleuth("    - {rule: argocd-degraded, durations: {for: 60s}}\n", i.watching(i.Name, i.argo.Namespace))
		require.NoError(i.t, i.argo.StartController(i.t.Context()))
		i.deploy(cluster.Prune)
		require.NoError(i.t, i.argo.Controller.Signal(syscall.SIGSTOP))
		i.found("restart it")
		i.run("describe pods", "argocd-application-controller-0")
		i.run(" logs ")
		i.restartController(i.argo)
	}},
	{kind: "argocd-degraded/repo-server-slow", run: func(i *incident) {
		i.startInstance("--repo-server-timeout-seconds=15")
		i.hub().Apply(componentPods)
		// It accepts connections, and never answers.
		silent, err := net.Listen("tcp", cluster.FreeAddress())
		require.NoError(i.t, err)
		defer silent.Close()
		i.deploy(cluster.Prune)
		i.moveRepository(silent.Addr().String())
		i.found()
		i.run(" logs ", "started")
		require.NoError(i.t, silent.Close())
		i.forward(silent.Addr().String(), i.cluster.Git.URL)
		i.app.Refresh()
	}},
	{kind: "argocd-degraded/cluster-cache", run: func(i *incident) {
		i.installInstance()
		i.shell(0, "kubectl delete clusterrolebinding "+i.argo.Namespace+"-components")
		i.Apply(fmt.Sprintf(narrowRole, i.argo.Namespace))
		require.NoError(i.t, i.argo.StartController(i.t.Context()))
		i.create(cluster.Prune)
		i.found()
		i.hub().Patch(cluster.ConfigMaps, "argocd-cm", "data: {"+i.advised(`set (\S+: \w+) in`)+"}")
		i.restartController(i.argo)
		i.app.Refresh()
	}},
	{kind: "argocd-degraded/controller-stalled", variant: "never-started", run: func(i *incident) {
		i.installInstance()
		i.create(cluster.Prune)
		i.found("has taken up")
		i.run("describe pods", "argocd-application-controller-0")
		i.run(" logs ")
		require.NoError(i.t, i.argo.StartController(i.t.Context()))
	}},
	{kind: "argocd-degraded/repository-unreachable", run: func(i *incident) {
		address := cluster.FreeAddress()
		i.deploy(cluster.Prune)
		i.moveRepository(address)
		i.found()
		i.run("argocd ", "connection refused")
		i.forward(address, i.cluster.Git.URL)
		i.run("argocd ", "Synced")
	}},
	{kind: "argocd-degraded/repository-unreachable", variant: "generator", run: func(i *incident) {
		i.installInstance()
		i.useOwnSleuth("    - {rule: argocd-degraded, durations: {for: 30s}}\n", i.watching(i.argo.Namespace))
		i.startGenerator()
		i.newRepository("teams", cluster.Files{"team-0/README": "A team.", "app/README": "Nothing yet."})
		address := cluster.FreeAddress()
		cut := i.forward(address, i.cluster.Git.URL)
		set := i.setOfFolders(strings.Replace(i.repositoryURL("teams"), i.cluster.Git.URL, "git://"+address, 1))
		// No application controller runs.
		const skip = `{argocd.argoproj.io/skip-reconcile: "true"}`
		i.hub().Apply(i.patched(set, "spec: {template: {metadata: {annotations: "+skip+"}}}"))
		i.awaitGenerated(1)
		cut()
		i.hub().Patch(cluster.ApplicationSets, "teams",
			`metadata: {annotations: {argocd.argoproj.io/application-set-refresh: "true"}}`)
		i.found()
		i.forward(address, i.cluster.Git.URL)
		i.run("application-set-refresh")
	}},
	{kind: "argocd-degraded/cluster-unreachable", run: func(i *incident) {
		address := cluster.FreeAddress()
		i.create(cluster.Prune)
		i.app.WaitSynced()
		i.deployThrough(address, "system:masters")
		i.found()
		// The controller stores the state of its connections only every 10 s.
		i.runUntil("argocd cluster list", "connection refused")
		i.forward(address, i.cluster.URL)
		i.app.Refresh()
	}},
}

// narrowRole lets an instance's components use the core kinds and Argo CD's own, and list no others.
const narrowRole = `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s}
rules: [{apiGroups: ["", argoproj.io], resources: ["*"], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:%[1]s"}]
`
