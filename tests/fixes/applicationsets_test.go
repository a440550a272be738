package fixes

import (
	"fmt"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

var applicationSets = []scenario{
	{kind: "applicationset-stalled/rollout-stuck", run: func(i *incident) {
		i.startInstance()
		i.startGenerator()
		i.newRepository("teams", cluster.Files{"app/a.yaml": cluster.ConfigMap("team", "1")})
		i.wanted = append(i.wanted, "ConfigMap/team")
		i.hub().Apply(i.patched(i.applicationSet(listOf(1)), "spec: {strategy: {type: RollingSync, rollingSync: {steps: "+
			"[{maxUpdate: 0, matchExpressions: [{key: stage, operator: In, values: [first]}]}]}}}"))
		i.found("maxUpdate: 0")
		i.run("get applicationsets", "1 Waiting team-0")
		i.hub().Apply(componentPods)
		i.hub().WaitFor(cluster.Pods, "argocd-applicationset-controller-0", "status.phase", "Running")
		i.run(" logs ", "started")
		i.hub().Patch(cluster.Applications, "team-0", "operation: {initiatedBy: {username: oncall}, sync: {}}")
	}},
	{kind: "applicationset-stalled/generator-error", run: func(i *incident) {
		i.installInstance()
		i.startGenerator()
		i.hub().Apply(i.setOfFolders(i.repositoryURL("teams")))
		i.found()
		i.newRepository("teams", cluster.Files{"team-0/README": "A team.", "app/README": "Nothing yet."})
		i.run("application-set-refresh")
		i.awaitGenerated(1)
		i.hub().WaitFor(cluster.ApplicationSets, "teams", "metadata.annotations", "")
	}},
	{kind: "applicationset-stalled/not-reconciled", run: func(i *incident) {
		i.installInstance()
		i.hub().Apply(componentPods + "---\n" + i.applicationSet(listOf(1)))
		i.found()
		i.run("describe pods", "argocd-applicationset-controller-0")
		i.run(" logs ", "started")
		i.startGenerator()
	}},
	{kind: "applicationset-race/not-yet-generated", run: func(i *incident) {
		i.installInstance()
		i.startGenerator()
		targets := map[string]string{"syncsleuth.io/targets": "applicationset/" + i.argo.Namespace + "/teams"}
		require.NoError(i.t, i.argo.ApplicationSetController.Signal(syscall.SIGSTOP))
		i.hub().Apply(i.applicationSet(listOf(3)))
		i.Apply(cluster.Job{Name: "smoke", Annotations: targets, Containers: cluster.Steps()}.YAML())
		i.WaitFor(cluster.Jobs, "smoke", "status.succeeded", "1")
		require.NoError(i.t, i.argo.ApplicationSetController.Signal(syscall.SIGCONT))
		i.found()

		i.hub().Apply(i.applicationSet(listOf(8)))
		i.run("syncsleuth wait")
		assert.Len(i.t, i.hub().List(cluster.Applications, ""), 8)
		i.runAgain(targets)
	}},
	{kind: "mass-deletion/applicationset", run: func(i *incident) {
		i.installInstance()
		i.startGenerator()
		i.hub().Apply(i.applicationSet(listOf(10)))
		i.awaitGenerated(10)
		i.hub().Apply(i.applicationSet(listOf(0)))
		i.found("10 Applications")
		i.hub().Apply(i.withSnippet(i.applicationSet(listOf(10))))
		i.awaitGenerated(10)
		i.checkResolved()

		i.hub().Apply(i.withSnippet(i.applicationSet("{list: {elements: [{name: other}]}}")))
		i.awaitGenerated(11)
	}},
}

func (i *incident) startGenerator() {
	i.t.Helper()
	require.NoError(i.t, i.argo.StartApplicationSetController(i.t.Context()))
}

func (i *incident) repositoryURL(name string) string {
	return i.cluster.Git.URL + "/" + i.Name + "-" + name + ".git"
}

func (i *incident) newRepository(name string, files cluster.Files) {
	i.t.Helper()
	repository, err := i.cluster.Git.NewRepository(i.t.Context(), i.Name+"-"+name)
	require.NoError(i.t, err)
	_, err = repository.Commit(i.t.Context(), files)
	require.NoError(i.t, err)
}

func (i *incident) awaitGenerated(count int) {
	i.t.Helper()
	i.eventually(func() error {
		if got := len(i.hub().List(cluster.Applications, "")); got != count {
			return fmt.Errorf("there are %d Applications, want %d", got, count)
		}
		return nil
	})
}

// setOfFolders is the manifest of a set with an Application for each folder of a repository.
func (i *incident) setOfFolders(url string) string {
	generator := `{git: {repoURL: "` + url + `", revision: main, directories: [{path: "team-*"}]}}`
	return i.patched(i.applicationSet(generator), `spec: {template: {metadata: {name: "{{path.basename}}"}}}`)
}

func listOf(count int) string {
	elements := []map[string]string{}
	for n := range count {
		elements = append(elements, map[string]string{"name": fmt.Sprint("team-", n)})
	}
	return "{list: {elements: " + cluster.JSON(elements) + "}}"
}

// applicationSet is the manifest of the set teams. Its Applications get no finalizer, since most scenarios run no
// application controller to remove it.
func (i *incident) applicationSet(generator string) string {
	return fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: teams}
spec:
  generators: [%s]
  syncPolicy: {preserveResourcesOnDeletion: true}
  template:
    metadata: {name: "{{name}}", labels: {stage: first}}
    spec:
      project: default
      source: {repoURL: %q, path: app, targetRevision: main}
      destination: {server: "https://kubernetes.default.svc", namespace: %s}
`, generator, i.repositoryURL("teams"), i.Name)
}
