package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/service/api"
)

// listing makes command print what fetch gives: as write has it or, with --json, as JSON.
func listing[T any](
	a *app, command *cobra.Command, fetch func(api.Namespace, context.Context) (T, error),
	write func(io.Writer, T) error,
) *cobra.Command {
	asJSON := command.Flags().Bool("json", false, "print JSON, which has more detail")
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error {
		var result T
		err := a.ask(command.Context(), func(namespace api.Namespace) (err error) {
			result, err = fetch(namespace, command.Context())
			return err
		})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return writeJSON(a.stdout, result)
		}
		return write(a.stdout, result)
	}
	return a.withNamespaceFlags(command)
}
