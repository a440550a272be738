package podfailure

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule/wording"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/internal/sharedfault"
	"github.com/syncsleuth/syncsleuth/services/internal/pods"
)

// explanation is what a finding says about one failure.
type explanation struct {
	// summary ends the finding's summary.
	summary string
	// symptom is a line of evidence.
	symptom string
	// step is how to mend the cause.
	step       string
	sideEffect string
	// outsideGit is true if going back to an earlier commit is unlikely to help.
	outsideGit bool
}

func (f *Failure) explain() explanation {
	switch f.Cause {
	case imagePull:
		return f.explainImagePull()
	case missingConfig:
		return f.explainMissingConfig()
	case podsRejected:
		return f.explainRejection()
	case crashLoop, outOfMemory, livenessProbe:
		return f.explainEnds()
	case unschedulable:
		return f.explainUnschedulable()
	case volumePending:
		return f.explainVolume()
	case RolloutAborted:
		return f.explainAbort()
	default:
		return f.explainNotReady()
	}
}

func (f *Failure) says(phrases ...string) bool {
	return pods.Mentions(f.Problem.GetMessage(), phrases...)
}

// find returns the first group of a pattern in the message, or "".
func (f *Failure) find(pattern *regexp.Regexp) string {
	if match := pattern.FindStringSubmatch(f.Problem.GetMessage()); match != nil {
		return match[1]
	}
	return ""
}

// pod returns "Pod api-x2k", or "Pod api-x2k, like 2 more,".
func (f *Failure) pod() string {
	names := f.Problem.GetPods()
	switch others := f.Problem.GetPodCount() - 1; {
	case len(names) == 0:
		return "A pod of " + wording.Object(f.Workload)
	case others > 0:
		return fmt.Sprintf("Pod %s, like %d more,", names[0], others)
	default:
		return "Pod " + names[0]
	}
}

func (f *Failure) container() string {
	if f.Problem.GetInitContainer() {
		return "init container " + f.Problem.GetContainer()
	}
	return "container " + f.Problem.GetContainer()
}

// withMessage adds what Kubernetes said to a line of evidence.
func (f *Failure) withMessage(text string) string {
	if said := cmp.Or(f.Problem.GetMessage(), f.Problem.GetReason()); said != "" {
		return text + ": " + said
	}
	return text
}

// kubectl returns a command for the workload's namespace, as inline code.
func (f *Failure) kubectl(arguments ...string) string { return "`" + f.command(arguments...) + "`" }

func (f *Failure) command(arguments ...string) string {
	return wording.Command(append([]string{"kubectl", "-n", f.Workload.GetNamespace()}, arguments...)...)
}

// podArgument names the first failing pod for kubectl, or else the workload.
func (f *Failure) podArgument() string {
	if names := f.Problem.GetPods(); len(names) > 0 {
		return "pod/" + names[0]
	}
	return strings.ToLower(f.Workload.GetKind()) + "/" + f.Workload.GetName()
}

// registryOf returns the host that an image is pulled from.
func registryOf(image string) string {
	host, _, found := strings.Cut(image, "/")
	if found && (strings.ContainsAny(host, ".:") || host == "localhost") {
		return host
	}
	return "docker.io"
}

// shortImage returns an image without its registry and folders, and with a digest abbreviated.
func shortImage(image string) string {
	image = image[strings.LastIndexByte(image, '/')+1:]
	if name, digest, found := strings.Cut(image, "@sha256:"); found && len(digest) > 12 {
		return name + "@sha256:" + strings.ToValidUTF8(digest[:12], "")
	}
	return image
}

// pullError returns why a pull failed, without the layers of the container runtime, each of which names the image.
func (f *Failure) pullError() string {
	message, image := cmp.Or(f.Problem.GetMessage(), f.Problem.GetReason()), f.Problem.GetImage()
	for _, layer := range []string{image + `": `, image + ": "} {
		if i := strings.LastIndex(message, layer); i >= 0 && image != "" {
			message = message[i+len(layer):]
		}
	}
	return message
}

// pullSays is says for a failed pull, whose message repeats the name of the image.
func (f *Failure) pullSays(phrases ...string) bool {
	return pods.Mentions(strings.ReplaceAll(f.Problem.GetMessage(), f.Problem.GetImage(), ""), phrases...)
}

func (f *Failure) registryDown() bool {
	return f.pullSays("dial tcp", "i/o timeout", "no such host", "connection refused", "connection reset", "x509:",
		"tls handshake", "tls: ", "deadline exceeded", "request canceled", ": eof", "unexpected eof", "bad gateway",
		"internal server error", "service unavailable", "gateway timeout", "gateway time-out", "server misbehaving")
}

func (f *Failure) registryLimits() bool {
	return f.pullSays("toomanyrequests", "too many requests", "rate limit", "qps exceeded")
}

func (f *Failure) registryDenies() bool {
	return f.pullSays("unauthorized", "forbidden", "denied", "authorization failed", "failed to authorize",
		"no basic auth credentials", "authentication required")
}

func (f *Failure) explainImagePull() explanation {
	image := f.Problem.GetImage()
	short, registry := shortImage(image), registryOf(image)
	e := explanation{symptom: f.pod() + " cannot pull " + image + ": " + f.pullError()}
	switch reason := f.Problem.GetReason(); {
	case reason == "InvalidImageName":
		e.summary = "the name of the image " + image + " is not valid"
		e.step = "Correct the image of " + f.container() + ". An empty value in a template often causes this."
	case reason == "ErrImageNeverPull":
		e.summary = "the image " + short + " is not on the node, and may not be pulled"
		e.step = "Change imagePullPolicy from Never, or load " + image + " onto the nodes."
	case f.pullSays("no match for platform", "no matching manifest", "no image found in"):
		e.summary = "the image " + short + " is not built for the node's platform"
		e.step = "Push " + image + " for the platform of the cluster's nodes."
	case f.pullSays("no space left"):
		e.summary, e.outsideGit = "the node has no room for the image "+short, true
		e.step = "Free or add disk space on node " + f.Problem.GetNode() + "."
	case f.registryLimits():
		e.summary, e.outsideGit = "the registry "+registry+" limits the rate of pulls", true
		e.step = "Pull from " + registry + " with an account, through imagePullSecrets, or from a mirror."
	case f.registryDown():
		e.summary, e.outsideGit = "the registry "+registry+" cannot be reached", true
		e.step = "Check that " + registry + " is spelt right, is up, and can be reached from the nodes. " + pullsAgain
	case f.registryDenies():
		e.summary = "the registry " + registry + " denies access to the image " + short
		e.step = "Check the image's name, since some registries deny access to what does not exist. Then check the " +
			"pod's imagePullSecrets, or the nodes' own credentials."
	case f.pullSays("not found", "notfound", "manifest unknown", "name unknown", "does not exist"):
		e.summary = "the image " + short + " does not exist"
		e.step = "Push " + image + ", or correct its name. " + pullsAgain
	default:
		e.summary = "the image " + short + " cannot be pulled"
		e.step = "Check that " + image + " exists, and that the nodes may pull it: " + f.kubectl("describe", f.podArgument())
	}
	return e
}

const pullsAgain = "The kubelet tries again within 5 min."

var (
	missingObject = regexp.MustCompile(`(?i)\b(secret|configmap)s? "([^"]+)" not found`)
	missingKey    = regexp.MustCompile(`couldn't find key (\S+) in (Secret|ConfigMap) (\S+)`)
)

func (f *Failure) explainMissingConfig() explanation {
	e := explanation{symptom: f.withMessage(f.pod() + " cannot start")}
	object, key := missingObject.FindStringSubmatch(f.Problem.GetMessage()), missingKey.FindStringSubmatch(e.symptom)
	switch {
	case object != nil:
		name := "ConfigMap " + object[2]
		if strings.EqualFold(object[1], "secret") {
			name = "Secret " + object[2]
		}
		e.summary = "the " + name + " does not exist"
		e.step = "Create the " + name + " in namespace " + f.Workload.GetNamespace() + ", or correct the reference to " +
			"it. The pod then starts by itself."
	case key != nil:
		e.summary = "the " + key[2] + " " + key[3] + " has no key " + key[1]
		e.step = "Add the key " + key[1] + " to the " + key[2] + " " + key[3] + ", or correct the reference to it. " +
			"The pod then starts by itself."
	case f.says("runasnonroot"):
		e.summary = "the pod has runAsNonRoot, and its image names no numeric user other than root"
		e.step = "Set securityContext.runAsUser for " + f.container() + ", or build its image with a numeric USER."
	default:
		e.summary = "the kubelet refuses the configuration of its pods"
		e.step = "Correct what the kubelet names: " + f.kubectl("describe", f.podArgument())
	}
	return e
}

var (
	quotaName      = regexp.MustCompile(`(?:exceeded|failed) quota: ([^\s,:]+)`)
	downWebhook    = regexp.MustCompile(`failed calling webhook "([^"]+)"`)
	denyingPolicy  = regexp.MustCompile(`(?:admission webhook|ValidatingAdmissionPolicy) ["']([^"']+)["']`)
	missingAccount = regexp.MustCompile(`serviceaccount "([^"]+)" not found`)
)

const createsAgain = "The controller tries again by itself, though after many failures it waits up to 17 min."

func (f *Failure) explainRejection() explanation {
	e := explanation{symptom: f.withMessage(wording.Object(f.Workload) + " cannot create pods")}
	quota, webhook := f.find(quotaName), f.find(downWebhook)
	policy, account := f.find(denyingPolicy), f.find(missingAccount)
	switch {
	case webhook != "":
		e.summary, e.outsideGit = "the API server cannot call the webhook "+webhook+", and so refuses the pods", true
		e.step = "Bring back the webhook " + webhook + ": its pods, Service, CA bundle or network path. " + createsAgain
		e.sideEffect = sharedfault.UncheckedEntry
	case policy != "":
		e.summary = "the admission policy " + policy + " denies the pods"
		e.step = "Change the pod template as the error says, or ask the owner of " + policy + " for an exception."
	case quota != "" && f.says("must specify"):
		e.summary = "the quota " + quota + " needs requests or limits that the pods do not set"
		e.step = "Set the requests and limits that the error names, on every container."
	case quota != "":
		e.summary = "the quota " + quota + " has no room for another pod"
		e.step = "Ask for less, or raise the quota. A rolling update needs room for its extra pods too: " +
			f.kubectl("describe", "resourcequota", quota)
	case f.says("violates podsecurity"):
		e.summary = "Pod Security forbids the pods"
		e.step = "Set the securityContext fields that the error names."
		e.sideEffect = "Lowering the namespace's pod-security.kubernetes.io/enforce label weakens all of its pods."
	case account != "":
		e.summary = "the ServiceAccount " + account + " does not exist"
		e.step = "Create the ServiceAccount " + account + " in namespace " + f.Workload.GetNamespace() +
			", or correct serviceAccountName. " + createsAgain
	default:
		e.summary = "the API server refuses the pods"
		e.step = "Correct the pod template as the error says."
	}
	return e
}

var httpStatus = regexp.MustCompile(`statuscode: (\d+)`)

// probeResult returns how a probe fails, as in "the probe gets HTTP 404".
func (f *Failure) probeResult() string {
	switch status := f.find(httpStatus); {
	case status != "":
		return "gets HTTP " + status
	case f.says("connection refused"):
		return "finds its port closed"
	case f.says("timeout", "timed out", "deadline exceeded"):
		return "times out"
	default:
		return "fails"
	}
}

func (f *Failure) explainEnds() explanation {
	p := f.Problem
	e := explanation{symptom: fmt.Sprintf("%s keeps restarting: %s had ended %d times in a row, last with exit code %d",
		f.pod(), f.container(), p.GetEnds(), p.GetExitCode())}
	readLog := f.kubectl("logs", f.podArgument(), "-c", p.GetContainer(), "--previous")
	switch {
	case f.Cause == outOfMemory && p.GetMemoryLimit() == "":
		e.summary = f.container() + " keeps running out of memory, with no limit of its own"
		e.symptom += " (OOMKilled)"
		e.step = "The node ran out of memory. Set requests.memory of " + f.container() + " to what it really uses."
	case f.Cause == outOfMemory:
		e.summary = f.container() + " keeps running out of memory at its limit of " + p.GetMemoryLimit()
		e.symptom += " (OOMKilled)"
		e.step = "Raise limits.memory of " + f.container() + " above " + p.GetMemoryLimit() + ", or make it use less."
	case f.Cause == livenessProbe:
		probe := "liveness"
		if f.says("startup probe") {
			probe = "startup"
		}
		e.summary = "the kubelet keeps killing " + f.container() + ", whose " + probe + " probe " + f.probeResult()
		e.symptom = strings.TrimSuffix(e.symptom+". "+p.GetMessage(), ". ")
		e.step = "Check the " + probe + " probe's path and port. If the container is only slow to start, give it a " +
			"startupProbe that allows for that. Its log: " + readLog
	case f.says("could not be started"):
		e.summary = f.container() + " cannot be started"
		e.symptom = strings.TrimSuffix(e.symptom+". "+p.GetMessage(), ". ")
		e.step = "Check the command of " + f.container() + ": it must be in the image, executable, and built for the " +
			"node's platform."
	case p.GetExitCode() == 0:
		e.summary = f.container() + " keeps exiting with code 0"
		e.step = "Keep its process in the foreground or, if it is meant to finish, run it as a Job. Its log: " + readLog
	default:
		e.summary = fmt.Sprintf("%s keeps crashing with exit code %d", f.container(), p.GetExitCode())
		e.step = "Read why it crashes: " + readLog
	}
	return e
}

var insufficient = regexp.MustCompile(`Insufficient ([\w./-]*\w)`)

func (f *Failure) explainUnschedulable() explanation {
	e := explanation{symptom: f.withMessage(f.pod() + " is not scheduled")}
	var lacking []string
	for _, match := range insufficient.FindAllStringSubmatch(f.Problem.GetMessage(), -1) {
		if !slices.Contains(lacking, match[1]) {
			lacking = append(lacking, match[1])
		}
	}
	switch {
	case len(lacking) > 0:
		e.summary = "no node has enough " + wording.List(lacking) + " for the pod"
		e.step = "Lower the pod's requests of " + wording.List(lacking) + ", or add a node that has room for them."
	case f.nodesDown():
		e.summary, e.outsideGit = "the nodes that could take the pod are down or cordoned", true
		e.step = "Bring the nodes back, or add others: `kubectl get nodes`"
	default:
		e.summary = "no node can take the pod"
		e.step = "Compare what the scheduler says with the pod's nodeSelector, affinity and tolerations, or add a node " +
			"that fits them."
	}
	return e
}

// nodesDown reports whether Kubernetes says that a node is not ready, or takes no pods.
func (f *Failure) nodesDown() bool {
	return f.Problem.GetReason() == "NodeNotReady" || f.says("node is not ready", "no nodes available",
		"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable", "were unschedulable")
}

func (f *Failure) explainVolume() explanation {
	claim, class := f.Problem.GetClaim(), f.Problem.GetStorageClass()
	e := explanation{symptom: f.withMessage(f.pod() + " waits for a volume")}
	if claim != "" {
		e.symptom = f.withMessage(f.pod() + " waits for the claim " + claim)
	}
	switch {
	case claim == "" || f.says("attach", "mountvolume"):
		e.summary = "a volume cannot be attached or mounted"
		e.step = "See in the pod's Events what holds the volume: " + f.kubectl("describe", f.podArgument())
		if f.says("multi-attach") {
			e.summary = "a volume is still attached to another node"
			e.step = "Only one node can have a ReadWriteOnce volume. If an old pod holds it, use the strategy Recreate."
			e.sideEffect = "With Recreate, no pod serves between the old one's end and the new one's start."
		}
	case f.says("storageclass") && f.says("not found"):
		e.summary = "the claim " + claim + " needs the StorageClass " + class + ", which does not exist"
		e.step = "Create the StorageClass " + class + ", or use one that `kubectl get storageclass` lists. A claim's " +
			"class cannot be changed, so give the claim a new name too."
	case f.says("persistentvolumeclaim") && f.says("not found"):
		e.summary = "the claim " + claim + " does not exist"
		e.step = "Create the claim " + claim + " in namespace " + f.Workload.GetNamespace() + ", or correct claimName."
	default:
		e.summary = "the claim " + claim + " is not bound"
		if class != "" {
			e.summary = "the claim " + claim + ", of StorageClass " + class + ", is not bound"
		}
		e.step = "See in the claim's Events why it gets no volume: " + f.kubectl("describe", "pvc", claim)
	}
	return e
}

func (f *Failure) explainNotReady() explanation {
	e := explanation{symptom: f.withMessage(f.pod() + " is not ready")}
	switch {
	case f.nodesDown():
		e.summary, e.outsideGit = "node "+f.Problem.GetNode()+" is not ready", true
		e.step = "Bring the node back, or remove it: `" +
			wording.Command("kubectl", "describe", "node", f.Problem.GetNode()) + "`"
	case f.says("probe"):
		probe := "readiness"
		if f.says("startup probe") {
			probe = "startup"
		}
		e.summary = "the " + probe + " probe of " + f.container() + " " + f.probeResult()
		e.step = "Check the " + probe + " probe's path and port, and what the container waits for: " +
			f.kubectl("logs", f.podArgument(), "-c", f.Problem.GetContainer())
	case f.Problem.GetInitContainer():
		e.summary = f.container() + " does not finish"
		e.step = "See what it waits for: " + f.kubectl("logs", f.podArgument(), "-c", f.Problem.GetContainer())
	default:
		e.summary = "a pod does not become ready"
		e.step = "See in its conditions and Events what it waits for: " + f.kubectl("describe", f.podArgument())
	}
	return e
}

var failedMetric = regexp.MustCompile(`[Mm]etric ["']([^"']+)["']`)

func (f *Failure) explainAbort() explanation {
	plugin := func(verb string) string {
		name, namespace := f.Workload.GetName(), f.Workload.GetNamespace()
		return "`" + wording.Command("kubectl", "argo", "rollouts", verb, "rollout", name, "-n", namespace) + "`"
	}
	e := explanation{
		summary: "the update was aborted",
		symptom: f.withMessage(wording.Object(f.Workload) + " aborted its update"),
		step:    "See why: " + plugin("get") + ". If the new version is not at fault, try it again: " + plugin("retry"),
	}
	if metric := f.find(failedMetric); metric != "" {
		e.summary = "the metric " + metric + " failed its analysis, and the update was aborted"
	}
	return e
}
