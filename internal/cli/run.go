package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/plan"
)

// runner is one call of weir run.
type runner struct {
	app                        *app
	files                      []file
	temp, noFlush, keepRunning bool
}

func (a *app) runCommand() *cobra.Command {
	return a.withRunFlags(filesAt, &cobra.Command{
		Use:   "run FILE...",
		Short: "Run Weir files",
		Long: `Run Weir files, each a namespace of its own.

With no listener and only finite sources, a file runs to its end and is flushed.
Otherwise it runs until SIGINT or SIGTERM, which stop it cleanly and flush
nothing. So does a file on Kafka that has no source, unless --batch is given.
SIGHUP reloads the files. The next run goes on where this one stopped.`,
		Args: argCount(1, -1),
	})
}

// withRunFlags makes command run the files that its arguments stand for.
func (a *app) withRunFlags(files func(args []string) []file, command *cobra.Command) *cobra.Command {
	r := &runner{app: a}
	flags := command.Flags()
	flags.BoolVar(&r.temp, "temp", false, "use a throwaway data folder")
	flags.BoolVar(&r.noFlush, "no-flush", false, "leave windows open for the next run")
	flags.BoolVar(&r.keepRunning, "keep-running", false, "go on when the sources have ended, to take what is published")
	flags.StringSliceVar(&r.app.choices.Only, "only", nil,
		"run only the source, pipeline or sink `NAME`; may be repeated")
	flags.StringSliceVar(&r.app.choices.Except, "except", nil,
		"leave the source, pipeline or sink `NAME` to another process; may be repeated")
	flags.StringSliceVar(&r.app.choices.Reset, "reset", nil,
		"drop the state and position of `PIPELINE`; may be repeated")
	flags.BoolVar(&r.app.choices.Force, "force", false, "reset although retention or compaction has cut the history")
	flags.BoolVar(&r.app.choices.Batch, "batch", false, "on Kafka, process what the topics hold now, and end")
	command.RunE = func(command *cobra.Command, args []string) error {
		if r.temp && command.Flags().Changed("data") {
			return mistakef("--temp makes a data folder of its own: leave out either it or --data")
		}
		if r.app.choices.Force && len(r.app.choices.Reset) == 0 {
			return mistakef("--force is for --reset")
		}
		if r.app.choices.Batch && r.keepRunning {
			return mistakef("--batch ends the run: leave out either it or --keep-running")
		}
		r.files = files(args)
		return r.run(command.Context())
	}
	return a.withKafkaFlags(a.withTuningFlags(command))
}

func (r *runner) run(ctx context.Context) error {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)

	plans, err := r.app.load(r.files...)
	if err != nil {
		return err
	}
	if r.temp {
		if r.app.data, err = os.MkdirTemp("", "weir-"); err != nil {
			return err
		}
		defer os.RemoveAll(r.app.data)
	}
	began := time.Now()
	run, err := node.Start(ctx, r.app.options(), plans, r.app.choices)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) && plans[0].Kafka != nil {
		return nil // stopped while it waited for the brokers
	}
	if err != nil {
		return err
	}

	watching, stopWatching := context.WithCancel(ctx)
	var background sync.WaitGroup
	background.Go(func() { r.reloadOn(watching, hangUps, run) })
	background.Go(func() { r.showProgress(watching, run) })
	err = r.wait(ctx, run, plans)
	stopWatching()
	background.Wait()

	ended := err == nil
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = nil // a stop that was asked for
	}
	reports, closeErr := run.Close(ctx)
	r.summarize(reports, ended, time.Since(began))
	if ended {
		return errors.Join(node.CheckReports(reports), closeErr)
	}
	if err != nil {
		return err
	}
	return closeErr
}

// wait returns nil when the files have run to their end.
func (r *runner) wait(ctx context.Context, run *node.Run, plans []*plan.Plan) error {
	endless := r.keepRunning || slices.ContainsFunc(plans, func(p *plan.Plan) bool { return !r.app.choices.Finite(p) })
	if endless {
		r.app.logger.Info("running until stopped", "data", r.app.data)
	}
	if !r.keepRunning {
		if err := run.Drain(ctx, !r.noFlush); err != nil || !endless {
			return err
		}
	}
	return run.Watch(ctx)
}

func (r *runner) reloadOn(ctx context.Context, hangUps <-chan os.Signal, run *node.Run) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangUps:
		}
		for i, f := range r.files {
			plans, err := r.app.load(f)
			if err != nil {
				r.app.logger.Error("the file has mistakes, so the old one goes on running", "file", f.Path)
				continue
			}
			if err := run.Reload(ctx, i, plans[0]); err != nil {
				r.app.logger.Error("the file was refused, so the old one goes on running", "file", f.Path, "cause", err)
				continue
			}
			r.app.logger.Info("reloaded", "file", f.Path)
		}
	}
}

const progressInterval = 150 * time.Millisecond

// showProgress follows the finite sources until all have ended.
func (r *runner) showProgress(ctx context.Context, run *node.Run) {
	if !r.app.startBar("reading") {
		return
	}
	defer r.app.endBar()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(progressInterval):
		}
		reports, _ := run.Reports() // a fault that matters ends the run
		done, total := sourceProgress(reports)
		if total > 0 && done == total {
			return
		}
		r.app.moveBar(done, total)
	}
}

// sourceProgress weighs all sources alike, as each has a unit of its own.
func sourceProgress(reports []node.Report) (done, total int64) {
	for _, report := range reports {
		for _, part := range report.Parts {
			if part.Size > 0 {
				done += int64(float64(min(part.Done, part.Size)) / float64(part.Size) * barSteps)
				total += barSteps
			}
		}
	}
	return done, total
}
