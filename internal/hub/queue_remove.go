package hub

import (
	"fmt"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/internal/store"
)

// StoredQueues gives, by ID, the topic of each queue that has a cursor, open or not. A deleted topic has no name.
func (n *Namespace) StoredQueues() (map[string]string, error) {
	topics, from := n.topicsByID(), map[string]string{}
	err := n.hub.store.Records(n.key(kindQueue), func(suffix, value []byte) error {
		var r queueRecord
		if err := json.Unmarshal(value, &r); err != nil {
			return err
		}
		id := (*fields)(&suffix).name()
		from[id] = ""
		if t := topics[r.Feed.Topic]; t != nil {
			from[id] = t.name
		}
		return nil
	})
	return from, asCorrupt(err)
}

// RemoveQueue deletes what a closed queue has stored. The cursor goes last, so that StoredQueues lists it until all is gone.
func (n *Namespace) RemoveQueue(id string) error {
	n.queues.Lock()
	defer n.queues.Unlock()
	for name, q := range n.queues.byName {
		if q.name == id {
			return fmt.Errorf("%w: the queue %q is open", ErrConflict, name)
		}
	}
	q := &Queue{namespace: n, name: id}
	if err := n.hub.store.Purge(q.key(kindMessage), nil); err != nil {
		return err
	}
	return n.hub.store.Write(store.Record(q.key(kindQueue), nil))
}
