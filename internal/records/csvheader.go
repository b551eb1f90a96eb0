package records

import (
	"slices"
)

// headerRows is how many rows are looked at to find the header and the delimiter.
const headerRows = 50

// heading is the header that a text has if it is split at one delimiter.
type heading struct {
	row
	delimiter byte
	offset    int
	above     int64 // line breaks before it
	titled    bool  // something stands above it
	// fit ranks delimiters: the rows from the header on that are split at all,
	// those that are as wide as the header, and that width.
	fit [3]int
}

// findHeading picks the delimiter that suits text best, and finds the header.
// It returns nil if text has no row.
func findHeading(text []byte, delimiters string, last bool) (best *heading) {
	for _, delimiter := range []byte(delimiters) {
		h := headingAt(text, delimiter, last)
		if h != nil && (best == nil || slices.Compare(h.fit[:], best.fit[:]) > 0) {
			best = h
		}
	}
	return best
}

func headingAt(text []byte, delimiter byte, last bool) *heading {
	var rows []heading
	eachRow(text, delimiter, last, func(r *row, offset int, lines int64) bool {
		rows = append(rows, heading{row: row{slices.Clone(r.cells), r.length, r.lines}, offset: offset, above: lines})
		return len(rows) < headerRows
	})
	if len(rows) == 0 {
		return nil
	}
	at := headerIndex(rows)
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

// headerIndex passes over titles: rows that are narrower than the table, above
// one that can be a header. In doubt the earlier row is the header, since no
// data is lost that way.
func headerIndex(rows []heading) int {
	extents := make([]int, len(rows))
	for i := range rows {
		extents[i] = rows[i].extent()
	}
	slices.Sort(extents)
	width := extents[len(extents)*3/4]

	at := slices.IndexFunc(rows, func(r heading) bool { return r.extent() >= width && 2*r.filled() >= width })
	if at <= 0 {
		return 0
	}
	numbers := rows[at].count(isNumber)
	if numbers == rows[at].filled() && rows[at-1].filled() == 1 {
		return 0
	}
	above := rows[at-1]
	setApart := above.offset+above.length < rows[at].offset
	overNumbers := at+1 < len(rows) && rows[at+1].count(isNumber) > 0
	for i, r := range rows[:at] {
		filled := r.filled()
		title := filled == 1 || numbers == 0 && at+1 < len(rows) && (setApart || overNumbers && i == at-1 || 2*filled <= width)
		if !title {
			return i
		}
	}
	if at+1 == len(rows) && numbers > 0 {
		return 0
	}
	return at
}
