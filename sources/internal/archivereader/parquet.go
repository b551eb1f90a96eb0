package archivereader

import (
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/clients/archive"
	"github.com/weir/weir/internal/jsonline"
	"github.com/weir/weir/sources/internal/records"
)

type parquetDecoder struct {
	*parquet.GenericReader[archive.ParquetRow]
	rows []archive.ParquetRow
	err  error
}

func newParquetDecoder(raw *io.SectionReader, memory int) (Decoder, error) {
	file, err := records.OpenParquet(raw, parquet.ReadBufferSize(int(min(int64(memory/archive.ParquetBuffers), raw.Size()))))
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"time", "arrived", "body"} {
		if file.Root().Column(name) == nil {
			return nil, fmt.Errorf("it has no column %q; the file source reads Parquet that the capture sink did not write", name)
		}
	}
	return &parquetDecoder{GenericReader: parquet.NewGenericReader[archive.ParquetRow](file)}, nil
}

func (d *parquetDecoder) Next() (e event.Event, err error) {
	for len(d.rows) == 0 {
		if d.err != nil {
			return e, d.err
		}
		rows := make([]archive.ParquetRow, archive.ParquetRows) // events keep pointing into them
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
			return e, BadRecordError{err}
		}
	}
	return e, nil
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
