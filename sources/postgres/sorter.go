package postgres

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	// sortBytes of entries are held in memory. Each such run on the disk takes another runBuffer to merge.
	sortBytes, runBuffer = 16 << 20, 4 << 10
	entryOverhead        = 64
)

// sorter puts entries in the order of their keys, and those of one key in the
// order of adding. What does not fit in memory goes to a temporary file, in sorted runs.
type sorter struct {
	limit   int // bytes
	pending []entry
	size    int // of pending

	file *os.File
	runs []int64 // where each ends in the file
}

type entry struct {
	key, value []byte
	order      int // among the pending, or of its run
}

func compareEntries(a, b entry) int {
	return cmp.Or(bytes.Compare(a.key, b.key), cmp.Compare(a.order, b.order))
}

// add keeps value, and a copy of key.
func (s *sorter) add(key, value []byte) error {
	s.pending = append(s.pending, entry{append([]byte{}, key...), value, len(s.pending)})
	s.size += len(key) + len(value) + entryOverhead
	if s.size < s.limit {
		return nil
	}
	return s.spill()
}

func (s *sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "weir-postgres-"); err != nil {
			return fmt.Errorf("sorting rows: %w", err)
		}
		_ = os.Remove(s.file.Name()) // so that a kill leaves nothing, where an open file can be removed
	}
	slices.SortFunc(s.pending, compareEntries)
	out := bufio.NewWriter(s.file)
	for _, e := range s.pending {
		writeSized(out, e.key)
		writeSized(out, e.value)
	}
	if err := out.Flush(); err != nil {
		return fmt.Errorf("sorting rows: %w", err)
	}
	end, err := s.file.Seek(0, io.SeekCurrent)
	clear(s.pending)
	s.runs = append(s.runs, end)
	s.pending = s.pending[:0]
	s.size = 0
	return err
}

// writeSized leaves any error for Flush to give.
func writeSized(out *bufio.Writer, data []byte) {
	_, _ = out.Write(binary.AppendUvarint(out.AvailableBuffer(), uint64(len(data))))
	_, _ = out.Write(data)
}

func readSized(in *bufio.Reader) ([]byte, error) {
	size, err := binary.ReadUvarint(in)
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = io.ReadFull(in, data)
	return data, err
}

// each may be called more than once, after the last add.
func (s *sorter) each(yield func(entry) error) error {
	if s.file != nil {
		return s.merge(yield)
	}
	slices.SortFunc(s.pending, compareEntries)
	for _, e := range s.pending {
		if err := yield(e); err != nil {
			return err
		}
	}
	return nil
}

func (s *sorter) merge(yield func(entry) error) error {
	if err := s.spill(); err != nil {
		return err
	}
	var open runHeap
	var start int64
	for i, end := range s.runs {
		r := &run{in: bufio.NewReaderSize(io.NewSectionReader(s.file, start, end-start), runBuffer)}
		r.head.order, start = i, end
		if err := open.advance(r); err != nil {
			return err
		}
	}
	for len(open) > 0 {
		r := heap.Pop(&open).(*run)
		if err := yield(r.head); err != nil {
			return err
		}
		if err := open.advance(r); err != nil {
			return err
		}
	}
	return nil
}

func (s *sorter) close() {
	if s.file != nil {
		s.file.Close()
		_ = os.Remove(s.file.Name()) // it is mostly gone already
	}
}

// run is a sorted stretch of the file, and the entry at which its reading stands.
type run struct {
	head entry
	in   *bufio.Reader
}

type runHeap []*run

// advance reads r's next entry and puts r on the heap, unless it has ended.
func (h *runHeap) advance(r *run) (err error) {
	r.head.key, err = readSized(r.in)
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err == nil {
		r.head.value, err = readSized(r.in)
	}
	if err != nil {
		return fmt.Errorf("sorting rows: %w", err)
	}
	heap.Push(h, r)
	return nil
}

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return compareEntries(h[i].head, h[j].head) < 0 }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)        { *h = append(*h, r.(*run)) }

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
