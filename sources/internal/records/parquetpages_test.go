package records

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	schema "github.com/parquet-go/parquet-go/format"
)

type measurement struct {
	N *int32 `parquet:"n,optional,plain"`
}

// withFooter gives a Parquet file whose footer is edited, as another writer would have made it.
func withFooter(t *testing.T, content []byte, edit func(*schema.FileMetaData)) []byte {
	t.Helper()
	file, err := parquet.OpenFile(bytes.NewReader(content), int64(len(content)))
	must(t, err)
	edit(file.Metadata())
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), file.Metadata())
	must(t, err)
	trailer := len(content) - 8
	body := content[:trailer-int(binary.LittleEndian.Uint32(content[trailer:]))]
	return slices.Concat(body, footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte("PAR1"))
}

func TestEmptyRowGroupsArePassedOver(t *testing.T) {
	content := withFooter(t, packed(t, measurement{new(int32(1))}), func(file *schema.FileMetaData) {
		empty := file.RowGroups[0]
		empty.NumRows, empty.Columns = 0, slices.Clone(empty.Columns)
		empty.Columns[0].MetaData.NumValues, empty.Columns[0].MetaData.DataPageOffset = 0, 0
		file.RowGroups = append(file.RowGroups, empty)
		file.RowGroups[1].Ordinal = 1
	})
	new(store).expect(t, File(write(t, t.TempDir(), "a.parquet", string(content)), Options{}), `{"n":1}`)
}

func TestCompressedPageMayHoldOnlyNulls(t *testing.T) {
	content := packed(t, measurement{}, measurement{})
	content = withFooter(t, content, func(file *schema.FileMetaData) {
		chunk := &file.RowGroups[0].Columns[0].MetaData
		chunk.Codec = schema.Snappy
		pages, err := readPageHeaders(bytes.NewReader(content), chunk, true)
		must(t, err)
		pages[0].DataPageHeaderV2.V.IsCompressed = thrift.New(true)
		header, err := thrift.Marshal(new(thrift.CompactProtocol), &pages[0].PageHeader)
		must(t, err)
		copy(content[pages[0].start:pages[0].data], header)
	})
	new(store).expect(t, File(write(t, t.TempDir(), "a.parquet", string(content)), Options{}), `{"n":null}`, `{"n":null}`)
}

func TestUnsupportedCodecIsNotCalledDamage(t *testing.T) {
	content := withFooter(t, packed(t, measurement{}), func(file *schema.FileMetaData) {
		file.RowGroups[0].Columns[0].MetaData.Codec = schema.Lz4
	})
	err := readParquet(t, &store{}, filepath.Join(t.TempDir(), "a.parquet"), content)
	if err == nil || !strings.Contains(err.Error(), `"n" is compressed with LZ4, which`) || strings.Contains(err.Error(), "damaged") {
		t.Error(err)
	}
}
