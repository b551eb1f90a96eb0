package chain

import (
	"encoding/binary"
	"fmt"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
)

// A held row's key is its turn, then a byte that is 1 for the second input.
const heldKeySize = 9

func (s *stage) hold(row *event.Row, side bool) {
	b := append(binary.BigEndian.AppendUint64(s.buffer[:0], row.Turn), 0)
	if side {
		b[heldKeySize-1] = 1
	}
	b, err := row.AppendBinary(b)
	if err != nil {
		s.setAside(row, side, err)
		return
	}
	s.held.Push(row.Time, b[:heldKeySize], b[heldKeySize:])
	s.expect(row.Time)
	s.buffer = b
}

func (s *stage) releaseRow() error {
	at, key, encoded, ok := s.held.Peek()
	if !ok {
		return s.store.Err()
	}
	s.held.Pop()
	if err := s.scratch.UnmarshalBinary(encoded); err != nil {
		return fmt.Errorf("%w: a row held by step %s: %w", log.ErrCorrupt, s.label(), err)
	}
	s.now, s.flushing = at, at >= s.saved.Clock
	s.chain.releasing = Due{At: at, Held: s.scratch.Event}
	side := key[heldKeySize-1] == 1
	if err := s.process(s.scratch, side); err != nil {
		s.setAside(s.scratch, side, err)
	}
	return nil
}
