package engines

import (
	"slices"
	"strconv"
	"sync"
	"time"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/watcher/engines/engine"
	"github.com/syncsleuth/syncsleuth/services/watcher/observe"
)

// maxHints bounds what one run's log can add to the activity, since test code can print hints at will.
const maxHints = 2000

// Log is a container whose log can be followed.
type Log struct {
	RunID, Engine string
	Object        *v1.ObjectRef
	Pod, PodUID   string
	Container     string
	Restarts      int
	// Started is when the container started, and Ended is zero while it runs.
	Started, Ended time.Time
	// Step is the ref of the step that the first line belongs to.
	Step string
	// Split takes each line, in order, and says what it is. A line marked as control goes back in as observe.Log.
	Split func(line string) engine.Line
	// Journal is shared by the run's containers.
	Journal *Journal
}

// LogStep returns how a chunk of log names a step: the initialization goes without a ref.
func LogStep(ref string) string {
	if ref == engine.InitRef {
		return ""
	}
	return ref
}

func (t *Translator) offerLogs(r *tracked) {
	root := r.root()
	if t.Follow == nil || root.last == nil {
		return
	}
	for _, m := range r.members {
		for _, c := range m.Containers {
			if restarts, offered := m.offered[c.Name]; c.Started.IsZero() || offered && restarts == c.Restarts {
				continue
			}
			if m.offered == nil {
				m.offered = map[string]int{}
			}
			if m.offered[c.Name] = c.Restarts; root.journal == nil {
				root.journal = &Journal{}
			}
			log := Log{
				RunID: root.last.GetId(), Engine: root.engine, Object: root.object.GetRef(), Journal: root.journal,
				Pod: m.Name, PodUID: m.UID, Container: c.Name, Restarts: c.Restarts, Started: c.Started,
				Step:  r.reader.StepOf(&m.Pod, c.Name),
				Split: func(line string) engine.Line { return engine.Line{Text: line} },
			}
			if c.Exit != nil {
				log.Ended = c.Exit.Finished
			}
			if reader, ok := r.reader.(engine.LogReader); ok {
				log.Split = reader.Split(c.Name)
			}
			t.Follow(log)
		}
	}
}

func (t *Translator) readLog(in *observe.Input) {
	m := t.pods[podKey{in.Line.Namespace, in.Line.Pod}]
	if m == nil || m.run.final || m.run.hints >= maxHints {
		return
	}
	r := m.run
	if reader, ok := r.reader.(engine.LogReader); ok && reader.ReadLog(in.Time, in.Line.Container, in.Line.Line) {
		r.hints++
		t.refresh(r, trigger{key: strconv.Itoa(r.hints)})
	}
}

// Journal is what the followers of a run's logs know together. It is safe for concurrent use.
type Journal struct {
	mu     sync.Mutex
	spent  int64
	noted  []string
	latest []string
}

// Spend counts bytes that are about to be relayed, and returns the run's total so far.
func (j *Journal) Spend(bytes int) int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.spent += int64(bytes)
	return j.spent
}

// Note adds a sentence to the run's notes, and reports whether it is new.
func (j *Journal) Note(text string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if slices.Contains(j.noted, text) {
		return false
	}
	j.noted = append(j.noted, text)
	return true
}

// Keep adds a line to the last ones, of which there are at most limit. They are redacted on their way out.
func (j *Journal) Keep(line string, limit int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.latest = append(j.latest[max(0, len(j.latest)+1-limit):], line)
}

func (j *Journal) notes() []string {
	if j == nil {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.noted)
}

func (j *Journal) tail() (lines []string) {
	if j == nil {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, line := range j.latest {
		lines = append(lines, engine.Message(line))
	}
	return lines
}
