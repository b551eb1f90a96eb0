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
	sampleRows  = 10_000   // that types are judged on
	sampleLimit = 32 << 20 // bytes, should those rows be very long
)

const notUTF8 = `this is not UTF-8 text; save it as UTF-8 ("CSV UTF-8" in a spreadsheet)`

// sample is the header of a text, and the evidence of its first rows.
type sample struct {
	*table
	heading  *heading
	evidence []evidence
	rows     int
	padded   int                  // rows, of the first few
	spaced   map[columnValue]bool // those that had spaces round them
}

type columnValue struct {
	column int
	text   string
}

// takeSample gives nil until text is enough to judge by.
func (r *reading) takeSample(text []byte, end ending) (s *sample, err error) {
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
	s = &sample{table: newTable(h, header), heading: h, evidence: make([]evidence, len(h.cells))}
	s.spaced = map[columnValue]bool{}
	s.Numbered = s.startWithDigits(below, last)
	eachRow(below, h.delimiter, last, s.commentLength, func(cells *row, offset int, lines int64) bool {
		line, raw := h.above+h.lines+lines+1, below[offset:][:cells.length]
		if !utf8.Valid(raw) {
			err = fmt.Errorf("%s:%d: %s", r.name, line, notUTF8)
		} else if !s.repeatsHeader(raw) {
			s.add(cells, raw, line)
		} else if len(s.Columns) == 1 {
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
	s.Padded = s.Padded || 2*s.padded > min(s.rows, headerRows)
	if len(s.spaced) > 0 && !s.Padded {
		s.findSlips(below, last)
	}
	s.DecimalComma = settle(s.evidence, s.Delimiter, r.options.decimal()) == ','
	return s, nil
}

func (r *reading) findHeader(text []byte, last bool) (*heading, error) {
	// Tab comes first, so that a table of one column keeps its commas.
	delimiters := "\t;,"
	if r.format == formatTSV {
		delimiters = "\t"
	}
	h := findHeading(text, cmp.Or(r.options.delimiter(), delimiters), last, r.options.Fields)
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
	for i, cell := range r.cells[:min(len(r.cells), len(s.Columns))] {
		value := trim(cell)
		if len(value) > 0 {
			s.Columns[i].Spare = false
		}
		if len(value) > 0 && len(value) < len(cell) && !s.Padded && !isQuoted(cell, raw) {
			s.spaced[columnValue{i, string(value)}] = true
		}
		if !meansNone(value) {
			s.evidence[i].observe(value, line, s.Delimiter)
		}
	}
}

// isQuoted reports whether a cell stands in quotes in its row, so that its spaces are meant.
func isQuoted(cell, raw []byte) bool {
	return bytes.ContainsRune(cell, '"') || bytes.Contains(raw, slices.Concat([]byte(`"`), cell, []byte(`"`)))
}

// findSlips marks the columns that have one value both with and without spaces round it.
func (s *sample) findSlips(below []byte, last bool) {
	seen := 0
	eachRow(below, s.Delimiter, last, s.commentLength, func(r *row, _ int, _ int64) bool {
		for i, cell := range r.cells[:min(len(r.cells), len(s.Columns))] {
			s.Columns[i].Trimmed = s.Columns[i].Trimmed || s.spaced[columnValue{i, string(cell)}]
		}
		seen++
		return seen < s.rows
	})
}

// judge gives each column its type: that of the other files' column of its name, or else by its own cells.
func (s *sample) judge(shared verdicts) {
	for i := range s.Columns {
		c, e := &s.Columns[i], &s.evidence[i]
		v, known := shared[fold(c.Name)]
		if !known {
			v = e.verdict(c.Name)
		}
		v.Decimal, v.Currency = cmp.Or(e.settled, v.Decimal), cmp.Or(v.Currency, e.currency)
		c.verdict, c.Fractions = v, e.fractions
	}
}

// learn finds the header and the column types, once text is enough to judge
// by. It returns the length of text up to the first row of data.
func (d *csvDecoder) learn(text []byte, end ending) (used int, err error) {
	if d.Former != nil && d.Former.continuesIn(text, end == endsHere) {
		d.Table, d.Former = d.Former, nil
		return 0, d.adopt(d.Table)
	}
	s, err := d.takeSample(text, end)
	if s == nil {
		return 0, err
	}
	var shared verdicts
	if d.shared != nil {
		shared = d.shared()
	}
	s.judge(shared)
	if err := d.adopt(s.table); err != nil {
		return 0, err
	}
	d.explainTypes(s)
	d.explainHeader(s)
	d.Table = s.table
	d.Former = nil
	d.Lines = s.heading.above + s.heading.lines
	return s.heading.offset + s.heading.length, nil
}

func (d *csvDecoder) warnAt(line int64, format string, args ...any) {
	d.out.feed.Logger().Warn(fmt.Sprintf("%s:%d: ", d.name, line) + fmt.Sprintf(format, args...))
}

// explainTypes says where a column's type may be a surprise.
func (d *csvDecoder) explainTypes(s *sample) {
	header := s.heading.above + 1
	for i, f := range d.fields {
		e := &s.evidence[i]
		line, why := e.surprise(f.Name)
		switch {
		case f.chosen:
		case f.Type == typeString && why != "":
			d.warnAt(cmp.Or(line, header), "column %q is read as text, because %s", f.Name, why)
		case f.Type == typeString && e.fractions && e.verdict(f.Name).Type == typeNumber:
			d.warnAt(header, "column %q is read as text, as in the other files; set its type under types to choose", f.Name)
		case e.serials > 0 && e.serials == e.numbers+e.strays && namesDate.MatchString(f.Name):
			d.warnAt(header, "column %q looks like a spreadsheet's day numbers; "+
				"save it as dates, or set its type under types if they are plain numbers", f.Name)
		}
	}
}

// explainHeader says where the wrong row may have been taken for the header.
func (d *csvDecoder) explainHeader(s *sample) {
	switch h := s.heading; {
	case h.titled:
		d.warnAt(h.above+1, "this is taken for the header, and what stands above it for a title")
	case len(h.cells) == 1 && strings.ContainsAny(s.Header, "|,;") && !strings.Contains(s.Header, `"`):
		d.warnAt(h.above+1, "the header %.60q is read as one column; set the delimiter if it is several", s.Header)
	case isNumber(h.cells[0]) || h.count(isNumber) > 0 && s.fits(h):
		d.warnAt(h.above+1, "this is taken for the header, but it looks like data; the first row must name the columns")
	}
}

// fits reports whether each of the header's own cells has its column's type.
func (s *sample) fits(h *heading) bool {
	for i, cell := range h.cells {
		if isNumber(cell) != (s.Columns[i].Type == typeNumber) {
			return false
		}
	}
	return true
}
