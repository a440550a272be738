package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/syncsleuth/syncsleuth/pkg/event"
	"github.com/syncsleuth/syncsleuth/services/internal/kubeconfig"
	"github.com/syncsleuth/syncsleuth/services/internal/query"
	"github.com/syncsleuth/syncsleuth/services/internal/termtext"
	"github.com/syncsleuth/syncsleuth/services/syncsleuth/follow"
)

func newRunsCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List recent runs, and why those that did not pass ended",
		Long: `List recent runs, the newest first. NATS also knows the runs whose objects are gone.
With --output json, print each run's latest result as a CloudEvent.`,
		Example: "  syncsleuth runs -n tests --since 2h",
		Args:    onlyFlags,
	}
	sourceFlags := g.runSourceFlags(cmd)
	console := &backendFlags{globals: g}
	console.declareConsole(cmd)
	span := durationFlag(cmd, "since", "24h", "how far to look back")
	limit := cmd.Flags().Int("limit", 100, "most runs to list; 0 is all")
	output := outputFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *limit < 0 {
			return errors.New("--limit cannot be negative")
		}
		results, err := recentRuns(cmd, sourceFlags, console, time.Now().Add(-*span))
		if err != nil {
			return err
		}
		if all := len(results); *limit > 0 && all > *limit {
			results = results[:*limit]
			defer cmd.PrintErrf("These are the newest %d of %d runs. --limit 0 lists all.\n", *limit, all)
		}
		switch {
		case len(results) == 0:
			cmd.PrintErrln("No runs in the last " + termtext.Age(*span) + ".")
		case *output == "text":
			return follow.Table(cmd.OutOrStdout(), termtext.StyleFor(cmd.OutOrStdout()), results, time.Now())
		}
		return writeEvents(cmd.OutOrStdout(), results)
	}
	return cmd
}

// recentRuns asks the console if one is named, unless --from or a cluster on the command line says otherwise.
func recentRuns(cmd *cobra.Command, o *runSourceFlags, console *backendFlags, since time.Time) ([]event.Event, error) {
	usesConsole, err := console.usesConsole()
	if err != nil {
		return nil, err
	}
	wantsCluster := onCommandLine(o.kubeconfig, "SYNCSLEUTH_KUBECONFIG") ||
		onCommandLine(o.kubeContext, "SYNCSLEUTH_CONTEXT")
	if usesConsole && o.from.value == "" && !wantsCluster {
		client, err := console.dialConsole(cmd.Context(), cmd)
		if err != nil {
			return nil, err
		}
		filter := query.RunFilter{Partition: o.partition, Namespaces: o.namespaces, Since: since}
		if cmd.Flags().Changed("cluster") {
			filter.Cluster = o.cluster
		}
		return client.Runs(cmd.Context(), filter)
	}
	from, err := o.open(cmd)
	if err != nil {
		return nil, err
	}
	defer from.close()
	return from.recent(cmd, o.namespaces, since)
}

// runSourceFlags is the flags that say where runs are read.
type runSourceFlags struct {
	*globals

	from choice
}

func (g *globals) runSourceFlags(cmd *cobra.Command) *runSourceFlags {
	sourceFlags := &runSourceFlags{globals: g, from: choice{allowed: []string{"nats", "cluster"}}}
	g.natsFlags(cmd)
	g.partitionFlag(cmd)
	g.clusterFlag(cmd)
	g.kubeFlags(cmd)
	g.configFlag(cmd)
	cmd.Flags().Var(&sourceFlags.from, "from",
		"`where` to read: nats or cluster (default the one that a flag names, else NATS if it answers)")
	completeWith(cmd, "from", sourceFlags.from.allowed...)
	return sourceFlags
}

// runSource is where runs are read from: the streams, or else a cluster with the namespace of its context.
type runSource struct {
	streams   follow.Streams
	cluster   *follow.Cluster
	namespace string
}

func (o *runSourceFlags) open(cmd *cobra.Command) (runSource, error) {
	from := o.from.value
	if from == "" && o.nats.URL != "" {
		from = "nats"
	} else if from == "" && o.kubeconfig+o.kubeContext != "" {
		from = "cluster"
	}
	var noNATS error
	if from != "cluster" {
		b, err := o.connect(cmd.Context())
		if err == nil || from == "nats" {
			streams := follow.Streams{Bus: b, Partition: o.partition}
			if cmd.Flags().Changed("cluster") {
				streams.Cluster = o.cluster
			}
			return runSource{streams: streams}, err
		}
		noNATS = err
	}
	cluster, err := kubeconfig.Load(o.kubeconfig, o.kubeContext)
	if err != nil && noNATS != nil {
		return runSource{}, fmt.Errorf("%w\nThere is no cluster to read either: %w", noNATS, err)
	} else if err != nil {
		return runSource{}, err
	}
	cfg, err := o.loadConfig()
	source := &follow.Cluster{REST: cluster.REST, Config: cfg, Partition: o.partition, Name: o.cluster}
	return runSource{cluster: source, namespace: cluster.Namespace}, err
}

func (p runSource) close() {
	if p.cluster == nil {
		p.streams.Bus.Close()
	}
}

func (p runSource) followSource(opts follow.Options) follow.Source {
	if p.cluster == nil {
		return p.streams.Source(opts)
	}
	return p.cluster.Source(opts)
}

func (p runSource) recent(cmd *cobra.Command, namespaces []string, since time.Time) ([]event.Event, error) {
	if p.cluster == nil {
		return p.streams.Recent(cmd.Context(), namespaces, since)
	}
	results, unread, err := p.cluster.Recent(cmd.Context(), namespaces, since)
	for _, problem := range unread {
		cmd.PrintErrln("Not read:", termtext.Clean(problem))
	}
	return results, err
}
