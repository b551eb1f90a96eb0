package amqp

import (
	"encoding/base64"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/weir/weir/internal/gateway/amqp/codec"
)

// typeEncoded stands for any type that has no plain text. Its text is the encoded value, in base64.
const typeEncoded codec.Type = "amqp"

// textOf gives a value as a header holds it, and the type with which writeText makes it again.
func textOf(v codec.Value) ([]byte, codec.Type) {
	signed, _ := v.Int()
	switch t := v.Type(); t {
	case codec.Null, codec.String, codec.Symbol, codec.Binary:
		return v.Bytes(), t
	case codec.Boolean:
		return strconv.AppendBool(nil, v.Bool()), t
	case codec.Ubyte, codec.Ushort, codec.Uint, codec.Ulong:
		unsigned, _ := v.Uint()
		return strconv.AppendUint(nil, unsigned, 10), t
	case codec.Byte, codec.Short, codec.Int, codec.Long:
		return strconv.AppendInt(nil, signed, 10), t
	case codec.Float, codec.Double:
		return strconv.AppendFloat(nil, v.Float(), 'g', -1, bitsOf(t)), t
	case codec.UUID:
		return []byte(uuid.UUID(v.Bytes()).String()), t
	case codec.Timestamp:
		if text, err := time.UnixMilli(signed).UTC().MarshalText(); err == nil { // it has the years 0 to 9999
			return text, t
		}
	}
	return base64.StdEncoding.AppendEncode(nil, v), typeEncoded
}

func bitsOf(t codec.Type) int {
	switch t {
	case codec.Ubyte, codec.Byte:
		return 8
	case codec.Ushort, codec.Short:
		return 16
	case codec.Uint, codec.Int, codec.Float:
		return 32
	}
	return 64
}

// naturalType is that of a header of which nothing else is known.
func naturalType(text []byte) codec.Type {
	switch {
	case text == nil:
		return codec.Null
	case utf8.Valid(text):
		return codec.String
	}
	return codec.Binary
}

// writeText writes a header's text as a value of some type. Headers come from
// every door, so it may not fit: then it writes nothing, and reports false.
func writeText(w *codec.Writer, text []byte, t codec.Type) bool {
	switch t {
	case codec.Null:
		return writeIf(text == nil, w.Null)
	case codec.Binary, codec.String, codec.Symbol:
		return writeIf(t == codec.Binary || utf8.Valid(text), func() { w.Text(t, text) })
	case codec.Boolean:
		b, err := strconv.ParseBool(string(text))
		return writeIf(err == nil, func() { w.Bool(b) })
	case codec.Ubyte, codec.Ushort, codec.Uint, codec.Ulong:
		n, err := strconv.ParseUint(string(text), 10, bitsOf(t))
		return writeIf(err == nil, func() { w.Unsigned(t, n) })
	case codec.Byte, codec.Short, codec.Int, codec.Long:
		n, err := strconv.ParseInt(string(text), 10, bitsOf(t))
		return writeIf(err == nil, func() { w.Signed(t, n) })
	case codec.Float, codec.Double:
		f, err := strconv.ParseFloat(string(text), bitsOf(t))
		return writeIf(err == nil, func() { w.Float(t, f) })
	case codec.UUID:
		id, err := uuid.ParseBytes(text)
		return writeIf(err == nil, func() { w.UUID(id) })
	case codec.Timestamp:
		at, err := time.Parse(time.RFC3339, string(text))
		return writeIf(err == nil, func() { w.Signed(t, at.UnixMilli()) })
	case typeEncoded:
		v, rest, err := codec.Split(fromBase64(text))
		return writeIf(err == nil && len(rest) == 0, func() { w.Value(v) })
	}
	return false
}

func writeIf(fits bool, write func()) bool {
	if fits {
		write()
	}
	return fits
}

// fromBase64 gives nil for anything else.
func fromBase64(text []byte) []byte {
	decoded, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return nil
	}
	return decoded
}
