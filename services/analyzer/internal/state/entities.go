package state

import (
	"iter"
	"maps"
)

// Entities is what the state holds under one subject, of the kinds whose number grows with the fleet. At most one field
// is set. A checkpoint saves these a few at a time, and the rest of the state at once.
type Entities struct {
	Application      *Application       `json:"Application,omitempty"`
	ApplicationSet   *ApplicationSet    `json:"ApplicationSet,omitempty"`
	Run              *Run               `json:"Run,omitempty"`
	History          *ObjectHistory     `json:"Place,omitempty"`
	Workload         *Workload          `json:"Workload,omitempty"`
	WorkloadRestarts []*WorkloadRestart `json:"Rollouts,omitempty"`
}

// IsEmpty reports whether no field is set.
func (e Entities) IsEmpty() bool {
	return e.Application == nil && e.ApplicationSet == nil && e.Run == nil && e.History == nil && e.Workload == nil &&
		len(e.WorkloadRestarts) == 0
}

// Subjects yields each subject that has Entities, in no order.
func (s *State) Subjects(yield func(Subject) bool) {
	for _, subjects := range []iter.Seq[Subject]{
		maps.Keys(s.Applications), maps.Keys(s.ApplicationSets), maps.Keys(s.Runs), maps.Keys(s.Histories),
		maps.Keys(s.Workloads), maps.Keys(s.WorkloadRestarts),
	} {
		for subject := range subjects {
			if !yield(subject) {
				return
			}
		}
	}
}

// Entities returns those of a subject.
func (s *State) Entities(subject Subject) (e Entities) {
	switch subject.Kind() {
	case KindApplication:
		e.Application = s.Applications[subject]
	case KindApplicationSet:
		e.ApplicationSet = s.ApplicationSets[subject]
	case KindRun:
		e.Run = s.Runs[subject]
	case KindObjectHistory:
		e.History = s.Histories[subject]
	case KindWorkload:
		e.Workload = s.Workloads[subject]
	case KindWorkloadRestarts:
		e.WorkloadRestarts = s.WorkloadRestarts[subject]
	}
	return e
}

// SetEntities stores those of a checkpoint. Call Reindex afterwards.
func (s *State) SetEntities(subject Subject, e Entities) {
	switch {
	case e.Application != nil:
		s.Applications[subject] = e.Application
	case e.ApplicationSet != nil:
		s.ApplicationSets[subject] = e.ApplicationSet
	case e.Run != nil:
		s.Runs[subject] = e.Run
	case e.History != nil:
		s.Histories[subject] = e.History
	case e.Workload != nil:
		s.Workloads[subject] = e.Workload
	case len(e.WorkloadRestarts) > 0:
		s.WorkloadRestarts[subject] = e.WorkloadRestarts
	}
}

// UseEntitiesOf replaces all of the state's Entities with another's.
func (s *State) UseEntitiesOf(other *State) {
	s.Applications, s.ApplicationSets, s.Runs = other.Applications, other.ApplicationSets, other.Runs
	s.Histories, s.Workloads, s.WorkloadRestarts = other.Histories, other.Workloads, other.WorkloadRestarts
}
