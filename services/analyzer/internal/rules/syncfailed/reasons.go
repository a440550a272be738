package syncfailed

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule/wording"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/internal/install"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rules/internal/sharedfault"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// reason is a known kind of error within a cause. Its fix never advises deleting anything that may hold data.
type reason struct {
	name    string
	stages  stage
	test    func(problem) bool
	explain func(problem) explanation
}

func messageHas(phrases ...string) func(problem) bool {
	return func(p problem) bool { return p.has(phrases...) }
}

const (
	// admitting is the stages at which the API server validates an object: an apply, and a server-side diff.
	admitting = applying | comparing

	pathMissing = "app path does not exist"
	rerunsHooks = "A sync runs every hook again, those that passed included."
)

var (
	webhookName   = regexp.MustCompile(`webhook "([^"]+)"`)
	policyName    = regexp.MustCompile(`ValidatingAdmissionPolicy '([^']+)'`)
	namespaceName = regexp.MustCompile(`namespaces "([^"]+)" not found`)
	userName      = regexp.MustCompile(`[Uu]ser "([^"]+)"`)
	revisionName  = regexp.MustCompile(`(?i)unable to resolve '([^']+)'`)
	servedVersion = regexp.MustCompile(`Version "([^"]+)" of \S+ is installed`)
	servedGroup   = regexp.MustCompile(`Version "[^"]+" of ([^/\s]*)/\S+ is installed`)
)

// reasons are tried in order. Admission comes before the API server's own checks, since a policy's message may contain
// any text.
var reasons = []reason{
	{"timed-out", terminating, func(problem) bool { return true }, func(p problem) explanation {
		what := "the hook or object that it waited for"
		if p.object != nil {
			what = p.name()
		}
		return newExplanation("it ran past the controller's sync timeout",
			"Find why "+what+" did not finish or become healthy. If it only needs longer, raise "+
				p.instance.Parameter(install.SyncTimeout)+".",
		).withSideEffect("The timeout is the same for all Applications of the instance.")
	}},
	{"hook-deleted", waiting, hookWasDeleted, func(p problem) explanation {
		return newExplanation("its "+p.object.GetHookType()+" hook, "+p.name()+", was deleted before Argo CD saw it finish",
			"Stop what deletes "+p.name()+". If it has a short ttlSecondsAfterFinished, use the annotation "+
				"argocd.argoproj.io/hook-delete-policy: HookSucceeded instead.",
		).withSideEffect(rerunsHooks)
	}},
	{"would-delete-everything", validating, messageHas(wipeOutMessage), func(p problem) explanation {
		return newExplanation("its source has no manifests left, so a sync would delete all of its objects",
			"If that is a mistake, revert the commit, or correct the path or the values. Nothing has been deleted.",
			"If it is meant, first see what would go, and save any data in it: `argocd app sync "+wording.AppPath(p.app)+
				" --prune --dry-run`. The same without --dry-run deletes it.",
		).withSideEffect("syncPolicy.automated.allowEmpty turns this guard off for good: the next such mistake deletes " +
			"everything.")
	}},
	{
		"path-missing", rendering, messageHas(pathMissing),
		func(problem) explanation {
			return newExplanation("its path is not in the repository",
				"Put the folder back in Git, or point the Application's path at where it went. Nothing is pruned meanwhile.")
		},
	},
	{
		"revision-missing", rendering,
		messageHas("to a commit SHA", "not our ref", "couldn't find remote ref", "reference not found",
			"no version matching constraint"),
		func(p problem) explanation {
			return newExplanation("the repository does not have "+p.find(revisionName, "its revision"),
				"Point the Application's targetRevision at a branch, tag, commit or chart version that exists.")
		},
	},
	{"template-error", rendering, templateFails, func(p problem) explanation {
		if p.has("must specify --enable-helm") {
			return newExplanation("its kustomization uses a Helm chart, which Argo CD does not allow",
				"Add --enable-helm to kustomize.buildOptions in "+p.instance.Settings()+".",
			).withSideEffect("Build options apply to all Applications of the instance.")
		}
		return newExplanation("its chart, kustomization or YAML has an error",
			p.correctionStep("the chart, the values or the manifest"), "Or revert the commit that broke it.")
	}},
	{
		webhookUnreachable, admitting, messageHas("failed calling webhook", "conversion webhook for"),
		func(p problem) explanation {
			webhook := p.find(webhookName, "for its kind")
			return newExplanation("the API server cannot call the webhook "+webhook+", and so refuses "+p.subjects(),
				"Bring back the webhook "+webhook+": its pods, Service, CA bundle or network path. "+
					"The manifests are not at fault.",
			).withSideEffect(sharedfault.UncheckedEntry)
		},
	},
	{
		"admission-denied", admitting, messageHas("denied the request", "denied request", "violates PodSecurity"),
		func(p problem) explanation {
			policy := p.find(policyName, p.find(webhookName, "Pod Security"))
			return newExplanation("the admission policy "+policy+" denies "+p.subjects(),
				p.correctionStep(p.name())+" Or ask the owner of "+policy+" for an exception. Retrying does not help.")
		},
	},
	{
		"project-forbids", validating | admitting,
		messageHas("not permitted in project", "do not match any of the allowed destinations"),
		explainProject,
	},
	{"api-version-removed", admitting, versionRemoved, func(p problem) explanation {
		step := "The cluster serves this kind in no version that Argo CD could find. Give " + p.name() +
			" the apiVersion that replaced it or, if Kubernetes has dropped the kind, take it out of the manifests."
		if version := p.find(servedVersion, ""); version != "" {
			served := strings.TrimPrefix(p.find(servedGroup, "")+"/"+version, "/")
			step = "Change the apiVersion of " + p.name() + " to " + served +
				", which the cluster serves. Its fields may differ."
		}
		return newExplanation("the cluster does not serve the apiVersion of "+p.subjects(), step)
	}},
	{"missing-crd", admitting, kindUnknown, func(p problem) explanation {
		crd := "the CRD that the error names"
		if p.object != nil {
			crd = "the CRD of " + p.object.GetKind() + "." + p.object.GetGroup()
		}
		return newExplanation("the cluster has no CRD for "+p.subjects(),
			"Install "+crd+" first. If something in this sync installs it, put "+p.name()+" in a later sync-wave, and "+
				"annotate it with argocd.argoproj.io/sync-options: SkipDryRunOnMissingResource=true.")
	}},
	{"namespace-terminating", admitting, messageHas("because it is being terminated"), func(p problem) explanation {
		return newExplanation("the namespace of "+p.subjects()+" is being deleted",
			"That cannot be undone. See what holds it, in the conditions of `kubectl describe namespace "+
				wording.ShellSafe(p.object.GetNamespace(), "NAMESPACE")+"`. Once it is gone, have it made again.",
		).withSideEffect("Removing a finalizer skips the clean-up that it stands for.")
	}},
	{
		"missing-namespace", admitting, func(p problem) bool { return namespaceName.MatchString(p.message) },
		func(p problem) explanation {
			namespace := p.find(namespaceName, "")
			summary := "the namespace " + namespace + " does not exist"
			if namespace == p.app.Observed.GetDestination().GetNamespace() {
				return newExplanation(summary,
					"Add CreateNamespace=true to the Application's syncPolicy.syncOptions, or create the namespace.")
			}
			return newExplanation(summary, "Create the namespace, declare it in Git, or correct the namespace of "+p.name()+
				". The sync option CreateNamespace makes only the Application's destination.",
			).withSideEffect("A prune of a declared Namespace deletes all that is in it. Annotate it with " +
				"argocd.argoproj.io/sync-options: Prune=false.")
		},
	},
	{"quota-exceeded", admitting, messageHas("exceeded quota", "failed quota"), func(p problem) explanation {
		step := "Have " + p.name() + " ask for less, or have the ResourceQuota that the error names raised."
		if p.has("must specify") {
			step = "Set the requests and limits that the error names on " + p.name() + "."
		}
		return newExplanation("the namespace's quota does not admit "+p.subjects(), step)
	}},
	{
		"forbidden", admitting, messageHas("is forbidden: User ", "attempting to grant RBAC permissions"),
		func(p problem) explanation {
			user := p.find(userName, "the account that Argo CD syncs with")
			return newExplanation("Argo CD lacks the rights to apply "+p.subjects(),
				"Grant "+user+" the rights that the error names, or take "+p.name()+" out of the manifests.",
			).withSideEffect("Every Application that syncs as that account gains those rights.")
		},
	},
	{"too-large", admitting, tooLarge, func(p problem) explanation {
		if p.has("metadata.annotations: Too long") && !state.HasOption(p.app.Observed.GetPolicy().GetOptions(), serverSide) {
			return newExplanation("a client-side apply cannot fit "+p.subjects()+" in its last-applied annotation",
				"Annotate "+p.name()+" with argocd.argoproj.io/sync-options: "+serverSide+".",
			).withSideEffect("Argo CD then owns the fields that it applies, and takes them from other field managers.")
		}
		return newExplanation("the API server refuses "+p.subjects()+" as too large",
			"Make "+p.name()+" smaller: split it, or keep its content in an image or a volume. No sync option lifts the limit.")
	}},
	{
		"immutable-field", admitting,
		messageHas("is immutable", "updates to statefulset spec for fields other than", "may not change once set",
			"cannot change roleRef", "pod updates may not", "can not be less than", "updates to parameters are forbidden",
			"updates to provisioner are forbidden", "updates to reclaimPolicy are forbidden"),
		func(p problem) explanation {
			e := replacement(p)
			e.summary = "it changes an immutable field of " + p.subjects()
			e.steps = slices.Insert(e.steps, 0, "Revert the change to "+p.name()+" in Git, since it cannot be made in place.")
			return e
		},
	},
	{
		"invalid-manifest", admitting,
		messageHas("is invalid", "error validating data", "cannot be handled as a", "strict decoding error",
			"cannot unmarshal",
			"failed to create typed patch object", "typed value from config resource", "duplicate entries for key",
			"$setElementOrder", "cannot convert", "unrecognized type", "illegal base64 data"),
		func(p problem) explanation {
			return newExplanation("the manifest of "+p.subjects()+" is invalid", p.correctionStep("the manifest of "+p.name()))
		},
	},
}

func hookWasDeleted(p problem) bool { return isHook(p.object) && p.has(deletedMessage) }

// templateFails reports whether the source has an error. A tool that was killed or timed out does not count: that is
// the repo-server's fault.
func templateFails(p problem) bool {
	return !p.has("signal: killed", "failed timeout after", "`git ") &&
		p.has("failed exit status", "helm template", "kustomize build", "failed to unmarshal", "error converting YAML",
			"failed to evaluate jsonnet", "must specify --enable-helm")
}

func kindUnknown(p problem) bool {
	return p.has("CRD is installed on the destination cluster", "could not find version", "no matches for kind",
		"could not find the requested resource")
}

// builtInGroups are the Kubernetes API groups that have a dot in their name and have dropped a version. A CRD's group
// always has a dot, so a group without one is built in too.
var builtInGroups = []string{
	"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "certificates.k8s.io",
	"coordination.k8s.io", "discovery.k8s.io", "flowcontrol.apiserver.k8s.io", "networking.k8s.io", "node.k8s.io",
	"rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io", "storage.k8s.io",
}

// versionRemoved reports whether the kind is unknown and installing a CRD would not help. Argo CD's error names any
// served kind of the same name, even in another group, so the groups are compared.
func versionRemoved(p problem) bool {
	group := p.object.GetGroup()
	return p.object != nil && kindUnknown(p) &&
		(!strings.Contains(group, ".") || slices.Contains(builtInGroups, group) || p.find(servedGroup, "") == group)
}

const serverSide = "ServerSideApply=true"

// tooLarge reports whether the whole object is too large. "Too long" about any other field is a schema error.
func tooLarge(p problem) bool {
	return p.has("metadata.annotations: Too long", "request is too large", "entity too large", "larger than max") ||
		p.has("Too long") && p.has("1048576")
}

// replacement explains how to replace an object with one that has the change, if that can be done safely.
func replacement(p problem) explanation {
	switch p.object.GetGroup() + "/" + p.object.GetKind() {
	case "/PersistentVolumeClaim", "/PersistentVolume":
		return newExplanation("",
			"To move to another class or a smaller size, declare a second claim beside this one, copy the "+
				"data over, and then switch the workload to it.",
		).withSideEffect("Do not rename, delete or force-replace this one: its volume and all of its data can go with it.")
	case "batch/Job":
		return newExplanation("", "Or make the Job a hook, which each sync creates anew. Annotate it with "+
			"argocd.argoproj.io/hook: Sync and argocd.argoproj.io/hook-delete-policy: BeforeHookCreation.",
		).withSideEffect("A hook runs in every full sync, and the sync waits for it and fails with it. The first sync may " +
			"take the old Job for the hook's run: if no new Job appears, sync once more.")
	case "apps/Deployment", "apps/DaemonSet", "apps/ReplicaSet":
		return newExplanation("",
			"Or give it a new name. The new one starts beside the old one, which a sync with prune removes.").
			withSideEffect("The prune does not wait for the new pods. Check that the Service selects them.")
	case "apps/StatefulSet":
		return newExplanation("",
			fmt.Sprintf("Or, if its selector stays the same, remove only the StatefulSet. Its pods and claims "+
				"stay, and the one that the sync creates adopts them: `kubectl -n %s delete statefulset %s --cascade=orphan`",
				wording.ShellSafe(p.object.GetNamespace(), "NAMESPACE"), wording.ShellSafe(p.object.GetName(), "NAME")),
		).withSideEffect("Changed volumeClaimTemplates apply only to new claims. Under another name it starts with empty " +
			"volumes.")
	case "/Service":
		return newExplanation("", "Or declare a second Service with the change, and move its clients over.").
			withSideEffect("A new Service has a new address, and a new load balancer.")
	case "/ConfigMap", "/Secret", "rbac.authorization.k8s.io/RoleBinding", "rbac.authorization.k8s.io/ClusterRoleBinding",
		"storage.k8s.io/StorageClass":
		return newExplanation("", "Or declare it under a new name, and point what uses it there.")
	}
	return explanation{}.withSideEffect("Renaming or recreating it deletes the old one, with any data that it holds or " +
		"stands for.")
}
