package archivewriter

import (
	"encoding/binary"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/clients/archive"
	"github.com/weir/weir/internal/jsonline"
)

// The branches of the schema's unions.
const (
	longValue           = 0
	stringValue         = 2
	bytesValue          = 3
	nullBody, bytesBody = 0, 1
)

// avroEncoder spells out its one kind of record, which is several times faster than reflection over maps.
type avroEncoder struct {
	file     *ocf.Writer
	record   datum
	arrived  event.Time
	enqueued []byte // arrived, as text
}

func newAvroEncoder(w io.Writer) (Encoder, error) {
	file, err := ocf.NewWriter(w, avro.MustParse(archive.AvroSchema))
	return &avroEncoder{file: file, arrived: event.MinTime}, err
}

func (a *avroEncoder) Add(e *event.Event) (int, error) {
	if e.Arrived != a.arrived {
		a.arrived, a.enqueued = e.Arrived, e.Arrived.UTC().AppendFormat(a.enqueued[:0], archive.EnqueuedLayout)
	}
	var digits [20]byte
	d := a.record[:0].long(e.Offset).bytes(strconv.AppendInt(digits[:0], e.Offset, 10)).bytes(a.enqueued)

	d = d.long(4).number(archive.EnqueuedProperty, e.Arrived.UTC().UnixMilli())
	d = d.number(archive.ArrivedProperty, int64(e.Arrived))
	d = d.number(archive.TimeProperty, int64(e.Time)).number(archive.SeqProperty, int64(e.Seq))
	if e.Key != nil {
		d = d.long(1).text(archive.KeyProperty, e.Key)
	}
	if !fitAMap(e.Headers) {
		d = d.long(1).text(archive.HeadersProperty, jsonline.AppendExactHeaders(nil, e.Headers))
	}
	d = d.long(0)

	for _, h := range e.Headers {
		if utf8.ValidString(h.Name) {
			d = d.long(1).text(h.Name, h.Value)
		}
	}
	d = d.long(0)
	if e.Body == nil {
		a.record = d.long(nullBody)
	} else {
		a.record = d.long(bytesBody).bytes(e.Body)
	}
	return a.file.Write(a.record)
}

// fitAMap reports whether headers come back from a map, sorted by name, as they are.
func fitAMap(headers []event.Header) bool {
	for i, h := range headers {
		if !utf8.ValidString(h.Name) || i > 0 && headers[i-1].Name >= h.Name {
			return false
		}
	}
	return true
}

// datum is Avro's binary form. A map is runs of entries, each after its count, and then a 0.
type datum []byte

func (d datum) long(n int64) datum     { return binary.AppendVarint(d, n) }
func (d datum) bytes(b []byte) datum   { return append(d.long(int64(len(b))), b...) }
func (d datum) name(name string) datum { return append(d.long(int64(len(name))), name...) }

func (d datum) number(name string, n int64) datum { return d.name(name).long(longValue).long(n) }

func (d datum) text(name string, b []byte) datum {
	if utf8.Valid(b) {
		return d.name(name).long(stringValue).bytes(b)
	}
	return d.name(name).long(bytesValue).bytes(b)
}

func (a *avroEncoder) Finish() error { return a.file.Close() }
