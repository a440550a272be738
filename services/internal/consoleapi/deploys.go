package consoleapi

import (
	consolev1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/console/v1"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
)

func encodeDeployFilter(f query.DeployFilter) *consolev1.DeployFilter {
	return &consolev1.DeployFilter{
		Partition: f.Partition, Project: f.Project, Application: f.Application, Outcome: f.Outcome,
		Since: EncodeTime(f.Since), Until: EncodeTime(f.Until),
	}
}

// DecodeDeployFilter returns the filter of a request.
func DecodeDeployFilter(f *consolev1.DeployFilter) query.DeployFilter {
	return query.DeployFilter{
		Partition: f.GetPartition(), Project: f.GetProject(), Application: f.GetApplication(), Outcome: f.GetOutcome(),
		Since: DecodeTime(f.GetSince()), Until: DecodeTime(f.GetUntil()),
	}
}

// DeployOutcomes are the values that a filter's outcome may have.
var DeployOutcomes = []string{"healthy", "failed", "overtaken", "in-progress"}

// EncodeReport returns the answer to GetReport.
func EncodeReport(r *query.ReportPage) *consolev1.GetReportResponse {
	return &consolev1.GetReportResponse{
		Since: EncodeTime(r.Since), Until: EncodeTime(r.Until), Total: encodeFigures(r.Total), NextPageToken: r.Next,
		Rows: Each(r.Rows, func(row query.ReportRow) *consolev1.ReportRow {
			return &consolev1.ReportRow{
				Project: row.Project, Application: row.Application, Namespace: row.Namespace,
				Cluster: row.Cluster, Partition: row.Partition, Figures: encodeFigures(row.Figures),
			}
		}),
	}
}

// decodeReport takes the first page, and the rows of all.
func decodeReport(r *consolev1.GetReportResponse, rows []*consolev1.ReportRow) *query.Report {
	return &query.Report{
		Since: DecodeTime(r.GetSince()), Until: DecodeTime(r.GetUntil()), Total: decodeFigures(r.GetTotal()),
		Rows: Each(rows, func(row *consolev1.ReportRow) query.ReportRow {
			group := query.ReportGroup{
				Project: row.GetProject(), Application: row.GetApplication(), Namespace: row.GetNamespace(),
				Cluster: row.GetCluster(), Partition: row.GetPartition(),
			}
			return query.ReportRow{ReportGroup: group, Figures: decodeFigures(row.GetFigures())}
		}),
	}
}

func encodeFigures(f query.Figures) *consolev1.Figures {
	return &consolev1.Figures{
		Deploys: int32(f.Deploys), Healthy: int32(f.Healthy), Failed: int32(f.Failed), Overtaken: int32(f.Overtaken),
		InProgress: int32(f.InProgress), Recovered: int32(f.Recovered), Unrecovered: int32(f.Unrecovered),
		PerDay: f.PerDay, FailureRate: f.FailureRate,
		MedianDurationSeconds: f.MedianDurationSeconds, MedianRecoverySeconds: f.MedianRecoverySeconds,
	}
}

func decodeFigures(f *consolev1.Figures) query.Figures {
	if f == nil {
		return query.Figures{}
	}
	return query.Figures{
		Deploys: int(f.Deploys), Healthy: int(f.Healthy), Failed: int(f.Failed), Overtaken: int(f.Overtaken),
		InProgress: int(f.InProgress), Recovered: int(f.Recovered), Unrecovered: int(f.Unrecovered),
		PerDay: f.PerDay, FailureRate: f.FailureRate,
		MedianDurationSeconds: f.MedianDurationSeconds, MedianRecoverySeconds: f.MedianRecoverySeconds,
	}
}
