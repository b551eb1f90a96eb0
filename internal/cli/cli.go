// Package cli is the command line, with one file for each command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/backup"
	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/status"
)

const defaultData = "./weir-data"

// The exit statuses.
const (
	exitOK      = 0
	exitFailure = 1
	exitMistake = 2 // a wrong call or file
)

// exit ends a command that has already said all there is to say.
type exit int

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func mistakef(format string, args ...any) error { return api.Errorf(api.Invalid, format, args...) }

// app is what all commands share.
type app struct {
	*console
	parts  []flow.Part
	logger *slog.Logger
	parsed bool // the command line has been understood

	data, namespace string
	choices         node.Choices
	memory          size
	logLevel        slog.Level
	logFormat       string

	hub, token, authority string // how to reach a hub elsewhere

	kafka       []string // the brokers
	kafkaPrefix string
	cluster     *plan.Kafka // that of the command's file, if it has one
	dataGiven   bool
}

// Main runs the process's command line, and returns its exit status.
func Main(parts []flow.Part) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	a := &app{console: newConsole(cancel), parts: parts, memory: node.DefaultMemory}
	root, err := a.root()
	if err != nil {
		a.sayf("weir: %v", err)
		return exitFailure
	}
	command, err := root.ExecuteContextC(ctx)
	return a.exitStatus(command, err)
}

// root gives all commands or, in an executable that holds a Weir file, the one that runs it.
func (a *app) root() (*cobra.Command, error) {
	built, err := embeddedFile()
	if err != nil {
		return nil, err
	}
	root := &cobra.Command{Use: "weir", Short: "An event hub and stream processor"}
	if built != nil {
		root = a.builtCommand(*built)
	} else {
		root.AddCommand(
			a.initCommand(), a.runCommand(), a.checkCommand(), a.testCommand(), a.replayCommand(), a.buildCommand(),
			a.publishCommand(), a.consumeCommand(), a.statusCommand(), a.topicsCommand(), a.stateCommand(),
			a.groupsCommand(), a.queuesCommand(), a.tokenCommand(), a.usageCommand(),
			a.backupCommand(), a.restoreCommand(), a.verifyCommand(),
			a.flushCommand(), a.redriveCommand(), a.schemaCommand(), a.versionCommand(),
		)
	}
	root.Version, root.SilenceErrors, root.SilenceUsage = version(), true, true
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringVar(&a.data, "data", defaultData, "use the data folder `DIR`")
	flags.TextVar(&a.logLevel, "log-level", slog.LevelInfo, "log from this `LEVEL` on: debug, info, warn or error")
	flags.StringVar(&a.logFormat, "log", "plain", "write the log in this `FORMAT`: plain or json")
	root.PersistentPreRunE = a.begin
	a.complete(root)
	return root, nil
}

func (a *app) begin(command *cobra.Command, _ []string) error {
	if err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups()); err != nil {
		return err
	}
	if a.data == "" {
		return errors.New("--data needs the name of a folder")
	}
	switch given := command.Flags().Changed; {
	case given("hub") && (a.hub == "" || given("data")):
		return errors.New("--hub needs an address, and takes the place of --data")
	case a.hub == "" && (given("token") || given("ca")):
		return errors.New("--token and --ca are for --hub")
	}
	if err := a.checkKafkaFlags(command); err != nil {
		return err
	}
	a.dataGiven = command.Flags().Changed("data")
	var err error
	a.logger, err = newLogger(a.stderr, a.logFormat, a.logLevel)
	a.parsed = err == nil
	return err
}

// exitStatus reports how a command ended.
func (a *app) exitStatus(command *cobra.Command, err error) int {
	a.endBar()
	if err == nil || a.readerGone.Load() {
		return exitOK
	}
	if status, ok := errors.AsType[exit](err); ok {
		return int(status)
	}
	switch code := api.CodeOf(err); {
	case !a.parsed:
		a.sayf("weir: %v\nUsage: %s\nSee %s --help.", err, command.UseLine(), command.CommandPath())
		return exitMistake
	case errors.Is(err, context.Canceled):
		a.reportFailure("interrupted")
	case code == api.Invalid || code == api.NotFound || code == api.Conflict:
		a.reportFailure(err.Error())
		return exitMistake
	default:
		a.reportFailure(err.Error())
	}
	return exitFailure
}

// reportFailure says why a command has failed, in the form of the log.
func (a *app) reportFailure(cause string) {
	if a.logFormat == "json" {
		a.logger.Error("failed", "cause", cause)
		return
	}
	a.sayf("weir: %s", cause)
}

func (a *app) options() node.Options {
	return node.Options{
		Dir: a.data, Parts: a.parts, Memory: int64(a.memory), Logger: a.logger, Stdin: os.Stdin, Stdout: a.stdout,
	}
}

// connection reaches a namespace. Its Do may call ask again; see [node.Conn.Do].
type connection interface {
	Do(ctx context.Context, ask func(api.Namespace) error) error
	Backup(ctx context.Context, to io.Writer) (backup.Summary, error)
	Verify(ctx context.Context) (status.VerifyReport, error)
	Close() error
}

// withNamespaceFlags adds the flags of a command that works on a namespace.
func (a *app) withNamespaceFlags(command *cobra.Command) *cobra.Command {
	command.PersistentFlags().StringVar(&a.namespace, "namespace", "", "use the namespace `NAME`, if there are several")
	return a.withHubFlags(command)
}

func (a *app) withHubFlags(command *cobra.Command) *cobra.Command {
	flags := command.PersistentFlags()
	flags.StringVar(&a.hub, "hub", "", "use the hub at `URL`, and no data folder")
	flags.StringVar(&a.token, "token", "",
		"give --hub this token or connection string, `SECRET`; the default is $"+tokenVariable)
	flags.StringVar(&a.authority, "ca", "", "trust only the certificates in `FILE` for --hub")
	return a.withKafkaFlags(command)
}

// connect is the one place that decides how commands get to a namespace.
func (a *app) connect(ctx context.Context, create bool) (connection, error) {
	if a.hub != "" {
		return a.remote()
	}
	o, err := a.connectOptions()
	if err != nil {
		return nil, err
	}
	return node.Connect(ctx, o, a.namespace, create)
}

// ask is for a command that makes one call to an existing store.
func (a *app) ask(ctx context.Context, ask func(api.Namespace) error) error {
	conn, err := a.connect(ctx, false)
	if err != nil {
		return err
	}
	return errors.Join(conn.Do(ctx, ask), conn.Close())
}

// argCount checks the number of a command's arguments. most is -1 for any.
func argCount(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("%s is missing", placeholder(command.Use, len(args)))
		case most >= 0 && len(args) > most:
			return fmt.Errorf("%q is one argument too many", args[most])
		}
		return nil
	}
}
