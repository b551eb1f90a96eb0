package codec_test

import (
	"bytes"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/weir/weir/internal/gateway/amqp/codec"
)

// valueSection comes before the one value of a message.
const valueSection = "\x00\x53\x77"

func theirEncoding(t *testing.T, v any) []byte {
	encoded, err := (&amqp.Message{Value: v}).MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return encoded[len(valueSection):]
}

// rewrite reads a value, and writes it again with this package's own methods.
func rewrite(w *codec.Writer, v codec.Value) {
	unsigned, _ := v.Uint()
	signed, _ := v.Int()
	switch t := v.Type(); t {
	case codec.Null:
		w.Null()
	case codec.Boolean:
		w.Bool(v.Bool())
	case codec.Ubyte, codec.Ushort, codec.Uint, codec.Ulong:
		w.Unsigned(t, unsigned)
	case codec.Byte, codec.Short, codec.Int, codec.Long, codec.Timestamp:
		w.Signed(t, signed)
	case codec.Float, codec.Double:
		w.Float(t, v.Float())
	case codec.UUID:
		w.UUID([16]byte(v.Bytes()))
	case codec.Binary, codec.String, codec.Symbol:
		w.Text(t, v.Bytes())
	case codec.List:
		w.List(func() {
			for f := v.Fields(); f.More(); {
				rewrite(w, f.Next())
			}
		})
	case codec.Map:
		w.Map(func() {
			for key, value := range v.Pairs() {
				rewrite(w, key)
				rewrite(w, value)
			}
		})
	case codec.Described:
		descriptor, inner := v.Described()
		w.Bytes = append(w.Bytes, 0)
		w.Bytes = append(w.Bytes, codec.Encode(func(w *codec.Writer) { rewrite(w, descriptor) })...)
		rewrite(w, inner)
	default:
		v.Texts()
		w.Value(v)
	}
}

func randomValue(r *rand.Rand, depth int) any {
	n := int64(r.Uint64()) >> r.IntN(64) // of every size
	text := strings.Repeat("é", r.IntN(140))
	scalars := []any{
		n > 0, uint8(n), uint16(n), uint32(n), uint64(n), int8(n), int16(n), int32(n), n, float32(n) / 3, float64(n) / 3,
		time.UnixMilli(n >> 22), amqp.UUID{byte(n), 15: 1}, text, []byte(text), amqp.Symbol(text), []int32{int32(n), 1}, []string{text, ""},
	}
	switch choice := r.IntN(len(scalars) + 6); {
	case choice < len(scalars) || depth == 0:
		return scalars[choice%len(scalars)]
	case choice%2 == 0:
		return map[string]any{text: randomValue(r, depth-1)}
	}
	list := make([]any, r.IntN(4))
	for i := 1; i < len(list); i++ {
		list[i] = randomValue(r, depth-1)
	}
	return list
}

func TestValuesAreReadAndWrittenAsAzuresClientWritesThem(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		original := randomValue(r, 3)
		theirs := theirEncoding(t, original)
		v, rest, err := codec.Split(theirs)
		if err != nil || len(rest) > 0 {
			t.Fatalf("%#v as % x: %v, with % x left", original, theirs, err, rest)
		}
		if ours := codec.Encode(func(w *codec.Writer) { rewrite(w, v) }); !bytes.Equal(ours, theirs) {
			t.Fatalf("%#v: we write % x, and they % x", original, ours, theirs)
		}
		if _, _, err := codec.Split(theirs[:r.IntN(len(theirs))]); err == nil {
			t.Fatalf("a part of % x passes", theirs)
		}
	}
}

func TestNumbersAndTextsMeanWhatTheyMeanToAzuresClient(t *testing.T) {
	for _, n := range []int64{math.MinInt64, -129, -128, -1, 0, 127, 128, math.MaxInt64} {
		if got, ok := codec.Value(theirEncoding(t, n)).Int(); !ok || got != n {
			t.Errorf("got %d, want %d", got, n)
		}
	}
	if _, ok := codec.Value(theirEncoding(t, uint64(math.MaxUint64))).Int(); ok {
		t.Error("the largest ulong passes for a long")
	}
	texts := []string{"a", "", strings.Repeat("b", 300)}
	var m amqp.Message
	err := m.UnmarshalBinary(append([]byte(valueSection), codec.Encode(func(w *codec.Writer) { w.Texts(codec.String, texts...) })...))
	if ours := codec.Value(theirEncoding(t, texts)).Texts(); err != nil || !reflect.DeepEqual(m.Value, texts) || !reflect.DeepEqual(ours, texts) {
		t.Errorf("they read %q (%v), and we %q", m.Value, err, ours)
	}
}

func malformed() map[string]string {
	return map[string]string{
		"":                                    "cut short",
		"01":                                  "no type",
		"b1ffffffff":                          "cut short",
		"d000000004ffffffff":                  "cut short",
		"c003014040":                          "count",
		"c1020140":                            "count",
		"c000":                                "count",
		"f000000005ffffffff40":                "count",
		"e0030270ff":                          "cut short",
		strings.Repeat("00", 10_000):          "nested",
		strings.Repeat("0040", 10_000) + "40": "nested",
		hex.EncodeToString(nested(10_000)):    "nested",
		hex.EncodeToString(nested(codec.MaxDepth + 1)): "nested",
	}
}

func nested(depth int) []byte {
	var nest func(w *codec.Writer, depth int)
	nest = func(w *codec.Writer, depth int) {
		if depth == 0 {
			w.Null()
		} else {
			w.List(func() { nest(w, depth-1) })
		}
	}
	return codec.Encode(func(w *codec.Writer) { nest(w, depth) })
}

func TestMalformedValuesAreRefusedWithTheCause(t *testing.T) {
	for digits, want := range malformed() {
		data, _ := hex.DecodeString(digits)
		if _, _, err := codec.Split(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", digits, err, want)
		}
	}
	if _, _, err := codec.Split(nested(codec.MaxDepth)); err != nil {
		t.Error(err)
	}
}

// FuzzSplit holds that whatever passes can be read throughout, and that its shortest form is stable.
func FuzzSplit(f *testing.F) {
	for digits := range malformed() {
		data, _ := hex.DecodeString(digits[:min(len(digits), 200)])
		f.Add(data)
	}
	f.Add([]byte("\xc1\x10\x04\xa3\x01k\x00\x53\x01\x55\xff\x43\xe0\x04\x01\xa1\x01x"))
	f.Fuzz(func(t *testing.T, data []byte) {
		v, _, err := codec.Split(data)
		if err != nil {
			return
		}
		once := codec.Encode(func(w *codec.Writer) { rewrite(w, v) })
		again, rest, err := codec.Split(once)
		if err != nil || len(rest) > 0 || !bytes.Equal(once, codec.Encode(func(w *codec.Writer) { rewrite(w, again) })) {
			t.Fatalf("% x was written as % x: %v", data, once, err)
		}
	})
}
