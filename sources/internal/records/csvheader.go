package records

import (
	"bytes"
	"slices"
)

const (
	// headerRows is how many rows are looked at to find the header and the delimiter.
	headerRows = 50
	// maxComments is how many lines with a # may stand among them.
	maxComments = 10_000
)

// headerRow is the header that a text has if it is split at one delimiter.
type headerRow struct {
	row
	delimiter byte
	offset    int
	above     int64 // line breaks before it
	titled    bool  // something stands above it
	hashed    bool  // its line starts with a #
	early     bool  // the next row will tell whether it is the header
	// fit ranks delimiters: the rows from the header on that are split at all,
	// those that are as wide as the header, and that width.
	fit [3]int
}

func (h headerRow) hasNumber() bool { return slices.ContainsFunc(h.cells, isNumber) }

// bestHeader picks the delimiter that suits text best, and finds the header.
// It returns nil if text has no row, or too few to tell. fields are names that the header is likely to have.
func bestHeader(text []byte, delimiters string, last bool, fields []string) (best *headerRow) {
	for _, delimiter := range []byte(delimiters) {
		h := headerFor(text, delimiter, last, fields)
		if h != nil && (best == nil || slices.Compare(h.fit[:], best.fit[:]) > 0) {
			best = h
		}
	}
	if best != nil && best.early {
		return nil
	}
	return best
}

// firstRows gives the rows that the header is among. headed says that it is the first.
func firstRows(text []byte, delimiter byte, last bool) (rows []headerRow, headed bool) {
	// A comment that cannot be a row is dropped at once, lest a quote in it swallow the rows below.
	unlikeRow := func(text []byte, last bool) int {
		length, _ := restOfLine(text, last)
		if bytes.Count(text[:length], []byte(`"`))%2 == 0 {
			return 0
		}
		return length
	}
	plain := 0
	eachRow(text, delimiter, last, unlikeRow, func(r *row, offset int, lines int64) bool {
		h := headerRow{row: row{slices.Clone(r.cells), r.length, r.lines}, offset: offset, above: lines}
		h.hashed = startsWithHash(text[offset:])
		rows = append(rows, h)
		if !h.hashed {
			plain++
		}
		return plain < headerRows && len(rows) < maxComments
	})
	return withoutComments(rows, last || len(rows) == maxComments)
}

func headerFor(text []byte, delimiter byte, last bool, fields []string) *headerRow {
	rows, headed := firstRows(text, delimiter, last)
	if len(rows) == 0 {
		return nil
	}
	at := 0
	if !headed {
		at = headerIndex(rows)
	}
	if at > 0 && isOneColumn(rows, at, fields) {
		rows[at].early = !last && len(rows) == 2
		if !rows[at].early {
			at = 0
		}
	}
	h := rows[at]
	h.delimiter, h.titled = delimiter, at > 0
	if len(h.cells) == 1 {
		return &h
	}
	for _, r := range rows[at:] {
		if len(r.cells) > 1 {
			h.fit[0]++
		}
		if len(r.cells) == len(h.cells) {
			h.fit[1]++
		}
	}
	h.fit[2] = len(h.cells)
	return &h
}

// isOneColumn reports whether what looks like titles above rows[at] is rather a
// table of one column, some of whose cells have the delimiter in them.
func isOneColumn(rows []headerRow, at int, fields []string) bool {
	named := func(cell []byte) bool { return matchName(string(trim(cell)), fields, nil) != "" }
	split := func(r headerRow) bool { return len(r.cells) > 1 }
	header, above, below := rows[at], rows[at-1], rows[at+1:]
	switch {
	case slices.ContainsFunc(rows[:at], split):
		return false
	case named(rows[0].cells[0]):
		return header.count(named) == 0
	case header.count(named) > 0:
		return false
	}
	unsplit := len(slices.DeleteFunc(slices.Clone(below), split))
	if slices.ContainsFunc(below, func(r headerRow) bool { return split(r) && r.hasNumber() }) && !header.hasNumber() {
		return unsplit > len(below)/2
	}
	setApart := above.offset+above.length < header.offset
	tooFew := len(below) < at && !setApart && len(header.cells) == 2
	headsATable := setApart && len(below) > 0
	isSentence := header.isProse() && !headsATable
	return isSentence || 4*unsplit > len(below) || tooFew
}

// headerIndex passes over titles: rows that are narrower than the table, above
// one that can be a header. In doubt the earlier row is the header, since no
// data is lost that way.
func headerIndex(rows []headerRow) int {
	extents := make([]int, len(rows))
	for i := range rows {
		extents[i] = rows[i].extent()
	}
	slices.Sort(extents)
	width := extents[len(extents)*3/4]

	at := slices.IndexFunc(rows, func(r headerRow) bool { return r.extent() >= width && 2*r.filled() >= width })
	if at <= 0 {
		return 0
	}
	numbers := rows[at].count(isNumber)
	if numbers == rows[at].filled() && rows[at-1].filled() == 1 {
		return 0
	}
	above := rows[at-1]
	setApart := above.offset+above.length < rows[at].offset
	mayBeHeader := numbers == 0 && at+1 < len(rows)
	overNumbers := at+1 < len(rows) && rows[at+1].count(isNumber) > 0
	for i, r := range rows[:at] {
		filled := r.filled()
		justAboveHeader := overNumbers && i == at-1
		unlikeData := setApart || justAboveHeader || 2*filled <= width
		title := filled == 1 || mayBeHeader && unlikeData
		if !title {
			return i
		}
	}
	if at+1 == len(rows) && numbers > 0 {
		return 0
	}
	return at
}
