package state

import (
	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/retention"
)

// Diff is how one object differs from its manifest, according to Argo CD.
type Diff struct {
	Object *v1.ObjectRef   `json:"Object"`
	Fields []*v1.FieldDiff `json:"Fields"`
	// Earlier is what Fields held before it last changed.
	Earlier []*v1.FieldDiff `json:"Earlier,omitempty"`
	// First and Last are the first and the last event that showed these Fields.
	First EventRef `json:"First"`
	Last  EventRef `json:"Last"`
}

func (s *State) applyDiff(cluster string, observed *v1.Diff, source EventRef) {
	appRef := observed.GetApplication()
	app := s.Applications[KindApplication.Subject(cluster, appRef.GetNamespace(), appRef.GetName())]
	if app == nil || len(observed.GetFields()) == 0 {
		return
	}
	ref := app.Locate(observed.GetObject())
	diff := app.Diffs[HistoryOf(ref)]
	if diff == nil {
		if len(app.Diffs) >= retention.MaxDiffsPerApplication {
			return
		}
		if app.Diffs == nil {
			app.Diffs = map[Subject]*Diff{}
		}
		diff = &Diff{Object: ref}
		app.Diffs[HistoryOf(ref)] = diff
	}
	diff.Last = source
	s.markAmended(app.Subject)
	if !equalLists(diff.Fields, observed.GetFields()) {
		diff.Earlier = diff.Fields
		diff.Fields = observed.GetFields()
		diff.First = source
		s.markChanged(app.Subject)
	}
}
