package spread

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/connect"
	"github.com/weir/weir/engine/internal/supply"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

// Crew is this process's share of the running parts of one plan.
type Crew struct {
	env    Env
	plan   *plan.Plan
	Only   []string
	offers map[string]offer // by the topic that stands for the part

	joined     chan struct{} // closed once membership is set
	membership log.Membership
	stop       context.CancelFunc
	reporting  sync.WaitGroup

	mu     sync.Mutex
	duties map[place]duty
}

type offer struct {
	part  string
	start func(partition int32) duty
}

type place struct {
	topic     string
	partition int32
}

// duty is a source, a sink or a lane at work.
type duty interface {
	Stop() error
	Trouble() error
	Stuck() error
}

// Join offers this process for the named parts of p, or for all if only is nil.
func Join(ctx context.Context, env Env, p *plan.Plan, only []string) (c *Crew, err error) {
	c = &Crew{env: env, plan: p, Only: only, offers: map[string]offer{}, joined: make(chan struct{}), duties: map[place]duty{}}
	c.env.Upstream = c.upstream()
	add := func(part string, topic log.TopicConfig, start func(int32) duty) {
		if c.wants(part) {
			c.offers[topic.Name] = offer{part, start}
		}
	}
	for _, pipeline := range p.Pipelines {
		add(pipeline.Name, laneTopic(pipeline), func(lane int32) duty { return c.startLane(Pipeline{pipeline, p}, lane) })
	}
	for _, sink := range p.Sinks {
		add(sink.Name, jobTopic(sink.ID), func(int32) duty { return c.startSink(sink) })
		if err == nil && c.wants(sink.Name) {
			err = connect.PlaceSink(env.Log, sink)
		}
	}
	for _, source := range p.Sources {
		add(source.Name, jobTopic(source.ID), func(int32) duty { return c.startSource(source) })
		if err == nil && c.wants(source.Name) && source.Finite() {
			_, err = env.ask(ctx, askNote(source.ID))
		}
	}
	if err == nil && len(c.offers) > 0 {
		c.membership, err = env.Cluster.Join(slices.Sorted(maps.Keys(c.offers)), c)
	}
	if close(c.joined); err != nil {
		return nil, err
	}
	ctx, c.stop = context.WithCancel(context.Background())
	c.reporting.Go(func() { c.reportTrouble(ctx) })
	c.reporting.Go(func() { c.refuseRequests(ctx) })
	return c, nil
}

// wants reports whether this process offers to run the part.
func (c *Crew) wants(part string) bool { return c.Only == nil || slices.Contains(c.Only, part) }

// Parts lists those that this process offers to run.
func (c *Crew) Parts() []string {
	return slices.DeleteFunc(c.plan.PartNames(), func(part string) bool { return !c.wants(part) })
}

// Take implements [log.RebalanceListener].
func (c *Crew) Take(topic string, partitions []int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	offer := c.offers[topic]
	c.env.Logger.Info("taking over", "part", offer.part, "lanes", fmt.Sprint(partitions))
	for _, p := range partitions {
		c.duties[place{topic, p}] = offer.start(p)
	}
}

// Drop implements [log.RebalanceListener].
func (c *Crew) Drop(topic string, partitions []int32) {
	var stopping sync.WaitGroup
	defer stopping.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range partitions {
		at := place{topic, p}
		if d := c.duties[at]; d != nil {
			delete(c.duties, at)
			stopping.Go(func() {
				// Nothing is lost if that fails, as the next owner goes on from the last commit.
				if err := d.Stop(); err != nil {
					c.env.Logger.Warn("stopped while in trouble", "cause", err)
				}
			})
		}
	}
}

// Leave stops this process's parts, and hands them on.
func (c *Crew) Leave() {
	c.stop()
	c.reporting.Wait()
	if c.membership != nil {
		c.membership.Leave()
	}
}

// confirm keeps a process that has been expelled, and does not know it yet, from fencing the one that has taken over.
func (c *Crew) confirm(ctx context.Context) error {
	if <-c.joined; c.membership == nil {
		return errors.New("the process has not joined the others")
	}
	return c.membership.Confirm(ctx)
}

// claims is the cluster for one duty, which has one lease at a time.
type claims struct {
	log.Cluster
	crew  *Crew // nil if the duty does not depend on being a member
	lease log.Lease
}

func (c *Crew) claims() *claims { return &claims{Cluster: c.env.Cluster, crew: c} }

func (c *claims) Claim(owner string) (lease log.Lease, err error) {
	if c.crew != nil {
		if err := c.crew.confirm(context.Background()); err != nil {
			return lease, err
		}
	}
	c.release()
	c.lease, err = c.Cluster.Claim(owner)
	return c.lease, err
}

func (c *claims) release() {
	if c.lease != (log.Lease{}) {
		c.Release(c.lease)
	}
}

func (c *Crew) upstream() *supply.Upstream {
	return &supply.Upstream{
		Plan:       c.plan,
		Unfinished: func(s *plan.Source) bool { return s.Finite() && c.env.unanswered(s.ID) != 0 },
		Behind: func(p *plan.Pipeline) bool {
			part, err := c.env.Status(Pipeline{p, c.plan})
			return err != nil || part.Lag > 0
		},
		Backlog: func(ctx context.Context, s *plan.Source) (event.Time, error) {
			if err := c.env.Cluster.Sync(ctx); err != nil {
				return 0, err
			}
			return connect.Backlog(c.env.Log, s)
		},
		CatchUp: func(ctx context.Context, p *plan.Pipeline) error { return c.env.CatchUp(ctx, p.ID, false) },
	}
}

// BeginDrain tells this process's pipelines that a drain is under way, until end is called.
func (c *Crew) BeginDrain() (end func()) {
	c.env.Upstream.Drains.Add(1)
	return func() { c.env.Upstream.Drains.Add(-1) }
}

// AwaitSources returns once the finite sources that any process has asked for have run to their end.
func (c *Crew) AwaitSources(ctx context.Context) error {
	for _, source := range c.plan.Sources {
		if source.Finite() {
			if err := c.env.awaitAnswer(ctx, source.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// Offered lists the parts of p that some process has offered to run.
func (env Env) Offered(ctx context.Context, p *plan.Plan) (parts []string, err error) {
	topics, err := env.Cluster.Offered(ctx)
	for _, name := range p.PartNames() {
		if slices.Contains(topics, jobTopic(p.IDOf(name)).Name) {
			parts = append(parts, name)
		}
	}
	for _, pipeline := range p.Pipelines {
		if slices.Contains(topics, laneTopic(pipeline).Name) {
			parts = append(parts, pipeline.Name)
		}
	}
	return parts, err
}
