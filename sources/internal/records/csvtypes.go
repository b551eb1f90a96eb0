package records

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
)

// straysExamined is how many of a column's cells that are no number are looked at closely.
const straysExamined = 100

var (
	codeCell  = regexp.MustCompile(`^([A-Za-z]+[-_]?\d[\w-]*|\d{4,}-?[A-Z]+|\d{5}-\d{4})$`)
	listCell  = regexp.MustCompile(`^\d+(, ?\d+)+$`)
	namesCode = regexp.MustCompile(
		`(?i:(^|[^a-z])(id|key|no|nr|ref|sku|zip|tel|account|version)|code|phone|number)$|[a-z](Id|ID|No)$`)
	namesDate = regexp.MustCompile(`(?i:(^|[^a-z])(date|day|time|timestamp)|[ _]at)$|[a-z](Date|At)$|(?i:^date)`)
)

// tally is what a column's type is judged by. Those of several files add up.
type tally struct {
	numbers int
	strays  int // cells that are neither a number nor a mark for none

	fractions  bool
	grouped    bool
	padded     bool // 00501, +4512345678 or 0E0, which would lose something as a number
	codes      bool // strays like A7
	currency   rune
	currencies bool // there are several

	points, commas bool // a cell shows that this is the decimal mark
	unsettled      bool // nothing in its file tells what 1,234 or 1.234 means
}

func (t *tally) add(other tally) {
	t.numbers += other.numbers
	t.strays += other.strays
	t.fractions = t.fractions || other.fractions
	t.grouped = t.grouped || other.grouped
	t.padded = t.padded || other.padded
	t.codes = t.codes || other.codes
	t.currencies = t.currencies || other.currencies
	t.addCurrency(other.currency)
	t.points = t.points || other.points
	t.commas = t.commas || other.commas
	t.unsettled = t.unsettled || other.unsettled
}

func (t *tally) addCurrency(currency rune) {
	t.currencies = t.currencies || currency != 0 && t.currency != 0 && currency != t.currency
	t.currency = cmp.Or(t.currency, currency)
}

// decimal gives the one decimal mark that the cells show, or 0.
func (t *tally) decimal() byte {
	switch {
	case t.points == t.commas:
		return 0
	case t.points:
		return '.'
	}
	return ','
}

// holdsCodes reports whether the column's digits name things, and do not count them.
func (t *tally) holdsCodes(name string) bool {
	if t.fractions {
		return t.padded && namesCode.MatchString(name)
	}
	namedAsCode := (t.strays > 0 || t.grouped) && namesCode.MatchString(name)
	return t.padded || t.codes || namedAsCode
}

func (t *tally) mostlyNumbers() bool {
	winsTie := t.numbers == t.strays && t.fractions
	return t.strays == 0 || t.numbers > t.strays || winsTie
}

func (t *tally) ambiguous() bool { return t.unsettled && t.decimal() == 0 }

func (t *tally) verdict(name string) verdict {
	v := verdict{Type: typeString, Judged: t.numbers+t.strays > 0, Decimal: t.decimal(), Currency: t.currency}
	if t.mostlyNumbers() && !t.holdsCodes(name) && !t.currencies && !t.ambiguous() {
		v.Type = typeNumber
	}
	return v
}

// evidence is what the sampled cells of one column of one file look like.
type evidence struct {
	tally
	wholes    bool // there are plain whole numbers
	pointOr   bool // there are cells like 1.234
	commaOr   bool // there are cells like 1,234
	pairs     int  // cells like 1,5 between commas, which may be lists
	lists     bool // strays like 1,2,3
	exponents int  // cells like 0E0
	percents  int
	serials   int // numbers that a spreadsheet would show as a day from 1982 to 2064

	settled      byte // the decimal mark that its cells are read by
	stray, doubt sighting
}

// sighting is the first cell of some kind.
type sighting struct {
	cell []byte
	line int64
}

func (s *sighting) note(cell []byte, line int64) {
	if s.cell == nil {
		s.cell, s.line = cell, line
	}
}

func (e *evidence) observe(cell []byte, line int64, delimiter byte) {
	kind := numeralOf(cell)
	if kind != notNumeral && e.serials == e.numbers && isSerialDay(cell) {
		e.serials++
	}
	if kind == wholeNumeral {
		e.numbers++
		e.wholes = true
		return
	}
	f, isFigure := parseFigure(cell)
	switch {
	case kind == codeNumeral:
		e.exponents++
	case isFigure && f.doubt != 0:
		e.doubt.note(cell, line)
		e.pointOr = e.pointOr || f.doubt == '.'
		e.commaOr = e.commaOr || f.doubt == ','
	case kind == commaNumeral && delimiter == ',':
		e.stray.note(cell, line)
		e.pairs++
		return
	case kind != notNumeral:
		e.fractions = true
		e.points = e.points || bytes.IndexByte(cell, '.') >= 0
		e.commas = e.commas || kind == commaNumeral
	case isFigure && (cell[0] != '+' || f.fraction): // +45 123 456 is a telephone's
		e.fractions = e.fractions || f.fraction
		e.grouped = e.grouped || f.grouped
		e.points = e.points || f.decimal == '.'
		e.commas = e.commas || f.decimal == ','
	default:
		e.observeStray(cell, line)
		return
	}
	e.numbers++
	e.addCurrency(f.currency)
}

func (e *evidence) observeStray(cell []byte, line int64) {
	e.strays++
	e.stray.note(cell, line)
	e.padded = e.padded || (cell[0] == '0' || cell[0] == '+') && isNumber(withoutLeadingZeros(cell))
	if isNumber(bytes.TrimSuffix(cell, []byte("%"))) {
		e.percents++
	}
	if e.strays <= straysExamined {
		e.codes = e.codes || codeCell.Match(cell)
		e.lists = e.lists || listCell.Match(cell)
	}
}

func isSerialDay(number []byte) bool {
	whole, _ := digits(number)
	return len(whole) == 5 && '3' <= whole[0] && whole[0] <= '5'
}

// settle decides what the marks in a file's numbers mean: by the other cells of
// their column, else by the other columns, else by the delimiter. chosen overrides, unless it is 0.
func settle(columns []evidence, delimiter, chosen byte) (decimal byte) {
	var file tally
	for _, e := range columns {
		if e.mostlyNumbers() {
			file.add(e.tally)
		}
	}
	decimalPoints := file.points
	for i := range columns {
		e := &columns[i]
		nothingAgainst := chosen == 0 && !decimalPoints && !e.lists && !e.points
		commaIsDecimal := chosen == ',' || nothingAgainst
		if e.pairs > 0 && commaIsDecimal {
			e.numbers += e.pairs
			e.fractions, e.commas = true, true
			file.commas = file.commas || e.mostlyNumbers()
		} else {
			e.strays += e.pairs
		}
	}
	for i := range columns {
		e := &columns[i]
		e.settled = cmp.Or(chosen, e.decimal(), file.decimal())
		if e.settled == 0 && e.pointOr != e.commaOr {
			doubt := e.doubt.cell[bytes.IndexAny(e.doubt.cell, ".,")]
			e.settled = usualDecimal(delimiter, doubt, e.wholes)
		}
		e.unsettled = e.settled == 0 && e.doubt.cell != nil
		e.fractions = e.fractions || e.pointOr && e.settled == '.' || e.commaOr && e.settled == ','
		e.padded = e.padded || e.exponents > 0 && !e.fractions
	}
	return cmp.Or(chosen, file.decimal())
}

// surprise says why a column is text although a reader might take it for numbers, if that is so.
func (e *evidence) surprise(name string) (line int64, why string) {
	halfNumbers := e.numbers >= e.strays && !e.holdsCodes(name)
	looksNumeric := e.strays == e.percents+e.pairs || halfNumbers
	switch {
	case e.padded:
	case e.mostlyNumbers() && e.ambiguous():
		const unsettled = `%q may have thousands or a fraction; set decimal to "." or "," to say which`
		return e.doubt.line, fmt.Sprintf(unsettled, e.doubt.cell)
	case e.mostlyNumbers() && e.currencies:
		return 0, "it has several currencies; set its type under types to choose"
	case e.strays > 0 && looksNumeric:
		return e.stray.line, fmt.Sprintf("%.40q is not a plain number; set its type under types to choose", e.stray.cell)
	}
	return 0, ""
}
