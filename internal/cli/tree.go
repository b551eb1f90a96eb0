package cli

import (
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/node"
)

// Tree gives the commands and their flags, to be looked at and not run.
func Tree() (*cobra.Command, error) {
	root, err := (&app{console: &console{}, memory: node.DefaultMemory}).root()
	if err == nil {
		root.InitDefaultCompletionCmd()
		root.InitDefaultVersionFlag()
	}
	return root, err
}
