package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/backup"
	"github.com/weir/weir/internal/durable"
	"github.com/weir/weir/internal/service"
)

// standardStream stands for stdin or stdout in place of a file's name.
const standardStream = "-"

func (a *app) backupCommand() *cobra.Command {
	return a.withNamespaceFlags(&cobra.Command{
		Use:   "backup FILE",
		Short: "Write one moment of the store to a file",
		Long: `Write topics, groups, queues, state and journals, all as of one moment, to FILE, or to
stdout if it is "-". A hub that is running goes on meanwhile.

A data folder gives all its namespaces, unless --namespace picks one. --hub gives
the namespace of the token, which needs the right manage. FILE appears, or replaces
an earlier backup, only when it is whole.`,
		Args: argCount(1, 1),
		RunE: func(command *cobra.Command, args []string) error { return a.backup(command.Context(), args[0]) },
	})
}

func (a *app) backup(ctx context.Context, path string) error {
	if len(a.kafka) > 0 {
		return service.ErrBackupOnKafka
	}
	conn, err := a.connect(ctx, false)
	if err != nil {
		return err
	}
	var summary backup.Summary
	err = writeBackup(path, func(to *os.File) (err error) {
		if isTerminal(to) {
			return mistakef("a backup is not for a terminal: name a file, or redirect stdout")
		}
		summary, err = conn.Backup(ctx, to)
		return err
	})
	if err := errors.Join(err, conn.Close()); err != nil {
		return err
	}
	a.sayf("Backed up %s.", backupText(summary))
	return nil
}

// writeBackup does not use the console's stdout, for which a closed pipe is no failure.
func writeBackup(path string, write func(*os.File) error) error {
	if path == standardStream {
		return write(os.Stdout)
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return mistakef("cannot write %s: there is no folder %s", path, filepath.Dir(path))
		}
	case err != nil:
		return err
	case info.IsDir():
		return mistakef("%s is a folder: name a file for the backup", path)
	case !info.Mode().IsRegular(): // a pipe or a device
		stream, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(stream), stream.Close())
	default:
		if path, err = replaceable(path); err != nil {
			return err
		}
	}
	return durable.Replace(path, 0o600, write)
}

// replaceable gives the file that path leads to, if that is an earlier backup.
func replaceable(path string) (string, error) {
	old, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer old.Close()
	if !backup.Begins(old) {
		return "", mistakef("%s exists and is not a backup: name another file", path)
	}
	return filepath.EvalSymlinks(path)
}

func backupText(s backup.Summary) string {
	names := "no namespace"
	if len(s.Namespaces) > 0 {
		names = fmt.Sprintf("%s (%s)", counted(int64(len(s.Namespaces)), "namespace"), strings.Join(s.Namespaces, ", "))
	}
	return fmt.Sprintf("%s as of %s, %s", names, s.Taken.Format(time.RFC3339), bytesText(s.Size))
}
