package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
)

// sync is one operation. Its end is zero while it runs.
type sync struct {
	state      *v1.Sync
	start, end time.Time
	// pruned says when each prune was first reported. A retry erases them from the state.
	pruned map[objectKey]time.Time
}

func (t *Timeline) addSync(e event.Event, data *v1.Sync) {
	app := data.GetApplication()
	l := t.lane(applicationLane, cmp.Or(app.GetCluster(), e.Cluster), app.GetNamespace(), app.GetName())
	s := l.syncs[data.GetId()]
	if s == nil {
		s = &sync{pruned: map[objectKey]time.Time{}}
		l.syncs[data.GetId()] = s
	}
	s.start, s.end = sharpen(s.start, data.GetStartedAt(), e.Time), sharpen(s.end, data.GetFinishedAt(), e.Time)
	for _, r := range data.GetResults() {
		if key := (objectKey{r.GetKind(), r.GetNamespace(), r.GetName()}); r.GetStatus() == "Pruned" && !r.GetDryRun() {
			s.pruned[key] = earliest(s.pruned[key], e.Time)
		}
	}
	if data.GetResourceVersion() >= s.state.GetResourceVersion() {
		s.state = proto.CloneOf(data)
		s.state.Results = nil
	}
}

// name is "self-heal at 4f2a91c", or the like.
func (s *sync) name() string {
	name := map[v1.Initiator]string{
		v1.Initiator_INITIATOR_AUTOMATIC: "automatic sync", v1.Initiator_INITIATOR_SELF_HEAL: "self-heal",
		v1.Initiator_INITIATOR_MANUAL: "manual sync", v1.Initiator_INITIATOR_ROLLING: "rolling sync",
	}[s.state.GetInitiator()]
	if name = cmp.Or(name, "sync"); s.state.GetDryRun() {
		name = "dry run"
	}
	if s.state.GetInitiator() == v1.Initiator_INITIATOR_MANUAL && s.state.GetUsername() != "" {
		name += " by " + s.state.GetUsername()
	}
	if revisions := s.state.GetRevisions(); len(revisions) > 0 && revisions[0] != "" {
		const commitLength, shortLength = 40, 7
		if len(revisions[0]) == commitLength {
			return name + " at " + revisions[0][:shortLength]
		}
		return name + " at " + revisions[0]
	}
	return name
}

func (s *sync) failed() bool { return s.state.GetPhase() == "Failed" || s.state.GetPhase() == "Error" }

func (t *Timeline) syncSpan(s *sync) span {
	sp := span{start: s.start, end: s.end, class: "sync", label: s.name()}
	sp.moments = []moment{{at: s.start, text: s.name() + " began"}}
	for key, reported := range s.pruned {
		at := earliest(reported, s.end)
		for _, deleted := range t.deletions[key] {
			if !deleted.Before(s.start.Truncate(time.Second)) {
				at = earliest(at, deleted)
			}
		}
		sp.moments = append(sp.moments, moment{latest(at, s.start), "prune", "pruned " + key.String()})
	}
	if len(s.pruned) > 0 {
		slices.SortFunc(sp.moments[1:], compareMoments)
		sp.label += fmt.Sprintf(", pruned %d", len(s.pruned))
	}
	if s.end.IsZero() {
		return sp
	}
	outcome := fmt.Sprintf("%s %s after %s", s.name(), strings.Replace(strings.ToLower(s.state.GetPhase()), "error", "failed", 1), duration(s.end.Sub(s.start)))
	if n := s.state.GetRetryCount(); n > 0 {
		outcome += " and " + termtext.Count(int(n)+1, "attempt")
	}
	if s.failed() {
		sp.class, outcome = "failed", outcome+": "+s.state.GetMessage()
	}
	sp.moments = append(sp.moments, moment{at: s.end, text: outcome})
	return sp
}

func (k objectKey) String() string {
	if k.namespace == "" {
		return k.kind + " " + k.name
	}
	return k.kind + " " + k.namespace + "/" + k.name
}
