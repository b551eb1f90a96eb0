package event

import (
	"math"
	"strconv"
	"time"

	"github.com/segmentio/encoding/json"
)

// AppendJSON appends v as JSON: a time in RFC 3339, and a duration as seconds.
func (v Value) AppendJSON(dst []byte) []byte {
	switch {
	case v.kind == KindString && v.spelling == computed:
		return appendQuoted(dst, v.text)
	case v.kind == KindString && v.spelling == plain:
		return append(append(append(dst, '"'), v.text...), '"')
	case v.text != "":
		return append(dst, v.text...)
	}
	switch v.kind {
	case KindBool:
		return strconv.AppendBool(dst, v.bits != 0)
	case KindInt:
		return strconv.AppendInt(dst, int64(v.bits), 10)
	case KindFloat:
		return appendFloat(dst, math.Float64frombits(v.bits))
	case KindTime:
		return append(appendTime(append(dst, '"'), Time(v.bits)), '"')
	case KindDuration:
		return appendFloat(dst, float64(int64(v.bits))/1e9)
	}
	return append(dst, "null"...)
}

// String gives v as JSON.
func (v Value) String() string { return asString(v.AppendJSON(nil)) }

// Bytes gives v as a partition key: nil for nil, the characters of text or of a
// time, and else JSON in a form that equal values share. The result is read-only.
func (v Value) Bytes() []byte {
	switch v.kind {
	case KindNil:
		return nil
	case KindString:
		if v.text == "" {
			return []byte{}
		}
		return asBytes(v.Text())
	case KindTime:
		return appendTime(make([]byte, 0, len(time.RFC3339Nano)), v.Time())
	case KindInt:
		if v.text != "" && v.bits != 0 { // zero has two spellings
			return asBytes(v.text)
		}
	}
	normal, _ := ReadKey(v.AppendKey(nil))
	return normal.AppendJSON(nil)
}

func appendQuoted(dst []byte, s string) []byte {
	for i := range len(s) {
		if !isPlain(s[i]) {
			return json.AppendEscape(dst, s, 0)
		}
	}
	return append(append(append(dst, '"'), s...), '"')
}

// closeList ends an array or object in which every item is followed by a comma.
func closeList(dst []byte, bracket byte) []byte {
	if last := len(dst) - 1; dst[last] == ',' {
		dst = dst[:last]
	}
	return append(dst, bracket)
}

func appendFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case size < 1<<63 && f == math.Trunc(f):
		return strconv.AppendInt(dst, int64(f), 10)
	case size >= 1e-6 && size < 1<<63:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'e', -1, 64)
}

// recentTimes keeps the JSON of the last two times that a row wrote, since all
// the rows of a window repeat its two bounds.
type recentTimes struct {
	times  [2]Time
	texts  [2][]byte
	oldest int
}

// json gives t as JSON, which lasts until the next call.
func (r *recentTimes) json(t Time) []byte {
	for i := range r.times {
		if r.times[i] == t && r.texts[i] != nil {
			return r.texts[i]
		}
	}
	i := r.oldest
	r.times[i] = t
	r.texts[i] = Instant(t).AppendJSON(r.texts[i][:0])
	r.oldest = 1 - i
	return r.texts[i]
}

// appendTime writes what Time.String does, without going through a layout.
func appendTime(dst []byte, t Time) []byte {
	utc := t.UTC()
	year, month, day := utc.Date()
	hour, minute, second := utc.Clock()
	dst = append(dst, "0000-00-00T00:00:00"...)
	text := dst[len(dst)-19:]
	putPair(text[0:], year/100)
	putPair(text[2:], year%100)
	putPair(text[5:], int(month))
	putPair(text[8:], day)
	putPair(text[11:], hour)
	putPair(text[14:], minute)
	putPair(text[17:], second)
	if nanos := utc.Nanosecond(); nanos != 0 {
		dst = append(dst, '.')
		for ; nanos != 0; nanos = nanos % 1e8 * 10 {
			dst = append(dst, '0'+byte(nanos/1e8))
		}
	}
	return append(dst, 'Z')
}

// putPair writes n as two digits.
func putPair(dst []byte, n int) { dst[1], dst[0] = '0'+byte(n)%10, '0'+byte(n)/10 }
