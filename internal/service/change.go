package service

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/service/api"
)

// Load takes a file, unless that would double or lose what the store has, and then deletes its removed parts.
// The pipelines in reset start from nothing. With force they do so although their history has been cut.
func (ns *Namespace) Load(ctx context.Context, p *plan.Plan, reset []string, force bool) error {
	stored, err := ns.checkRenames(ctx, p)
	if err != nil {
		return err
	}
	reset = among(reset, p.PipelineNames())
	if err := checkResetHere(p, reset, ns.options.Selected(p)); err != nil {
		return err
	}
	if !force {
		if err := ns.engine.CheckHistory(ctx, p, reset); err != nil {
			return Classify(err)
		}
	}
	if err := ns.load(p, reset); err != nil {
		return err
	}
	file := p.Parts()
	for _, part := range stored {
		if !slices.ContainsFunc(file, part.Is) {
			ns.removeIfListed(ctx, p, part)
		}
	}
	return nil
}

// checkResetHere refuses to reset a pipeline that this process does not run, when a hub and its processors
// share the file. The pipeline's state is then with the other side.
func checkResetHere(p *plan.Plan, reset, selected []string) error {
	servesKafka := p.Listen != nil && p.Listen.Kafka != ""
	shared := p.BesideHub || servesKafka
	for _, name := range reset {
		if shared && selected != nil && !slices.Contains(selected, name) {
			return api.Errorf(api.Invalid, "pipeline %s is left to another process, so this one cannot reset it: "+
				"a hub and its processors each keep their own state", name)
		}
	}
	return nil
}

// checkRenames gives the stored parts. It refuses a plan in which a new part looks like a stored one renamed.
func (ns *Namespace) checkRenames(ctx context.Context, p *plan.Plan) ([]plan.Part, error) {
	stored, err := ns.storedParts(ctx)
	if err == nil {
		err = engine.CheckRenames(p, stored)
	}
	return stored, Classify(err)
}

func (ns *Namespace) storedParts(ctx context.Context) ([]plan.Part, error) {
	parts, err := ns.engine.Stored(ctx)
	if err != nil {
		return nil, err
	}
	if err := ns.findSourceTopics(parts); err != nil {
		return nil, err
	}
	queues, err := ns.storedQueues()
	return append(parts, queues...), err
}

// findSourceTopics finds the topic of each source whose checkpoint does not name it. That is
// the one in the file last run or, for a source that had left it, any that a source may have filled.
func (ns *Namespace) findSourceTopics(parts []plan.Part) error {
	for i, part := range parts {
		if part.Role != plan.SourceRole || part.Writes != nil {
			continue
		}
		last, err := ns.readStored()
		if err != nil {
			return err
		}
		at := slices.IndexFunc(last.Sources, func(c connector) bool { return c.id() == part.ID })
		if at >= 0 {
			parts[i].Writes = []string{last.Sources[at].Topic}
			continue
		}
		if parts[i].Writes, err = ns.usedTopics(); err != nil {
			return err
		}
	}
	return nil
}

// usedTopics lists those that have ever had an event.
func (ns *Namespace) usedTopics() (names []string, err error) {
	topics, err := ns.storage.Topics.List()
	if err != nil {
		return nil, err
	}
	for _, topic := range topics {
		ends, err := log.Newest(ns.storage.Log, topic.Name)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(ends, func(end log.Position) bool { return end.Offset > 0 }) {
			names = append(names, topic.Name)
		}
	}
	return names, nil
}

// removeIfListed deletes a stored part that p lacks, if p lists it as removed.
// A failure is only logged: p is in force, and the next load tries again.
func (ns *Namespace) removeIfListed(ctx context.Context, p *plan.Plan, part plan.Part) {
	logger := ns.options.Logger.With(string(part.Role), part.ID)
	if !slices.Contains(p.Removed, part.ID) {
		logger.Info(`a part that the file no longer has is still stored; to delete it, list it under "removed"`)
		return
	}
	removed, err := ns.remove(ctx, p, part)
	switch {
	case err != nil:
		logger.Warn("cannot delete a removed part; the next start or reload tries again", "cause", err)
	case removed:
		logger.Info("deleted a removed part")
	default:
		logger.Info("another process still runs a removed part; the last to load this file deletes it")
	}
}

func (ns *Namespace) remove(ctx context.Context, p *plan.Plan, part plan.Part) (removed bool, err error) {
	ns.changing.Lock()
	defer ns.changing.Unlock()
	deleteTopic := func(name string) error {
		if p.Topics[name] != nil {
			return nil
		}
		if _, err := ns.storage.Log.Topic(name); err != nil {
			return err
		}
		return ns.storage.Topics.DeleteTopic(name)
	}
	if part.Role != plan.QueueRole {
		return ns.engine.Remove(ctx, part, deleteTopic)
	}
	for _, topic := range part.Asides() {
		if err := deleteTopic(topic); err != nil && !errors.Is(err, log.ErrNoTopic) {
			return false, err
		}
	}
	return true, ns.removeQueue(part.ID)
}

// among gives those of names that are in known.
func among(names, known []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(known, name) })
}
