package capture

import (
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/jsonline"
	"github.com/weir/weir/sources/internal/records"
)

const (
	// parquetRows is how many rows are encoded or decoded at a time.
	parquetRows = 128
	// parquetOverhead is about what a row takes beside its event.
	parquetOverhead = 40
	// parquetBuffers is about how many the library keeps for one file: one for each column.
	parquetBuffers = 16
)

// parquetRow has text as text, for queries. What is not UTF-8 goes in a column
// of its own. Times are in microseconds, since not all readers take nanoseconds.
type parquetRow struct {
	Partition int32           `parquet:"partition"`
	Offset    int64           `parquet:"offset,delta"`
	Seq       int64           `parquet:"seq,delta"`
	Key       *string         `parquet:"key,optional"`
	Time      int64           `parquet:"time,timestamp(microsecond)"`
	Arrived   int64           `parquet:"arrived,timestamp(microsecond)"`
	Headers   []parquetHeader `parquet:"headers,list"`
	Body      *string         `parquet:"body,optional"`

	TimeNanos    int32   `parquet:"time_nanos"`
	KeyBytes     []byte  `parquet:"key_bytes,optional"`
	BodyBytes    []byte  `parquet:"body_bytes,optional"`
	ExactHeaders *string `parquet:"headers_base64,optional"`
}

type parquetHeader struct {
	Name  string `parquet:"name"`
	Value string `parquet:"value"`
}

type parquetEncoder struct {
	file         *parquet.GenericWriter[parquetRow]
	rows         []parquetRow
	held, memory int // of the open row group
}

func newParquetEncoder(w io.Writer, memory int) (encoder, error) {
	file := parquet.NewGenericWriter[parquetRow](w, parquet.Compression(&parquet.Snappy), parquet.PageBufferSize(min(memory/parquetBuffers, 256<<10)),
		parquet.SkipPageBounds("body"), parquet.SkipPageBounds("body_bytes"))
	return &parquetEncoder{file: file, memory: memory}, nil
}

func (p *parquetEncoder) add(e *event.Event) (int, error) {
	at := e.Time.UTC()
	r := parquetRow{
		Partition: e.Partition, Offset: e.Offset, Seq: int64(e.Seq),
		Time: at.UnixMicro(), TimeNanos: int32(at.Nanosecond() % 1000), Arrived: e.Arrived.UTC().UnixMicro(),
	}
	r.Key, r.KeyBytes = splitText(e.Key)
	r.Body, r.BodyBytes = splitText(e.Body)
	for _, h := range e.Headers {
		if utf8.ValidString(h.Name) && utf8.Valid(h.Value) {
			r.Headers = append(r.Headers, parquetHeader{h.Name, string(h.Value)})
		}
	}
	if len(r.Headers) < len(e.Headers) {
		r.ExactHeaders = new(string(jsonline.AppendExactHeaders(nil, e.Headers)))
	}
	size := e.Size() + parquetOverhead
	if p.rows, p.held = append(p.rows, r), p.held+size; len(p.rows) < parquetRows && p.held < p.memory {
		return size, nil
	}
	_, err := p.file.Write(p.rows)
	if p.rows = p.rows[:0]; err != nil || p.held < p.memory {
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

func joinText(text *string, b []byte) []byte {
	if text != nil {
		return []byte(*text)
	}
	if len(b) == 0 {
		return nil
	}
	return b
}

func (p *parquetEncoder) finish() error {
	_, err := p.file.Write(p.rows)
	return errors.Join(err, p.file.Close())
}

type parquetDecoder struct {
	*parquet.GenericReader[parquetRow]
	rows []parquetRow
	err  error
}

func newParquetDecoder(raw *io.SectionReader, memory, _ int) (decoder, error) {
	file, err := records.OpenParquet(raw, parquet.ReadBufferSize(int(min(int64(memory/parquetBuffers), raw.Size()))))
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"time", "arrived", "body"} {
		if file.Root().Column(name) == nil {
			return nil, fmt.Errorf("it has no column %q; the file source reads Parquet that the capture sink did not write", name)
		}
	}
	return &parquetDecoder{GenericReader: parquet.NewGenericReader[parquetRow](file)}, nil
}

func (d *parquetDecoder) next() (e event.Event, err error) {
	for len(d.rows) == 0 {
		if d.err != nil {
			return e, d.err
		}
		rows := make([]parquetRow, parquetRows) // events keep pointing into them
		n, err := d.Read(rows)
		d.rows, d.err = rows[:n], err
	}
	r := &d.rows[0]
	d.rows = d.rows[1:]
	e = event.Event{
		Key: joinText(r.Key, r.KeyBytes), Body: joinText(r.Body, r.BodyBytes), Offset: r.Offset, Seq: uint64(r.Seq),
		Time: event.Time(r.Time*1000 + int64(r.TimeNanos)), Arrived: event.Time(r.Arrived * 1000),
	}
	for _, h := range r.Headers {
		e.Headers = append(e.Headers, event.Header{Name: h.Name, Value: []byte(h.Value)})
	}
	if r.ExactHeaders != nil {
		if e.Headers, err = jsonline.ParseExactHeaders([]byte(*r.ExactHeaders)); err != nil {
			return e, badRecord{err}
		}
	}
	return e, nil
}
