package records

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	schema "github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/jsonline"
)

const (
	secondsPerDay   = 24 * 60 * 60
	julianDayOf1970 = 2440588
	// maxScale is far above that of any database. A damaged file may claim billions.
	maxScale = 1000
)

// appendLeaf writes a value that is not null as JSON.
type appendLeaf func(dst []byte, v parquet.Value) []byte

func leafAppender(t parquet.Type, element schema.SchemaElement) appendLeaf {
	if element.ConvertedType.Valid && element.ConvertedType.V == deprecated.Interval {
		return appendInterval
	}
	logical := element.LogicalType.Value
	if logical == nil && t.LogicalType() != nil { // the library translates the older annotations
		logical = t.LogicalType().Value
	}
	switch logical := logical.(type) {
	case *schema.StringType, *schema.EnumType:
		return func(dst []byte, v parquet.Value) []byte { return jsonline.AppendString(dst, v.ByteArray()) }
	case *schema.JsonType:
		return func(dst []byte, v parquet.Value) []byte { return jsonline.AppendCompact(dst, v.ByteArray()) }
	case *schema.UUIDType:
		return func(dst []byte, v parquet.Value) []byte {
			b := v.ByteArray()
			return fmt.Appendf(dst, `"%x-%x-%x-%x-%x"`, b[:4], b[4:6], b[6:8], b[8:10], b[10:])
		}
	case *schema.DecimalType:
		return decimalAppender(int(min(max(logical.Scale, 0), maxScale)))
	case *schema.Float16Type:
		return appendHalf
	case *schema.DateType:
		return timeAppender(time.DateOnly, func(days int64) time.Time { return time.Unix(days*secondsPerDay, 0) })
	case *schema.TimeType:
		return timeAppender("15:04:05.999999999", sinceEpoch(logical.Unit))
	case *schema.TimestampType:
		if !logical.IsAdjustedToUTC { // a topic's time_zone may then say where it was
			return timeAppender("2006-01-02T15:04:05.999999999", sinceEpoch(logical.Unit))
		}
		return timeAppender(time.RFC3339Nano, sinceEpoch(logical.Unit))
	case *schema.IntType:
		if !logical.IsSigned {
			return appendUnsigned
		}
	}
	return appendPhysical
}

func appendPhysical(dst []byte, v parquet.Value) []byte {
	switch v.Kind() {
	case parquet.Boolean:
		return strconv.AppendBool(dst, v.Boolean())
	case parquet.Int32, parquet.Int64:
		return strconv.AppendInt(dst, integer(v), 10)
	case parquet.Int96: // a time, as Spark and Hive write it
		words := v.Int96()
		days, nanos := int64(words[2])-julianDayOf1970, int64(words[1])<<32|int64(words[0])
		return appendInstant(dst, time.Unix(days*secondsPerDay, nanos), time.RFC3339Nano)
	case parquet.Float:
		return appendSingle(dst, float64(v.Float()))
	case parquet.Double:
		return event.Float(v.Double()).AppendJSON(dst)
	}
	if utf8.Valid(v.ByteArray()) { // older writers do not mark their text
		return jsonline.AppendString(dst, v.ByteArray())
	}
	return jsonline.AppendBase64(dst, v.ByteArray())
}

func integer(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func appendUnsigned(dst []byte, v parquet.Value) []byte {
	if v.Kind() == parquet.Int32 {
		return strconv.AppendUint(dst, uint64(v.Uint32()), 10)
	}
	return strconv.AppendUint(dst, v.Uint64(), 10)
}

// appendSingle writes 0.1, and not the double that is nearest to its 32 bits.
func appendSingle(dst []byte, f float64) []byte {
	f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'g', -1, 32), 64)
	return event.Float(f).AppendJSON(dst)
}

func appendHalf(dst []byte, v parquet.Value) []byte {
	bits := binary.LittleEndian.Uint16(v.ByteArray())
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	switch {
	case exponent == 0x1f:
		return append(dst, "null"...)
	case exponent > 0:
		fraction += 0x400
	}
	return appendSingle(dst, math.Copysign(math.Ldexp(fraction, max(exponent, 1)-25), float64(int16(bits))))
}

func appendInterval(dst []byte, v parquet.Value) []byte {
	b, word := v.ByteArray(), binary.LittleEndian.Uint32
	return fmt.Appendf(dst, `{"months":%d,"days":%d,"milliseconds":%d}`, word(b), word(b[4:]), word(b[8:]))
}

func decimalAppender(scale int) appendLeaf {
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return func(dst []byte, v parquet.Value) []byte {
		var n big.Int
		if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
			n.SetInt64(integer(v))
		} else if b := v.ByteArray(); n.SetBytes(b).BitLen() == 8*len(b) && len(b) > 0 { // two's complement
			n.Sub(&n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
		return append(dst, new(big.Rat).SetFrac(&n, unit).FloatString(scale)...)
	}
}

func sinceEpoch(unit schema.TimeUnit) func(int64) time.Time {
	switch unit.Value.(type) {
	case *schema.MilliSeconds:
		return time.UnixMilli
	case *schema.MicroSeconds:
		return time.UnixMicro
	}
	return func(nanos int64) time.Time { return time.Unix(0, nanos) }
}

func timeAppender(layout string, convert func(int64) time.Time) appendLeaf {
	return func(dst []byte, v parquet.Value) []byte { return appendInstant(dst, convert(integer(v)), layout) }
}

func appendInstant(dst []byte, t time.Time, layout string) []byte {
	return append(t.UTC().AppendFormat(append(dst, '"'), layout), '"')
}
