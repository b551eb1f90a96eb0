package records

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// thousandsMarks are what sets thousands apart in one country or another.
const thousandsMarks = ",.' ’\u00a0\u202f"

// formattedNumber is a number as it is shown to people: 1,200.00, 1.200,00, -$5 or (9.50).
type formattedNumber struct {
	numerals []byte // its digits, and the marks between them
	negative bool
	currency rune
	grouped  bool // its thousands are set apart
	fraction bool
	// decimal is the decimal mark that it has, or that its thousands imply.
	decimal byte
	// ambiguousMark is the mark of 1,234 or 1.234, which may be either kind.
	ambiguousMark byte
}

func parseFormatted(cell []byte) (f formattedNumber, ok bool) {
	text, accounting := cutAccountingMinus(f.cutCurrency(cell))
	text = f.cutCurrency(text)
	text, minus := cutSign(text)
	f.numerals = f.cutCurrency(text)
	f.negative = accounting || minus
	if !f.readMarks() || accounting && minus {
		return f, false
	}
	// (1) and 1- are more often a footnote and a grade.
	return f, !accounting || f.currency != 0 || f.decimal != 0 || f.ambiguousMark != 0
}

// cutCurrency takes one currency sign off either end of text.
func (f *formattedNumber) cutCurrency(text []byte) []byte {
	if f.currency != 0 {
		return text
	}
	if first, size := utf8.DecodeRune(text); isCurrency(first) {
		f.currency = first
		return trim(text[size:])
	}
	if last, size := utf8.DecodeLastRune(text); isCurrency(last) {
		f.currency = last
		return trim(text[:len(text)-size])
	}
	return text
}

func isCurrency(c rune) bool { return c == '$' || c >= utf8.RuneSelf && unicode.Is(unicode.Sc, c) }

// cutAccountingMinus takes off the brackets or the trailing minus by which accounts show a negative amount.
func cutAccountingMinus(text []byte) (rest []byte, found bool) {
	if n := len(text); n > 2 && text[0] == '(' && text[n-1] == ')' {
		return text[1 : n-1], true
	}
	return bytes.CutSuffix(text, []byte("-"))
}

func cutSign(text []byte) (rest []byte, negative bool) {
	switch sign, size := utf8.DecodeRune(text); sign {
	case '-', '−':
		return text[size:], true
	case '+':
		return text[size:], false
	}
	return text, false
}

// readMarks reports whether the numerals are those of a number, and notes what their marks mean.
func (f *formattedNumber) readMarks() bool {
	lead, rest := digits(f.numerals)
	if len(lead) == 0 || len(lead) > 1 && lead[0] == '0' {
		return false
	}
	groupable := len(lead) <= 3 && lead[0] != '0'
	thousands, groups := rune(0), 0
	for len(rest) > 0 {
		mark, size := utf8.DecodeRune(rest)
		var run []byte
		run, rest = digits(rest[size:])
		lakhs := len(run) == 2 && mark == ',' && len(rest) > 0 && rest[0] == ',' // as in India's 12,34,567
		sameMark := mark == thousands || thousands == 0 && strings.ContainsRune(thousandsMarks, mark)
		isGroup := len(run) == 3 || lakhs
		isLastRun := len(run) > 0 && len(rest) == 0
		mayBeDecimal := mark == '.' || mark == ','
		switch {
		case groupable && sameMark && isGroup:
			thousands = mark
			groups++
		case isLastRun && mayBeDecimal && mark != thousands:
			f.decimal, f.fraction = byte(mark), true
		default:
			return false
		}
	}
	switch {
	case f.fraction || thousands != '.' && thousands != ',':
	case groups == 1:
		f.ambiguousMark = byte(thousands)
		return true
	case groups == 3 && thousands == '.' && f.currency == 0:
		return false // an address, such as 192.168.100.200
	default:
		f.decimal = otherMark(byte(thousands))
	}
	f.grouped = groups > 0
	return true
}

func otherMark(mark byte) byte { return '.' + ',' - mark }

// append appends f as a JSON number, digit for digit.
func (f *formattedNumber) append(dst []byte, decimal byte) []byte {
	if f.negative {
		dst = append(dst, '-')
	}
	for _, c := range f.numerals {
		if c == decimal {
			dst = append(dst, '.')
		} else if c-'0' <= 9 {
			dst = append(dst, c)
		}
	}
	return dst
}

// usualDecimal gives the decimal mark that goes with a delimiter, for a number with
// this ambiguous mark, or 0 if there is no telling. amongWholes says that its column has plain whole numbers.
func usualDecimal(delimiter, ambiguous byte, amongWholes bool) byte {
	switch {
	case delimiter == ';' && amongWholes:
		return 0
	case delimiter == ';':
		return ambiguous
	case ambiguous == '.', delimiter == ',' && amongWholes:
		return '.'
	}
	return 0
}
