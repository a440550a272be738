package notifier

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/syncsleuth/syncsleuth/pkg/api/syncsleuth/v1"
	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/config"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/receiver"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/send"
	"github.com/syncsleuth/syncsleuth/services/notifier/internal/senders/pagerduty"
)

// Sample is a made-up finding, to try routes and destinations with.
type Sample struct {
	// Like gives the finding the first value of each key.
	Like config.Match
	// Route names a route to go down, whatever its match. Without it, the finding is routed like any other.
	Route string
	// DryRun only says where the finding would go, and reads no secret.
	DryRun bool
}

// SendSample sends a sample straight to its destinations. It needs no NATS, and so knows of no silence.
func SendSample(ctx context.Context, settings config.Notifier, sample Sample, out io.Writer) ([]Result, error) {
	dryRun := sample.DryRun || settings.Shadow
	settings.Shadow = false
	f := sampleFinding(sample.Like, time.Now())
	names, err := routeSample(ctx, settings, sample.Route, f)
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(names))
	for i, name := range names {
		results[i] = Result{Subject: name, Detail: "would be sent"}
	}
	if dryRun {
		return results, nil
	}

	client := send.NewClient(send.DefaultTimeout, nil)
	defer client.Close()
	receivers, err := receiver.New(settings, send.Env{Client: client, Terminal: out})
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		d := receivers.Destination(name)
		canonical := canonicalName(ctx, d)
		if canonical != name && slices.Contains(names, canonical) {
			results[i].Detail = "the same channel as " + canonical
			continue
		}
		results[i].Detail, results[i].Err = sendSample(ctx, d, f)
	}
	return results, nil
}

// routeSample returns the queues that a finding goes to, by all routes or by the one that is named.
func routeSample(ctx context.Context, settings config.Notifier, route string, f *v1.Finding) ([]string, error) {
	router, err := receiver.NewRouter(settings)
	if err == nil && route != "" {
		router.Routes, err = onlyRoute(router.Routes, route)
	}
	if err != nil {
		return nil, err
	}
	names := router.Queues(ctx, f)
	if len(names) == 0 {
		return nil, errors.New("no route takes such a finding anywhere")
	}
	return names, nil
}

// onlyRoute returns a route that sends every finding where the named one does.
func onlyRoute(routes []config.Route, name string) ([]config.Route, error) {
	var names []string
	for _, r := range routes {
		if r.Name == name {
			everything := config.Match{MinSeverity: config.Severity(v1.Severity_SEVERITY_INFO)}
			return []config.Route{{To: r.To, Match: everything}}, nil
		}
		if r.Name != "" {
			names = append(names, r.Name)
		}
	}
	return nil, fmt.Errorf("no route is named %q: %s", name, config.Suggest(name, names))
}

// canonicalName returns the name that a destination is an alias of, or else its own.
func canonicalName(ctx context.Context, d send.Destination) string {
	if d.Canonical == nil {
		return d.Name
	}
	name, err := d.Canonical(ctx)
	if err != nil {
		return d.Name
	}
	return name
}

func sendSample(ctx context.Context, d send.Destination, f *v1.Finding) (detail string, err error) {
	resolved := proto.CloneOf(f)
	resolved.Revision, resolved.ResolvedAt = 2, timestamppb.Now()
	resolved.Resolution, resolved.ResolutionReason = v1.Resolution_RESOLUTION_RETRACTED, "It was only a test."
	if d.Channel != nil {
		ref, err := d.Channel.Post(ctx, send.Message{ID: f.GetId(), Finding: f})
		editor, canEdit := d.Channel.(send.Editor)
		// An alert that stayed open would go on to page one person after another.
		if err != nil || !canEdit || d.Kind != pagerduty.Kind {
			return "sent", err
		}
		return "sent and resolved", editor.Edit(ctx, send.Message{Ref: ref, Finding: resolved, Shown: send.AsSent(f)})
	}
	e := event.Event{
		ID: f.GetId() + "-1", Type: event.FindingOpened, Time: time.Now(),
		Partition: config.DefaultPartition, Cluster: f.GetCluster(), Data: f,
	}
	err = d.Sender.Send(ctx, e, send.LastSent{})
	if err != nil || d.Printed {
		return "printed", err
	}
	// An alert that was resolved at once would end within Alertmanager's group_wait, and reach nobody.
	if _, expires := d.Sender.(send.Refresher); expires {
		return "sent; it resolves by itself in a few minutes", nil
	}
	e.ID, e.Type, e.Data = f.GetId()+"-2", event.FindingResolved, resolved
	return "sent and resolved", d.Sender.Send(ctx, e, send.AsSent(f))
}

func first[T any](values []T, fallback T) T {
	if len(values) == 0 {
		return fallback
	}
	return values[0]
}

func sampleFinding(like config.Match, now time.Time) *v1.Finding {
	cluster := first(like.Clusters, config.DefaultCluster)
	appNamespace, app := path.Split(first(like.Applications, "example"))
	at := timestamppb.New(now)
	return &v1.Finding{
		Id: event.Hash(rand.Text()), Fingerprint: first(like.Fingerprints, event.Hash("sample")), Revision: 1,
		Rule: first(like.Rules, "run-killed"), Cause: first(like.Causes, "inherited-tracking"), Cluster: cluster,
		Severity:   v1.Severity(first(like.Severities, config.Severity(v1.Severity_SEVERITY_WARNING))),
		Confidence: v1.Confidence_CONFIDENCE_PROVEN, Count: 1, FirstTime: at, LastTime: at,
		Applications: []*v1.ApplicationRef{{
			Namespace: cmp.Or(strings.TrimSuffix(appNamespace, "/"), "argocd"), Name: app,
			Project: first(like.Projects, "default"), Labels: like.Labels,
		}},
		Affected: []*v1.ObjectRef{{
			Cluster: cluster, Group: "batch", Kind: "Job", Namespace: first(like.Namespaces, "example"), Name: "smoke",
		}},
		Summary: "This is a test of syncsleuth's notifications, and nothing is wrong",
		Evidence: []*v1.Evidence{
			{Time: timestamppb.New(now.Add(-time.Second)), Text: "Someone ran syncsleuth notify test"},
			{Time: at, Text: "A real finding lists its proof here"},
		},
		Fix: &v1.Fix{
			Steps:   []string{"A real finding gives its fix here, often with something to paste:"},
			Snippet: "syncsleuth doctor", SnippetStep: 1,
		},
	}
}
