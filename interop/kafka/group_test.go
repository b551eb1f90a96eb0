package kafka

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

const (
	topic      = "events"
	group      = "readers"
	partitions = 4
)

// client is one library's producer and consumer. To both, an event is the line "key:value".
type client struct {
	codecs  []string
	produce func(t *testing.T, b *broker, codec string, events []string)
	// join adds a member to the group, which prints what it reads and commits as it goes.
	join func(t *testing.T, b *broker, out io.Writer) (leave func())
}

func TestEachClientProducesConsumesRebalancesAndResumes(t *testing.T) {
	for name, prepare := range map[string]func(*testing.T) client{
		"kcat":            kcat,
		"java":            javaClient,
		"console tools":   consoleTools,
		"confluent-kafka": confluentKafka,
		"kafkajs":         kafkaJS,
		"franz-go":        franzGo,
		"sarama":          saramaClient,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &story{t: t, client: prepare(t), broker: startBroker(t)}
			s.broker.createTopic(t, topic, partitions)

			s.send()
			first := s.join()
			s.awaitMembers(1)
			s.awaitReading(first)

			second := s.join()
			s.awaitMembers(2)
			s.send()
			s.awaitReading(first, second)

			first.leave()
			s.awaitMembers(1)
			s.send()
			s.awaitReading(second)

			second.leave()
			s.awaitMembers(0)
			s.send()
			s.broker.crash(t)
			third := s.join()
			s.awaitReading(third)
			third.leave()
		})
	}
}

// story is one client's life in a group.
type story struct {
	t      *testing.T
	client client
	broker *broker
	rounds int
	unread []string
}

type member struct {
	out     harness.Lines
	checked int // how many of its lines
	leave   func()
}

func (s *story) join() *member {
	m := &member{}
	m.leave = s.client.join(s.t, s.broker, &m.out)
	return m
}

// send produces a round of events, with the next of the client's codecs.
func (s *story) send() {
	for i := range 500 {
		s.unread = append(s.unread, fmt.Sprintf("key%d:round %d, event %03d, größe", i%50, s.rounds, i))
	}
	s.client.produce(s.t, s.broker, s.client.codecs[s.rounds%len(s.client.codecs)], s.unread)
	s.rounds++
}

// awaitMembers waits until n members have equal shares of the partitions.
func (s *story) awaitMembers(n int) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		groups, err := s.broker.admin.DescribeGroups(s.t.Context(), group)
		if err != nil {
			return err
		}
		g := groups[group]
		if len(g.Members) != n || n > 0 && g.State != "Stable" {
			return fmt.Errorf("the group is %s with %d members, not %d", g.State, len(g.Members), n)
		}
		for _, m := range g.Members {
			if share, ok := m.Assigned.AsConsumer(); !ok || len(share.Topics) != 1 || len(share.Topics[0].Partitions) != partitions/n {
				return fmt.Errorf("%s has the share %v", m.MemberID, share)
			}
		}
		return nil
	})
}

// awaitReading checks that the members, each doing a part, read and commit the
// last round and nothing else: every event once, and each key's in order.
func (s *story) awaitReading(members ...*member) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		count := 0
		for _, m := range members {
			count += len(m.out.Whole()) - m.checked
		}
		if count < len(s.unread) {
			return fmt.Errorf("round %d: %d of %d events are read", s.rounds, count, len(s.unread))
		}
		return s.committedAll()
	})
	var read []string
	for i, m := range members {
		part := m.out.Whole()[m.checked:]
		if len(part) == 0 {
			s.t.Fatalf("round %d: member %d read nothing", s.rounds, i)
		}
		m.checked += len(part)
		read = append(read, part...)
	}
	if got, want := byKey(read), byKey(s.unread); !slices.Equal(got, want) {
		s.t.Fatalf("round %d: read %d events for %d sent, starting %q", s.rounds, len(got), len(want), got[:20])
	}
	s.unread = nil
}

func (s *story) committedAll() error {
	ends, err := s.broker.admin.ListEndOffsets(s.t.Context(), topic)
	if err != nil {
		return err
	}
	committed, err := s.broker.admin.FetchOffsets(s.t.Context(), group)
	if err != nil {
		return err
	}
	for partition := range int32(partitions) {
		if at, end := committed[topic][partition].At, ends[topic][partition].Offset; at != end || end == 0 {
			return fmt.Errorf("partition %d is committed at %d of %d", partition, at, end)
		}
	}
	return nil
}

func byKey(events []string) []string {
	return slices.SortedStableFunc(slices.Values(events), func(a, b string) int {
		keyA, _, _ := strings.Cut(a, ":")
		keyB, _, _ := strings.Cut(b, ":")
		return strings.Compare(keyA, keyB)
	})
}
