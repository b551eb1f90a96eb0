package sinks

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/engine/event"
)

// maxHeader is the most that is read of an existing file to learn its columns.
const maxHeader = 4 << 20

// table writes objects as CSV rows.
type table struct {
	delimiter byte
	chosen    []string // the columns setting: other fields are left out on purpose
	columns   []string // of the header in the file; nil until there is one
	index     map[string]int
	cells     []event.Value
}

func (t *table) setColumns(columns []string) {
	t.columns = columns
	t.index = map[string]int{}
	t.cells = make([]event.Value, len(columns))
	for i, name := range columns {
		t.index[name] = i
	}
}

// appendRow is an [encoder]. The first row brings the header with it.
func (t *table) appendRow(dst, body []byte) ([]byte, error) {
	object, err := event.Parse(body)
	if err != nil || object.Kind() != event.KindObject {
		return dst, errors.New("only a JSON object can be a CSV row")
	}
	if t.columns == nil {
		columns := t.chosen
		if len(columns) == 0 {
			columns = fieldNames(object)
		}
		if len(columns) == 0 {
			return dst, errors.New("an object with no fields cannot give a CSV file its columns")
		}
		t.setColumns(columns)
		for i, name := range columns {
			t.cells[i] = event.String(name)
		}
		dst = t.appendCells(dst)
	}
	clear(t.cells)
	for name, value := range object.Members() {
		if i, ok := t.index[name]; ok {
			t.cells[i] = value
		} else if len(t.chosen) == 0 && !value.IsNil() {
			return dst, fmt.Errorf("the CSV file has no column for the field %q; "+
				"name the columns that you want under columns", name)
		}
	}
	return t.appendCells(dst), nil
}

func fieldNames(object event.Value) (names []string) {
	seen := map[string]bool{}
	for name := range object.Members() {
		if !seen[name] {
			seen[name] = true
			names = append(names, strings.Clone(name))
		}
	}
	return names
}

func (t *table) appendCells(dst []byte) []byte {
	start := len(dst)
	for i, cell := range t.cells {
		if i > 0 {
			dst = append(dst, t.delimiter)
		}
		switch cell.Kind() {
		case event.KindNil:
		case event.KindString:
			dst = appendText(dst, cell.Text())
		case event.KindArray, event.KindObject:
			dst = appendText(dst, cell.String())
		default:
			dst = cell.AppendJSON(dst)
		}
	}
	if len(dst) == start {
		dst = append(dst, `""`...) // readers pass over an empty line
	}
	return append(dst, '\n')
}

// appendText writes a cell that a spreadsheet takes as text, whichever
// delimiter it splits at.
func appendText(dst []byte, text string) []byte {
	if looksLikeFormula(text) {
		text = "'" + text
	}
	if !strings.ContainsAny(text, ",;\t\"\r\n") {
		return append(dst, text...)
	}
	return append(append(append(dst, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}

func looksLikeFormula(text string) bool {
	text = strings.TrimSpace(text)
	if text == "" {
		return false
	}
	if text[0] == '+' || text[0] == '-' {
		_, err := strconv.ParseFloat(text, 64)
		return len(text) > 1 && (err != nil || text[1] > '9')
	}
	return text[0] == '=' || text[0] == '@'
}

// readHeader takes the columns from a file that this sink did not start.
func (t *table) readHeader(file io.ReaderAt) error {
	reader := csv.NewReader(transform.NewReader(io.NewSectionReader(file, 0, maxHeader), unicode.BOMOverride(transform.Nop)))
	reader.Comma = rune(t.delimiter)
	columns, err := reader.Read()
	if err == io.EOF {
		return nil
	} else if err != nil {
		return fmt.Errorf("its header cannot be read: %w", err)
	}
	for i, name := range columns {
		if plain, ok := strings.CutPrefix(name, "'"); ok && looksLikeFormula(plain) {
			columns[i] = plain
		}
	}
	t.setColumns(columns)
	return nil
}
