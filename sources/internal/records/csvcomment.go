package records

import (
	"bytes"
	"slices"
)

// A line that starts with # may be a comment, but also a header (#id,name) or data (#ff0000,red).

// isRemark reports whether text starts the way that only comments usually do:
// with # and then a space, another # or nothing.
func isRemark(text []byte) bool {
	rest := bytes.TrimLeft(text, "#")
	hashes := len(text) - len(rest)
	if hashes != 1 {
		return hashes > 1
	}
	return len(rest) == 0 || isSpace(rest[0])
}

func startsWithHash(text []byte) bool { return len(text) > 0 && text[0] == '#' }

// commentLength measures the comment that text, below the header, starts with.
// It is 0 for a row, or a line that is not whole.
func (t *table) commentLength(text []byte, last bool) int {
	length, whole := restOfLine(text, last)
	if !whole && !last {
		return 0
	}
	var r row
	if r.split(text[:length], t.Delimiter, true) != rowWhole {
		if t.Numbered || isRemark(text) {
			return length
		}
		return 0
	}
	first, width := trim(r.cells[0]), len(t.Columns)
	asWide := len(r.cells) >= width && r.extent() <= width
	onlyHashes := width <= 1 && len(bytes.Trim(first, "#")) == 0
	switch {
	case isSpreadsheetError(first) && asWide && !onlyHashes:
		return 0
	case t.Numbered, !asWide, isRemark(first) && !bytes.HasPrefix(first, []byte("# of ")):
		return length
	}
	return 0
}

// startWithDigits reports whether the first rows of text begin with a number or a date, apart from a few
// that begin with a #. In such a table, every line that begins with a # is a comment.
func (t *table) startWithDigits(text []byte, last bool) bool {
	var numbered, hashed, others int
	eachRow(text, t.Delimiter, last, remarkLength, func(r *row, _ int, _ int64) bool {
		switch first := trim(r.cells[0]); {
		case meansNone(first), startsWithHash(first) && len(r.cells) < len(t.Columns):
		case startsWithHash(first):
			hashed++
		case first[0]-'0' <= 9 || isNumber(first):
			numbered++
		default:
			others++
		}
		return numbered+hashed+others < headerRows
	})
	return 4*others < numbered && numbered > hashed
}

func remarkLength(text []byte, last bool) int {
	length, whole := restOfLine(text, last)
	if !isRemark(text) || !whole && !last {
		return 0
	}
	return length
}

// withoutComments takes the comments from the first rows of a text. If the header
// itself starts with a #, it is the first row that is left, and headed is true.
func withoutComments(rows []headerRow, last bool) (rest []headerRow, headed bool) {
	top := slices.IndexFunc(rows, func(r headerRow) bool { return !r.hashed })
	if top < 0 {
		top = len(rows)
	}
	above, below := rows[:top], rows[top:]
	at := hashedHeader(above, below, last)
	if at >= 0 {
		return rows[at:], true
	}
	return slices.DeleteFunc(below, func(r headerRow) bool { return r.hashed && isRemark(r.cells[0]) }), false
}

// hashedHeader finds the header among the rows with a # at the top of a text, or gives -1.
func hashedHeader(hashed, below []headerRow, last bool) int {
	// #id,name has names, and no prose.
	tight := slices.IndexFunc(hashed, func(r headerRow) bool {
		unlikeName := func(cell []byte) bool { return isNumber(cell) || bytes.ContainsAny(cell, ":=") }
		spaced := len(r.cells[0]) > 1 && isRemark(r.cells[0])
		fits := last || len(r.cells) > 1
		if len(below) > 0 {
			fits = len(r.cells) == len(below[0].cells)
		}
		return fits && !spaced && !r.isProse() && r.count(unlikeName) == 0 && r.extent() >= min(2, len(r.cells))
	})
	switch {
	case len(below) == 0:
		return tight
	case below[0].count(isNumber) == 0 && slices.ContainsFunc(below[1:], headerRow.hasNumber):
		if tight >= 0 && len(below[0].cells) > 1 && below[0].count(isMissing) > 0 {
			return tight // a first row of data whose numbers are missing
		}
		return -1
	case tight >= 0 && (len(below[0].cells) > 1 || below[0].hasNumber()):
		return tight
	}
	// "# t,v", as NumPy writes it, over a row that is plainly data.
	nearest := len(hashed) - 1
	if nearest < 0 || len(hashed[nearest].cells) != len(below[0].cells) || !below[0].hasNumber() {
		return -1
	}
	if below[0].count(isLabel) == 0 || !hashed[nearest].isProse() {
		return nearest
	}
	return -1
}

func isMissing(cell []byte) bool { return meansNone(trim(cell)) }

// isLabel reports whether cell has words, and is no number or date.
func isLabel(cell []byte) bool {
	cell = trim(cell)
	return !meansNone(cell) && cell[0]-'0' > 9 && !isNumber(cell)
}
