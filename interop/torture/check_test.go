package torture

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

var readersOfOrders = []string{"billing", "audit", "amqp"}

// evidence is a finished run.
type evidence struct {
	*ledger
	stored map[string][]record // by topic, read at the end
	sunk   []string            // the lines of the sink's file
}

// check judges the topics as they were followed.
func (e *evidence) check() (err error) {
	for _, model := range e.models() {
		err = errors.Join(err, model())
	}
	return errors.Join(err, e.checkBatches(), e.checkCompacted("sites"), e.checkCompacted("prices"), e.checkReaders(), e.checkMirror(),
		e.checkQueue("patient", true), e.checkQueue("hasty", false), differ("the sink's file", e.sunk, bodies(e.followed["enriched"])))
}

// checkStored holds if nothing that was once visible has changed or gone. It needs topics with no retention.
func (e *evidence) checkStored() (err error) {
	for _, topic := range followedTopics {
		err = errors.Join(err, differ(topic+" at the end, beside what was read from it live,", e.stored[topic], e.followed[topic]))
	}
	return err
}

func differ[T comparable](what string, got, want []T) error {
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	if at == max(len(got), len(want)) {
		return nil
	}
	return fmt.Errorf("%s has %d for %d, and differs from number %d on:\n got %+v\nwant %+v",
		what, len(got), len(want), at, got[at:min(at+2, len(got))], want[at:min(at+2, len(want))])
}

func bodies(events []record) (all []string) {
	for _, e := range events {
		all = append(all, string(e.Body))
	}
	return all
}

// checkBatches wants under each key just what was acknowledged, in the order of
// sending. A batch in doubt counts, wholly, if any of it is there.
func (e *evidence) checkBatches() error {
	type lane struct{ topic, key string }
	got, want, present := map[lane][]string{}, map[lane][]string{}, map[outgoing]bool{}
	for _, topic := range []string{"orders", "payments", "notes"} {
		for _, r := range e.followed[topic] {
			l := lane{topic, r.Key}
			got[l], want[l] = append(got[l], string(r.Body)), nil
			present[outgoing{topic, r.Key, string(r.Body)}] = true
		}
	}
	for _, batches := range e.batches {
		for _, b := range batches {
			if b.fate == acknowledged || b.fate == inDoubt && slices.ContainsFunc(b.events, func(o outgoing) bool { return present[o] }) {
				for _, o := range b.events {
					want[lane{o.topic, o.key}] = append(want[lane{o.topic, o.key}], o.body)
				}
			}
		}
	}
	var err error
	for l := range want {
		err = cmp.Or(err, differ(fmt.Sprintf("the key %q of %s", l.key, l.topic), got[l], want[l]))
	}
	return err
}

// checkCompacted wants what is left to be where it was sent, with each key's newest among it.
func (e *evidence) checkCompacted(topic string) error {
	sent, got, want := e.series[topic], map[string]int64{}, map[string]int64{}
	for offset, entry := range sent {
		want[entry.key] = int64(offset)
	}
	for _, r := range e.stored[topic] {
		if r.Offset >= int64(len(sent)) || !sent[r.Offset].is(r) {
			return fmt.Errorf("%s has %+v, which is not what was sent", topic, r)
		}
		got[r.Key] = r.Offset
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("the keys of %s end at the offsets %v, and not %v", topic, got, want)
	}
	return nil
}

// checkReaders wants each to have seen all orders, and nothing else.
func (e *evidence) checkReaders() error {
	orders := e.followed["orders"]
	for _, reader := range readersOfOrders {
		for _, r := range orders {
			if body := e.seen[reader][r.position]; body != string(r.Body) {
				return fmt.Errorf("at %v, %s saw %q and not %s", r.position, reader, body, r.Body)
			}
		}
		if len(e.seen[reader]) != len(orders) {
			return fmt.Errorf("%s saw %d events, and there are %d", reader, len(e.seen[reader]), len(orders))
		}
	}
	return nil
}

func (e *evidence) checkMirror() error {
	byPartition := func(topic string) []string {
		return bodies(slices.SortedStableFunc(slices.Values(e.followed[topic]), func(a, b record) int { return cmp.Compare(a.Partition, b.Partition) }))
	}
	return differ("the copy that was made in transactions", byPartition("mirrored"), byPartition("orders"))
}

// checkQueue wants each event to have ended once: acked, or failed.
func (e *evidence) checkQueue(queue string, fifo bool) error {
	unclaimed, failures, lastRank := maps.Clone(e.queues[queue]), map[rawText]int{}, map[string]int{}
	for _, r := range e.followed[queue+".failed"] {
		failures[r.Body]++
	}
	for _, r := range e.followed["orders"] {
		if !queueTakes[queue](r.fields()) {
			continue
		}
		work, failed := cmp.Or(unclaimed[r.Body], &errand{}), failures[r.Body]
		delete(unclaimed, r.Body)
		delete(failures, r.Body)
		var fault string
		switch attempts := slices.Sorted(slices.Values(work.attempts)); {
		case len(slices.Compact(slices.Clone(attempts))) < len(attempts):
			fault = "forgot an attempt at"
		case len(work.acked) > 0 && work.acked[0] < attempts[len(attempts)-1]:
			fault = "went back on the ack of"
		case len(work.acked)+failed > 1:
			fault = "settled twice"
		case !work.ackSent && failed == 0:
			fault = "lost"
		case fifo && work.rank < lastRank[r.Key]:
			fault = "handed out too early"
		}
		if lastRank[r.Key] = work.rank; fault != "" {
			return fmt.Errorf("the queue %s %s %s: %+v, and failed %d times", queue, fault, r.Body, *work, failed)
		}
	}
	if len(unclaimed)+len(failures) > 0 {
		return fmt.Errorf("the queue %s handed out %d and failed %d events that are not its own", queue, len(unclaimed), len(failures))
	}
	return nil
}
