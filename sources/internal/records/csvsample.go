package records

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	sampleRows  = 10_000   // that types are inferred from
	sampleLimit = 32 << 20 // bytes, should those rows be very long
)

const notUTF8 = `this is not UTF-8 text; save it as UTF-8 ("CSV UTF-8" in a spreadsheet)`

// sample is the header of a text, and statistics of its first rows.
type sample struct {
	table  *table
	header *headerRow
	stats  []columnStats
	rows   int
	padded int                  // rows, of the first few
	spaced map[columnValue]bool // those that had spaces round them
}

type columnValue struct {
	column int
	text   string
}

// takeSample gives nil until text has enough rows to infer types from.
func (r *textReader) takeSample(text []byte, end ending) (s *sample, err error) {
	last, enough := end == endsHere, end != moreToCome || len(text) >= sampleLimit
	if !enough && bytes.Count(text, []byte{'\n'}) < sampleRows {
		return nil, nil
	}
	h, err := r.findHeader(text, last)
	if h == nil {
		return nil, err
	}
	header, below := bytes.TrimRight(text[h.offset:][:h.length], "\r\n"), text[h.offset+h.length:]
	if !utf8.Valid(header) || bytes.IndexByte(header, 0) >= 0 {
		return nil, fmt.Errorf("%s:%d: %s", r.name, h.above+1, notUTF8)
	}
	s = &sample{table: newTable(h, header), header: h, stats: make([]columnStats, len(h.cells))}
	s.spaced = map[columnValue]bool{}
	s.table.Numbered = s.table.startWithDigits(below, last)
	eachRow(below, h.delimiter, last, s.table.commentLength, func(cells *row, offset int, lines int64) bool {
		line, raw := h.above+h.lines+lines+1, below[offset:][:cells.length]
		if !utf8.Valid(raw) {
			err = fmt.Errorf("%s:%d: %s", r.name, line, notUTF8)
		} else if !s.table.repeatsHeader(raw) {
			s.add(cells, raw, line)
		} else if len(s.table.Columns) == 1 {
			s.rows++ // it may be a value
		}
		return err == nil && s.rows < sampleRows
	})
	// A header alone is left unread: the rows that settle the types may come yet.
	waiting := s.rows == 0 && len(text) < sampleLimit && (!last || !bytes.ContainsRune(below, '"'))
	tooFewRows := s.rows < sampleRows && !enough
	if err != nil || waiting || tooFewRows {
		return nil, err
	}
	s.table.Padded = s.table.Padded || 2*s.padded > min(s.rows, headerRows)
	if len(s.spaced) > 0 && !s.table.Padded {
		s.findStraySpaces(below, last)
	}
	s.table.DecimalComma = resolveDecimalMarks(s.stats, s.table.Delimiter, r.options.decimal()) == ','
	return s, nil
}

func (r *textReader) findHeader(text []byte, last bool) (*headerRow, error) {
	// Tab comes first, so that a table of one column keeps its commas.
	delimiters := "\t;,"
	if r.format == formatTSV {
		delimiters = "\t"
	}
	h := bestHeader(text, cmp.Or(r.options.delimiter(), delimiters), last, r.options.Fields)
	switch {
	case h == nil && len(text) >= sampleLimit, h == nil && last && bytes.Count(text, []byte(`"`))%2 == 1:
		return nil, r.errorf("there is no header row, or a quote in it is never closed")
	case h != nil && len(h.cells) > maxColumns:
		return nil, r.errorf("the header has more than %d columns", maxColumns)
	}
	return h, nil
}

func (s *sample) add(r *row, raw []byte, line int64) {
	s.rows++
	if s.rows <= headerRows && r.isPadded() && !bytes.ContainsRune(raw, '"') {
		s.padded++
	}
	for i, cell := range r.cells[:min(len(r.cells), len(s.table.Columns))] {
		value := trim(cell)
		if len(value) > 0 {
			s.table.Columns[i].Spare = false
		}
		if len(value) > 0 && len(value) < len(cell) && !s.table.Padded && !isQuoted(cell, raw) {
			s.spaced[columnValue{i, string(value)}] = true
		}
		if !meansNone(value) {
			s.stats[i].observe(value, line, s.table.Delimiter)
		}
	}
}

// isQuoted reports whether a cell stands in quotes in its row, so that its spaces are meant.
func isQuoted(cell, raw []byte) bool {
	return bytes.ContainsRune(cell, '"') || bytes.Contains(raw, slices.Concat([]byte(`"`), cell, []byte(`"`)))
}

// findStraySpaces marks the columns that have one value both with and without spaces round it.
func (s *sample) findStraySpaces(below []byte, last bool) {
	seen := 0
	eachRow(below, s.table.Delimiter, last, s.table.commentLength, func(r *row, _ int, _ int64) bool {
		for i, cell := range r.cells[:min(len(r.cells), len(s.table.Columns))] {
			s.table.Columns[i].Trimmed = s.table.Columns[i].Trimmed || s.spaced[columnValue{i, string(cell)}]
		}
		seen++
		return seen < s.rows
	})
}

// inferTypes gives each column its type: that of the other files' column of its name, or else by its own cells.
func (s *sample) inferTypes(shared inferredTypes) {
	for i := range s.table.Columns {
		c, e := &s.table.Columns[i], &s.stats[i]
		v, known := shared[fold(c.Name)]
		if !known {
			v = e.inferType(c.Name)
		}
		v.Decimal, v.Currency = cmp.Or(e.decimalMark, v.Decimal), cmp.Or(v.Currency, e.currency)
		c.inferredType, c.Fractions = v, e.fractions
	}
}

// inferTable finds the header and the column types, once text has enough rows.
// It returns the length of text up to the first row of data.
func (d *csvDecoder) inferTable(text []byte, end ending) (used int, err error) {
	if d.in.Former != nil && d.in.Former.continuesIn(text, end == endsHere) {
		d.in.Table, d.in.Former = d.in.Former, nil
		return 0, d.useTable(d.in.Table)
	}
	s, err := d.in.takeSample(text, end)
	if s == nil {
		return 0, err
	}
	var shared inferredTypes
	if d.in.shared != nil {
		shared = d.in.shared()
	}
	s.inferTypes(shared)
	if err := d.useTable(s.table); err != nil {
		return 0, err
	}
	d.explainTypes(s)
	d.explainHeader(s)
	d.in.Table = s.table
	d.in.Former = nil
	d.in.Lines = s.header.above + s.header.lines
	return s.header.offset + s.header.length, nil
}

func (d *csvDecoder) warnAt(line int64, format string, args ...any) {
	d.in.out.feed.Logger().Warn(fmt.Sprintf("%s:%d: ", d.in.name, line) + fmt.Sprintf(format, args...))
}

// explainTypes says where a column's type may be a surprise.
func (d *csvDecoder) explainTypes(s *sample) {
	header := s.header.above + 1
	for i, f := range d.fields {
		e := &s.stats[i]
		line, why := e.whyText(f.column.Name)
		switch {
		case f.chosen:
		case f.column.Type == typeString && why != "":
			d.warnAt(cmp.Or(line, header), "column %q is read as text, because %s", f.column.Name, why)
		case f.column.Type == typeString && e.fractions && e.inferType(f.column.Name).Type == typeNumber:
			d.warnAt(header, "column %q is read as text, as in the other files; set its type under types to choose", f.column.Name)
		case e.serials > 0 && e.serials == e.numbers+e.nonNumbers && namesDate.MatchString(f.column.Name):
			d.warnAt(header, "column %q looks like a spreadsheet's day numbers; "+
				"save it as dates, or set its type under types if they are plain numbers", f.column.Name)
		}
	}
}

// explainHeader says where the wrong row may have been taken for the header.
func (d *csvDecoder) explainHeader(s *sample) {
	switch h := s.header; {
	case h.titled:
		d.warnAt(h.above+1, "this is taken for the header, and what stands above it for a title")
	case len(h.cells) == 1 && strings.ContainsAny(s.table.Header, "|,;") && !strings.Contains(s.table.Header, `"`):
		d.warnAt(h.above+1, "the header %.60q is read as one column; set the delimiter if it is several", s.table.Header)
	case isNumber(h.cells[0]) || h.count(isNumber) > 0 && s.fits(h):
		d.warnAt(h.above+1, "this is taken for the header, but it looks like data; the first row must name the columns")
	}
}

// fits reports whether each of the header's own cells has its column's type.
func (s *sample) fits(h *headerRow) bool {
	for i, cell := range h.cells {
		if isNumber(cell) != (s.table.Columns[i].Type == typeNumber) {
			return false
		}
	}
	return true
}
