package argocddegraded

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/syncsleuth/syncsleuth/services/analyzer/rule"
	"github.com/syncsleuth/syncsleuth/services/analyzer/rules/internal/outage"
	"github.com/syncsleuth/syncsleuth/services/analyzer/world"
)

const (
	kindOutage world.Kind = "outage"
	// batch is the least time between two updates. An outage has thousands of victims, which come and go one by one.
	batch = 15 * time.Second
)

// victims is remembered of an outage, which makes one claim for them all.
type victims struct {
	Outage   outage.Outage
	Subjects map[world.Subject]bool
	// Most is the most that there have been at once.
	Most int
	// Changed says that one came or went since the last check, and Awake that another check is due anyway.
	Changed, Awake bool `json:",omitempty"`
}

// tell has an outage look again at the subject that is being checked.
func tell(c *rule.Context, down outage.Outage) {
	subject := kindOutage.Subject(c.Subject.Cluster(), string(down.Kind), down.Name)
	v := rule.Remember[victims](c, subject)
	if v.Subjects == nil {
		v.Outage, v.Subjects = down, map[world.Subject]bool{}
	}
	if v.Subjects[c.Subject], v.Changed = true, true; !v.Awake {
		c.Recheck(subject)
	}
}

func checkOutage(c *rule.Context) {
	v := rule.Recall[victims](c, c.Subject)
	if v == nil {
		return
	}
	maps.DeleteFunc(v.Subjects, func(subject world.Subject, _ bool) bool {
		known := rule.Recall[cutOff](c, subject)
		return known == nil || known.Outage != v.Outage || known.Limit == 0
	})
	if len(v.Subjects) == 0 {
		c.Forget()
		return
	}
	// The end of a first list touches the cluster, and a scan has no later time at which to wake.
	c.Follow(world.KindCluster.Subject(c.Subject.Cluster()))
	c.WakeAt(c.Now().Add(world.Retention))
	if v.Awake, v.Changed = v.Changed, false; v.Awake {
		c.WakeAt(c.Now().Add(batch))
	}
	v.Most = max(v.Most, len(v.Subjects))
	c.Claim(v.claim(c))
}

func (v *victims) claim(c *rule.Context) rule.Claim {
	subjects := slices.Sorted(maps.Keys(v.Subjects))
	// The words are those of the first victim that is still cut off.
	lead := slices.MinFunc(subjects, func(a, b world.Subject) int {
		x, y := rule.Recall[cutOff](c, a), rule.Recall[cutOff](c, b)
		if x.GaveUp != y.GaveUp && x.GaveUp {
			return 1
		} else if x.GaveUp != y.GaveUp {
			return -1
		}
		return cmp.Or(x.Since.Compare(y.Since), cmp.Compare(a, b))
	})
	var claim rule.Claim
	known, others := rule.Recall[cutOff](c, lead), len(subjects)-1
	if app := c.World.Applications[lead]; app == nil {
		ref := c.World.ApplicationSets[lead].State.GetObject().GetRef()
		claim = known.claim(rule.Object(ref), ref.GetNamespace(), others)
	} else if claim = known.claim("Application "+rule.AppPath(app), c.World.InstanceNamespace(app), others); known.GaveUp {
		gaveUp(&claim, app, known, others)
	}
	claim.Count = v.Most
	for _, subject := range subjects {
		if app := c.World.Applications[subject]; app != nil {
			claim.Applications = append(claim.Applications, c.World.Ref(app))
			claim.Absorbs = append(claim.Absorbs, rule.Symptoms(subject, "sync-failed", "sync-stuck")...)
		} else {
			claim.Affected = append(claim.Affected, c.World.ApplicationSets[subject].State.GetObject().GetRef())
		}
	}
	return claim
}
