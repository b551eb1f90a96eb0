package records

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sort"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	schema "github.com/parquet-go/parquet-go/format"
)

// maxParquetPage bounds a page, which the library unpacks whole.
const maxParquetPage = 128 << 20

// unreadableError says why a sound Parquet file cannot be read, as opposed to one that is damaged.
type unreadableError struct{ error }

func unreadable(format string, args ...any) error {
	return unreadableError{fmt.Errorf(format, args...)}
}

func isUnreadable(err error) bool { return errors.As(err, &unreadableError{}) }

// parquetPage is a page's header and its place in the file.
type parquetPage struct {
	schema.PageHeader
	start, data, end int64
}

// holdsOnlyNulls reports whether the page says that its values are compressed, but has not a byte of them.
func (p *parquetPage) holdsOnlyNulls() bool {
	v2 := p.DataPageHeaderV2
	compressed := !v2.V.IsCompressed.Valid || v2.V.IsCompressed.V
	return v2.Valid && compressed && p.CompressedPageSize == v2.V.RepetitionLevelsByteLength+v2.V.DefinitionLevelsByteLength
}

// readPageHeaders lists a column's pages. Unless all are wanted, it stops at a data page of the first version.
func readPageHeaders(raw io.ReaderAt, chunk *schema.ColumnMetaData, all bool) (pages []parquetPage, err error) {
	start := chunk.DataPageOffset
	if chunk.DictionaryPageOffset > 0 {
		start = min(start, chunk.DictionaryPageOffset)
	}
	end := start + chunk.TotalCompressedSize
	head := bufio.NewReaderSize(nil, 1<<10)
	for at := start; at < end; {
		page := parquetPage{start: at}
		rest := io.NewSectionReader(raw, at, end-at)
		head.Reset(rest)
		if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(head)).Decode(&page.PageHeader); err != nil {
			return pages, fmt.Errorf("the page at byte %d: %w", at, err)
		}
		if page.Type == schema.DataPage && !all {
			return nil, nil
		}
		read, _ := rest.Seek(0, io.SeekCurrent) // the decoder's own count leaves out its varints
		page.data = at + read - int64(head.Buffered())
		page.end = page.data + int64(max(page.CompressedPageSize, 0))
		pages = append(pages, page)
		at = page.end
	}
	return pages, nil
}

// patchedFile is a Parquet file with more bytes after its end: the columns that
// the library cannot read as they are, put together anew from pieces of the file.
type patchedFile struct {
	raw    *io.SectionReader
	pieces []piece
	size   int64
}

type piece struct {
	*io.SectionReader
	start int64
}

func (f *patchedFile) ReadAt(p []byte, at int64) (n int, err error) {
	if at < f.raw.Size() {
		return f.raw.ReadAt(p, at)
	}
	first := sort.Search(len(f.pieces), func(i int) bool { return f.pieces[i].start+f.pieces[i].Size() > at })
	for _, piece := range f.pieces[first:] {
		more, err := piece.ReadAt(p[n:], at+int64(n)-piece.start)
		n += more
		if n == len(p) {
			return n, nil
		}
		if err != io.EOF || at+int64(n) < piece.start+piece.Size() { //nolint:errorlint // as io.ReaderAt gives it
			return n, err
		}
	}
	return n, io.EOF
}

func (f *patchedFile) add(from io.ReaderAt, start, end int64) {
	f.pieces = append(f.pieces, piece{io.NewSectionReader(from, start, end-start), f.size})
	f.size += end - start
}

// checkColumn refuses a column that cannot be read, and patches one that has pages of nothing but nulls.
func (f *patchedFile) checkColumn(chunk *schema.ColumnMetaData) error {
	name := strings.Join(chunk.PathInSchema, ".")
	switch chunk.Codec {
	case schema.Uncompressed, schema.Snappy, schema.Gzip, schema.Brotli, schema.Zstd, schema.Lz4Raw:
	default:
		return unreadable("the Parquet column %q is compressed with %s, which is not supported: "+
			"write the file with SNAPPY, ZSTD, GZIP, BROTLI or LZ4_RAW", name, chunk.Codec)
	}
	large := chunk.TotalUncompressedSize > maxParquetPage
	pages, err := readPageHeaders(f.raw, chunk, large)
	if err != nil && !large {
		return nil // the rows before the damage are still read
	}
	faulty := false
	for _, page := range pages {
		if page.UncompressedPageSize > maxParquetPage {
			return unreadable("the page at byte %d, of column %q, unpacks to more than the limit of %d MB: "+
				"write the file with smaller pages", page.start, name, maxParquetPage>>20)
		}
		faulty = faulty || chunk.Codec != schema.Uncompressed && page.holdsOnlyNulls()
	}
	if err != nil || !faulty {
		return err
	}
	return f.patch(chunk, pages)
}

// patch points chunk at a copy in which the pages of nulls are marked as not
// compressed. The library would hand their no bytes to a codec, which refuses them.
func (f *patchedFile) patch(chunk *schema.ColumnMetaData, pages []parquetPage) error {
	start := f.size
	chunk.DictionaryPageOffset, chunk.DataPageOffset = 0, start
	for _, page := range pages {
		if page.holdsOnlyNulls() {
			page.DataPageHeaderV2.V.IsCompressed = thrift.New(false)
			header, err := thrift.Marshal(new(thrift.CompactProtocol), &page.PageHeader)
			if err != nil {
				return err
			}
			f.add(bytes.NewReader(header), 0, int64(len(header)))
			page.start = page.data
		}
		f.add(f.raw, page.start, page.end)
		if page.Type == schema.DictionaryPage {
			chunk.DictionaryPageOffset, chunk.DataPageOffset = start, f.size
		}
	}
	chunk.TotalCompressedSize = f.size - start
	return nil
}
