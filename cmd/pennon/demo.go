package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pennondb/pennon/cmd/pennon/internal/demo"
	"github.com/pennondb/pennon/cmd/pennon/internal/shell"
)

func demoCommand() *cobra.Command {
	options := demo.Options{Out: os.Stdout}
	command := &cobra.Command{
		Use:   "demo",
		Short: "Tour Pennon on a local cluster, then open the shell",
		Long: `Starts a local cluster, then loads, tiers, indexes and searches 3,000 photos from
Fashion-MNIST. It kills the leader, shows that writes and searches carry on, and
opens the shell.

Without a terminal it exits after the tour, with 0 only if every step checked out.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			// Clean up, too, when the terminal closes or a pager quits.
			ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGHUP)
			defer stop()
			signal.Ignore(syscall.SIGPIPE)
			options.Interactive = shell.IsTerminal(os.Stdin, os.Stdout)
			return demo.Run(ctx, options)
		},
	}
	command.Flags().StringVar(&options.Dir, "dir", "", "keep the cluster in this new directory (default: delete it at the end)")
	return command
}
