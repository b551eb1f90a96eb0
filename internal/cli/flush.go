package cli

import (
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/service/api"
)

func (a *app) flushCommand() *cobra.Command {
	return a.withNamespaceFlags(&cobra.Command{
		Use:   "flush [PIPELINE...]",
		Short: "Emit all open windows",
		Long: `Emit all that is open in the pipelines and in those downstream, or in all pipelines.

The clocks stay where they are, so a later event opens its window again. When no
file is running, the rows wait in their topics for the sinks of the next run.

It fails if it cannot reach a pipeline: one that the running process leaves to
another, that keeps failing, or that an open Kafka transaction holds.`,
		RunE: func(command *cobra.Command, pipelines []string) error {
			ctx := command.Context()
			return a.ask(ctx, func(namespace api.Namespace) error { return namespace.Flush(ctx, pipelines) })
		},
	})
}
