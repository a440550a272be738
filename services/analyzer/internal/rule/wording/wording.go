// Package wording has the phrases and the lines of evidence that findings share, so that all rules name things alike.
package wording

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
	"github.com/syncsleuth/syncsleuth/services/internal/revision"
)

// Named is anything with a namespace, which may be empty, and a name.
type Named interface {
	GetNamespace() string
	GetName() string
}

// Path returns "namespace/name".
func Path(n Named) string {
	if n.GetNamespace() == "" {
		return n.GetName()
	}
	return n.GetNamespace() + "/" + n.GetName()
}

// Object returns "Job tests/smoke".
func Object(r state.Resource) string { return r.GetKind() + " " + Path(r) }

// Duration returns "40 s", "12 min" or "3 h".
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return "less than 1 s"
	case d < 2*time.Minute && d != time.Minute:
		return fmt.Sprintf("%d s", d.Round(time.Second)/time.Second)
	case d < 2*time.Hour && d != time.Hour:
		return fmt.Sprintf("%d min", d.Round(time.Minute)/time.Minute)
	default:
		return fmt.Sprintf("%d h", d.Round(time.Hour)/time.Hour)
	}
}

// List returns "a, b and c", or "none".
func List(items []string) string {
	switch last := len(items) - 1; last {
	case -1:
		return "none"
	case 0:
		return items[0]
	default:
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
}

// Count returns "1 object" or "3 objects".
func Count(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(count) + " " + noun + "s"
}

// ShortList is List for a list that may be long: "a, b, c and 9 more".
func ShortList(items []string) string {
	const shown = 3
	if len(items) <= shown+1 {
		return List(items)
	}
	return List(append(items[:shown:shown], strconv.Itoa(len(items)-shown)+" more"))
}

// Objects returns "Job tests/smoke and ConfigMap tests/settings", shortened as by ShortList.
func Objects(refs []*v1.ObjectRef) string {
	names := make([]string, len(refs))
	for i, ref := range refs {
		names[i] = Object(ref)
	}
	return ShortList(names)
}

// Revisions returns "4f2a91c", with commits abbreviated as Git does and chart versions in full.
func Revisions(revisions []string) string { return List(revision.Short(revisions)) }

// Sync returns "a self-heal at 4f2a91c" or "a manual sync by kim at 4f2a91c".
func Sync(sync *state.Sync) string {
	text := "a sync"
	switch sync.GetInitiator() {
	case v1.Initiator_INITIATOR_AUTOMATIC:
		text = "an automatic sync"
	case v1.Initiator_INITIATOR_SELF_HEAL:
		text = "a self-heal"
	case v1.Initiator_INITIATOR_ROLLING:
		text = "a rolling sync"
	case v1.Initiator_INITIATOR_MANUAL:
		text = "a manual sync"
		if sync.GetUsername() != "" {
			text += " by " + sync.GetUsername()
		}
	case v1.Initiator_INITIATOR_UNSPECIFIED:
	}
	if len(sync.GetRevisions()) > 0 {
		text += " at " + Revisions(sync.GetRevisions())
	}
	return text
}

// Actor names who made an audited request.
func Actor(audit *state.Audit) string {
	if audit.GetImpersonated() != "" {
		return audit.GetUsername() + " (as " + audit.GetImpersonated() + ")"
	}
	return audit.GetUsername()
}

// AppPath returns an Application's "namespace/name".
func AppPath(app *state.Application) string { return Path(app.Observed.GetObject().GetRef()) }
