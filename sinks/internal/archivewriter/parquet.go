package archivewriter

import (
	"errors"
	"io"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/clients/archive"
	"github.com/weir/weir/internal/jsonline"
)

// parquetOverhead is about what a row takes beside its event.
const parquetOverhead = 40

type parquetEncoder struct {
	file         *parquet.GenericWriter[archive.ParquetRow]
	rows         []archive.ParquetRow
	held, memory int // of the open row group
}

func newParquetEncoder(w io.Writer, memory int) Encoder {
	file := parquet.NewGenericWriter[archive.ParquetRow](w, parquet.Compression(&parquet.Snappy),
		parquet.PageBufferSize(min(memory/archive.ParquetBuffers, 256<<10)),
		parquet.SkipPageBounds("body"), parquet.SkipPageBounds("body_bytes"))
	return &parquetEncoder{file: file, memory: memory}
}

func (p *parquetEncoder) Add(e *event.Event) (int, error) {
	at := e.Time.UTC()
	r := archive.ParquetRow{
		Partition: e.Partition, Offset: e.Offset, Seq: int64(e.Seq),
		Time: at.UnixMicro(), TimeNanos: int32(at.Nanosecond() % 1000), Arrived: e.Arrived.UTC().UnixMicro(),
	}
	r.Key, r.KeyBytes = splitText(e.Key)
	r.Body, r.BodyBytes = splitText(e.Body)
	for _, h := range e.Headers {
		if utf8.ValidString(h.Name) && utf8.Valid(h.Value) {
			r.Headers = append(r.Headers, archive.ParquetHeader{Name: h.Name, Value: string(h.Value)})
		}
	}
	if len(r.Headers) < len(e.Headers) {
		r.ExactHeaders = new(string(jsonline.AppendExactHeaders(nil, e.Headers)))
	}
	size := e.Size() + parquetOverhead
	p.rows = append(p.rows, r)
	p.held += size
	if len(p.rows) < archive.ParquetRows && p.held < p.memory {
		return size, nil
	}
	_, err := p.file.Write(p.rows)
	p.rows = p.rows[:0]
	if err != nil || p.held < p.memory {
		return size, err
	}
	p.held = 0
	return size, p.file.Flush()
}

func splitText(b []byte) (*string, []byte) {
	if b == nil || !utf8.Valid(b) {
		return nil, b
	}
	return new(string(b)), nil
}

func (p *parquetEncoder) Finish() error {
	_, err := p.file.Write(p.rows)
	return errors.Join(err, p.file.Close())
}
