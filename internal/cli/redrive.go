package cli

import (
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/service/api"
)

func (a *app) redriveCommand() *cobra.Command {
	return a.withNamespaceFlags(&cobra.Command{
		Use:   "redrive PART",
		Short: "Feed a pipeline, sink or queue the events that it failed",
		Long: `Feed a pipeline, sink or queue the events in PART.failed that it has not been fed before.

No other reader sees them again. When no file is running, they wait for the next run.`,
		Args: argCount(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			return a.ask(ctx, func(namespace api.Namespace) error {
				count, err := namespace.Redrive(ctx, args[0])
				if err == nil {
					a.sayf("Handed %s back to %s.", counted(count, "failed event"), args[0])
				}
				return err
			})
		},
	})
}
