package mcptools

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
)

const scanHelp = "Look at the user's cluster once, now, and report what is wrong or at risk, with proof and fixes. " +
	"It needs nothing installed and knows no history, so use it where the other tools cannot reach syncsleuth's " +
	"services. It can take a minute."

// ScanInput narrows the report of a scan. It cannot name a file or a cluster: whoever starts the server does that.
type ScanInput struct {
	Project     string `json:"project,omitempty" jsonschema:"report only on this Argo CD project; may hold * and ?"`
	Application string `json:"application,omitempty" jsonschema:"report only on this [NAMESPACE/]NAME; may hold * and ?"`
}

// ScanFunc scans the cluster.
type ScanFunc func(context.Context, ScanInput) (Scan, error)

// Scan is what a scan found.
type Scan struct {
	// Findings begins with the most severe.
	Findings     []*v1.Finding
	Applications int
	// Warnings says what could not be read, and which Applications are unwell without a finding.
	Warnings []string
}

type scanOutput struct {
	Notice       string    `json:"notice"`
	Applications int       `json:"applications" jsonschema:"how many were scanned"`
	Warnings     []string  `json:"warnings,omitempty" jsonschema:"what was not read, or is unwell without a finding"`
	Findings     []finding `json:"findings"`
	More         bool      `json:"more,omitempty" jsonschema:"there are more findings; narrow the scan to see them"`
}

// scanTool runs one scan at a time, since each lists a whole cluster.
func scanTool(scan ScanFunc) func(context.Context, ScanInput) (scanOutput, error) {
	turn := semaphore.NewWeighted(1)
	return func(ctx context.Context, in ScanInput) (scanOutput, error) {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
		defer cancel()
		if err := turn.Acquire(ctx, 1); err != nil {
			return scanOutput{}, err
		}
		defer turn.Release(1)
		found, err := scan(ctx, in)
		out := scanOutput{Notice: dataNotice, Applications: found.Applications, Warnings: texts(found.Warnings)}
		out.Findings, out.More = fit(found.Findings, maxLimit, describeFinding)
		return out, err
	}
}
