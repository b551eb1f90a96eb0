package records

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
)

// nonNumbersExamined is how many of a column's cells that are no number are looked at closely.
const nonNumbersExamined = 100

var (
	codeCell  = regexp.MustCompile(`^([A-Za-z]+[-_]?\d[\w-]*|\d{4,}-?[A-Z]+|\d{5}-\d{4})$`)
	listCell  = regexp.MustCompile(`^\d+(, ?\d+)+$`)
	namesCode = regexp.MustCompile(
		`(?i:(^|[^a-z])(id|key|no|nr|ref|sku|zip|tel|account|version)|code|phone|number)$|[a-z](Id|ID|No)$`)
	namesDate = regexp.MustCompile(`(?i:(^|[^a-z])(date|day|time|timestamp)|[ _]at)$|[a-z](Date|At)$|(?i:^date)`)
)

// cellCounts is what a column's type is inferred from. Those of several files add up.
type cellCounts struct {
	numbers    int
	nonNumbers int // cells that are neither a number nor a mark for none

	fractions  bool
	grouped    bool
	padded     bool // 00501, +4512345678 or 0E0, which would lose something as a number
	codes      bool // non-numbers like A7
	currency   rune
	currencies bool // there are several

	points, commas bool // a cell shows that this is the decimal mark
	unresolved     bool // nothing in its file tells what 1,234 or 1.234 means
}

func (t *cellCounts) add(other cellCounts) {
	t.numbers += other.numbers
	t.nonNumbers += other.nonNumbers
	t.fractions = t.fractions || other.fractions
	t.grouped = t.grouped || other.grouped
	t.padded = t.padded || other.padded
	t.codes = t.codes || other.codes
	t.currencies = t.currencies || other.currencies
	t.addCurrency(other.currency)
	t.points = t.points || other.points
	t.commas = t.commas || other.commas
	t.unresolved = t.unresolved || other.unresolved
}

func (t *cellCounts) addCurrency(currency rune) {
	t.currencies = t.currencies || currency != 0 && t.currency != 0 && currency != t.currency
	t.currency = cmp.Or(t.currency, currency)
}

// decimal gives the one decimal mark that the cells show, or 0.
func (t *cellCounts) decimal() byte {
	switch {
	case t.points == t.commas:
		return 0
	case t.points:
		return '.'
	}
	return ','
}

// holdsCodes reports whether the column's digits name things, and do not count them.
func (t *cellCounts) holdsCodes(name string) bool {
	if t.fractions {
		return t.padded && namesCode.MatchString(name)
	}
	namedAsCode := (t.nonNumbers > 0 || t.grouped) && namesCode.MatchString(name)
	return t.padded || t.codes || namedAsCode
}

func (t *cellCounts) mostlyNumbers() bool {
	winsTie := t.numbers == t.nonNumbers && t.fractions
	return t.nonNumbers == 0 || t.numbers > t.nonNumbers || winsTie
}

func (t *cellCounts) ambiguous() bool { return t.unresolved && t.decimal() == 0 }

func (t *cellCounts) inferType(name string) inferredType {
	v := inferredType{Type: typeString, Judged: t.numbers+t.nonNumbers > 0, Decimal: t.decimal(), Currency: t.currency}
	if t.mostlyNumbers() && !t.holdsCodes(name) && !t.currencies && !t.ambiguous() {
		v.Type = typeNumber
	}
	return v
}

// columnStats is what the sampled cells of one column of one file look like.
type columnStats struct {
	cellCounts
	wholes         bool // there are plain whole numbers
	ambiguousPoint bool // there are cells like 1.234
	ambiguousComma bool // there are cells like 1,234
	pairs          int  // cells like 1,5 between commas, which may be lists
	lists          bool // non-numbers like 1,2,3
	exponents      int  // cells like 0E0
	percents       int
	serials        int // numbers that a spreadsheet would show as a day from 1982 to 2064

	decimalMark              byte // the decimal mark that its cells are read by
	nonNumber, ambiguousCell firstCell
}

// firstCell is the first cell of some kind.
type firstCell struct {
	cell []byte
	line int64
}

func (s *firstCell) note(cell []byte, line int64) {
	if s.cell == nil {
		s.cell, s.line = cell, line
	}
}

// observe counts a cell that is not blank, and no mark for a missing value.
func (e *columnStats) observe(cell []byte, line int64, delimiter byte) {
	kind := numeralOf(cell)
	if kind != notNumeral && e.serials == e.numbers && isSerialDay(cell) {
		e.serials++
	}
	if kind == wholeNumeral {
		e.numbers++
		e.wholes = true
		return
	}
	f, isFormatted := parseFormatted(cell)
	switch {
	case kind == codeNumeral:
		e.exponents++
	case isFormatted && f.ambiguousMark != 0:
		e.ambiguousCell.note(cell, line)
		e.ambiguousPoint = e.ambiguousPoint || f.ambiguousMark == '.'
		e.ambiguousComma = e.ambiguousComma || f.ambiguousMark == ','
	case kind == commaNumeral && delimiter == ',':
		e.nonNumber.note(cell, line)
		e.pairs++
		return
	case kind != notNumeral:
		e.fractions = true
		e.points = e.points || bytes.IndexByte(cell, '.') >= 0
		e.commas = e.commas || kind == commaNumeral
	case isFormatted && (cell[0] != '+' || f.fraction): // +45 123 456 is a telephone's
		e.fractions = e.fractions || f.fraction
		e.grouped = e.grouped || f.grouped
		e.points = e.points || f.decimal == '.'
		e.commas = e.commas || f.decimal == ','
	default:
		e.observeNonNumber(cell, line)
		return
	}
	e.numbers++
	e.addCurrency(f.currency)
}

func (e *columnStats) observeNonNumber(cell []byte, line int64) {
	e.nonNumbers++
	e.nonNumber.note(cell, line)
	e.padded = e.padded || (cell[0] == '0' || cell[0] == '+') && isNumber(withoutLeadingZeros(cell))
	if isNumber(bytes.TrimSuffix(cell, []byte("%"))) {
		e.percents++
	}
	if e.nonNumbers <= nonNumbersExamined {
		e.codes = e.codes || codeCell.Match(cell)
		e.lists = e.lists || listCell.Match(cell)
	}
}

func isSerialDay(number []byte) bool {
	whole, _ := digits(number)
	return len(whole) == 5 && '3' <= whole[0] && whole[0] <= '5'
}

// resolveDecimalMarks decides what the marks in a file's numbers mean: by the other cells of
// their column, else by the other columns, else by the delimiter. chosen overrides, unless it is 0.
func resolveDecimalMarks(columns []columnStats, delimiter, chosen byte) (decimal byte) {
	var file cellCounts
	for _, e := range columns {
		if e.mostlyNumbers() {
			file.add(e.cellCounts)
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
			e.nonNumbers += e.pairs
		}
	}
	for i := range columns {
		e := &columns[i]
		e.decimalMark = cmp.Or(chosen, e.decimal(), file.decimal())
		if e.decimalMark == 0 && e.ambiguousPoint != e.ambiguousComma {
			ambiguous := e.ambiguousCell.cell[bytes.IndexAny(e.ambiguousCell.cell, ".,")]
			e.decimalMark = usualDecimal(delimiter, ambiguous, e.wholes)
		}
		e.unresolved = e.decimalMark == 0 && e.ambiguousCell.cell != nil
		e.fractions = e.fractions || e.ambiguousPoint && e.decimalMark == '.' || e.ambiguousComma && e.decimalMark == ','
		e.padded = e.padded || e.exponents > 0 && !e.fractions
	}
	return cmp.Or(chosen, file.decimal())
}

// whyText says why a column is text although a reader might take it for numbers, if that is so.
func (e *columnStats) whyText(name string) (line int64, why string) {
	halfNumbers := e.numbers >= e.nonNumbers && !e.holdsCodes(name)
	looksNumeric := e.nonNumbers == e.percents+e.pairs || halfNumbers
	switch {
	case e.padded:
	case e.mostlyNumbers() && e.ambiguous():
		const advice = `%q may have thousands or a fraction; set decimal to "." or "," to say which`
		return e.ambiguousCell.line, fmt.Sprintf(advice, e.ambiguousCell.cell)
	case e.mostlyNumbers() && e.currencies:
		return 0, "it has several currencies; set its type under types to choose"
	case e.nonNumbers > 0 && looksNumeric:
		return e.nonNumber.line, fmt.Sprintf("%.40q is not a plain number; set its type under types to choose", e.nonNumber.cell)
	}
	return 0, ""
}
