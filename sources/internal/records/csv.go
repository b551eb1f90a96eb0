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
	*reading
	fields []field // the table's columns, then those of rows that are wider
	names  namer
	row    row
	body   []byte
	joined bool // the next row follows a byte-order mark, and so starts another file
}

// field is a column, ready to be written.
type field struct {
	column
	key    []byte // ,"name":
	chosen bool   // the type is the user's
	// pointed says that a cell like 1.234 is what it seems, which spares a closer look.
	pointed bool
}

// addField adds c, under the name that the Weir file knows it by. It gives the key of types that names it, if any.
func (d *csvDecoder) addField(c column, t *table) (typed string) {
	name := cmp.Or(spelling(c.Name, d.options.Fields, t.Columns), c.Name)
	f := field{column: c, key: append(jsonline.AppendString([]byte{','}, []byte(name)), ':')}
	typed = spelling(c.Name, slices.Collect(maps.Keys(d.options.Types)), t.Columns)
	if typed != "" {
		f.Type, f.chosen = columnType(d.options.Types[typed]), true
	}
	f.Decimal = cmp.Or(d.options.decimal(), f.Decimal)
	f.pointed = f.decimalFor('.', t) == '.'
	d.fields = append(d.fields, f)
	d.names[c.Name] = 1
	return typed
}

// decimalFor gives the decimal mark by which to read a figure with this doubt, or 0 if there is no telling.
func (f *field) decimalFor(doubt byte, t *table) byte {
	switch {
	case f.Decimal != 0:
		return f.Decimal
	case t.DecimalComma && (f.chosen || doubt == ','):
		return ','
	case f.chosen:
		return '.'
	}
	return usualDecimal(t.Delimiter, doubt, !f.Fractions)
}

// adopt prepares the fields of t, with the types that the user chose.
func (d *csvDecoder) adopt(t *table) error {
	d.names = namer{}
	var names, typed []string
	for _, c := range t.Columns {
		typed = append(typed, d.addField(c, t))
		names = append(names, c.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(d.options.Types)) {
		if name == "" || !slices.Contains(typed, name) {
			return fmt.Errorf("%s: types names the column %q, but the columns are %q", d.name, name, names)
		}
	}
	return nil
}

func (d *csvDecoder) decode(text []byte, end ending) (used int, err error) {
	if d.Table == nil {
		if gap := padding(text); !d.awaitsText(gap, text) {
			used, err = d.learn(text[gap:], end)
			used += gap
		}
	} else if d.fields == nil {
		err = d.adopt(d.Table)
	}
	if err != nil || d.Table == nil {
		return used, err
	}
	limit := d.recordLimit()
	for used < len(text) && !d.out.full() {
		rest := text[used:]
		if d.Skipping {
			length, whole := restOfLine(rest, end == endsHere)
			used += length
			if !whole {
				break
			}
			d.Skipping = false
			d.Lines++
			continue
		}
		if gap := padding(rest); gap > 0 {
			if d.awaitsText(gap, rest) {
				break
			}
			used += gap
			d.joined = true
			continue
		}
		if isHashed(rest) {
			length := d.passComment(rest[:min(len(rest), limit)], end == endsHere && len(rest) <= limit)
			used += length
			if length > 0 {
				continue
			}
		}
		tooLong := len(rest) > limit
		state := d.row.split(rest[:min(len(rest), limit)], d.Table.Delimiter, end == endsHere && !tooLong)
		switch {
		case state == rowWhole:
			d.publishRow(rest[:d.row.length])
			used += d.row.length
			atBottom := end == endsHere && len(rest)-d.row.length < len(d.Table.Header)
			if atBottom && isTotal(d.row.cells[0]) {
				d.warnOnce("total", "this row looks like a total, but is published like any other; remove it or filter it out")
			}
			d.Lines += d.row.lines
			d.joined = false
			continue
		case !tooLong && end != endsHere:
			return used, nil
		case state == rowUnclosed && bytes.ContainsAny(rest[:min(len(rest), d.out.maxSize)], "\r\n"), !tooLong:
			d.out.feed.Skip(d.place(), errors.New("a quote that opens in this row is not closed"))
		default:
			d.skipTooLong()
		}
		d.Skipping = true
	}
	return used, nil
}

// passComment passes over the comment that text starts with, if it does, and gives its length.
func (d *csvDecoder) passComment(text []byte, last bool) int {
	length := d.Table.commentLength(text, last)
	if length == 0 {
		return 0
	}
	d.row.split(text[:length], d.Table.Delimiter, true)
	mayBeRow := len(d.row.cells) > 1 && (!isRemark(text) || d.row.count(isNumber) > 0)
	if mayBeRow {
		d.warnOnce("comment", "this line is taken for a comment; if it is a row, put its first cell in quotes")
	}
	d.Lines++
	return length
}

// isHeader reports whether a row is the header again. In a single column of text, that may as well be a value.
func (d *csvDecoder) isHeader(text []byte) bool {
	if !d.Table.repeatsHeader(text) {
		return false
	}
	return len(d.Table.Columns) > 1 || d.joined || d.fields[0].Type != typeString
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
		d.out.feed.Skip(d.place(), fmt.Errorf("this row has more than %d cells", maxColumns))
		return
	case !utf8.Valid(text):
		d.out.feed.Skip(d.place(), errors.New(notUTF8))
		return
	}
	for len(d.fields) < extent {
		name := d.names.name("", len(d.fields))
		d.addField(column{Name: name, verdict: verdict{Type: typeString}, Spare: true}, d.Table)
		d.warnOnce("ragged", "this row has more cells than the header; they are kept as text, under names like %q", name)
	}
	body := d.body[:0]
	for i := range max(extent, len(d.Table.Columns)) {
		f := &d.fields[i]
		var cell []byte
		if i < len(d.row.cells) {
			cell = d.row.cells[i]
		}
		if !f.Spare || !blank(cell) {
			body = d.appendCell(append(body, f.key...), f, cell)
		}
	}
	body[0] = '{'
	d.body = append(body, '}')
	d.publish(d.out.keep(d.body))
}

func (d *csvDecoder) appendCell(dst []byte, f *field, cell []byte) []byte {
	if f.Type == typeString {
		if d.Table.Padded || f.Trimmed {
			cell = trim(cell)
		}
		if len(cell) == 0 {
			return append(dst, "null"...)
		}
		return jsonline.AppendString(dst, cell)
	}
	value := trim(cell)
	if f.Type == typeBoolean {
		switch string(bytes.ToLower(value)) {
		case "true", "t", "yes", "y", "1":
			return append(dst, "true"...)
		case "false", "f", "no", "n", "0":
			return append(dst, "false"...)
		}
	} else {
		number, kind := appendNumber(dst, value)
		if kind == wholeNumeral || kind == pointNumeral && f.pointed {
			return number
		}
		if number, ok := f.appendFormatted(dst, value, d.Table); ok {
			return number
		}
	}
	if meansNone(value) {
		return append(dst, "null"...)
	}
	if subject := "column " + f.Name; !d.warned[subject] {
		fault := "is not a " + string(f.Type)
		shown, ok := parseFigure(value)
		if ok && shown.doubt != 0 && f.Type == typeNumber && f.decimalFor(shown.doubt, d.Table) == 0 {
			fault = `may have thousands or a fraction, unless decimal is set to "." or ","`
		}
		d.warnOnce(subject, "%.40q in column %q %s; such cells are kept as text", cell, f.Name, fault)
	}
	return jsonline.AppendString(dst, cell)
}

// appendFormatted appends a number whose meaning depends on its column, if cell is one.
func (f *field) appendFormatted(dst, cell []byte, t *table) (number []byte, ok bool) {
	if f.chosen {
		cell = withoutLeadingZeros(cell)
	}
	shown, isFigure := parseFigure(cell)
	isFigure = isFigure && (shown.currency == 0 || shown.currency == f.Currency || f.chosen)
	if isFigure && shown.doubt != 0 {
		decimal := f.decimalFor(shown.doubt, t)
		return shown.append(dst, decimal), decimal != 0
	}
	number, kind := appendNumber(dst, cell)
	switch kind {
	case notNumeral:
		isPhone := len(cell) > 0 && cell[0] == '+' && !shown.fraction
		return shown.append(dst, shown.decimal), isFigure && !isPhone
	case commaNumeral:
		return number, t.Delimiter != ',' || f.Decimal == ',' || f.chosen
	case codeNumeral:
		return number, f.Fractions || f.chosen
	}
	return number, true
}
