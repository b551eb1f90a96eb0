package task

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/clock"
	"github.com/weir/weir/internal/log"
)

// journalEntry is a move and the place at which it was made.
type journalEntry struct {
	Number int64  `json:"n"`      // from 1
	Before uint64 `json:"before"` // it precedes every event with this Seq or a later one
	clock.Move
}

// journal reads a pipeline's entries in order.
type journal struct {
	reader  log.Follower
	entries []journalEntry
}

func openJournal(l log.Log, pipeline string, offset int64) *journal {
	return &journal{reader: l.Follow([]log.Position{{Topic: JournalTopic(pipeline), Offset: offset}}, log.ReadOptions{})}
}

// peek gives the next entry if its number is at most last, or else one that precedes no event.
func (j *journal) peek(last int64) (journalEntry, error) {
	none := journalEntry{Before: math.MaxUint64}
	for len(j.entries) == 0 {
		chunk, err := j.reader.Next()
		if chunk == nil {
			return none, err
		}
		events, err := chunk.Events(nil)
		if err != nil {
			return none, err
		}
		j.entries = make([]journalEntry, len(events))
		for i, e := range events {
			if err := json.Unmarshal(e.Body, &j.entries[i]); err != nil {
				return none, fmt.Errorf("%w: journal entry %d: %w", log.ErrCorrupt, e.Offset, err)
			}
		}
	}
	if j.entries[0].Number > last {
		return none, nil
	}
	return j.entries[0], nil
}

func (j *journal) pop() { j.entries = j.entries[1:] }

// markOf gives the clock and, only while the writer is silent, how far time has passed.
func markOf(writer string, now clock.Reading) *event.Event {
	body := binary.BigEndian.AppendUint64(nil, uint64(now.Clock))
	if now.Silent() {
		body = binary.BigEndian.AppendUint64(body, uint64(now.Passed))
	}
	return &event.Event{Key: []byte(writer), Body: body}
}

func readMark(body []byte) clock.Reading {
	first, last := binary.BigEndian.Uint64(body), binary.BigEndian.Uint64(body[len(body)-8:])
	return clock.Reading{Clock: event.Time(first), Passed: event.Time(last)}
}
