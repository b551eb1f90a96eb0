// Package pairing compares two runs' rows, however many, in bounded memory.
package pairing

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/internal/state"
	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
)

// A row is sorted by time, then by topic and key, then by this tail: its number, and its side.
const tailSize = 9

// Pairs sorts the rows of an old and a new run in a queue that spills.
type Pairs struct {
	log   log.Log
	space string
	store *state.Store
	queue *state.Queue
	count uint64
	key   []byte
}

// New makes an empty comparison. Close it.
func New(env work.Env) (*Pairs, error) {
	space := "diff/" + rand.Text()
	store, err := state.Open(env.Log, space, nil, env.Budget)
	if err != nil {
		return nil, err
	}
	return &Pairs{log: env.Log, space: space, store: store, queue: store.Queue("rows")}, nil
}

// Add takes rows of the old run or of the new.
func (p *Pairs) Add(rows []event.Event, isNew bool) error {
	for _, row := range rows {
		p.count++
		p.key = event.String(string(row.Key)).AppendKey(event.String(row.Topic).AppendKey(p.key[:0]))
		p.key = append(binary.BigEndian.AppendUint64(p.key, p.count), 0)
		if isNew {
			p.key[len(p.key)-1] = 1
		}
		p.queue.Push(row.Time, p.key, row.Body)
	}
	if !p.store.Full() {
		return nil
	}
	var commit log.Commit
	if _, err := p.store.Save(&commit); err != nil {
		return err
	}
	return work.Put(p.log, commit)
}

// Each yields the rows that have no equal twin. Those with the same time, topic
// and key are paired in order; row has those three, and a missing side is nil.
func (p *Pairs) Each(yield func(row event.Event, old, new []byte) error) error {
	for {
		row, sides, ok := p.nextGroup()
		if !ok {
			return p.store.Err()
		}
		old, fresh := withoutTwins(sides[0], sides[1])
		size := max(len(old), len(fresh))
		old, fresh = append(old, make([][]byte, size-len(old))...), append(fresh, make([][]byte, size-len(fresh))...)
		for i := range size {
			if err := yield(row, old[i], fresh[i]); err != nil {
				return err
			}
		}
	}
}

func (p *Pairs) nextGroup() (row event.Event, sides [2][][]byte, ok bool) {
	at, first, _, ok := p.queue.Peek()
	if !ok {
		return row, sides, false
	}
	group := first[:len(first)-tailSize]
	for {
		next, key, body, more := p.queue.Peek()
		if !more || next != at || !bytes.HasPrefix(key, group) {
			break
		}
		side := key[len(key)-1]
		sides[side] = append(sides[side], append([]byte{}, body...))
		p.queue.Pop()
	}
	topic, rest := event.ReadKey(group)
	row = event.Event{Topic: topic.Text(), Time: at}
	if key, _ := event.ReadKey(rest); key.Text() != "" {
		row.Key = key.Bytes()
	}
	return row, sides, true
}

func withoutTwins(old, fresh [][]byte) (_, _ [][]byte) {
	if slices.EqualFunc(old, fresh, bytes.Equal) {
		return nil, nil
	}
	return without(old, fresh), without(fresh, old)
}

// without removes from bodies one equal for each of others.
func without(bodies, others [][]byte) [][]byte {
	twins := map[string]int{}
	for _, body := range others {
		twins[string(body)]++
	}
	return slices.DeleteFunc(slices.Clone(bodies), func(body []byte) bool {
		twins[string(body)]--
		return twins[string(body)] >= 0
	})
}

// Close drops what was spilled.
func (p *Pairs) Close() error {
	p.store.Close()
	return work.DropSpace(p.log, p.space)
}
