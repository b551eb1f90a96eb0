package spread

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/aside"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/engine/internal/stream"
	"github.com/weir/weir/engine/internal/task"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// Env is what all the parts of a namespace share. Its Log is the Cluster.
type Env struct {
	work.Env
	Cluster log.Cluster
	// Restore makes a plan of a definition that another process has loaded.
	Restore func(definition []byte) (*plan.Plan, error)
}

// Pipeline is one pipeline of a file.
type Pipeline struct {
	*plan.Pipeline
	File *plan.Plan
}

func (p Pipeline) definitionNote() string {
	return fmt.Sprintf("definition/%s/%.12x", p.ID, p.File.Fingerprint)
}

// follow gives the pipeline that b names. Whichever file was loaded last is that of all processes.
func (env Env) follow(b *book, own Pipeline) (Pipeline, error) {
	if b.Definition == own.definitionNote() {
		return own, nil
	}
	definition, _ := env.Cluster.Posted(b.Definition)
	file, err := env.Restore(definition)
	if err != nil {
		return own, fmt.Errorf("another process has loaded a file that this one cannot run: %w", err)
	}
	i := slices.IndexFunc(file.Pipelines, func(p *plan.Pipeline) bool { return p.ID == b.Name })
	if i < 0 {
		return own, fmt.Errorf("%w: the stored definition has no pipeline %s", log.ErrCorrupt, b.Name)
	}
	return Pipeline{file.Pipelines[i], file}, nil
}

// Live gives the pipeline that all processes run under own's name.
func (env Env) Live(own Pipeline) (Pipeline, error) {
	b, err := mustReadBook(env.Log, own.ID)
	if err != nil {
		return own, err
	}
	return env.follow(b, own)
}

// Topics lists those that a plan needs beside its file's, whatever has been stored.
func Topics(p *plan.Plan) (topics []log.TopicConfig) {
	for _, pipeline := range p.Pipelines {
		topics = append(append(topics, task.OwnTopics(pipeline)...), laneTopic(pipeline))
	}
	for _, source := range p.Sources {
		topics = append(topics, jobTopic(source.ID))
	}
	for _, sink := range p.Sinks {
		topics = append(topics, jobTopic(sink.ID))
	}
	return topics
}

func shortID() string { return strings.ToLower(rand.Text()[:10]) }

func stateOf(p *plan.Pipeline) (state []string) {
	for _, step := range p.Steps {
		if step.State != "" {
			state = append(state, step.State)
		}
	}
	if placement := task.ShapeOf(p).Placement(); placement != "" {
		state = append(state, placement)
	}
	return state
}

// newBook is that of a pipeline which has done nothing. begin says where it starts in a topic.
func newBook(l log.Log, p Pipeline, begin func(topic log.Topic, latest bool) ([]int64, error)) (*book, error) {
	shape := task.ShapeOf(p.Pipeline)
	b := &book{
		Name: p.ID, Life: shortID(), Generation: shortID(), Definition: p.definitionNote(),
		Lanes: shape.Lanes, Stages: shape.Stages(), State: stateOf(p.Pipeline), StartLatest: p.StartLatest, Seq: 1, Flushed: true,
		KeysByValue: true,
	}
	var errs []error
	add := func(name string, latest bool) *bookInput {
		topic, err := l.Topic(name)
		in := &bookInput{Topic: name, ID: topic.ID}
		if err == nil {
			in.Starts, err = begin(topic, latest)
		}
		in.Next, b.Inputs, errs = slices.Clone(in.Starts), append(b.Inputs, in), append(errs, err)
		return in
	}
	for _, in := range p.Inputs {
		if !p.Clocked(in.Topic.Name) {
			add(in.Topic.Name, false)
		}
	}
	add(aside.ReturnTopic(p.ID), true)
	for _, in := range p.Inputs {
		if p.Clocked(in.Topic.Name) {
			add(in.Topic.Name, p.StartLatest).startClock(in)
		}
	}
	return b, errors.Join(errs...)
}

func (in *bookInput) startClock(rules *plan.Input) {
	in.Time, in.Clock = rules.TimeText, clock.NewTopic(in.Topic, int32(len(in.Next)))
	in.Floors = slices.Repeat([]event.Time{event.MinTime}, len(in.Next))
}

func (env Env) beginNow(topic log.Topic, latest bool) ([]int64, error) {
	place, err := stream.Begin(env.Log, topic.Name, latest)
	if err != nil {
		return nil, err
	}
	return place.Next, nil
}

// Changes lists, in words for users, what in p does not fit the state that the cluster has.
func (env Env) Changes(p *plan.Pipeline) ([]string, error) {
	b, err := readBook(env.Log, p.ID)
	if b == nil {
		return nil, err
	}
	return b.changes(env.Log, p)
}

func (b *book) changes(l log.Log, p *plan.Pipeline) (changes []string, err error) {
	say := func(format string, args ...any) { changes = append(changes, fmt.Sprintf(format, args...)) }
	if state := stateOf(p); !slices.Equal(state, b.State) {
		say("its steps held %q and now hold %q", b.State, state)
	}
	for _, in := range p.Inputs {
		name, clocked := in.Topic.Name, p.Clocked(in.Topic.Name)
		topic, err := l.Topic(name)
		if err != nil && !errors.Is(err, log.ErrNoTopic) {
			return nil, err
		}
		switch old := b.input(name); {
		case old == nil || clocked != (old.Clock != nil):
			say("it now reads topic %s, whose events its lanes have not seen", name)
		case old.misfit(topic.ID, int(topic.Partitions)) != "":
			say("%s", old.misfit(topic.ID, int(topic.Partitions)))
		case clocked && old.Time != in.TimeText:
			say("the time of topic %s has changed", name)
		}
	}
	if shape := task.ShapeOf(p); changes == nil && (len(b.Inputs) != len(p.Inputs)+1 || shape.Lanes != b.Lanes || shape.Stages() != b.Stages) {
		say("it reads fewer topics, or regroups its rows elsewhere")
	}
	return changes, nil
}

// Define makes p the pipeline that all processes run under its name.
func (env Env) Define(ctx context.Context, p Pipeline) error {
	var old, next *book
	err := work.Revise(env.Log, bookOwner(p.ID), func(stored log.Checkpoint) (_ *log.Checkpoint, err error) {
		if old, err = parseBook(p.ID, stored); err != nil {
			return nil, err
		}
		if next = old; old == nil {
			next, err = env.freshBook(p)
		} else if old.Definition == p.definitionNote() {
			return nil, nil
		} else {
			next, err = old.under(env.Log, p)
		}
		if err != nil {
			return nil, err
		}
		if err := env.postDefinition(ctx, p); err != nil {
			return nil, err
		}
		return next.checkpoint()
	})
	if err != nil {
		return err
	}
	if err := env.Cluster.DeclareAll(next.generationTopics(task.MaxRow(p.Pipeline))...); err != nil {
		return err
	}
	return env.retire(ctx, old, next)
}

func (env Env) freshBook(p Pipeline) (b *book, err error) {
	if b, err = newBook(env.Log, p, env.beginNow); err != nil {
		return nil, err
	}
	b.Answered, _ = lastRequest(env.Cluster, p.ID)
	_, b.Journal, err = env.Log.Bounds(task.JournalTopic(p.ID), 0)
	return b, err
}

// under gives b with p's definition, if that fits. Another process may have come between the check and now.
func (b book) under(l log.Log, p Pipeline) (*book, error) {
	changes, err := b.changes(l, p.Pipeline)
	if changes != nil {
		err = fmt.Errorf("another process has just loaded a different pipeline %s: %s", p.Name, strings.Join(changes, "; "))
	}
	b.Definition = p.definitionNote()
	return &b, err
}

func (env Env) postDefinition(ctx context.Context, p Pipeline) (err error) {
	if posted, _ := env.Cluster.Posted(p.definitionNote()); posted == nil {
		_, err = env.Cluster.Post(ctx, p.definitionNote(), p.File.Definition)
	}
	return err
}

// retire removes what old needed and next does not.
func (env Env) retire(ctx context.Context, old, next *book) error {
	if old == nil {
		return nil
	}
	if old.Definition != next.Definition {
		if _, err := env.Cluster.Post(ctx, old.Definition, nil); err != nil {
			return err
		}
	}
	if old.Generation == next.Generation {
		return nil
	}
	return env.discard(old)
}

// discard removes a generation's lanes and topics.
func (env Env) discard(b *book) error {
	var errs []error
	l := &claims{Cluster: env.Cluster}
	defer l.release()
	for _, at := range b.posts() {
		errs = append(errs, work.Store(l, at.Owner, log.Commit{Checkpoint: &log.Checkpoint{}}))
	}
	for _, topic := range b.generationTopics(0) {
		if err := env.Cluster.DeleteTopic(topic.Name); !errors.Is(err, log.ErrNoTopic) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// SweepCaches drops the state that this process has cached for generations that are gone. No lane may be running.
func (env Env) SweepCaches(p *plan.Plan) error {
	var changelogs []string
	for _, pipeline := range p.Pipelines {
		b, err := readBook(env.Log, pipeline.ID)
		if err != nil {
			return err
		}
		if b != nil {
			changelogs = append(changelogs, b.post(task.Seat{}).Changelog)
		}
	}
	return env.Cluster.KeepCaches(changelogs...)
}
