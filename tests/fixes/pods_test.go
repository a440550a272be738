package fixes

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
)

// A podFault is one way for pods to fail. It is a deploy-failed if a commit brings it, and otherwise an app-unhealthy.
type podFault struct {
	cause string
	pod   pod
	// beside is an object that is part of the fault, with %s for the scenario's name.
	beside string
	// look is a part of the printed command that shows the fault, and shows is in its output.
	look, shows string
	// supply follows the advice where the pod is not at fault. Without it, the pod is corrected.
	supply func(*incident)
}

const listens = "command: [stand-in], args: [log listening on 8080, hold], ports: [{containerPort: 8080}], "

var podFaults = []podFault{
	{
		cause: "crash-loop", pod: pod{container: "command: [stand-in], args: [log no database, exit 3]"},
		look: " logs ", shows: "no database",
	},
	{cause: "out-of-memory", pod: pod{container: "command: [stand-in], args: [oom], resources: {limits: {memory: 8Mi}}"}},
	{
		cause: "liveness-probe", pod: pod{container: listens + "livenessProbe: {tcpSocket: {port: 81}, periodSeconds: 1}"},
		look: " logs ", shows: "listening on 8080",
	},
	{
		cause: "not-ready", pod: pod{container: listens + "readinessProbe: {tcpSocket: {port: 81}}"},
		look: " logs ", shows: "listening on 8080",
	},
	{cause: "image-pull", pod: badImage},
	{
		cause: "missing-config", pod: pod{container: "envFrom: [{configMapRef: {name: database}}]"},
		supply: func(i *incident) { i.apply(cluster.ConfigMap(i.advised(`Create the ConfigMap (\S+)`), "1")) },
	},
	{
		cause: "pods-rejected", pod: pod{container: "resources: {requests: {example.com/licence: 2}, " +
			"limits: {example.com/licence: 2}}"},
		beside: "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: %s}\nspec: {hard: {requests.example.com/licence: 1}}",
		look:   "describe resourcequota", shows: "requests.example.com/licence",
	},
	{cause: "unschedulable", pod: pod{container: "resources: {requests: {cpu: 2000}}"}},
	{
		cause: "volume-pending", pod: mounting("data"), beside: claim("data", "%s"),
		look: "get storageclass",
		supply: func(i *incident) {
			i.Apply(storageClass(i.advised(`Create the StorageClass ([\w-]+)`), "Immediate"))
			i.Apply(volume(i.Name, "Retain"))
		},
	},
}

// stage deploys a healthy workload, and what else the fault needs.
func (f podFault) stage(i *incident, policy cluster.Policy) {
	i.deployHealthy(policy, pod{}.deployment())
	if f.beside != "" {
		i.apply(fmt.Sprintf(f.beside, i.Name))
	}
	if f.cause == "pods-rejected" {
		i.awaitRefusal("apiVersion: v1\nkind: Pod\nmetadata: {name: probe}\nspec: {containers: [{name: server, "+
			goodImage+", "+f.pod.container+"}]}", "exceeded quota")
	}
}

func (f podFault) diagnose(i *incident) {
	i.found(f.look)
	if f.look != "" {
		i.run(f.look, f.shows)
	}
}

// goBack runs the printed git commands, and has Argo CD read the result.
func (i *incident) goBack() {
	i.t.Helper()
	healthy := i.advised(`go back to (\w+)`)
	assert.Contains(i.t, i.shell(0, i.advised("`(git log [^`]*)`")), i.app.Revision[:7])
	i.run("git restore")
	assert.Empty(i.t, i.shell(0, "git status --porcelain && git diff "+healthy+" -- app"))
	i.commit()
}

// afterASync is long enough for a change of a workload not to be taken for part of the sync before it.
const afterASync = 10 * time.Second

func deployFailed() (list []scenario) {
	for _, fault := range podFaults {
		list = append(list, scenario{kind: "deploy-failed/" + fault.cause, run: func(i *incident) {
			fault.stage(i, cluster.Prune)
			i.commit(fault.pod.deployment())
			fault.diagnose(i)
			i.goBack()
		}}, scenario{kind: "app-unhealthy/" + fault.cause, run: func(i *incident) {
			fault.stage(i, cluster.Automatic)
			time.Sleep(afterASync)
			editor := i.As("alice@example.com")
			editor.Apply(fault.pod.workload("Deployment"))
			fault.diagnose(i)
			if fault.supply != nil {
				fault.supply(i)
			} else {
				editor.Apply(pod{}.workload("Deployment"))
			}
		}})
	}
	return append(list, waysBack...)
}

var waysBack = []scenario{
	{kind: "deploy-failed/image-pull", variant: "several-commits-without-auto-sync", run: func(i *incident) {
		i.deployHealthy(cluster.Manual, pod{}.deployment())
		i.commit(cluster.Files{"other/notes.txt": "kept"}, file("added", cluster.ConfigMap("added", "1")))
		i.commit(badImage.deployment())
		i.sync()
		i.found()
		i.goBack()
		delete(i.git[i.app], "app/added.yaml")
		assert.Equal(i.t, "kept", i.shell(0, "cat other/notes.txt"))
		// It exits with an error for the ConfigMap that awaits pruning.
		i.runExiting(1, "argocd app sync", "1 resources require pruning")
		i.shell(0, i.printed("argocd app sync")[0]+" "+i.advised(`sync with (--prune)`))
	}},
	{kind: "deploy-failed/image-pull", variant: "stateful-set", run: func(i *incident) {
		i.deployHealthy(cluster.Prune, file("api", pod{}.workload("StatefulSet")))
		i.commit(file("api", badImage.workload("StatefulSet")))
		i.found("delete pod")
		i.goBack()
		i.app.WaitSynced()
		i.run("delete pod api-0")
	}},
	{kind: "deploy-failed/image-pull", variant: "holds-the-sync", run: func(i *incident) {
		i.deployHealthy(cluster.Prune, pod{}.deployment(), hook("PostSync"))
		i.commit(badImage.deployment())
		i.found("terminate-op")
		i.goBack()
		i.run("terminate-op")
	}},
	{kind: "deploy-failed/image-pull", variant: "pinned", run: func(i *incident) {
		i.deployHealthy(cluster.Prune, pod{}.deployment())
		pin := func(revision string) { i.app.Patch(`spec: {source: {targetRevision: "` + revision + `"}}`) }
		pin(i.app.Revision)
		i.shell(0, "cat > app/api.yaml <<'END'\n"+badImage.workload("Deployment")+"END\ngit commit --quiet -am Release")
		pin(strings.TrimSpace(i.shell(0, "git rev-parse HEAD")))
		i.found()
		i.run("argocd app set")
	}},
	{kind: "deploy-failed/unknown", run: func(i *incident) {
		i.useOwnSleuth("", i.watching(i.argo.Namespace))
		impatient := func(p pod, seconds int) cluster.Files {
			return file("api", i.patched(p.workload("Deployment"), fmt.Sprintf("spec: {progressDeadlineSeconds: %d}", seconds)))
		}
		i.deployHealthy(cluster.Prune, impatient(pod{}, 600))
		i.commit(impatient(badImage, 5))
		i.found()
		i.run("argocd app get", "Deployment/api", "Degraded")
		i.goBack()
		i.runDoctor("--argocd-url")
	}},
}

// runDoctor runs `syncsleuth doctor`, which must name that subject. It exits with 3 if any of its checks fails.
func (i *incident) runDoctor(subject string) {
	i.t.Helper()
	assert.Contains(i.t, i.shell(0, i.printed("syncsleuth doctor")[0]+" || [ $? = 3 ]"), subject)
}
