package cli

import (
	"bufio"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/status"
)

func (a *app) replayCommand() *cobra.Command {
	var (
		request api.Replay
		asJSON  bool
	)
	command := &cobra.Command{
		Use:   "replay FILE PIPELINE",
		Short: "Run a pipeline over the stored history",
		Long: `Run a pipeline, as FILE defines it, over the stored history, and print its rows.

With the same definition and the whole history, these are the live run's rows,
byte for byte. Nothing changes, unless --to or --apply is given.`,
		Args: argCount(2, 2),
		RunE: func(command *cobra.Command, args []string) error {
			if asJSON && !request.Diff {
				return mistakef("--json is for --diff; rows are printed as they are")
			}
			plans, err := a.load(file{Path: args[0]})
			if err != nil {
				return err
			}
			a.namespace, a.cluster = plans[0].Namespace, plans[0].Kafka
			request.Definition, request.Pipeline = plans[0].Definition, args[1]
			return a.replay(command.Context(), request, asJSON)
		},
	}
	flags := command.Flags()
	flags.StringVar(&request.From, "from", "", "only rows from `TIME` on; earlier input still builds the state")
	flags.StringVar(&request.Until, "until", "", "only rows before `TIME`")
	flags.StringVar(&request.To, "to", "", "store the rows in `TOPIC`")
	flags.BoolVar(&request.Diff, "diff", false, "show how the rows differ from the live output; exit with 1 if they do")
	flags.BoolVar(&asJSON, "json", false, "print the differences as JSON Lines")
	flags.BoolVar(&request.Apply, "apply", false, "rebuild the state, and take over from the live pipeline")
	flags.BoolVar(&request.Force, "force", false, "apply although retention or compaction has cut the history")
	flags.BoolVar(&request.Flush, "flush", false, "also emit the windows that are open at the end")
	return a.withHubFlags(a.withTuningFlags(command))
}

func (a *app) replay(ctx context.Context, request api.Replay, asJSON bool) error {
	diff := &diffListing{w: bufio.NewWriter(a.stdout), asJSON: asJSON}
	var counts status.Counts
	a.startBar("replaying")
	err := a.ask(ctx, func(namespace api.Namespace) (err error) {
		counts, err = namespace.Replay(ctx, request, api.ReplayHandler{
			Rows:       a.printer(false),
			Difference: diff.add,
			Progress:   func(p api.Progress) { a.moveBar(p.Done, p.Total) },
			Notice:     a.notice,
		})
		return err
	})
	a.endBar()
	if err := errors.Join(err, diff.w.Flush()); err != nil {
		return err
	}
	a.sayf("Replayed %s: %s.", request.Pipeline, countsText(status.Pipeline, counts))
	if request.To != "" {
		a.sayf("The rows are in the topic %s.", request.To)
	}
	switch {
	case request.Apply:
		a.sayf("The new definition has taken over, with the state that it built.")
	case request.Diff && diff.added+diff.removed+diff.changed == 0:
		a.sayf("No row differs from the live output.")
	case request.Diff:
		a.sayf("Against the live output: %d added, %d removed, %d changed.", diff.added, diff.removed, diff.changed)
		return exit(exitFailure)
	}
	return nil
}
