package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/backup"
	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/service"
)

func (a *app) restoreCommand() *cobra.Command {
	var r node.RestoreOptions
	var onlyCheck bool
	command := a.withKafkaFlags(&cobra.Command{
		Use:   "restore FILE...",
		Short: "Make a new data folder from backups",
		Long: `Make the data folder from a backup, or from stdin if FILE is "-". Several backups must be
of different namespaces. A folder that holds a store is refused, and so is a
backup that is cut short or damaged; nothing is then left behind.

Pipelines, sinks, groups and queues go on from the moment of the backup. What a
sink delivered after that moment may be delivered again; see --same-input.`,
		Args: argCount(1, -1),
		RunE: func(command *cobra.Command, paths []string) error {
			if len(a.kafka) > 0 || a.kafkaPrefix != "" {
				return service.ErrBackupOnKafka
			}
			for _, path := range paths {
				b := node.Backup{Name: "stdin", Reader: os.Stdin}
				if path != standardStream {
					file, err := os.Open(path)
					if err != nil {
						return mistakef("%v", err)
					}
					defer file.Close()
					b = node.Backup{Name: path, Reader: file}
				}
				r.Backups = append(r.Backups, b)
			}
			if onlyCheck {
				return a.checkBackups(r.Backups)
			}
			return a.restore(command.Context(), r)
		},
	})
	flags := command.Flags()
	flags.BoolVar(&onlyCheck, "check", false, "only check that the backups are whole")
	flags.BoolVar(&r.SameInput, "same-input", false,
		"promise that the topics will get the same events as they did after the backup, "+
			"so that sinks pass over what their destinations have")
	// The Kafka flags exist only so that they can be refused with a reason.
	_ = command.PersistentFlags().MarkHidden("kafka")
	_ = command.PersistentFlags().MarkHidden("kafka-prefix")
	return command
}

func (a *app) restore(ctx context.Context, r node.RestoreOptions) error {
	summaries, err := node.Restore(ctx, a.options(), r)
	if err != nil {
		return err
	}
	for _, summary := range summaries {
		a.sayf("Restored %s, into %s.", backupText(summary), a.data)
	}
	return nil
}

func (a *app) checkBackups(backups []node.Backup) error {
	for _, b := range backups {
		summary, err := backup.Check(b)
		if err != nil {
			return fmt.Errorf("%s: %w", b.Name, err)
		}
		a.sayf("%s is whole: %s.", b.Name, backupText(summary))
	}
	return nil
}
