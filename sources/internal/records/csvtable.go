package records

import (
	"bytes"
	"cmp"
	"strconv"
)

const maxColumns = 1 << 16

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
	Padded       bool   `json:",omitempty"` // the header or most rows have spaces round their cells, so text is trimmed
	Numbered     bool   `json:",omitempty"` // its rows start with a digit, so none starts with a #
	Header       string // as it stands, to know it if it comes again
	Columns      []column
}

type column struct {
	Name string
	inferredType
	Fractions bool `json:",omitempty"` // it has had some, so 1E5 is a number here
	Trimmed   bool `json:",omitempty"` // spaces round its text are typing errors
	Spare     bool `json:",omitempty"` // it has no name and had no value: left out where empty
}

// inferredType is how a column's cells are read.
type inferredType struct {
	Type     columnType
	Judged   bool `json:",omitempty"` // the type was inferred from cells, so later files keep it
	Decimal  byte `json:",omitempty"` // the decimal mark, if known; it tells what 1,234 and 1.234 mean
	Currency rune `json:",omitempty"` // the sign that its amounts may have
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

func newTable(h *headerRow, header []byte) *table {
	return &table{
		Delimiter: h.delimiter,
		Padded:    h.isPadded(),
		Header:    string(header),
		Columns:   namedColumns(h.cells),
	}
}

// repeatsHeader reports whether the text of a row is the header's.
func (t *table) repeatsHeader(text []byte) bool {
	n := len(t.Header)
	return len(text) >= n && string(text[:n]) == t.Header && len(bytes.TrimRight(text, "\r\n")) == n
}

// continuesIn reports whether text starts with a row of t's data, and no header.
// A writer that does not know that its file was rotated leaves it so.
func (t *table) continuesIn(text []byte, last bool) bool {
	var first row
	if first.split(text, t.Delimiter, last) != rowWhole || len(first.cells) != len(t.Columns) {
		return false
	}
	numbers := 0
	for i, c := range t.Columns {
		cell := trim(first.cells[i])
		switch counts := c.Type == typeNumber && c.Judged || i == 0 && t.Numbered; {
		case !counts || meansNone(cell):
		case isLabel(cell):
			return false
		case isLabel([]byte(c.Name)):
			numbers++
		}
	}
	return numbers > 0
}
