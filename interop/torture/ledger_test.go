package torture

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// ledger is what the clients have sent and been told. The checks trust nothing else.
type ledger struct {
	sync.Mutex
	batches  map[string][]*batch            // by writer, in the order of sending
	series   map[string][]entry             // by topic; the index is the offset
	followed map[string][]record            // by topic, as they first became visible
	seen     map[string]map[position]string // by reader of orders: the bodies
	floors   map[string]cursor              // by group: the highest commits that were acknowledged
	queues   map[string]map[rawText]*errand // by queue and body
}

func newLedger() *ledger {
	return &ledger{
		batches: map[string][]*batch{}, series: map[string][]entry{}, followed: map[string][]record{},
		seen: map[string]map[position]string{}, floors: map[string]cursor{}, queues: map[string]map[rawText]*errand{},
	}
}

func (l *ledger) with(do func()) {
	l.Lock()
	defer l.Unlock()
	do()
}

// batch is events that are stored together or not at all.
type batch struct {
	events []outgoing
	fate   fate
}

type outgoing struct{ topic, key, body string }

type fate string

const (
	acknowledged fate = "acknowledged"
	aborted      fate = "aborted"
	inDoubt      fate = "in doubt" // the answer was lost, and the writer did not try again
)

// entry is an event of a topic with one partition and one writer, who sends one at a time.
type entry struct {
	key     string
	sum     uint32 // of the body
	arrived time.Time
}

func (sent entry) is(r record) bool {
	if r.Body == `""` { // how a tombstone is shown
		r.Body = ""
	}
	return sent.key == r.Key && sent.sum == crc32.ChecksumIEEE([]byte(r.Body)) && sent.arrived.Equal(r.Arrived)
}

// errand is what workers have done with one event of a queue.
type errand struct {
	rank     int // among the queue's first deliveries
	attempts []int
	ackSent  bool
	acked    []int // the attempts whose acks were confirmed
}

type position struct {
	Partition int32
	Offset    int64
}

// record is an event as the hub gives it.
type record struct {
	position
	Key           string
	Time, Arrived time.Time
	Headers       origin
	Body          rawText
}

// origin names the event that a late or failed one is a copy of, as topic/partition/offset.
type origin struct {
	Origin string `json:"weir-origin"`
}

func (p position) in(topic string) origin {
	return origin{fmt.Sprintf("%s/%d/%d", topic, p.Partition, p.Offset)}
}

// rawText keeps JSON as it was written.
type rawText string

func (r *rawText) UnmarshalJSON(text []byte) error {
	*r = rawText(text)
	return nil
}

func parseRecord(line []byte) (r record, err error) {
	if err = json.Unmarshal(line, &r); err == nil && r.Arrived.IsZero() {
		err = fmt.Errorf("in place of an event came %s", line)
	}
	return r, err
}

// fields has those of every event and row.
type fields struct {
	From  string `json:"from"`
	N     int    `json:"n"`
	Site  int    `json:"site"`
	Value int    `json:"value"`
	At    int64  `json:"at"`

	Version     int       `json:"version,omitzero"`
	Payment     rawText   `json:"payment,omitzero"`
	WindowStart time.Time `json:"window_start,omitzero"`
}

func (r record) fields() (f fields) {
	_ = json.Unmarshal([]byte(r.Body), &f) // a body that is amiss gives fields that fail the checks
	return f
}

// cursor has the next offset of each partition.
type cursor map[int32]int64

func (c cursor) String() string {
	var pairs []string
	for _, partition := range slices.Sorted(maps.Keys(c)) {
		pairs = append(pairs, fmt.Sprintf("%d:%d", partition, c[partition]))
	}
	return strings.Join(pairs, ",")
}

// within gives the inner map of a key, and makes it if there is none.
func within[M ~map[K]V, K comparable, V any](outer map[string]M, key string) M {
	if outer[key] == nil {
		outer[key] = M{}
	}
	return outer[key]
}
