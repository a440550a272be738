package argocd

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/redact"
)

// These keep an event below the 1 MiB that NATS takes by default.
const (
	maxSelected     = 500
	maxImages       = 100
	maxResultsBytes = 400 << 10
	// resultOverhead is what the names of a result's fields take in JSON.
	resultOverhead = 120
)

const dryRunSuffix = " (dry run)"

func (run *runningSync) addResults(fact *v1.Sync, results []result) {
	selected := make(map[objectName]bool, len(run.request.Sync.Resources))
	for _, name := range run.request.Sync.Resources {
		selected[name] = true
	}
	var images []string
	for _, r := range results {
		outcome, dry := strings.CutSuffix(r.Message, dryRunSuffix)
		// One is enough: a skipped prune reads the same in a dry run and a real one.
		fact.DryRun = fact.GetDryRun() || dry
		if r.Status == "Synced" {
			images = append(images, r.Images...)
		}
		anywhere := objectName{Group: r.Group, Kind: r.Kind, Name: r.Name}
		expected := run.drifted[r.objectName] || selected[r.objectName] || selected[anywhere]
		if strings.HasSuffix(outcome, " unchanged") && r.HookType == "" && !expected {
			continue
		}
		entry := &v1.ResourceResult{
			Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name,
			Status: r.Status, Message: Withheld, HookType: r.HookType, HookPhase: r.HookPhase, DryRun: dry,
		}
		if !Confidential(r.Group, r.Kind, r.Message) {
			entry.Message = redact.Short(r.Message, maxResultMessage)
		}
		fact.Results = append(fact.Results, entry)
	}
	// Only Argo CD 3 lists what it applied. The summary has what runs now, which a rollout has yet to change.
	if len(images) > 0 {
		slices.Sort(images)
		fact.Images = slices.Compact(images)
	}
	fact.Images = fact.GetImages()[:min(len(fact.GetImages()), maxImages)]

	if fitting(fact.GetResults()) < len(fact.GetResults()) {
		ranked := importantFirst(fact.GetResults(), func(r *v1.ResourceResult) bool {
			return r.GetStatus() != "Synced" || r.GetHookType() != ""
		})
		fact.Results, fact.Truncated = ranked[:fitting(ranked)], true
	}
}

// fitting counts the results that fit in one event.
func fitting(results []*v1.ResourceResult) int {
	size := 0
	for i, r := range results {
		if size += proto.Size(r) + resultOverhead; size > maxResultsBytes {
			return i
		}
	}
	return len(results)
}
