package cli

import "github.com/spf13/cobra"

func addCommands(root *cobra.Command, g *globals) {
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Look for problems", // in a cluster or in files, with nothing installed
		newScanCommand(g),
		newReplayCommand(g),
		newRecordCommand(g),
		newWaitCommand(g),
		newDemoCommand(g),
	)
	group("Work with runs", // through NATS or in a cluster
		newRunsCommand(g),
		newFollowCommand(g),
		newAbortCommand(g),
	)
	group("Run the services", // on NATS
		newRunCommand(g),
		newWatcherCommand(g),
		newAnalyzerCommand(g),
		newNotifierCommand(g),
		newConsoleCommand(g),
	)
	group("Ask the services", // through NATS
		newAckCommand(g),
		newSilenceCommand(g),
		newDeliveriesCommand(g),
		newFindingsCommand(g),
		newExplainCommand(g),
		newDeploysCommand(g),
		newReportCommand(g),
		newMCPCommand(g),
	)
	group("Set up",
		newDoctorCommand(g),
		newConfigCommand(g),
		newNotifyCommand(g),
		newRulesCommand(g),
		newVersionCommand(g),
	)
}
