package cli

import (
	"bufio"
	"errors"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/service/api"
)

func (a *app) stateCommand() *cobra.Command {
	return a.withNamespaceFlags(&cobra.Command{
		Use:   "state PIPELINE [KEY]",
		Short: "Show a pipeline's open windows and totals",
		Long:  "Show a pipeline's open windows and totals, one line of JSON each, or only those of the group KEY.",
		Args:  argCount(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			var key *string
			if len(args) == 2 {
				key = &args[1]
			}
			ctx, out, rows := command.Context(), bufio.NewWriter(a.stdout), 0
			err := a.ask(ctx, func(namespace api.Namespace) error {
				return namespace.State(ctx, args[0], key, func(row []byte) error {
					rows++
					_, _ = out.Write(row) // the error stays, for the next write
					return out.WriteByte('\n')
				})
			})
			switch {
			case err != nil || rows > 0:
			case key != nil:
				a.sayf("%s holds nothing for the key %q.", args[0], *key)
			default:
				a.sayf("%s holds no open windows or totals.", args[0])
			}
			return errors.Join(err, out.Flush())
		},
	})
}
