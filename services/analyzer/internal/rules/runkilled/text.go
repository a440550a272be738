package runkilled

import (
	"cmp"
	"fmt"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/attribution"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/rule/wording"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
	"github.com/syncsleuth/syncsleuth/services/internal/engines"
)

// deletionEvidence shows how Argo CD deleted blame.Target. The suffix is appended to the line that says so.
func deletionEvidence(blame attribution.Blame, suffix string) []*v1.Evidence {
	var evidence []*v1.Evidence
	var eventRef state.EventRef
	actor := "Application " + wording.Path(blame.App)
	if blame.Action != nil {
		evidence = append(evidence, wording.SyncStarted(blame.App, blame.Action.Sync))
		eventRef, actor = blame.Action.Sync.Last, "The sync"
	}
	at := eventRef.Time
	if blame.Object != nil {
		at, eventRef = blame.Object.Deletion.Time(), cmp.Or(eventRef, blame.Object.Deletion.Event)
	}
	target := wording.Object(blame.Target)
	var what string
	switch causeOf(blame) {
	case applicationDeleted:
		began := blame.Cascade.Began
		evidence = append(evidence, wording.EvidenceAt(began.Time(), began.Event,
			"%s was deleted, and its finalizer has Argo CD delete all that it tracks", actor))
		what = "The cascade deleted " + target
	case replaced:
		what = fmt.Sprintf("%s deleted %s to create it anew, %s", actor, target, whyReplaced(blame))
	case removedFromGit:
		what = fmt.Sprintf("%s pruned %s, which Git no longer declares", actor, target)
	default:
		what = fmt.Sprintf("%s pruned %s", actor, target)
	}
	evidence = append(evidence, wording.EvidenceAt(at, eventRef, "%s%s", what, suffix))
	if blame.Audit != nil {
		evidence = append(evidence, wording.AuditEntry(blame.Audit, blame.Target))
	}
	if blame.Destination != "" {
		evidence = append(evidence, wording.EvidenceAt(at, eventRef,
			"The Application's destination %s is taken to be cluster %s, from the object's tracking marker and the time. "+
				"Listing it under analyzer.clusters makes that certain", blame.Destination, blame.Target.GetCluster()))
	}
	return evidence
}

func isHook(blame attribution.Blame) bool {
	return blame.Action != nil && blame.Action.Result.GetHookType() != ""
}

func whyReplaced(blame attribution.Blame) string {
	switch {
	case isHook(blame):
		return "as the hook delete policy BeforeHookCreation asks"
	case state.HasOption(blame.Object.GetSyncOptions(), "Replace=true"):
		return "as its sync options Force=true and Replace=true ask"
	default:
		return "as a forced sync does when it must Replace what it cannot patch"
	}
}

// fix returns the fix for every cause but inherited tracking.
func fix(cause string, blame attribution.Blame, killed *v1.ObjectRef) *v1.Fix {
	const again = "Run it again if its work is still needed: it may have stopped halfway."
	group, kind := blame.Target.GetGroup(), blame.Target.GetKind()
	badHook := kind == "CronJob" || engines.IsRunKind(group, kind) && !engines.ByKind(group, kind).Fix.WorksAsHook
	switch {
	case cause == applicationDeleted:
		return &v1.Fix{
			Steps: []string{
				again,
				"To let such runs outlive their Application, annotate the " + kind + ":",
				"Or delete Applications with argocd app delete --cascade=false.",
			},
			Snippet: "metadata:\n  annotations:\n    argocd.argoproj.io/sync-options: Delete=false\n", SnippetStep: 2,
			SideEffects: []string{"What the cascade spares stays in the cluster until someone deletes it."},
		}
	case cause == replaced && isHook(blame):
		return &v1.Fix{
			Steps: []string{
				"Check what the interrupted hook left half done.",
				"Give the hook a generateName in place of its name, so that the next sync does not delete it:",
				"Once it has ended, delete " + kind + " " + killed.GetName() + " by hand, since Argo CD prunes no hook.",
			},
			Snippet: fmt.Sprintf("metadata:\n  generateName: %s-\n  annotations:\n    argocd.argoproj.io/hook-delete-policy: "+
				"HookSucceeded\n", killed.GetName()), SnippetStep: 2,
			SideEffects: []string{"Two runs of the hook can then overlap, and failed ones stay until someone deletes them. " +
				"Kustomize does not accept generateName."},
		}
	// As a hook, a CronJob would be deleted by every sync, and Argo CD would not wait for some engines' runs.
	case cause == replaced && badHook:
		instead := "A CronJob can be changed in place, and its running Jobs then go on."
		if kind != "CronJob" {
			instead = "Put the version in its name, so that each change makes a new one, and prune the old one when it ends."
		}
		return &v1.Fix{Steps: []string{
			"Check what the interrupted run left half done.",
			"Sync the " + kind + " without force, and drop Force=true and Replace=true from its sync options. " + instead,
		}}
	case cause == replaced:
		return &v1.Fix{
			Steps: []string{
				"Check what the interrupted run left half done.",
				"Once no run is under way, drop Force=true and Replace=true, and make the " + kind +
					" a hook. A sync waits for its hooks, and the next cannot begin before it ends:",
				"Or keep it an ordinary object, and put the version in its name so that each change makes a new one. " +
					"A sync that prunes then deletes the old one, running or not.",
			},
			Snippet: "metadata:\n  annotations:\n    argocd.argoproj.io/hook: Sync\n    " +
				"argocd.argoproj.io/hook-delete-policy: BeforeHookCreation\n", SnippetStep: 2,
			SideEffects: []string{
				"A hook runs on every full sync, but not on a self-heal, and its failure fails the sync.",
				"The sync that makes it a hook deletes the present " + kind + ", running or not, and may count that as " +
					"the hook's run. Sync once more if it must run.",
			},
		}
	default:
		return &v1.Fix{
			Steps: []string{
				again,
				"Let runs end before their " + kind +
					" leaves Git. Or protect it in one commit, remove it in a later one, and delete it by hand when they are done:",
			},
			Snippet: "metadata:\n  annotations:\n    argocd.argoproj.io/compare-options: IgnoreExtraneous\n    " +
				"argocd.argoproj.io/sync-options: Prune=false\n", SnippetStep: 2,
			SideEffects: []string{"With Prune=false, the " + kind +
				" stays in the cluster after it leaves Git, and Argo CD no longer reports that."},
		}
	}
}
