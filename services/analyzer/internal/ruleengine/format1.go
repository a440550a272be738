package ruleengine

import (
	"encoding/json"

	"github.com/syncsleuth/syncsleuth/services/analyzer/internal/state"
)

// readFormat1 migrates the records of format 1, in which each holds one entity or one rule state, and mostly lacks its
// subject. The summary is in the header there, and holds the ApplicationSets and the restarts of workloads too.
func readFormat1(decoder *json.Decoder, head *summary) (map[state.Subject]*record, error) {
	records := map[state.Subject]*record{}
	of := func(subject state.Subject) *record {
		if records[subject] == nil {
			records[subject] = &record{}
		}
		return records[subject]
	}
	for subject := range head.State.Subjects {
		of(subject).Entities = head.State.Entities(subject)
	}
	for {
		var r struct {
			record
			RuleState *ruleState `json:"Slot"`
		}
		switch err := decoder.Decode(&r); {
		case err != nil || r.End:
			return records, err
		case r.Application != nil:
			of(r.Application.Subject).Application = r.Application
		case r.Run != nil:
			of(r.Subject).Run = r.Run
		case r.History != nil:
			of(state.HistoryOf(r.History.Ref)).History = r.History
		case r.Workload != nil:
			of(state.WorkloadOf(r.Workload.Ref())).Workload = r.Workload
		case r.Finding != nil:
			of(r.Finding.subject()).Finding = r.Finding
		case r.Deploys != nil:
			of(r.Deploys.Subject).Deploys = r.Deploys
		case r.RuleState != nil:
			held := of(r.RuleState.Subject)
			held.RuleStates = append(held.RuleStates, r.RuleState)
		}
	}
}
