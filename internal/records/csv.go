package records

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"
)

// csvDecoder makes an object of each row.
type csvDecoder struct {
	*reading
	fields []field // the table's columns, then those of rows that are wider
	names  namer
	row    row
	body   []byte
}

// field is a column, ready to be written.
type field struct {
	column
	key    []byte // ,"name":
	chosen bool   // the type is the user's
}

func (d *csvDecoder) addField(c column) {
	f := field{column: c, key: append(appendString([]byte{','}, []byte(c.Name)), ':')}
	if chosen := d.options.Types[c.Name]; chosen != "" {
		f.Type, f.chosen = columnType(chosen), true
	}
	d.fields, d.names[c.Name] = append(d.fields, f), 1
}

// adopt prepares the fields of t, with the types that the user chose.
func (d *csvDecoder) adopt(t *table) error {
	d.names = namer{}
	var names []string
	for _, c := range t.Columns {
		d.addField(c)
		names = append(names, c.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(d.options.Types)) {
		if d.names[name] == 0 {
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
			if used += length; !whole {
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
			continue
		}
		tooLong := len(rest) > limit
		state := d.row.split(rest[:min(len(rest), limit)], d.Table.Delimiter, end == endsHere && !tooLong)
		switch {
		case state == rowWhole:
			d.publishRow(rest[:d.row.length])
			if used += d.row.length; end == endsHere && len(rest)-d.row.length < len(d.Table.Header) && isTotal(d.row.cells[0]) {
				d.warnOnce("total", "this row looks like a total, but is published like any other; remove it or filter it out")
			}
			d.Lines += d.row.lines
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

func isTotal(cell []byte) bool {
	label := string(bytes.ToLower(bytes.Trim(cell, " :")))
	return label == "total" || label == "totals" || label == "grand total" || label == "sum"
}

func (d *csvDecoder) publishRow(text []byte) {
	extent := d.row.extent()
	switch {
	case extent == 0 || d.Table.isHeader(text):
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
		d.addField(column{Name: name, Type: typeString, Spare: true})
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
		if d.Table.Padded {
			cell = trim(cell)
		}
		if len(cell) == 0 {
			return append(dst, "null"...)
		}
		return appendString(dst, cell)
	}
	value := trim(cell)
	switch {
	case f.Type == typeBoolean:
		switch string(bytes.ToLower(value)) {
		case "true", "t", "yes", "y", "1":
			return append(dst, "true"...)
		case "false", "f", "no", "n", "0":
			return append(dst, "false"...)
		}
	case f.chosen:
		if number, kind := appendNumber(dst, plainNumber(value, d.Table.DecimalComma)); kind != notNumeral {
			return number
		}
	default:
		number, kind := appendNumber(dst, value)
		if kind == wholeNumeral || kind == pointNumeral ||
			kind == commaNumeral && d.Table.Delimiter != ',' || kind == codeNumeral && f.Fractions {
			return number
		}
	}
	if meansNone(value) {
		return append(dst, "null"...)
	}
	if subject := "column " + f.Name; !d.warned[subject] {
		d.warnOnce(subject, "%.40q in column %q is not a %s; such cells are kept as text", cell, f.Name, f.Type)
	}
	return appendString(dst, cell)
}
