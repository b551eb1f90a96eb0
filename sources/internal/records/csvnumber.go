package records

import (
	"bytes"
	"regexp"
)

// numeral says how a cell spells a number.
type numeral uint8

const (
	notNumeral   numeral = iota
	wholeNumeral         // 12
	pointNumeral         // 1.5, 1e-3
	commaNumeral         // 1,5
	codeNumeral          // 0E0, which is more often a code than a number
)

// phoneDigits is the length from which digits after a plus are a phone number.
const phoneDigits = 7

func digits(text []byte) (run, rest []byte) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}

// appendNumber appends cell as a JSON number, digit for digit. If cell is no
// number, what it returns in dst is of no use. A leading zero, as in 00501,
// makes it none.
func appendNumber(dst, cell []byte) ([]byte, numeral) {
	plus := len(cell) > 0 && cell[0] == '+'
	if plus {
		cell = cell[1:]
	} else if len(cell) > 0 && cell[0] == '-' {
		dst = append(dst, '-')
		cell = cell[1:]
	} else if rest, ok := bytes.CutPrefix(cell, []byte("−")); ok {
		dst = append(dst, '-')
		cell = rest
	}
	whole, rest := digits(cell)
	zeroPadded := len(whole) > 1 && whole[0] == '0'
	isPhone := plus && len(rest) == 0 && len(whole) >= phoneDigits
	if zeroPadded || isPhone {
		return dst, notNumeral
	}
	dst = append(dst, whole...)
	if len(whole) == 0 {
		dst = append(dst, '0')
	}
	kind := wholeNumeral
	var fraction []byte
	if len(rest) > 0 && (rest[0] == '.' || rest[0] == ',') {
		kind = pointNumeral
		if rest[0] == ',' {
			kind = commaNumeral
		}
		fraction, rest = digits(rest[1:])
		if len(fraction) > 0 {
			dst = append(append(dst, '.'), fraction...)
		}
	}
	switch {
	case len(fraction) == 0 && (len(whole) == 0 || kind == commaNumeral):
		return dst, notNumeral
	case len(rest) == 0:
		return dst, kind
	case rest[0] != 'e' && rest[0] != 'E':
		return dst, notNumeral
	}
	exponent := rest[1:]
	signed := len(exponent) > 0 && (exponent[0] == '+' || exponent[0] == '-')
	if signed {
		exponent = exponent[1:]
	}
	run, after := digits(exponent)
	overflows := len(run) > 3 || len(run) == 3 && string(run) > "308"
	if len(run) == 0 || len(after) > 0 || overflows {
		return dst, notNumeral
	}
	if kind == wholeNumeral {
		kind = pointNumeral
		if !signed && (rest[0] == 'E' || whole[0] == '0') {
			kind = codeNumeral
		}
	}
	return append(dst, rest...), kind
}

func numeralOf(cell []byte) numeral {
	var scratch [32]byte
	_, kind := appendNumber(scratch[:0], cell)
	return kind
}

func isNumber(cell []byte) bool { return numeralOf(trim(cell)) != notNumeral }

// meansNone reports whether cell is a mark for a missing number.
func meansNone(cell []byte) bool {
	switch string(cell) {
	case "", "NA", "na", "N/A", "n/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NAN",
		"null", "NULL", "Null", "None", "none", "nil", `\N`, "-", "--", "–", "—", "?", ".",
		"inf", "-inf", "Inf", "-Inf", "+Inf", "Infinity", "-Infinity":
		return true
	}
	return isSpreadsheetError(cell)
}

// spreadsheetError matches #DIV/0! and its kin in any language, and the #### of a narrow column.
var spreadsheetError = regexp.MustCompile(
	`^(#[¡¿]?\p{Lu}[\p{Lu}/0_. ]*[!?]|#\p{Lu}{1,3}/\p{Lu}{1,3}|#(NV|YOK|DIV/0|GETTING_DATA)|#{3,}|Err:\d{3})$`)

func isSpreadsheetError(cell []byte) bool {
	return (startsWithHash(cell) || bytes.HasPrefix(cell, []byte("Err:"))) && spreadsheetError.Match(cell)
}

// withoutLeadingZeros also takes off a plus.
func withoutLeadingZeros(cell []byte) []byte {
	sign := len(cell) - len(bytes.TrimPrefix(cell, []byte("-")))
	rest := bytes.TrimPrefix(cell[sign:], []byte("+"))
	for len(rest) > 1 && rest[0] == '0' && rest[1]-'0' <= 9 {
		rest = rest[1:]
	}
	return append(cell[:sign:sign], rest...)
}
