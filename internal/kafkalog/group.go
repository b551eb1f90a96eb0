package kafkalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/log"
)

const (
	heartbeat    = 500 * time.Millisecond
	leaveTimeout = 3 * time.Second
)

// member is a consumer that reads nothing: its partitions only stand for jobs.
type member struct {
	log    *Log
	client *kgo.Client // nil if it offers nothing
	stop   context.CancelFunc
	topics map[string]string // by Kafka's names

	mu       sync.Mutex // held during each call of listener
	listener log.RebalanceListener
	held     map[string][]int32
	left     bool
	refusal  string // the last that was logged
}

func (l *Log) group() string { return l.names.own("processes") }

// Join implements [log.Cluster].
func (l *Log) Join(topics []string, listener log.RebalanceListener) (log.Membership, error) {
	m := &member{log: l, listener: listener, topics: map[string]string{}, held: map[string][]int32{}}
	if len(topics) == 0 {
		return m, nil
	}
	for _, name := range topics {
		m.topics[l.names.topic(name)] = name
	}
	ctx, stop := context.WithCancel(l.running)
	client, err := l.newClient(
		kgo.WithContext(ctx), kgo.WithHooks(m),
		kgo.ConsumerGroup(l.group()), kgo.ConsumeTopics(slices.Collect(maps.Keys(m.topics))...),
		kgo.Balancers(kgo.CooperativeStickyBalancer()), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(l.options.Session), kgo.HeartbeatInterval(min(heartbeat, l.options.Session/4)),
		kgo.OnPartitionsAssigned(m.take), kgo.OnPartitionsRevoked(m.drop), kgo.OnPartitionsLost(m.drop),
		kgo.AdjustFetchOffsetsFn(fetchNothing),
	)
	if err != nil {
		stop()
		return nil, err
	}
	m.client, m.stop = client, stop
	return m, nil
}

func fetchNothing(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	return nil, nil
}

func (m *member) take(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, topic := range slices.Sorted(maps.Keys(assigned)) {
		_, added := split(assigned[topic], m.held[topic])
		if name, offered := m.topics[topic]; offered && len(added) > 0 && !m.left {
			m.held[topic] = append(m.held[topic], added...)
			m.listener.Take(name, added)
		}
	}
}

func (m *member) drop(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dropHeld(revoked)
}

func (m *member) dropHeld(revoked map[string][]int32) {
	for _, topic := range slices.Sorted(maps.Keys(revoked)) {
		gone, kept := split(m.held[topic], revoked[topic])
		m.held[topic] = kept
		if len(gone) > 0 {
			m.listener.Drop(m.topics[topic], gone)
		}
	}
}

// split sorts partitions into those that are among some others, and the rest.
func split(partitions, others []int32) (among, rest []int32) {
	for _, p := range slices.Sorted(slices.Values(partitions)) {
		if slices.Contains(others, p) {
			among = append(among, p)
		} else {
			rest = append(rest, p)
		}
	}
	return among, rest
}

// OnGroupManageError is called by the client, which then joins again.
func (m *member) OnGroupManageError(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, refused := errors.AsType[*kerr.Error](err); refused && !m.left && m.refusal != err.Error() {
		m.refusal = err.Error()
		m.log.options.Logger.Warn("this process is not in its Kafka group, and is joining again",
			"group", m.log.group(), "cause", err)
	}
}

func (m *member) Confirm(ctx context.Context) error {
	if m.client == nil {
		return nil
	}
	return m.log.retry(ctx, func(ctx context.Context) error {
		request := kmsg.NewPtrHeartbeatRequest()
		request.Group = m.log.group()
		request.MemberID, request.Generation = m.client.GroupMetadata()
		response, err := request.RequestWith(ctx, m.log.client)
		if err != nil {
			return err
		}
		err = kerr.ErrorForCode(response.ErrorCode)
		// The coordinator then still knows the member, which keeps its partitions until it drops them.
		isRebalancing := errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration)
		if err == nil || isRebalancing {
			return nil
		}
		return fmt.Errorf("this process is not in the Kafka group %q: %w", request.Group, err)
	})
}

func (m *member) Leave() {
	m.mu.Lock()
	hadLeft := m.left
	m.left = true
	m.dropHeld(maps.Clone(m.held))
	m.mu.Unlock()
	if hadLeft || m.client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	_ = m.client.LeaveGroupContext(ctx) // or else its session runs out
	m.stop()
	m.client.Close()
}

// Offered implements [log.Cluster].
func (l *Log) Offered(ctx context.Context) (topics []string, err error) {
	group, err := l.describeGroup(ctx, true) // until it is stable, Kafka does not say what the members offer
	for _, name := range group.JoinTopics() {
		topics = append(topics, l.names.fromKafka(name))
	}
	slices.Sort(topics)
	return topics, err
}

// Members counts the processes that have joined.
func (l *Log) Members(ctx context.Context) (int, error) {
	group, err := l.describeGroup(ctx, false)
	return len(group.Members), err
}

func (l *Log) describeGroup(ctx context.Context, stable bool) (group kadm.DescribedGroup, err error) {
	err = l.retry(ctx, func(ctx context.Context) error {
		groups, err := kadm.NewClient(l.client).DescribeGroups(ctx, l.group())
		group = groups[l.group()]
		switch {
		case err != nil || errors.Is(group.Err, kerr.GroupIDNotFound):
			return err
		case stable && len(group.Members) > 0 && group.State != "Stable":
			return fmt.Errorf("the group %q is still dealing out its jobs", group.Group)
		}
		return group.Err
	})
	return group, err
}
