package fixes

import (
	"fmt"

	"github.com/syncsleuth/syncsleuth/tests/cluster"
	"github.com/syncsleuth/syncsleuth/tests/cluster/kubelet"
)

var appUnhealthy = []scenario{
	{kind: "app-unhealthy/cronjob-failing", run: func(i *incident) {
		if cluster.ArgoCDMajor < 3 {
			i.t.Skip("Argo CD has a health check for CronJobs from 3.2 on")
		}
		i.useOwnSleuth("    - {rule: run-failed, enabled: false}\n", i.watching(i.Name, i.argo.Namespace))
		pass := func(name string) {
			i.shell(0, "kubectl -n "+i.Name+" create job "+name+" --from cronjob/report")
			i.WaitFor(cluster.Jobs, name, "status.succeeded", "1")
		}
		i.deploy(cluster.Prune, cronJob(0))
		pass("first")
		i.commit(cronJob(1))
		i.found()
		i.run("get jobs", "Failed")
		i.commit(cronJob(0))
		i.app.WaitSynced()
		pass("mended")
	}},
	{kind: "app-unhealthy/unschedulable", variant: "many-at-once", run: func(i *incident) {
		i.useOwnSleuth("    - {rule: app-unhealthy, counts: {applications: 3}}\n", i.watching(i.Name, i.argo.Namespace))
		node := i.cluster.Existing(i.t, "")
		label := func(value string) {
			node.Patch(cluster.Kind{Version: "v1", Resource: "nodes"}, kubelet.NodeName,
				"metadata: {labels: {"+i.Name+": "+value+"}}")
		}
		label("pool")
		version := func(name, tag string) cluster.Files {
			selector := "spec: {template: {spec: {nodeSelector: {" + i.Name + ": pool}}}}"
			return file(name, i.patched(cluster.Deployment(name, tag), selector))
		}
		apps := map[string]*cluster.App{}
		for _, name := range []string{"a", "b", "c"} {
			apps[name] = i.addApp("-"+name, cluster.Prune, version(name, "1.0"))
		}
		// Pods that find no node soon after their workload was created would be blamed on that deploy.
		for name, app := range apps {
			app.WaitSynced()
			i.commitTo(app, version(name, "2.0"))
		}
		for _, app := range apps {
			app.WaitSynced()
			app.WaitFor("status.health.status", "Healthy")
		}
		label("null")
		i.shell(0, "kubectl -n "+i.Name+" delete pods --all")
		i.found("3 Applications")
		i.run("kubectl get nodes", kubelet.NodeName)
		label("pool")
	}},
	{kind: "app-unhealthy/no-address", variant: "service", run: func(i *incident) {
		i.deploy(cluster.Prune, file("service", service("LoadBalancer")))
		i.found("another type")
		i.run("describe service", "LoadBalancer")
		i.commit(file("service", service("ClusterIP")))
	}},
	{kind: "app-unhealthy/no-address", variant: "ingress", run: func(i *incident) {
		i.Apply("apiVersion: networking.k8s.io/v1\nkind: IngressClass\nmetadata: {name: public}\n" +
			"spec: {controller: example.com/ingress}")
		i.deploy(cluster.Prune, ingress("pubilc"))
		i.found()
		i.run("get ingressclass", "public")
		i.run("describe ingress", "pubilc")
		i.commit(ingress("public"))
		i.app.WaitSynced()
		// This is what the class's controller does.
		i.shell(0, "kubectl -n "+i.Name+" patch ingress shop --subresource status --type merge "+
			`-p '{"status": {"loadBalancer": {"ingress": [{"hostname": "shop.example.com"}]}}}'`)
	}},
	{kind: "app-unhealthy/autoscaler", run: func(i *incident) {
		i.deploy(cluster.Prune, pod{}.deployment(), autoscaler("renamed"))
		i.found("scaleTargetRef")
		i.run("describe horizontalpodautoscaler", "FailedGetScale")
		i.commit(autoscaler("api"))
	}},
	{kind: "app-unhealthy/custom", run: func(i *incident) {
		const certificate = "apiVersion: cert-manager.io/v1\nkind: Certificate\nmetadata: {name: shop}\n"
		// This is what the kind's controller does.
		report := func(ready, message string) {
			i.Patch(cluster.Kind{Group: "cert-manager.io", Version: "v1", Resource: "certificates"}, "shop",
				fmt.Sprintf("status: {conditions: [{type: Ready, status: %q, message: %s}]}", ready, message))
			i.app.Refresh()
		}
		i.deploy(cluster.Prune, file("certificate", certificate+"spec: {secretName: shop}"))
		report("False", "no such issuer")
		i.found()
		i.run("describe certificate", "no such issuer")
		report("True", "issued")
	}},
}

func cronJob(exitCode int) cluster.Files {
	return file("report", fmt.Sprintf(`apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: "* * * * *"
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers: [{name: main, image: report, command: [stand-in], args: [exit %d]}]
`, exitCode))
}

func ingress(class string) cluster.Files {
	return file("ingress", `apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop}
spec:
  defaultBackend: {service: {name: api, port: {number: 80}}}
  ingressClassName: `+class)
}

func autoscaler(target string) cluster.Files {
	return file("autoscaler", `apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: api}
spec:
  maxReplicas: 2
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: `+target+"}")
}
