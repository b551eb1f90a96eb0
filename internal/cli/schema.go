package cli

import (
	"bytes"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/pipelines"
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of Weir files, for editors",
		Args:  argCount(0, 0),
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintf(a.stdout, "%s\n", bytes.TrimSpace(pipelines.Schema(a.parts)))
			return err
		},
	}
}
