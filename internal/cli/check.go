package cli

import "github.com/spf13/cobra"

func (a *app) checkCommand() *cobra.Command {
	return a.withKafkaFlags(&cobra.Command{
		Use:   "check FILE...",
		Short: "Find the mistakes in Weir files",
		Long: "Find every mistake in Weir files, and print each as file:line:column with its likely fix.\n" +
			"A file with no mistakes and no warnings prints nothing.",
		Args: argCount(1, -1),
		RunE: func(_ *cobra.Command, paths []string) error {
			_, err := a.load(filesAt(paths)...)
			return err
		},
	})
}
