package task

import (
	"slices"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/route"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

const (
	// commitBytes is how much output a pipeline that is behind gathers for one commit.
	commitBytes = 2 << 20
	// It gathers up to maxCommitBytes while the last commit is on its way, and
	// where saving state is slow, to work workPerSave times as long as it saves.
	maxCommitBytes, workPerSave = 16 << 20, 10
)

// committer is the target of a live run.
//
// Rows, late and failed events, journal entries, clock marks, state and positions
// go into one commit. It is sealed and stored while the task works on, but only
// one is in flight, and if it fails the task is dropped with all that it has done since.
type committer struct {
	*task
	lease    log.Lease
	writer   string // of the drafts
	draft    *log.Draft
	inFlight chan error // nil when no commit is
	dirty    bool       // something has changed since the last commit
	// marks lists the hidden topics that carry this pipeline's clock to its readers.
	marks           []string
	asides          map[*plan.Topic]*route.Router
	late            work.Late // in the draft
	markedPassed    event.Time
	markedAt, since time.Time
	saving          time.Duration // how long the last save took
	fullAt          int           // the size of the draft at which to ask again whether it is full
}

func (c *committer) start(t *task, lease log.Lease) {
	c.task, c.lease, c.writer, c.draft, c.dirty = t, lease, lease.Owner, log.NewDraft(lease.Owner), true
	c.asides = map[*plan.Topic]*route.Router{t.pipeline.Late: route.New(t.pipeline.Late), t.pipeline.Failed: route.New(t.pipeline.Failed)}
	for _, out := range t.outputs {
		if name := marksTopic(out.Topic.Name); len(out.Topic.Writers) > 0 && t.seat.alone() && !slices.Contains(c.marks, name) {
			c.marks = append(c.marks, name)
		}
	}
}

func (c *committer) write(out *output, e *event.Event, _ bool) {
	// Marks are sparse, but a row from before the clock must meet the exact
	// clock downstream, or whether it is late there would depend on timing.
	// So must the first row after a silence.
	if e.Time < c.Clock || c.MarkedSilent && !c.Silent {
		c.mark()
	}
	if out.lane == nil {
		out.lane = c.draft.Topic(out.Topic.Name)
	}
	out.lane.Add(out.router.Partition(e, *out.turn), e)
	*out.turn++
}

func (c *committer) setAside(topic *plan.Topic, e *event.Event) {
	if topic == c.pipeline.Late {
		c.noteLate(*e)
	}
	e.HasTime = true
	c.draft.Topic(topic.Name).Add(c.asides[topic].Partition(e, c.Counts.Late+c.Counts.Failed), e)
}

func (c *committer) noteLate(e event.Event) {
	if c.late.Count == 0 {
		note := aside.Detach(&e)
		c.late.Origin, c.late.Reason = note.Origin, note.Reason
	}
	c.late.Count++
}

// mark tells the output's readers the clock, if it has moved.
func (c *committer) mark() {
	passed := c.Silent != c.MarkedSilent || c.Silent && c.Passed != c.markedPassed
	if c.Clock <= c.Marked && !passed || c.pipeline.MutesClock {
		return
	}
	for _, topic := range c.marks {
		c.draft.Topic(topic).Add(0, markOf(c.pipeline.ID, c.reading()))
	}
	c.MarkedSilent, c.markedPassed = c.Silent, c.Passed
	c.Marked, c.markedAt, c.dirty = c.Clock, time.Now(), true
}

// journaled writes a move to the journal and makes it.
func (c *committer) journaled(m clock.Move) error {
	c.Moves++
	body, err := json.Marshal(journalEntry{c.Moves, c.Cursor, m})
	if err != nil {
		return err
	}
	c.draft.Topic(JournalTopic(c.pipeline.ID)).Add(0, &event.Event{Body: body})
	c.dirty = true
	return c.move(m)
}

func (c *committer) full() bool {
	size := c.draft.Size()
	if size < max(c.fullAt, commitBytes) {
		return false
	}
	if storing := c.inFlight != nil && len(c.inFlight) == 0; size < maxCommitBytes && (storing || !c.rested()) {
		c.fullAt = size + commitBytes/8
		return false
	}
	return true
}

func (c *committer) rested() bool { return time.Since(c.since) >= workPerSave*c.saving }

func (c *committer) commit() error {
	if err := c.await(); err != nil {
		return err
	}
	if c.draft.Size() >= commitBytes {
		c.mark()
	}
	commit := log.Commit{Lease: c.lease}
	began := time.Now()
	if err := c.save(&commit); err != nil {
		return err
	}
	c.saving, c.fullAt = time.Since(began), 0
	draft, late, done := c.draft, c.late, make(chan error, 1)
	c.late = work.Late{}
	c.draft, c.inFlight, c.since = log.NewDraft(c.writer), done, time.Now()
	c.dirty = c.Busy // more is about to happen
	for i := range c.outputs {
		c.outputs[i].lane = nil
	}
	go func() {
		commit.Events = draft.Seal()
		_, err := c.env.Log.Commit(commit).Wait()
		if err == nil {
			c.env.Late.Add(c.pipeline.Name, late)
		}
		done <- err
	}()
	return nil
}

func (c *committer) await() error {
	if c.inFlight == nil {
		return nil
	}
	err := <-c.inFlight
	c.inFlight = nil
	return err
}

// settle makes all that has been done durable.
func (c *committer) settle() error {
	if c.mark(); c.dirty {
		if err := c.commit(); err != nil {
			return err
		}
	}
	return c.await()
}
