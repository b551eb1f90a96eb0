package records

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/weir/weir/internal/jsonline"
)

// csvDecoder makes an object of each row.
type csvDecoder struct {
	in     *textReader
	fields []field // the table's columns, then those of rows that are wider
	names  namer
	row    row
	body   []byte
	joined bool // the next row follows a byte-order mark, and so starts another file
}

// field is a column, ready to be written.
type field struct {
	column column
	key    []byte // ,"name":
	chosen bool   // the type is the user's
	// pointIsDecimal says that the point in a cell like 1.234 is a decimal mark, which spares a closer look.
	pointIsDecimal bool
}

// addField adds c, under the name that the Weir file knows it by. It gives the key of types that names it, if any.
func (d *csvDecoder) addField(c column, t *table) (typed string) {
	name := cmp.Or(matchName(c.Name, d.in.options.Fields, t.Columns), c.Name)
	f := field{column: c, key: append(jsonline.AppendString([]byte{','}, []byte(name)), ':')}
	typed = matchName(c.Name, slices.Collect(maps.Keys(d.in.options.Types)), t.Columns)
	if typed != "" {
		f.column.Type, f.chosen = columnType(d.in.options.Types[typed]), true
	}
	f.column.Decimal = cmp.Or(d.in.options.decimal(), f.column.Decimal)
	f.pointIsDecimal = f.decimalFor('.', t) == '.'
	d.fields = append(d.fields, f)
	d.names[c.Name] = 1
	return typed
}

// decimalFor gives the decimal mark by which to read a number with this ambiguous mark, or 0 if there is no telling.
func (f *field) decimalFor(ambiguous byte, t *table) byte {
	switch {
	case f.column.Decimal != 0:
		return f.column.Decimal
	case t.DecimalComma && (f.chosen || ambiguous == ','):
		return ','
	case f.chosen:
		return '.'
	}
	return usualDecimal(t.Delimiter, ambiguous, !f.column.Fractions)
}

// useTable prepares the fields of t, with the types that the user chose.
func (d *csvDecoder) useTable(t *table) error {
	d.names = namer{}
	var names, typed []string
	for _, c := range t.Columns {
		typed = append(typed, d.addField(c, t))
		names = append(names, c.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(d.in.options.Types)) {
		if name == "" || !slices.Contains(typed, name) {
			return fmt.Errorf("%s: types names the column %q, but the columns are %q", d.in.name, name, names)
		}
	}
	return nil
}

func (d *csvDecoder) decode(text []byte, end ending) (used int, err error) {
	if d.in.Table == nil {
		if gap := padding(text); !d.in.awaitsText(gap, text) {
			used, err = d.inferTable(text[gap:], end)
			used += gap
		}
	} else if d.fields == nil {
		err = d.useTable(d.in.Table)
	}
	if err != nil || d.in.Table == nil {
		return used, err
	}
	limit := d.in.recordLimit()
	for used < len(text) && !d.in.out.full() {
		rest := text[used:]
		if d.in.Skipping {
			length, whole := restOfLine(rest, end == endsHere)
			used += length
			if !whole {
				break
			}
			d.in.Skipping = false
			d.in.Lines++
			continue
		}
		if gap := padding(rest); gap > 0 {
			if d.in.awaitsText(gap, rest) {
				break
			}
			used += gap
			d.joined = true
			continue
		}
		if startsWithHash(rest) {
			length := d.passComment(rest[:min(len(rest), limit)], end == endsHere && len(rest) <= limit)
			used += length
			if length > 0 {
				continue
			}
		}
		tooLong := len(rest) > limit
		state := d.row.split(rest[:min(len(rest), limit)], d.in.Table.Delimiter, end == endsHere && !tooLong)
		switch {
		case state == rowWhole:
			d.publishRow(rest[:d.row.length])
			used += d.row.length
			atBottom := end == endsHere && len(rest)-d.row.length < len(d.in.Table.Header)
			if atBottom && isTotal(d.row.cells[0]) {
				d.in.warnOnce("total", "this row looks like a total, but is published like any other; remove it or filter it out")
			}
			d.in.Lines += d.row.lines
			d.joined = false
			continue
		case !tooLong && end != endsHere:
			return used, nil
		case state == rowUnclosed && bytes.ContainsAny(rest[:min(len(rest), d.in.out.maxSize)], "\r\n"), !tooLong:
			d.in.out.feed.Skip(d.in.place(), errors.New("a quote that opens in this row is not closed"))
		default:
			d.in.skipTooLong()
		}
		d.in.Skipping = true
	}
	return used, nil
}

// passComment passes over the comment that text starts with, if it does, and gives its length.
func (d *csvDecoder) passComment(text []byte, last bool) int {
	length := d.in.Table.commentLength(text, last)
	if length == 0 {
		return 0
	}
	d.row.split(text[:length], d.in.Table.Delimiter, true)
	mayBeRow := len(d.row.cells) > 1 && (!isRemark(text) || d.row.count(isNumber) > 0)
	if mayBeRow {
		d.in.warnOnce("comment", "this line is taken for a comment; if it is a row, put its first cell in quotes")
	}
	d.in.Lines++
	return length
}

// isHeader reports whether a row is the header again. In a single column of text, that may as well be a value.
func (d *csvDecoder) isHeader(text []byte) bool {
	if !d.in.Table.repeatsHeader(text) {
		return false
	}
	return len(d.in.Table.Columns) > 1 || d.joined || d.fields[0].column.Type != typeString
}

func isTotal(cell []byte) bool {
	label := string(bytes.ToLower(bytes.Trim(cell, " :")))
	return label == "total" || label == "totals" || label == "grand total" || label == "sum"
}

func (d *csvDecoder) publishRow(text []byte) {
	extent := d.row.extent()
	switch {
	case extent == 0 || d.isHeader(text):
		return
	case extent > maxColumns:
		d.in.out.feed.Skip(d.in.place(), fmt.Errorf("this row has more than %d cells", maxColumns))
		return
	case !utf8.Valid(text):
		d.in.out.feed.Skip(d.in.place(), errors.New(notUTF8))
		return
	}
	for len(d.fields) < extent {
		name := d.names.name("", len(d.fields))
		d.addField(column{Name: name, inferredType: inferredType{Type: typeString}, Spare: true}, d.in.Table)
		d.in.warnOnce("ragged", "this row has more cells than the header; they are kept as text, under names like %q", name)
	}
	body := d.body[:0]
	for i := range max(extent, len(d.in.Table.Columns)) {
		f := &d.fields[i]
		var cell []byte
		if i < len(d.row.cells) {
			cell = d.row.cells[i]
		}
		if !f.column.Spare || !blank(cell) {
			body = d.appendCell(append(body, f.key...), f, cell)
		}
	}
	body[0] = '{'
	d.body = append(body, '}')
	d.in.publish(d.in.out.keep(d.body))
}

func (d *csvDecoder) appendCell(dst []byte, f *field, cell []byte) []byte {
	if f.column.Type == typeString {
		if d.in.Table.Padded || f.column.Trimmed {
			cell = trim(cell)
		}
		if len(cell) == 0 {
			return append(dst, "null"...)
		}
		return jsonline.AppendString(dst, cell)
	}
	value := trim(cell)
	if f.column.Type == typeBoolean {
		switch string(bytes.ToLower(value)) {
		case "true", "t", "yes", "y", "1":
			return append(dst, "true"...)
		case "false", "f", "no", "n", "0":
			return append(dst, "false"...)
		}
	} else {
		number, kind := appendNumber(dst, value)
		if kind == wholeNumeral || kind == pointNumeral && f.pointIsDecimal {
			return number
		}
		if number, ok := f.appendFormatted(dst, value, d.in.Table); ok {
			return number
		}
	}
	if meansNone(value) {
		return append(dst, "null"...)
	}
	if subject := "column " + f.column.Name; !d.in.warned[subject] {
		fault := "is not a " + string(f.column.Type)
		shown, ok := parseFormatted(value)
		if ok && shown.ambiguousMark != 0 && f.column.Type == typeNumber && f.decimalFor(shown.ambiguousMark, d.in.Table) == 0 {
			fault = `may have thousands or a fraction, unless decimal is set to "." or ","`
		}
		d.in.warnOnce(subject, "%.40q in column %q %s; such cells are kept as text", cell, f.column.Name, fault)
	}
	return jsonline.AppendString(dst, cell)
}

// appendFormatted appends a number whose meaning depends on its column, if cell is one.
func (f *field) appendFormatted(dst, cell []byte, t *table) (number []byte, ok bool) {
	if f.chosen {
		cell = withoutLeadingZeros(cell)
	}
	shown, isFormatted := parseFormatted(cell)
	isFormatted = isFormatted && (shown.currency == 0 || shown.currency == f.column.Currency || f.chosen)
	if isFormatted && shown.ambiguousMark != 0 {
		decimal := f.decimalFor(shown.ambiguousMark, t)
		return shown.append(dst, decimal), decimal != 0
	}
	number, kind := appendNumber(dst, cell)
	switch kind {
	case notNumeral:
		isPhone := len(cell) > 0 && cell[0] == '+' && !shown.fraction
		return shown.append(dst, shown.decimal), isFormatted && !isPhone
	case commaNumeral:
		return number, t.Delimiter != ',' || f.column.Decimal == ',' || f.chosen
	case codeNumeral:
		return number, f.column.Fractions || f.chosen
	}
	return number, true
}
