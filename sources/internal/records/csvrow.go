package records

import (
	"bytes"
	"slices"
)

// row is one CSV record. Its cells point into the text, unless they had doubled quotes.
type row struct {
	cells  [][]byte
	length int   // in bytes, with the line break
	lines  int64 // line breaks in it
}

type rowState uint8

const (
	rowWhole      rowState = iota
	rowUnfinished          // more text is needed
	rowUnclosed            // the text ends inside quotes
)

// split reads the row that text starts with. last says that no text follows.
// Rows end with LF, CRLF or CR. Quotes that do not enclose a whole cell are
// part of it, so that a stray one swallows no other rows.
func (r *row) split(text []byte, delimiter byte, last bool) rowState {
	r.cells, r.lines = r.cells[:0], 0
	for at := 0; ; at++ {
		start := at
		for at < len(text) && text[at] == ' ' && delimiter != ' ' {
			at++
		}
		quoted := false
		if at < len(text) && text[at] == '"' {
			cell, length, closed := unquote(text[at:], delimiter)
			if !closed {
				return rowUnclosed
			}
			if next := at + length; next == len(text) || endsCell(text[next], delimiter) {
				r.cells = append(r.cells, cell)
				r.lines += int64(bytes.Count(cell, []byte{'\n'}))
				at, quoted = next, true
			}
		}
		if !quoted {
			at += cellLength(text[at:], delimiter)
			r.cells = append(r.cells, text[start:at])
		}
		switch {
		case at < len(text) && text[at] == delimiter:
			if len(r.cells) > maxColumns+1 {
				r.dropExcess()
			}
			continue
		case !last && mayGoOn(text[at:]):
			return rowUnfinished
		case at < len(text):
			at += breakLength(text[at:])
			r.lines++
		}
		r.length = at
		return rowWhole
	}
}

// mayGoOn reports whether more text could change a row that rest follows: it is nothing, or half of a CRLF.
func mayGoOn(rest []byte) bool { return len(rest) == 0 || string(rest) == "\r" }

// dropExcess keeps one cell to stand for all past the limit, as a cell takes far more memory than its delimiter.
func (r *row) dropExcess() {
	if last := r.cells[len(r.cells)-1]; !blank(last) {
		r.cells[maxColumns] = last
	}
	r.cells = r.cells[:maxColumns+1]
}

// cellLength measures the unquoted cell that text starts with.
func cellLength(text []byte, delimiter byte) int {
	for i, c := range text {
		if c > '\r' && c != delimiter {
			continue // most bytes, with two comparisons for three
		}
		if endsCell(c, delimiter) {
			return i
		}
	}
	return len(text)
}

func endsCell(c, delimiter byte) bool { return c == delimiter || c == '\n' || c == '\r' }

// breakLength measures the line break that text starts with.
func breakLength(text []byte) int {
	if len(text) > 1 && text[0] == '\r' && text[1] == '\n' {
		return 2
	}
	return 1
}

// unquote reads the quoted cell that text starts with, and the spaces after it.
func unquote(text []byte, delimiter byte) (cell []byte, length int, closed bool) {
	doubled := false
	for at := 1; ; at++ {
		n := bytes.IndexByte(text[at:], '"')
		if n < 0 {
			return nil, 0, false
		}
		at += n + 1
		if at < len(text) && text[at] == '"' {
			doubled = true
			continue
		}
		cell = text[1 : at-1]
		if doubled {
			cell = bytes.ReplaceAll(cell, []byte(`""`), []byte(`"`))
		}
		for at < len(text) && text[at] == ' ' && delimiter != ' ' {
			at++
		}
		return cell, at, true
	}
}

func blank(cell []byte) bool { return len(trim(cell)) == 0 }

func trim(cell []byte) []byte {
	if n := len(cell); n > 0 && cell[0]-'!' <= '~'-'!' && cell[n-1]-'!' <= '~'-'!' {
		return cell
	}
	return bytes.TrimSpace(cell)
}

// extent is the number of cells up to the last one that is not blank.
func (r *row) extent() int {
	n := len(r.cells)
	for n > 0 && blank(r.cells[n-1]) {
		n--
	}
	return n
}

// count is the number of cells that pass a test.
func (r *row) count(test func(cell []byte) bool) (n int) {
	for _, cell := range r.cells {
		if test(cell) {
			n++
		}
	}
	return n
}

func (r *row) filled() int { return len(r.cells) - r.count(blank) }

// isPadded reports whether spaces stand round the delimiters, or on one side of each.
func (r *row) isPadded() bool {
	spaced := r.count(func(cell []byte) bool { return len(trim(cell)) < len(cell) })
	return len(r.cells) > 1 && spaced >= len(r.cells)-1
}

// isProse reports whether a space follows each delimiter, as in a sentence.
func (r *row) isProse() bool {
	tight := func(cell []byte) bool { return !bytes.HasPrefix(cell, []byte(" ")) }
	return len(r.cells) > 1 && !slices.ContainsFunc(r.cells[1:], tight)
}

// A commentMeasure gives the length of the comment that text starts with, or 0. It is asked only of a line with a # first.
type commentMeasure func(text []byte, last bool) int

// eachRow visits the whole rows of text that are neither empty nor comments, each
// with its offset and the line breaks before it, until visit returns false. Like
// the decoder, it passes over a line whose quote is never closed.
func eachRow(
	text []byte, delimiter byte, last bool, comment commentMeasure, visit func(r *row, offset int, lines int64) bool,
) {
	var r row
	for offset, lines := 0, int64(0); offset < len(text); offset, lines = offset+r.length, lines+r.lines {
		offset += padding(text[offset:])
		if startsWithHash(text[offset:]) {
			r.length, r.lines = comment(text[offset:], last), 1
			if r.length > 0 {
				continue
			}
		}
		switch state := r.split(text[offset:], delimiter, last); {
		case state == rowWhole:
			if r.extent() > 0 && !visit(&r, offset, lines) {
				return
			}
		case last:
			r.length, _ = restOfLine(text[offset:], last)
			r.lines = 1
		default:
			return
		}
	}
}

// restOfLine measures text up to and with its first line break, if it has one.
func restOfLine(text []byte, last bool) (length int, whole bool) {
	switch at := bytes.IndexAny(text, "\r\n"); {
	case at < 0:
		return len(text), false
	case at == len(text)-1 && text[at] == '\r' && !last:
		return at, false
	default:
		return at + breakLength(text[at:]), true
	}
}
