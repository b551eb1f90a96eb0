package cli

import (
	_ "embed" // for the starter file
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
)

//go:embed starter.yaml
var starter []byte

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a Weir file to start from",
		Long: "Write a small Weir file that runs as it stands, as FILE or else as weir.yaml.\n" +
			"Nothing that exists is overwritten.",
		Args: argCount(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.writeStarter("weir.yaml")
			}
			return a.writeStarter(args[0])
		},
	}
}

func (a *app) writeStarter(path string) error {
	created, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	switch {
	case errors.Is(err, fs.ErrExist):
		return mistakef("%s exists already: give init the name of a new file", path)
	case err != nil:
		return mistakef("cannot write %s: %v", path, errors.Unwrap(err))
	}
	_, err = created.Write(starter)
	if err := errors.Join(err, created.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	a.sayf("Wrote %s. Next: weir run %[1]s", path)
	return nil
}
