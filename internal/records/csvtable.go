package records

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	sampleRows  = 10_000   // that types are judged on
	sampleLimit = 32 << 20 // bytes, should those rows be very long
	maxColumns  = 1 << 16
)

type columnType string

const (
	typeString  columnType = "string"
	typeNumber  columnType = "number"
	typeBoolean columnType = "boolean"
)

// table is what was learnt from the start of a CSV text. It is stored in the
// cursor, so that rows read after a restart come out as those before it.
type table struct {
	Delimiter    byte
	DecimalComma bool   `json:",omitempty"` // some cell can only be read with one
	Padded       bool   `json:",omitempty"` // the header has spaces round its names, so cells are trimmed too
	Header       string // as it stands, to know it if it comes again
	Columns      []column
}

type column struct {
	Name      string
	Type      columnType
	Fractions bool `json:",omitempty"` // it has had some, so 1E5 is a number here
	Spare     bool `json:",omitempty"` // it has no name and had no value: left out where empty
}

// namer gives each column a name that no other has.
type namer map[string]int

func (n namer) name(wish string, index int) string {
	wish = cmp.Or(wish, "column_"+strconv.Itoa(index+1))
	name := wish
	for n[name] > 0 {
		n[wish]++
		name = wish + "_" + strconv.Itoa(n[wish])
	}
	n[name] = 1
	return name
}

func namedColumns(header [][]byte) []column {
	columns, names := make([]column, len(header)), namer{}
	// Names that the header spells out go first, so that no made-up one takes theirs.
	for i, cell := range header {
		if name := string(trim(cell)); name != "" && names[name] == 0 {
			columns[i].Name = names.name(name, i)
		}
	}
	for i, cell := range header {
		if columns[i].Name == "" {
			columns[i] = column{Name: names.name(string(trim(cell)), i), Spare: blank(cell)}
		}
	}
	return columns
}

// evidence is what the sampled cells of one column look like.
type evidence struct {
	numerals [codeNumeral + 1]int
	// grouped counts the numerals that may as well be thousands: 1.234 and 1,234.
	grouped   [codeNumeral + 1]int
	formatted int // cells like 1,234.50 or 12%
	serials   int // numbers that a spreadsheet would show as a day from 1982 to 2064
	odd       []byte
	oddLine   int64
}

func (e *evidence) count() (cells int) {
	for _, n := range e.numerals {
		cells += n
	}
	return cells
}

var (
	serialDay = regexp.MustCompile(`^[345]\d{4}([.,]\d+)?$`)
	namesDate = regexp.MustCompile(`(?i:(^|[^a-z])(date|day|time|timestamp)|[ _]at)$|[a-z](Date|At)$|(?i:^date)`)
)

// sample is the evidence of the first rows of a table.
type sample struct {
	*table
	evidence []evidence
	rows     int
}

func (s *sample) add(r *row, line int64) {
	s.rows++
	for i, cell := range r.cells[:min(len(r.cells), len(s.Columns))] {
		if cell = trim(cell); len(cell) > 0 {
			s.Columns[i].Spare = false
		}
		if meansNone(cell) {
			continue
		}
		e, kind := &s.evidence[i], numeralOf(cell)
		grouped := kind != wholeNumeral && len(cell) > len("1000") && e.numerals[notNumeral] == e.formatted &&
			(groupedWithPoint.Match(cell) || groupedWithComma.Match(cell))
		switch {
		case kind == commaNumeral && !grouped:
			s.DecimalComma = true
		case kind == notNumeral && grouped && !groupedWithPoint.Match(cell):
			s.DecimalComma = true
		}
		switch {
		case kind == commaNumeral && s.Delimiter == ',', kind == notNumeral && (grouped || isNumber(bytes.Trim(cell, "%$€£¥"))):
			kind = notNumeral
			e.formatted++
		case grouped:
			e.grouped[kind]++
		}
		if kind == notNumeral && e.numerals[notNumeral] == 0 || grouped && e.odd == nil {
			e.odd, e.oddLine = cell, line
		}
		if e.numerals[kind]++; e.serials == e.count()-1 && serialDay.Match(cell) {
			e.serials++
		}
	}
}

// judge sets the type of each column. It reports those that are text although
// a reader might take them for numbers.
func (s *sample) judge(report func(column string, line int64, why string)) {
	decimalPoint := false
	for _, e := range s.evidence {
		decimalPoint = decimalPoint || e.numerals[notNumeral] == 0 && e.numerals[pointNumeral] > e.grouped[pointNumeral]
	}
	for i, e := range s.evidence {
		c := &s.Columns[i]
		fractions := e.numerals[pointNumeral] + e.numerals[commaNumeral]
		onlyGrouped := func(kind numeral) bool { return e.grouped[kind] > 0 && e.grouped[kind] == e.numerals[kind] }
		c.Type, c.Fractions = typeString, fractions > 0
		switch others := e.numerals[notNumeral]; {
		case others > 0:
			padded := len(e.odd) > 1 && e.odd[0] == '0' && e.odd[1]-'0' <= 9
			if !padded && (others == e.formatted || others < e.numerals[wholeNumeral]+fractions) {
				report(c.Name, e.oddLine, fmt.Sprintf("%.40q is not a plain number", e.odd))
			}
		case onlyGrouped(pointNumeral) && s.DecimalComma && !decimalPoint && s.Delimiter != ',',
			onlyGrouped(commaNumeral) && decimalPoint && !s.DecimalComma:
			report(c.Name, e.oddLine, fmt.Sprintf("%q may be thousands, since other numbers have the other decimal mark", e.odd))
		case e.numerals[codeNumeral] == 0 || c.Fractions:
			c.Type = typeNumber
		}
	}
}

func (t *table) isHeader(text []byte) bool {
	n := len(t.Header)
	return len(text) >= n && string(text[:n]) == t.Header && len(t.Columns) > 1 && len(bytes.TrimRight(text, "\r\n")) == n
}

const notUTF8 = `this is not UTF-8 text; save it as UTF-8 ("CSV UTF-8" in a spreadsheet)`

// learn finds the header and the column types, once text is enough to judge
// by. It returns the length of text up to the first row of data.
func (d *csvDecoder) learn(text []byte, end ending) (used int, err error) {
	// Tab comes first, so that a table of one column keeps its commas.
	delimiters := "\t;,"
	if d.format == formatTSV {
		delimiters = "\t"
	}
	last, enough := end == endsHere, end != moreToCome || len(text) >= sampleLimit
	if !enough && bytes.Count(text, []byte{'\n'}) < sampleRows {
		return 0, nil
	}
	h := findHeading(text, cmp.Or(d.options.delimiter(), delimiters), last)
	switch {
	case h == nil && len(text) >= sampleLimit, h == nil && last && bytes.ContainsRune(bytes.ReplaceAll(text, []byte(`""`), nil), '"'):
		return 0, d.errorf("there is no header row, or a quote in it is never closed")
	case h == nil:
		return 0, nil
	case len(h.cells) > maxColumns:
		return 0, d.errorf("the header has more than %d columns", maxColumns)
	}
	used = h.offset + h.length
	header := bytes.TrimRight(text[h.offset:used], "\r\n")
	if !utf8.Valid(header) || bytes.IndexByte(header, 0) >= 0 {
		return 0, fmt.Errorf("%s:%d: %s", d.name, h.above+1, notUTF8)
	}
	s := sample{table: &table{Delimiter: h.delimiter, Header: string(header), Columns: namedColumns(h.cells)}}
	s.evidence = make([]evidence, len(s.Columns))
	s.Padded = len(h.cells) > 1 && h.count(func(cell []byte) bool { return len(trim(cell)) < len(cell) }) >= len(h.cells)-1
	eachRow(text[used:], h.delimiter, last, func(r *row, offset int, lines int64) bool {
		line, raw := h.above+h.lines+lines+1, text[used+offset:][:r.length]
		if !utf8.Valid(raw) {
			err = fmt.Errorf("%s:%d: %s", d.name, line, notUTF8)
		} else if !s.isHeader(raw) {
			s.add(r, line)
		}
		return err == nil && s.rows < sampleRows
	})
	// A header alone is left unread: the rows that settle the types may come yet.
	waiting := s.rows == 0 && len(text) < sampleLimit && (!last || !bytes.ContainsRune(text[used:], '"'))
	if err != nil || waiting || s.rows < sampleRows && !enough {
		return 0, err
	}
	d.explain(h, &s)
	if err := d.adopt(s.table); err != nil {
		return 0, err
	}
	d.Table, d.Lines = s.table, h.above+h.lines
	return used, nil
}

// explain judges the sample, and says where the outcome may be a surprise.
func (d *csvDecoder) explain(h *heading, s *sample) {
	warn := func(line int64, format string, args ...any) {
		d.out.feed.Logger().Warn(fmt.Sprintf("%s:%d: ", d.name, line) + fmt.Sprintf(format, args...))
	}
	s.judge(func(column string, line int64, why string) {
		if d.options.Types[column] == "" {
			warn(line, "column %q is read as text, because %s; set its type under types to choose", column, why)
		}
	})
	for i, c := range s.Columns {
		if e := &s.evidence[i]; e.serials > 0 && e.serials == e.count() && d.options.Types[c.Name] == "" && namesDate.MatchString(c.Name) {
			warn(h.above+1, "column %q looks like a spreadsheet's day numbers, which as times would be seconds since 1970; "+
				"save it as dates, or set its type under types if they are plain numbers", c.Name)
		}
	}
	switch {
	case h.titled:
		warn(h.above+1, "this is taken for the header, and what stands above it for a title")
	case len(h.cells) == 1 && strings.ContainsAny(s.Header, "|,;") && !strings.Contains(s.Header, `"`):
		warn(h.above+1, "the header %.60q is read as one column; set the delimiter if it is several", s.Header)
	case isNumber(h.cells[0]) || h.count(isNumber) > 0 && len(h.cells) == s.countLikeHeader(h):
		warn(h.above+1, "this is taken for the header, but it looks like data; the first row must name the columns")
	}
}

// countLikeHeader counts the columns whose type the header's own cell would fit.
func (s *sample) countLikeHeader(h *heading) (n int) {
	for i, cell := range h.cells {
		if isNumber(cell) == (s.Columns[i].Type == typeNumber) {
			n++
		}
	}
	return n
}
