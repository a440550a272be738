//go:build bench

package bench

import (
	"fmt"
	"strings"
	"time"
)

// The objects have the fields, and about the size, of those in the recordings.

const resourcesPerApplication, resourcesPerKind = 30, 5

var resourceKinds = [][2]string{
	{"apps", "Deployment"},
	{"", "Service"},
	{"", "ConfigMap"},
	{"", "ServiceAccount"},
	{"networking.k8s.io", "Ingress"},
	{"policy", "PodDisruptionBudget"},
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func uid(n int) string { return fmt.Sprintf("%08x-0000-4000-8000-%012x", uint32(n)*2654435761, n) }

func commit(n int) string { return strings.Repeat(fmt.Sprintf("%08x", uint32(n)*2246822519), 5) }

// application is the state from which an Application's JSON is written.
type application struct {
	name, namespace string
	id, revision    int
	created         time.Time
	sync, health    string
	// phase, started and finished describe the last operation.
	phase             string
	started, finished time.Time
	// extraneous names a Job that carries the Application's label but is not in Git. healed names the Job that the last
	// operation, a self-heal, was started for.
	extraneous, healed string
	// cluster is the name of its destination, or empty for the hub.
	cluster string
	// busy keeps two sequences from using it at once.
	busy bool
}

func (a *application) source() string {
	return fmt.Sprintf(`{"path":"apps/%s","repoURL":"https://git.example.com/%s.git","targetRevision":"main"}`,
		a.name, a.namespace)
}

func (a *application) json(version int, now time.Time) []byte {
	source := a.source()
	destination := fmt.Sprintf(`{"namespace":%q,"server":"https://kubernetes.default.svc"}`, a.namespace)
	if a.cluster != "" {
		destination = fmt.Sprintf(`{"name":%q,"namespace":%q}`, a.cluster, a.namespace)
	}
	b := fmt.Appendf(make([]byte, 0, 16<<10),
		`{"apiVersion":"argoproj.io/v1alpha1","kind":"Application","metadata":{"creationTimestamp":%q,`+
			`"finalizers":["resources-finalizer.argocd.argoproj.io"],"labels":{"team":%q,"tier":"backend"},`+
			`"managedFields":%s,"name":%q,"namespace":"argocd","resourceVersion":"%d","uid":%q},`+
			`"spec":{"destination":%s,"project":%q,"source":%s,"syncPolicy":{"automated":{"prune":true,`+
			`"selfHeal":true}}},"status":{"controllerNamespace":"argocd","health":{"status":%q},"history":[`,
		timestamp(a.created), a.namespace, applicationManagers, a.name, version, uid(a.id),
		destination, a.namespace, source, a.health)
	for i := range 5 {
		b = fmt.Appendf(b,
			`{"deployStartedAt":%q,"deployedAt":%[1]q,"id":%d,"initiatedBy":{"automated":true},"revision":%q,"source":%s},`,
			timestamp(a.created), i, commit(a.id+i), source)
	}
	b = a.appendOperation(append(b[:len(b)-1], `],"operationState":`...))
	b = fmt.Appendf(b, `,"reconciledAt":%q,"resources":[`, timestamp(now))
	for i := range resourcesPerApplication {
		status := "Synced"
		if i == 0 && a.extraneous == "" {
			status = a.sync
		}
		b = fmt.Appendf(a.appendResource(b, i), `"status":%q,"version":"v1"},`, status)
	}
	if a.extraneous != "" {
		b = fmt.Appendf(b,
			`{"group":"batch","kind":"Job","name":%q,"namespace":%q,"requiresPruning":true,"status":"OutOfSync",`+
				`"version":"v1"},`,
			a.extraneous, a.namespace)
	}
	return fmt.Appendf(b[:len(b)-1],
		`],"sourceType":"Directory","summary":{"images":["registry.example.com/%s:%d"]},`+
			`"sync":{"comparedTo":{"destination":%s,"source":%s},"revision":%q,"status":%q}}}`,
		a.name, a.revision, destination, source, commit(a.id+a.revision), a.sync)
}

func (a *application) appendResource(b []byte, i int) []byte {
	kind := resourceKinds[i/resourcesPerKind]
	return fmt.Appendf(b, `{"group":%q,"kind":%q,"name":"%s-%d","namespace":%q,`,
		kind[0], kind[1], a.name, i%resourcesPerKind, a.namespace)
}

func (a *application) appendOperation(b []byte) []byte {
	revision, selected, message := commit(a.id+a.revision), "", "successfully synced (all tasks run)"
	if a.healed != "" {
		selected = fmt.Sprintf(`"resources":[{"group":"batch","kind":"Job","name":%q}],`, a.healed)
	}
	b = fmt.Appendf(b,
		`{"operation":{"initiatedBy":{"automated":true},"retry":{"limit":5},"sync":{"prune":true,%s"revision":%q}},`+
			`"phase":%q,"startedAt":%q`,
		selected, revision, a.phase, timestamp(a.started))
	if a.phase == "Running" {
		return append(b, '}')
	}
	rejection := fmt.Sprintf(`Deployment.apps "%s-0" is invalid: spec.selector: Invalid value: field is immutable`, a.name)
	if a.phase == "Failed" {
		message = "one or more objects failed to apply, reason: " + rejection + " (retried 5 times)."
		b = append(b, `,"retryCount":5`...)
	}
	b = fmt.Appendf(b, `,"finishedAt":%q,"message":%q,"syncResult":{"resources":[`, timestamp(a.finished), message)
	const result = `"hookPhase":%q,"message":%q,"status":%q,"syncPhase":"Sync","version":"v1"},`
	for i := range resourcesPerApplication {
		kind := strings.ToLower(resourceKinds[i/resourcesPerKind][1])
		unchanged := fmt.Sprintf("%s/%s-%d unchanged", kind, a.name, i%resourcesPerKind)
		switch {
		case a.healed != "":
		case i > 0:
			b = fmt.Appendf(a.appendResource(b, i), result, "Running", unchanged, "Synced")
		case a.phase == "Failed":
			b = fmt.Appendf(a.appendResource(b, i), result, "Failed", rejection, "SyncFailed")
		default:
			b = fmt.Appendf(a.appendResource(b, i), result, "Running", "deployment.apps/"+a.name+"-0 configured", "Synced")
		}
	}
	if a.healed != "" {
		b = fmt.Appendf(b, `{"group":"batch","kind":"Job","name":%q,"namespace":%q,`+result,
			a.healed, a.namespace, "Succeeded", "pruned", "Pruned")
	}
	return fmt.Appendf(b[:len(b)-1], `],"revision":%q,"source":%s}}`, revision, a.source())
}

// managed writes a managedFields entry that owns fields given as parent:child,child.
func managed(manager string, paths string) string {
	var fields []string
	for path := range strings.FieldsSeq(paths) {
		parent, children, _ := strings.Cut(path, ":")
		fields = append(fields, fmt.Sprintf(`"f:%s":{"f:%s":{}}`, parent, strings.ReplaceAll(children, ",", `":{},"f:`)))
	}
	return fmt.Sprintf(
		`{"apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{%s},"manager":%q,"operation":"Update",`+
			`"time":"2026-01-01T00:00:00Z"}`,
		strings.Join(fields, ","), manager)
}

func jsonArray(items ...string) string { return "[" + strings.Join(items, ",") + "]" }

var (
	applicationManagers = jsonArray(
		managed("kubectl-create", "metadata:finalizers,labels spec:destination,project,source,syncPolicy"),
		managed("argocd-application-controller",
			"status:controllerNamespace,health,history,operationState,reconciledAt,resources,sourceType,summary,sync"))
	jobManagers = jsonArray(
		managed("api-server", "metadata:labels "+
			"spec:backoffLimit,completionMode,completions,manualSelector,parallelism,suspend,template,ttlSecondsAfterFinished"),
		managed("kube-controller-manager", "status:active,ready,startTime,terminating,uncountedTerminatedPods"))
	podManagers = jsonArray(
		managed("kube-controller-manager", "metadata:finalizers,generateName,labels,ownerReferences "+
			"spec:containers,dnsPolicy,restartPolicy,schedulerName,securityContext"),
		managed("kubelet", "status:conditions,containerStatuses,hostIP,phase,podIP,startTime"))
)

// job is the state from which the JSON of a Job and of its pod is written.
type job struct {
	id                        int
	cluster, namespace, test  string
	created, started, stopped time.Time
	exit                      int
	// tracked is the Application whose label the Job carries, and deleted is when that Application pruned it.
	tracked string
	deleted time.Time
}

func (j *job) name() string { return fmt.Sprintf("%08x%016x", uint32(j.id)*2654435761, j.id) }

func (j *job) metadata(name string, id, version int, managers string) string {
	labels, deletion := fmt.Sprintf(`"executor":"curl-executor","test-name":%q,"test-type":"curl-test"`, j.test), ""
	if j.tracked != "" {
		labels += fmt.Sprintf(`,"app.kubernetes.io/instance":%q`, j.tracked)
	}
	if !j.deleted.IsZero() {
		deletion = fmt.Sprintf(
			`"deletionTimestamp":%q,"deletionGracePeriodSeconds":0,"finalizers":["foregroundDeletion"],`,
			timestamp(j.deleted))
	}
	return fmt.Sprintf(
		`"name":%q,"namespace":%q,"uid":%q,"resourceVersion":"%d","creationTimestamp":%q,%s"labels":{%s},`+
			`"managedFields":%s`,
		name, j.namespace, uid(id), version, timestamp(j.created), deletion, labels, managers)
}

func (j *job) podSpec() string {
	settings := strings.Repeat(`{"name":"RUNNER_SETTING","value":"a value of ordinary length"},`, 20)
	return fmt.Sprintf(
		`{"containers":[{"name":%q,"image":"kubeshop/testkube-curl-executor:1.17.15",`+
			`"resources":{"limits":{"memory":"256Mi"}},"env":[%s{"name":"RUNNER_DATADIR","value":"/data"}],`+
			`"terminationMessagePath":"/dev/termination-log","terminationMessagePolicy":"File",`+
			`"imagePullPolicy":"IfNotPresent"}],"restartPolicy":"Never","terminationGracePeriodSeconds":30,`+
			`"dnsPolicy":"ClusterFirst","securityContext":{},"schedulerName":"default-scheduler"}`,
		j.name(), settings)
}

func (j *job) json(version int, ended bool) []byte {
	status := fmt.Sprintf(`"startTime":%q,"active":1`, timestamp(j.created))
	if ended && j.exit == 0 {
		status = fmt.Sprintf(
			`"startTime":%q,"completionTime":%q,"succeeded":1,"conditions":[{"type":"Complete","status":"True",`+
				`"lastTransitionTime":%[2]q}]`,
			timestamp(j.created), timestamp(j.stopped))
	} else if ended {
		status = fmt.Sprintf(
			`"startTime":%q,"failed":1,"conditions":[{"type":"Failed","status":"True","reason":"BackoffLimitExceeded",`+
				`"lastTransitionTime":%q}]`,
			timestamp(j.created), timestamp(j.stopped))
	}
	return fmt.Appendf(nil,
		`{"kind":"Job","apiVersion":"batch/v1","metadata":{%s},"spec":{"parallelism":1,"completions":1,`+
			`"backoffLimit":0,"template":{"metadata":{},"spec":%s},"ttlSecondsAfterFinished":180,`+
			`"completionMode":"NonIndexed","suspend":false},"status":{%s}}`,
		j.metadata(j.name(), j.id, version, jobManagers), j.podSpec(), status)
}

func (j *job) podJSON(version int) []byte {
	phase, state := "Pending", `"waiting":{"reason":"ContainerCreating"}`
	if !j.stopped.IsZero() {
		reason := "Completed"
		phase = "Succeeded"
		if j.exit != 0 {
			phase, reason = "Failed", "Error"
		}
		state = fmt.Sprintf(`"terminated":{"exitCode":%d,"reason":%q,"startedAt":%q,"finishedAt":%q}`,
			j.exit, reason, timestamp(j.started), timestamp(j.stopped))
	} else if !j.started.IsZero() {
		phase, state = "Running", fmt.Sprintf(`"running":{"startedAt":%q}`, timestamp(j.started))
	}
	return fmt.Appendf(nil,
		`{"kind":"Pod","apiVersion":"v1","metadata":{%s,"ownerReferences":[{"apiVersion":"batch/v1","kind":"Job",`+
			`"name":%q,"uid":%q,"controller":true,"blockOwnerDeletion":true}]},`+
			`"spec":%s,"status":{"phase":%q,"conditions":[{"type":"PodScheduled","status":"True",`+
			`"lastTransitionTime":%q}],"startTime":%[6]q,"containerStatuses":[{"name":%[2]q,"state":{%[7]s},`+
			`"lastState":{},"restartCount":0,"image":"kubeshop/testkube-curl-executor:1.17.15"}]}}`,
		j.metadata(j.name()+"-x", j.id+1, version, podManagers),
		j.name(), uid(j.id), j.podSpec(), phase, timestamp(j.created), state)
}

const (
	settingsJSON = `{"kind":"ConfigMap","apiVersion":"v1","metadata":{"name":"argocd-cm","namespace":"argocd",` +
		`"uid":"settings","resourceVersion":"1","labels":{"app.kubernetes.io/part-of":"argocd"}},` +
		`"data":{"url":"https://argocd.example.com"}}`
	controllerJSON = `{"kind":"StatefulSet","apiVersion":"apps/v1",` +
		`"metadata":{"name":"argocd-application-controller","namespace":"argocd","uid":"controller",` +
		`"resourceVersion":"2","labels":{"app.kubernetes.io/name":"argocd-application-controller"}},` +
		`"spec":{"template":{"spec":{"containers":[{"name":"argocd-application-controller",` +
		`"image":"quay.io/argoproj/argocd:v2.14.21"}]}}}}`
)
