package api

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/engine/event"
)

// The ends of a topic, for Consume.From.
const (
	Earliest = "earliest"
	Latest   = "latest"
)

// The response headers that tell where a read starts and ends.
const (
	CursorHeader = "Weir-Cursor"
	BeforeHeader = "Weir-Before"
	NextHeader   = "Weir-Next" // of a page: where the next one starts
)

// Consume asks for a topic's events.
type Consume struct {
	Topic string
	// From is Earliest (also when empty), Latest, an offset, a time of arrival or a [Cursor].
	From       string
	Partitions []int32 // all if empty
	// Follow waits for new events. Without it the read ends at the event whose
	// Seq is Before, or at the present end if that is 0.
	Follow bool
	Before uint64
}

// Consumer takes what a read gives. All fields but Skipped must be set.
type Consumer struct {
	// Started comes first, with the From and Before that the request came to.
	Started func(from Cursor, before uint64)
	// Events must not keep the slice.
	Events func([]event.Event) error
	Notice func(message string)
	// Skipped is told, by the process that has the store, when a partition's next offset has moved past expired events.
	Skipped func(partition int32, next int64)
}

// Cursor maps partitions to the next offset to read in each.
type Cursor map[int32]int64

// String gives the cursor as in "0:15,1:7".
func (c Cursor) String() string {
	pairs := make([]string, 0, len(c))
	for _, partition := range slices.Sorted(maps.Keys(c)) {
		pairs = append(pairs, fmt.Sprintf("%d:%d", partition, c[partition]))
	}
	return strings.Join(pairs, ",")
}

// ParseCursor reads what [Cursor.String] writes.
func ParseCursor(text string) (Cursor, bool) {
	cursor := Cursor{}
	for pair := range strings.SplitSeq(text, ",") {
		left, right, _ := strings.Cut(pair, ":")
		partition, err := strconv.ParseUint(left, 10, 31)
		if err != nil {
			return nil, false
		}
		offset, err := strconv.ParseUint(right, 10, 63)
		// A leading zero, as in 09:30, tells of a time of day.
		if err != nil || pair != fmt.Sprintf("%d:%d", partition, offset) {
			return nil, false
		}
		cursor[int32(partition)] = int64(offset)
	}
	return cursor, true
}

// Bookmark is a read that can go on where it was cut off, also in another process.
type Bookmark struct {
	request Consume
	cursor  Cursor
}

// NewBookmark starts at the beginning of request.
func NewBookmark(request Consume) *Bookmark { return &Bookmark{request: request} }

// Resume gives the arguments of a [Reader.Consume] for all that the consumer has not yet been given.
func (b *Bookmark) Resume(to Consumer) (Consume, Consumer) {
	request := b.request
	if b.cursor != nil {
		request.From = b.cursor.String()
	}
	return request, Consumer{
		Started: func(from Cursor, before uint64) {
			if b.cursor == nil {
				b.cursor, b.request.Before = maps.Clone(from), before
				to.Started(from, before)
			}
		},
		Events: func(events []event.Event) error {
			for i := range events {
				b.cursor[events[i].Partition] = events[i].Offset + 1
			}
			return to.Events(events)
		},
		Notice: to.Notice,
	}
}
