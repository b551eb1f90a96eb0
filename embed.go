package weir

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/pipelines"
)

// Options says how a program runs a Weir file. The zero value works.
type Options struct {
	// Data is the data folder. Without one, Weir uses a throwaway folder, and nothing outlasts the run.
	// For a file with a kafka section it is only a cache.
	Data string
	// Path names the file in messages, and relative paths in it start from its
	// folder. The default is "weir.yaml". Weir does not read it.
	Path string
	// Parts are added to the built-in ones.
	Parts []flow.Part
	// Memory is how many bytes of state stay in memory. The default is 256 MB.
	Memory int64
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Stdout takes what stdout sinks write. The default is [os.Stdout].
	Stdout io.Writer
}

// Hub is a Weir file that runs in this process. It is safe for concurrent use.
// The weir command reaches it through its data folder.
type Hub struct {
	run       *node.Run
	namespace embedded
	finite    bool
	logger    *slog.Logger
	close     func() error
	discard   func() error // removes a throwaway data folder
}

// embedded is what a program may ask of the namespace that it runs.
type embedded interface {
	api.Writer
	api.Reader
	Flush(ctx context.Context, pipelines []string) error
}

// Start runs the text of a Weir file until [Hub.Close]. ctx bounds only the start,
// which waits for the brokers of a file that has a kafka section.
// The error for a wrong file names every mistake.
func Start(ctx context.Context, file []byte, o Options) (_ *Hub, err error) {
	options := node.Options{
		Dir: o.Data, Parts: withBuiltIn(o.Parts), Memory: cmp.Or(o.Memory, node.DefaultMemory),
		Logger: cmp.Or(o.Logger, slog.Default()), Stdin: os.Stdin, Stdout: o.Stdout,
	}
	if o.Stdout == nil {
		options.Stdout = os.Stdout
	}
	p, err := load(cmp.Or(o.Path, "weir.yaml"), file, options)
	if err != nil {
		return nil, err
	}
	discard := func() error { return nil }
	if o.Data == "" {
		if options.Dir, err = os.MkdirTemp("", "weir-"); err != nil {
			return nil, err
		}
		discard = func() error { return os.RemoveAll(options.Dir) }
	}
	h := &Hub{finite: node.Finite(p), logger: options.Logger, discard: discard}
	if h.run, err = node.Start(ctx, options, []*plan.Plan{p}, node.Choices{}); err != nil {
		return nil, errors.Join(err, discard())
	}
	h.close = sync.OnceValue(func() error {
		// With a context that has ended, calls from other processes get only a short time to finish.
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_, err := h.run.Close(ended)
		return errors.Join(err, discard())
	})
	if h.namespace, err = h.run.Namespace(p.Namespace); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

func load(path string, file []byte, o node.Options) (*plan.Plan, error) {
	p, findings := pipelines.Load(path, file, o.Language(os.LookupEnv))
	var mistakes []error
	for _, finding := range findings {
		if finding.Warning {
			o.Logger.Warn(finding.String())
		} else {
			mistakes = append(mistakes, errors.New(finding.String()))
		}
	}
	return p, errors.Join(mistakes...)
}

// Run is like weir run. A file with no listener and only finite sources runs to
// its end and is flushed. It is then an error if a part has set aside all that it read,
// or events have expired unread. When ctx ends first, Run stops cleanly and returns its error.
func Run(ctx context.Context, file []byte, o Options) error {
	h, err := Start(ctx, file, o)
	if err != nil {
		return err
	}
	if h.finite {
		return h.runToEnd(ctx)
	}
	return errors.Join(h.run.Watch(ctx), h.Close())
}

func (h *Hub) runToEnd(ctx context.Context) error {
	if err := h.run.Drain(ctx, true); err != nil {
		return errors.Join(err, h.Close())
	}
	reports, err := h.run.Close(ctx)
	return errors.Join(node.CheckReports(reports), err, h.discard())
}

// Publish stores all of the events or none, and returns once they are durable.
// It takes each one's Key, Body and Headers, and its Time if HasTime is set.
// The topic picks the partition.
func (h *Hub) Publish(ctx context.Context, topic string, events ...event.Event) error {
	events = slices.Clone(events)
	for i := range events {
		events[i].Partition = api.AnyPartition
	}
	_, err := h.namespace.Publish(ctx, topic, events)
	return err
}

// Subscribe yields a topic's events in arrival order, and waits for more. from
// is as for weir consume: "earliest", "latest", an offset, a time of arrival, or
// an offset for each partition, as in "0:15,1:7". It is looked up when the loop
// starts. The loop ends when the hub is closed, and after any error, such as that of ctx.
func (h *Hub) Subscribe(ctx context.Context, topic, from string) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		errLoopEnded := errors.New("the loop has ended")
		err := h.namespace.Consume(ctx, api.Consume{Topic: topic, From: from, Follow: true}, api.Consumer{
			Started: func(api.Cursor, uint64) {},
			Notice:  func(message string) { h.logger.Warn(message, "topic", topic) },
			Events: func(events []event.Event) error {
				for _, e := range events {
					if !yield(e, nil) {
						return errLoopEnded
					}
				}
				return nil
			},
		})
		hubClosed := api.CodeOf(err) == api.Unavailable && !service.BrokersUnreachable(err)
		if !errors.Is(err, errLoopEnded) && !hubClosed {
			yield(event.Event{}, err)
		}
	}
}

// Flush processes all that has been published, and emits every open window.
func (h *Hub) Flush(ctx context.Context) error { return h.namespace.Flush(ctx, nil) }

// Close stops cleanly, and flushes nothing. It may be called again.
func (h *Hub) Close() error { return h.close() }
