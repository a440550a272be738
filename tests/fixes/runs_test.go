package fixes

import (
	"github.com/stretchr/testify/assert"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
)

// runAgain replaces the Job smoke, which has ended, with one that passes.
func (i *incident) runAgain(annotations map[string]string) {
	i.t.Helper()
	i.shell(0, "kubectl -n "+i.Name+" delete job smoke --ignore-not-found")
	i.apply(cluster.Job{Name: "smoke", Annotations: annotations, Containers: cluster.Steps()}.YAML())
}

func runs() []scenario {
	failing := func(cause string, job cluster.Job, then func(i *incident, pod string)) scenario {
		return scenario{kind: "run-failed/" + cause, run: func(i *incident) {
			job.Name = "smoke"
			i.Apply(job.YAML())
			if then != nil {
				then(i, i.WaitRunning("smoke", "main"))
			}
			i.found()
			i.runAgain(nil)
		}}
	}
	return append(disruptedRuns,
		failing("step-failed", cluster.Job{Containers: cluster.Steps(kubelet.Exit(1))}, nil),
		failing("out-of-memory", cluster.Job{Containers: cluster.Steps(kubelet.OutOfMemory)}, nil),
		failing("deadline", cluster.Job{DeadlineSeconds: 15}, nil),
		failing("cannot-start",
			cluster.Job{DeadlineSeconds: 30, Containers: cluster.Steps(kubelet.CannotStart("ImagePullBackOff"))}, nil),
		failing("evicted", cluster.Job{}, func(i *incident, pod string) { i.Evict(pod) }),
		failing("deleted", cluster.Job{}, func(i *incident, _ string) { i.Delete(cluster.Jobs, "smoke") }),
	)
}

// survives checks that the running Job migrate is the same one after those steps.
func (i *incident) survives(steps func()) {
	i.t.Helper()
	i.WaitRunning("migrate", "main")
	before := i.uid(cluster.Jobs, "migrate")
	steps()
	assert.Equal(i.t, before, i.uid(cluster.Jobs, "migrate"))
}

func (i *incident) pass(job string) {
	i.t.Helper()
	i.Release(job, "main")
	i.WaitFor(cluster.Jobs, job, "status.succeeded", "1")
}

var migration = job("migrate", kubelet.Hold)

var disruptedRuns = []scenario{
	{kind: "run-killed/removed-from-git", quiet: true, run: func(i *incident) {
		i.deploy(cluster.Prune, file("job", migration))
		i.WaitRunning("migrate", "main")
		i.commit(file("job", ""))
		i.found()
		i.WaitGone(cluster.Jobs, "migrate")
		i.commit(file("job", i.withSnippet(migration)))
		i.app.WaitSynced()
		i.survives(func() {
			i.commit(file("job", ""), settings("2"))
			i.WaitFor(cluster.ConfigMaps, "settings", "data.value", "2")
			i.app.WaitSynced()
		})
		i.pass("migrate")
		i.Delete(cluster.Jobs, "migrate")
	}},
	{kind: "run-killed/application-deleted", quiet: true, run: func(i *incident) {
		i.deploy(cluster.Prune, file("job", migration))
		i.WaitRunning("migrate", "main")
		i.app.DeleteWithObjects()
		i.found()
		again := i.addApp("-again", cluster.Prune, file("job", i.withSnippet(migration)), settings("1"))
		again.WaitSynced()
		i.survives(again.DeleteWithObjects)
		i.pass("migrate")
		i.WaitGone(cluster.ConfigMaps, "settings")
	}},
	{kind: "run-killed/replaced", quiet: true, run: func(i *incident) {
		i.deploy(cluster.Prune, file("job", i.annotated(migration, "sync-options", "Force=true,Replace=true")))
		i.WaitRunning("migrate", "main")
		i.commit(settings("2"))
		i.found()
		i.app.WaitSynced()
		i.advised(`(Once no run is under way)`)
		i.pass("migrate")
		i.commit(file("job", i.withSnippet(migration)), settings("3"))
		i.app.WaitSynced()
		i.advised(`(Sync once more)`)
		i.app.StartSync("oncall@example.com", "{}")
		i.survives(func() { i.commit(settings("4")) })
		i.Release("migrate", "main")
		i.WaitFor(cluster.ConfigMaps, "settings", "data.value", "4")
		i.pass("migrate")
	}},
	{kind: "run-killed/replaced", variant: "hook", quiet: true, run: func(i *incident) {
		i.deploy(cluster.Prune)
		// This is what an operation leaves that is removed from its Application rather than terminated.
		i.Apply(cluster.Job{
			Name: "migrate", Labels: map[string]string{cluster.TrackingLabel: i.Name},
			Annotations: map[string]string{
				"argocd.argoproj.io/hook":        "Sync",
				"argocd.argoproj.io/tracking-id": i.Name + ":batch/Job:" + i.Name + "/migrate",
			},
		}.YAML())
		i.WaitRunning("migrate", "main")
		i.commit(hook("Sync"), settings("2"))
		i.found("generateName")
		i.app.WaitSynced()
		unnamed := i.patched(hook("Sync")["app/hook.yaml"], "metadata: {name: null}")
		i.commit(file("hook", i.withSnippet(unnamed)), settings("3"))
		i.app.WaitSynced()
		i.Delete(cluster.Jobs, i.advised(`delete Job (\S+) by hand`))
	}},
	{kind: "run-disturbed/rollout", run: func(i *incident) {
		version := func(tag string) cluster.Files { return file("api", cluster.Deployment("api", tag)) }
		i.deployHealthy(cluster.Prune, version("1.0"))
		i.Apply(job("smoke", kubelet.Hold, kubelet.Exit(1)))
		i.WaitRunning("smoke", "main")
		i.commit(version("2.0"))
		i.app.WaitSynced()
		i.Release("smoke", "main")
		i.found()
		i.commit(version("3.0"))
		i.run("argocd app wait")
		rolledOut := i.Get(cluster.Deployments, "api")
		assert.Contains(i.t, cluster.Field(rolledOut, "spec.template"), "api:3.0")
		assert.Equal(i.t, "1", cluster.Field(rolledOut, "status.updatedReplicas"))
		i.runAgain(nil)
	}},
}
