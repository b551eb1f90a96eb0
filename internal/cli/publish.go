package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/cobra"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/sources/formats"
)

// standardInput stands for stdin among the files to publish.
const standardInput = "-"

func (a *app) publishCommand() *cobra.Command {
	var (
		options formats.Options
		key     string
	)
	feed := &feed{app: a}
	command := &cobra.Command{
		Use:   "publish TOPIC [FILE...]",
		Short: "Publish files, or standard input, to a topic",
		Long: `Publish files, or standard input, to a topic.

A file's format follows its extension: jsonl, json, csv, tsv, parquet or else lines, also
under .gz or .zst. Standard input is JSON Lines. All of a file is published each
time; to have only what is new, use a file source.`,
		Args: argCount(1, -1),
		RunE: func(command *cobra.Command, args []string) error {
			feed.topic = args[0]
			if command.Flags().Changed("key") {
				feed.key = []byte(key)
			}
			if !command.Flags().Changed("partition") {
				feed.partition = api.AnyPartition
			} else if feed.partition < 0 {
				return mistakef("there is no partition %d: they start at 0", feed.partition)
			}
			if feed.meta {
				options.Format = "jsonl"
			}
			sources, err := a.inputs(args[1:], options)
			if err != nil {
				return err
			}
			tuneCollector(int64(a.memory))
			return a.publish(command.Context(), feed, sources)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Format, "format", "", "read as `FORMAT`: jsonl, json, csv, tsv, parquet or lines")
	flags.StringVar(&options.Delimiter, "delimiter", "", "the `CHARACTER` between CSV cells, or tab")
	flags.StringVar(&options.Decimal, "decimal", "", "the decimal `MARK` of CSV numbers: a point or a comma")
	flags.StringToStringVar(&options.Types, "types", nil,
		"types of CSV columns, as `NAME=TYPE,...`: string, number or boolean")
	flags.StringVar(&key, "key", "", "give every event this `KEY`")
	flags.Int32Var(&feed.partition, "partition", 0, "put every event in partition `N`")
	flags.BoolVar(&feed.meta, "meta", false, "read what consume --meta prints, and keep keys, times and headers")
	command.MarkFlagsMutuallyExclusive("meta", "format")
	return a.withNamespaceFlags(command)
}

// inputs finds what it can of the mistakes in a call, before anything is published.
func (a *app) inputs(paths []string, options formats.Options) (sources []flow.Source, err error) {
	if len(paths) == 0 {
		paths = []string{standardInput}
	}
	if slices.Contains(paths, standardInput) && isTerminal(os.Stdin) {
		a.sayf("Reading events from the terminal, one a line. End with Ctrl-D.")
	}
	for _, path := range paths {
		source := formats.File(path, options)
		if path == standardInput {
			path, source = "", formats.Stdin(options)
		} else if !exists(path) {
			return nil, mistakef("there is no file %s", path)
		}
		options.Check(path, func(_, format string, args ...any) { err = errors.Join(err, mistakef(format, args...)) })
		sources = append(sources, source)
	}
	return sources, err
}

func (a *app) publish(ctx context.Context, f *feed, sources []flow.Source) (err error) {
	if f.hub, err = a.connect(ctx, true); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.hub.Close()) }()
	err = f.hub.Do(ctx, func(namespace api.Namespace) error {
		topic, err := a.findOrCreateTopic(ctx, namespace, f.topic)
		f.maxSize = topic.MaxSize
		return err
	})
	if err != nil {
		return err
	}
	err = f.publishAll(ctx, sources)
	summary := fmt.Sprintf("Published %s to %s", counted(f.published, "event"), f.topic)
	switch {
	case err != nil && f.published > 0:
		a.sayf("%s, and then stopped.", summary)
	case err != nil:
	case f.skipped > 0:
		a.sayf("%s, and skipped %d.", summary, f.skipped)
		return exit(exitFailure)
	default:
		a.sayf("%s.", summary)
	}
	return err
}

// topicCreator is what it takes to find or create the topic of a publish.
type topicCreator interface {
	api.Topics
	Status(ctx context.Context) (api.Status, error)
}

// findOrCreateTopic creates a missing topic only where no file has been run. Elsewhere its name is likely mistyped.
func (a *app) findOrCreateTopic(ctx context.Context, namespace topicCreator, name string) (api.Topic, error) {
	topic, missing := namespace.Topic(ctx, name)
	if api.CodeOf(missing) == api.Forbidden { // a sender is not told the limit, so the hub alone checks it
		return api.Topic{MaxSize: api.MaxRequestBytes / 2}, nil
	}
	if api.CodeOf(missing) != api.NotFound {
		return topic, missing
	}
	status, err := namespace.Status(ctx)
	if api.CodeOf(err) == api.Forbidden {
		return topic, missing
	}
	if err != nil {
		return topic, err
	}
	if status.Defined {
		return topic, fmt.Errorf("%w\nTo add a topic, declare it in the Weir file, or use weir topics create", missing)
	}
	err = namespace.CreateTopic(ctx, api.NewTopic{Name: name, Partitions: 1})
	switch {
	case err == nil:
		a.sayf("Created the topic %s with one partition, as no Weir file has been run here.", name)
	case api.CodeOf(err) != api.Conflict: // a conflict is another publisher who was first
		return topic, err
	}
	return namespace.Topic(ctx, name)
}

// exists reports whether path names a file, or is a glob that matches one.
func exists(path string) bool {
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		return true
	}
	matches, _ := doublestar.FilepathGlob(path) // a faulty pattern matches nothing
	return len(matches) > 0
}
