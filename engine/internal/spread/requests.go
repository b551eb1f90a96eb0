package spread

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
)

// retryEvery is how often a wait looks again by itself, and a request that could not be posted is tried again.
const retryEvery = 250 * time.Millisecond

// A process asks something of a part, wherever that runs, by posting a note. The
// stamps tell which requests an answer covers.
func askNote(part string) string         { return "ask/" + part }
func answerNote(connector string) string { return "answer/" + connector }
func flushNote(pipeline string) string   { return "flush/" + pipeline }
func pauseNote(pipeline string) string   { return "pause/" + pipeline }
func troubleNote(part string) string     { return "trouble/" + part }

// lastRequest gives the stamps of the last request to a pipeline, and of the last for a flush.
func lastRequest(cluster log.Cluster, pipeline string) (request, flush int64) {
	_, request = cluster.Posted(askNote(pipeline)) // first, or its answer could cover a flush that was not seen
	_, flush = cluster.Posted(flushNote(pipeline))
	return max(request, flush), flush
}

// await calls done until it says so: after each signal, and now and then without one.
func await(ctx context.Context, signal <-chan struct{}, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-signal:
		case <-time.After(retryEvery):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// awaitChange is await for what depends on the checkpoints and notes with a prefix.
func (env Env) awaitChange(ctx context.Context, prefix string, done func() (bool, error)) error {
	changed, stop := env.Cluster.Changes(prefix)
	defer stop()
	return await(ctx, changed, done)
}

// post tries until it has worked. The cluster logs why it cannot be reached.
func (env Env) post(ctx context.Context, name, text string) (stamp int64, err error) {
	err = await(ctx, nil, func() (bool, error) {
		var failure error
		if stamp, failure = env.Cluster.Post(ctx, name, []byte(text)); failure != nil {
			env.Logger.Debug("posting again", "note", name, "cause", failure)
		}
		return failure == nil, nil
	})
	return stamp, err
}

func (env Env) ask(ctx context.Context, note string) (int64, error) { return env.post(ctx, note, "?") }

// CatchUp returns once a pipeline has processed all that is in its inputs now, and been flushed if asked.
func (env Env) CatchUp(ctx context.Context, pipeline string, flush bool) error {
	note := askNote(pipeline)
	if flush {
		note = flushNote(pipeline)
	}
	stamp, err := env.ask(ctx, note)
	if err != nil {
		return err
	}
	var answer *book
	return env.awaitChange(ctx, ownersOf(pipeline), func() (bool, error) {
		b, err := mustReadBook(env.Log, pipeline)
		if err != nil || b.Answered < stamp {
			return false, cmp.Or(err, env.refusal(status.Pipeline, pipeline, stamp))
		}
		if answer == nil || answer.Life != b.Life {
			answer = b
		}
		reports, err := b.reports(env.Log)
		if err != nil || reports.Done() < answer.Issued {
			return false, cmp.Or(err, env.refusal(status.Pipeline, pipeline, stamp))
		}
		return true, nil
	})
}

// unanswered gives the stamp of a request that a source or sink has yet to meet, or 0.
func (env Env) unanswered(connector string) int64 {
	if _, asked := env.Cluster.Posted(askNote(connector)); asked > env.answered(connector) {
		return asked
	}
	return 0
}

func (env Env) answered(connector string) int64 {
	text, _ := env.Cluster.Posted(answerNote(connector))
	stamp, _ := strconv.ParseInt(string(text), 10, 64)
	return stamp
}

// awaitAnswer returns once a source or sink has met the requests made of it so far.
func (env Env) awaitAnswer(ctx context.Context, connector string) error {
	asked := env.unanswered(connector)
	return env.awaitChange(ctx, answerNote(connector), func() (bool, error) { return env.answered(connector) >= asked, nil })
}

// Deliver returns once a sink has delivered all that is in its topic now.
func (env Env) Deliver(ctx context.Context, sink string) error {
	stamp, err := env.ask(ctx, askNote(sink))
	if err != nil {
		return err
	}
	return env.awaitChange(ctx, answerNote(sink), func() (bool, error) {
		if env.answered(sink) >= stamp {
			return true, nil
		}
		return false, env.refusal(status.Sink, sink, stamp)
	})
}

// serve calls meet for the requests made of a source or sink, until ctx is done.
func (env Env) serve(ctx context.Context, connector string, meet func() error) error {
	return env.awaitChange(ctx, askNote(connector), func() (bool, error) {
		stamp := env.unanswered(connector)
		if stamp == 0 {
			return false, nil
		}
		if err := meet(); err != nil {
			return false, err
		}
		_, err := env.post(ctx, answerNote(connector), strconv.FormatInt(stamp, 10))
		return false, err
	})
}
