package records

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	schema "github.com/parquet-go/parquet-go/format"
)

// parquetRows is how many rows are decoded at a time.
const parquetRows = 64

var errParquetStream = errors.New("a pipe, or a .gz or .zst file, cannot be read as Parquet, whose index " +
	"is at its end: save it as a plain file")

var errParquetEncrypted = unreadable("this Parquet file is encrypted, which is not supported")

// OpenParquet opens a file to be read from start to end.
func OpenParquet(raw *io.SectionReader, options ...parquet.FileOption) (*parquet.File, error) {
	if err := skimFooter(raw); err != nil {
		return nil, err
	}
	patched := &patchedFile{raw: raw, size: raw.Size()}
	file, err := parquet.OpenFile(patched, raw.Size(),
		append(options, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))...)
	// Where only the columns are encrypted, the library says so in words alone.
	if err != nil && strings.Contains(err.Error(), "DecryptionConfig") {
		return nil, errParquetEncrypted
	}
	if err != nil {
		return nil, err
	}
	for _, group := range file.Metadata().RowGroups {
		for i := 0; i < len(group.Columns) && group.NumRows > 0; i++ {
			if err := patched.checkColumn(&group.Columns[i].MetaData); err != nil {
				return nil, err
			}
		}
	}
	return file, nil
}

// skimFooter sees that each list in the footer is as long as it claims. The library
// makes room for the claim first, and running out of memory ends the process.
func skimFooter(raw *io.SectionReader) error {
	var trailer [8]byte
	end := raw.Size() - int64(len(trailer))
	_, _ = raw.ReadAt(trailer[:], end) // with no trailer, the library says what is wrong
	size := int64(binary.LittleEndian.Uint32(trailer[:]))
	if string(trailer[4:]) == "PARE" {
		return errParquetEncrypted
	}
	if string(trailer[4:]) != "PAR1" || size > end {
		return nil
	}
	footer := make([]byte, size)
	if _, err := raw.ReadAt(footer, end-size); err != nil {
		return err
	}
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReaderFromBytes(footer)).Decode(&struct{}{}); err != nil {
		return fmt.Errorf("reading its footer: %w", err)
	}
	return nil
}

// parquetText reads a Parquet file as JSON Lines, a row a line. Its position is
// thus kept, and checked, like that in any other packed text.
type parquetText struct {
	raw    *io.SectionReader // its own position only tells the progress
	file   *parquet.File
	groups []parquet.RowGroup
	rows   parquet.Rows
	buffer []parquet.Row
	read   int64
	root   *parquetField
	cells  parquetCells
	text   bytes.Buffer
	err    error
}

func newParquetText(raw *io.SectionReader) *decodedText {
	t := &parquetText{raw: raw}
	return &decodedText{Reader: t, close: t.closeGroup}
}

func (t *parquetText) Read(p []byte) (int, error) {
	for t.text.Len() == 0 {
		if t.err != nil {
			return 0, t.err
		}
		t.err = t.fill()
		ended := t.err == io.EOF //nolint:errorlint // a wrapped EOF is damage
		if t.err != nil && !ended && !isUnreadable(t.err) {
			t.err = fmt.Errorf("this is not a Parquet file, or it is damaged or still being written: %s", t.err.Error())
		}
	}
	return t.text.Read(p)
}

func (t *parquetText) fill() (err error) {
	defer func() {
		if cause := recover(); cause != nil { // the library trusts a file's own counts
			err = fmt.Errorf("%v", cause)
		}
	}()
	if t.raw.Size() == 0 {
		return io.EOF // as Hive leaves it for a task with no rows
	}
	if t.file == nil {
		if t.file, err = OpenParquet(t.raw); err != nil {
			return fmt.Errorf("%w", err)
		}
		elements, columns := []schema.SchemaElement(t.file.Metadata().Schema), 0
		t.root = newParquetField(t.file.Root(), &elements, &columns)
		t.groups = slices.DeleteFunc(slices.Clone(t.file.RowGroups()), func(g parquet.RowGroup) bool { return g.NumRows() == 0 })
		t.buffer, t.cells = make([]parquet.Row, parquetRows), make(parquetCells, columns)
	}
	if t.rows == nil {
		if len(t.groups) == 0 {
			return t.end()
		}
		t.rows, t.groups = t.groups[0].Rows(), t.groups[1:]
	}
	n, err := t.rows.ReadRows(t.buffer)
	for _, row := range t.buffer[:n] {
		row.Range(func(column int, values []parquet.Value) bool {
			t.cells[column] = values
			return true
		})
		t.text.Write(append(t.root.appendPresent(t.text.AvailableBuffer(), t.cells), '\n'))
	}
	t.read += int64(n)
	_, _ = t.raw.Seek(int64(float64(t.raw.Size())*float64(t.read)/float64(max(t.file.NumRows(), 1))), io.SeekStart)
	if errors.Is(err, io.EOF) {
		t.closeGroup()
		return nil
	}
	return err
}

func (t *parquetText) end() error {
	if t.read < t.file.NumRows() {
		return fmt.Errorf("it has %d of its %d rows", t.read, t.file.NumRows())
	}
	return io.EOF
}

func (t *parquetText) closeGroup() {
	if t.rows != nil {
		t.rows.Close()
		t.rows = nil
	}
}
