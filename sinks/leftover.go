package sinks

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
)

// leftover is what a file holds beyond the cursor: records that were written but
// not committed, the last perhaps torn, and any lines that others have added.
// Records come again in the same order, so one pass over it finds them all.
type leftover struct {
	file    *os.File
	at, end int64
	reader  *bufio.Reader // stands at at
}

// trimZeros cuts off the zeros that a power cut leaves when a file's new length
// reached the disk and its bytes did not. It keeps all before from, and gives the new size.
func trimZeros(file *os.File, from, size int64) (int64, error) {
	end, block := size, make([]byte, 64<<10)
	for zeros := true; zeros && end > from; {
		tail := block[:min(int64(len(block)), end-from)]
		if _, err := file.ReadAt(tail, end-int64(len(tail))); err != nil {
			return 0, err
		}
		kept := len(bytes.TrimRight(tail, "\x00"))
		end, zeros = end-int64(len(tail)-kept), kept == 0
	}
	if end == size {
		return size, nil
	}
	return end, os.Truncate(file.Name(), end)
}

// missing gives what must be appended for the file to hold record. If that is
// anything, the leftover is used up.
func (l *leftover) missing(record []byte) ([]byte, error) {
	if l.reader == nil || l.reader.Size() < len(record) {
		l.reader = bufio.NewReaderSize(io.NewSectionReader(l.file, l.at, l.end-l.at), max(64<<10, 2*len(record)))
	}
	for l.at < l.end {
		next, err := l.reader.Peek(int(min(int64(len(record)), l.end-l.at)))
		if err != nil {
			return nil, err
		}
		if bytes.HasPrefix(record, next) {
			l.at += int64(len(next))
			_, err = l.reader.Discard(len(next))
			return record[len(next):], err
		}
		if err := l.skipLine(); err != nil {
			return nil, err
		}
	}
	last := []byte{'\n'}
	if l.end > 0 {
		if _, err := l.file.ReadAt(last, l.end-1); err != nil {
			return nil, err
		}
	}
	if last[0] != '\n' {
		record = append([]byte{'\n'}, record...)
	}
	return record, nil
}

func (l *leftover) skipLine() error {
	for {
		part, err := l.reader.ReadSlice('\n')
		l.at += int64(len(part))
		if err == io.EOF && l.at == l.end {
			return nil
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}
