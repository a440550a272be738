//go:build bench

package bench

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/watcher"
)

// change is one watch event.
type change struct {
	resource string
	kind     watcher.InputType
	raw      []byte
	// provesKillBy is set on the last change that is needed to prove a kill. It names the Application.
	provesKillBy string
	// cluster is empty for the hub.
	cluster string
}

func (c change) clusterName() string { return cmp.Or(c.cluster, hubName) }

// sequence holds the remaining changes of one activity, such as a deploy or a test run.
type sequence []func() change

// fleet generates the changes of a simulated cluster. The same fleetSpec gives the same changes.
type fleet struct {
	fleetSpec
	random       *rand.Rand
	now          time.Time
	version, ids int
	apps         []*application
	// turn is the index of the Application that the next sequence uses.
	turn int
	// live holds the running Jobs, and previews the Applications of open pull requests, each with the oldest first.
	live      []*job
	previews  []*application
	sequences []sequence
}

type fleetSpec struct {
	applications, runs int
	// overlap is how many sequences are in progress at once.
	overlap int
	// kills is the share of sequences in which Argo CD prunes a running Job.
	kills float64
	// spokes is the number of clusters that the Applications deploy to. With none, they deploy to the hub.
	spokes int
}

func realisticFleet() fleetSpec {
	return fleetSpec{applications: scaled(10_000), runs: scaled(2000), overlap: 20, kills: 0.002}
}

func newFleet(s fleetSpec, start time.Time) *fleet {
	f := &fleet{fleetSpec: s, random: rand.New(rand.NewPCG(1, 2)), now: start.Add(-time.Hour), version: 2}
	for i := range s.applications {
		f.apps = append(f.apps, f.newApplication(fmt.Sprintf("service-%05d", i), i))
	}
	f.now = start
	for range s.runs {
		j := f.newJob()
		j.started = start
		f.live = append(f.live, j)
	}
	f.sequences = make([]sequence, s.overlap)
	return f
}

const applicationsPerTeam = 20

func spokeName(n int) string { return fmt.Sprintf("spoke-%02d", n) }

func (f *fleet) spokeNames() (names []string) {
	for n := range f.spokes {
		names = append(names, spokeName(n))
	}
	return names
}

func (f *fleet) newApplication(name string, n int) *application {
	f.ids++
	destination := ""
	if f.spokes > 0 {
		destination = spokeName(n / applicationsPerTeam % f.spokes)
	}
	return &application{
		cluster:   destination,
		name:      name,
		namespace: fmt.Sprintf("team-%03d", n/applicationsPerTeam),
		id:        f.ids,
		created:   f.now,
		sync:      "Synced",
		health:    "Healthy",
		phase:     "Succeeded",
		started:   f.now,
		finished:  f.now,
	}
}

func (f *fleet) newJob() *job {
	f.ids += 2
	beside := f.apps[f.random.IntN(len(f.apps))]
	return &job{
		id:        f.ids - 1,
		cluster:   beside.cluster,
		namespace: beside.namespace,
		test:      fmt.Sprint("smoke-", f.random.IntN(3)),
		created:   f.now,
	}
}

func (f *fleet) application(kind watcher.InputType, a *application) change {
	f.version++
	return change{resource: "applications", kind: kind, raw: a.json(f.version, f.now)}
}

func (f *fleet) job(kind watcher.InputType, j *job, ended bool) change {
	f.version++
	return change{resource: "jobs", kind: kind, raw: j.json(f.version, ended), cluster: j.cluster}
}

func (f *fleet) pod(kind watcher.InputType, j *job) change {
	f.version++
	return change{resource: "pods", kind: kind, raw: j.podJSON(f.version), cluster: j.cluster}
}

// list yields the objects that exist at the start.
func (f *fleet) list(yield func(change) bool) {
	more := yield(change{resource: "configmaps", kind: watcher.Added, raw: []byte(settingsJSON)}) &&
		yield(change{resource: "statefulsets", kind: watcher.Added, raw: []byte(controllerJSON)})
	for _, a := range f.apps {
		more = more && yield(f.application(watcher.Added, a))
	}
	for _, j := range f.live {
		more = more && yield(f.job(watcher.Added, j, false)) && yield(f.pod(watcher.Added, j))
	}
}

// next returns the change that happens at that time. The sequences take turns.
func (f *fleet) next(now time.Time) change {
	f.now = now
	s := f.sequences[0]
	if len(s) == 0 {
		s = f.newSequence()
	}
	f.sequences = append(f.sequences[1:], s[1:])
	return s[0]()
}

func (f *fleet) newSequence() sequence {
	switch dice := f.random.Float64(); {
	case dice < f.kills:
		return f.kill(f.nextIdleApplication())
	case dice < 0.4:
		return f.test()
	case dice < 0.75:
		return f.deploy(f.nextIdleApplication())
	case dice < 0.77:
		return f.preview()
	default:
		return f.compare()
	}
}

// compare is a periodic comparison, which changes only reconciledAt.
func (f *fleet) compare() sequence {
	a := f.nextIdleApplication()
	return sequence{f.edit(a, func() { a.busy = false })}
}

func (f *fleet) nextIdleApplication() *application {
	for f.apps[f.turn].busy {
		f.turn = (f.turn + 1) % len(f.apps)
	}
	a := f.apps[f.turn]
	a.busy, f.turn = true, (f.turn+1)%len(f.apps)
	return a
}

func (f *fleet) edit(a *application, edit func()) func() change {
	return func() change { edit(); return f.application(watcher.Modified, a) }
}

func (f *fleet) deploy(a *application) sequence {
	return sequence{
		f.edit(a, func() { a.sync = "OutOfSync" }),
		f.edit(a, func() { a.revision, a.phase, a.started, a.healed = a.revision+1, "Running", f.now, "" }),
		f.edit(a, func() { a.phase, a.finished = "Succeeded", f.now }),
		f.edit(a, func() { a.sync, a.health = "Synced", "Progressing" }),
		f.edit(a, func() { a.health, a.busy = "Healthy", false }),
	}
}

func (f *fleet) start(j *job) sequence {
	return sequence{
		func() change { return f.job(watcher.Added, j, false) },
		func() change { return f.pod(watcher.Added, j) },
		func() change { j.started = f.now; return f.pod(watcher.Modified, j) },
	}
}

// test starts a run and ends the oldest, one in fifty with a failure.
func (f *fleet) test() sequence {
	fresh, old := f.newJob(), f.live[0]
	f.live = f.live[1:]
	fails := f.random.IntN(50) == 0
	if fails {
		old.exit = 1
	}
	return append(f.start(fresh),
		func() change {
			old.stopped, f.live = f.now, append(f.live, fresh)
			return f.pod(watcher.Modified, old)
		},
		func() change { return f.job(watcher.Modified, old, true) },
		func() change { return f.job(watcher.Deleted, old, true) },
		func() change { return f.pod(watcher.Deleted, old) },
	)
}

// kill simulates Argo CD pruning a Job that inherited an Application's label. The sync's result comes last.
func (f *fleet) kill(a *application) sequence {
	j := f.newJob()
	j.cluster, j.namespace, j.test, j.tracked = a.cluster, a.namespace, a.name+"-smoke", a.name
	return append(f.start(j),
		f.edit(a, func() { a.sync, a.extraneous = "OutOfSync", j.name() }),
		f.edit(a, func() { a.phase, a.started, a.healed = "Running", f.now, j.name() }),
		func() change { j.deleted = f.now; return f.job(watcher.Modified, j, false) },
		func() change { return f.pod(watcher.Modified, j) },
		func() change { j.stopped, j.exit = f.now, 143; return f.pod(watcher.Modified, j) },
		func() change { return f.pod(watcher.Deleted, j) },
		func() change { return f.job(watcher.Deleted, j, false) },
		func() change {
			c := f.edit(a, func() { a.phase, a.finished = "Succeeded", f.now })()
			c.provesKillBy = a.name
			return c
		},
		f.edit(a, func() { a.sync, a.extraneous, a.busy = "Synced", "", false }),
	)
}

// preview opens a pull request's Application under a name that is never used again, and closes the oldest.
func (f *fleet) preview() sequence {
	const open = 20
	a := f.newApplication(fmt.Sprint("preview-", f.ids), 0)
	s := sequence{func() change { f.previews = append(f.previews, a); return f.application(watcher.Added, a) }}
	if len(f.previews) >= open {
		closed := f.previews[0]
		f.previews = f.previews[1:]
		s = append(s, func() change { return f.application(watcher.Deleted, closed) })
	}
	return s
}

// source returns the fleet as a watcher's source: the first list, then that many changes, one each interval, with
// heartbeats. Before each change it calls check with the number of changes so far.
func (f *fleet) source(changes int, interval time.Duration, check func(done int)) watcher.Source {
	const heartbeat = 5 * time.Second
	return func(_ context.Context, yield func(*watcher.Input) error) error {
		deliver := func(c change, listed bool) error {
			in, err := watcher.NewObject(f.now, c.kind, c.raw)
			if err != nil {
				return err
			}
			in.Listed = listed
			return yield(in)
		}
		for c := range f.list {
			if err := deliver(c, true); err != nil {
				return err
			}
		}
		var beat time.Time
		for done := range changes {
			check(done)
			if f.now.Sub(beat) >= heartbeat {
				beat = f.now
				in := &watcher.Input{Time: f.now, Type: watcher.Bookmark, Marker: &v1.Heartbeat{Synced: true}}
				if err := yield(in); err != nil {
					return err
				}
			}
			if err := deliver(f.next(f.now.Add(interval)), false); err != nil {
				return err
			}
		}
		check(changes)
		return nil
	}
}
