package query

import (
	"context"
	"errors"
	"time"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/internal/silence"
)

// Reader answers queries for one Access. What that hides gives the same NotFoundError, or the same list, as what does
// not exist. While the index catches up, or is cut off from NATS, the answers come from what it has, and Status says
// so. The results must not be changed.
type Reader interface {
	// Findings lists the open findings, worst first, and then the resolved ones, latest first.
	Findings(ctx context.Context, filter FindingFilter, page PageRequest) (Page[Finding], error)
	// Counts counts the open findings. It goes by the filter's project, Application, cluster, rule and severity only.
	Counts(ctx context.Context, filter FindingFilter) (Counts, error)
	// SharedFindings returns, in no order, the open findings of several projects that meet a matcher of projects,
	// clusters, rules and severities. They have only what such a matcher looks at.
	SharedFindings(ctx context.Context, m config.Match) ([]Finding, error)
	// Finding takes an id, or its first four characters or more.
	Finding(ctx context.Context, id string) (*FindingDetail, error)

	// Explain is the function Explain. "finding/ID" and "run/ID" give the timelines of those pages.
	Explain(ctx context.Context, query string, since time.Time) (*History, error)
	// Applications lists the Applications that exist, by name.
	Applications(ctx context.Context, filter ApplicationFilter, page PageRequest) (Page[Application], error)
	// Application returns one Application's state, and its history since a time.
	Application(ctx context.Context, app ApplicationKey, since time.Time) (*ApplicationDetail, error)
	// Deploys lists the last event of each deploy, in the order of the function Deploys.
	Deploys(ctx context.Context, filter DeployFilter, page PageRequest) (Page[event.Event], error)
	// Commit takes a commit, or its first seven digits or more.
	Commit(ctx context.Context, revision string) (*CommitDetail, error)

	// Runs lists the last event of each run, the most recently queued first.
	Runs(ctx context.Context, filter RunFilter, page PageRequest) (Page[event.Event], error)
	// Run takes an id, or its first four characters or more.
	Run(ctx context.Context, id string) (*RunDetail, error)
	// Logs returns a part of a run's log. It needs NATS.
	Logs(ctx context.Context, request LogRequest) (Logs, error)

	// Trends gives the figures of whole days.
	Trends(ctx context.Context, filter TrendFilter) (*Trends, error)
	// Report gives a page of NewReport. Every page has the period of the first.
	Report(ctx context.Context, filter DeployFilter, by GroupBy, page PageRequest) (*ReportPage, error)

	// Silences lists the silences in force whose matchers the Access covers, oldest first.
	Silences(ctx context.Context) (silence.Set, error)
	// EndedSilences lists those of them that someone ended in the last week, in the order in which they were ended.
	EndedSilences(ctx context.Context) ([]silence.Silence, error)
	// PreviewSilence returns the open findings that a silence with these matchers would match.
	PreviewSilence(ctx context.Context, matchers []string, page PageRequest) (Page[Finding], error)
	// Deliveries lists the deliveries of the findings that are seen whole, by finding and destination.
	Deliveries(ctx context.Context, filter DeliveryFilter, page PageRequest) (Page[Delivery], error)

	// Status says whether the answers can be trusted.
	Status(ctx context.Context) (Status, error)
	// Changes signals when something that is seen has changed. Signals that are not taken at once are merged. The
	// channel is closed when ctx ends.
	Changes(ctx context.Context) <-chan Change
}

// The sizes of a page.
const (
	DefaultPageSize = 50
	MaxPageSize     = 500
)

// PageRequest asks for one page of a list.
type PageRequest struct {
	// Size is DefaultPageSize if it is zero, and at most MaxPageSize.
	Size int
	// Token is empty for the first page, and else the Next of the page before. It is valid on every replica.
	Token string
}

// Page is a part of a list.
type Page[T any] struct {
	Items []T
	// Next is empty on the last page.
	Next string
}

// ErrInvalid is wrapped by the error for a request that cannot be answered, such as one with a bad page token.
var ErrInvalid = errors.New("invalid request")

// ErrUnavailable is wrapped by the error for a request that needs NATS while it does not answer.
var ErrUnavailable = errors.New("NATS does not answer")

// Change is a set of the kinds of thing that have changed.
type Change uint8

// The kinds of change. An acknowledgement changes findings.
const (
	FindingsChanged Change = 1 << iota
	ApplicationsChanged
	DeploysChanged
	RunsChanged
	SilencesChanged
	DeliveriesChanged
	StatusChanged
)
