package event

import (
	"bytes"
	"encoding/json"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
)

func randomValue(t *testing.T, random *rand.Rand) Value {
	switch random.IntN(9) {
	case 0:
		return Int(int64(random.Uint64()) >> random.IntN(64))
	case 1:
		return Float(math.Float64frombits(random.Uint64()))
	case 2:
		return Float(float64(int64(random.Uint64())>>random.IntN(64)) / 4)
	case 3:
		return String(string([]byte{byte(random.IntN(4)), byte(random.IntN(4)), '"'}[:random.IntN(4)]))
	case 4:
		return Instant(Time(random.Uint64()))
	case 5:
		return Duration(time.Duration(random.Uint64()))
	}
	return mustParse(t, randomJSON(random, 2))
}

func TestKeysAgreeWithEqualAndCompare(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 50000 {
		a, b := randomValue(t, random), randomValue(t, random)
		byKey := bytes.Compare(a.AppendKey(nil), b.AppendKey(nil))
		if sign, err := Compare(a, b); Equal(a, b) != (byKey == 0) || err == nil && sign != byKey {
			t.Fatalf("%v and %v: Equal %v, Compare %d, keys %d", a, b, Equal(a, b), sign, byKey)
		}
		first, rest := ReadKey(b.AppendKey(a.AppendKey(nil)))
		second, rest := ReadKey(rest)
		if !Equal(first, a) || !Equal(second, b) || len(rest) != 0 {
			t.Fatalf("%v and %v came back as %v and %v", a, b, first, second)
		}
	}
}

func TestLongIntegersStayApart(t *testing.T) {
	for _, shift := range []uint{53, 62, 63, 64} {
		for _, sign := range []int64{1, -1} {
			n := new(big.Int).Lsh(big.NewInt(sign), shift)
			var previous Value
			for step := int64(-3); step <= 3; step++ {
				text := new(big.Int).Add(n, big.NewInt(step)).String()
				v := mustParse(t, text)
				if back, _ := ReadKey(v.AppendKey(nil)); back.String() != text {
					t.Errorf("%s came back as %v", text, back)
				}
				if bytes.Compare(previous.AppendKey(nil), v.AppendKey(nil)) >= 0 || Equal(previous, v) {
					t.Errorf("%v is not below %v", previous, v)
				}
				previous = v
			}
		}
	}
}

func TestEncodingLosesNothingAndNoticesACut(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 10000 {
		v := randomValue(t, random)
		encoded := v.Encode(nil)
		if back, rest, err := Decode(append(encoded, 7)); err != nil || back != v || len(rest) != 1 {
			t.Fatalf("%v came back as %v, %v", v, back, err)
		}
		if _, _, err := Decode(encoded[:random.IntN(len(encoded))]); err == nil {
			t.Fatalf("part of %v was decoded", v)
		}
	}
}

func TestWrittenValuesReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for range 20000 {
		v := randomValue(t, random)
		text := v.String()
		switch back := mustParse(t, text); {
		case !json.Valid([]byte(text)):
			t.Fatalf("%s is not JSON", text)
		case v.Kind() == KindTime && back.Text() != v.Time().String():
			t.Fatalf("%v was written as %s", v.Time(), text)
		case v.Kind() != KindTime && v.Kind() != KindDuration && !Equal(v, back):
			t.Fatalf("%s does not read back", text)
		}
	}
}

func TestShortDecimalsGiveTheNearestFloat(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for range 20000 {
		text := strconv.FormatFloat(random.NormFloat64()*math.Pow10(random.IntN(9)), 'f', random.IntN(14), 64)
		if want, _ := strconv.ParseFloat(text, 64); mustParse(t, text).Float() != want {
			t.Fatalf("%s was read as %v", text, mustParse(t, text).Float())
		}
	}
}

func TestJSONAndPartitionKeyOfEachKind(t *testing.T) {
	for _, c := range []struct {
		value     Value
		json, key string
	}{
		{Float(3), `3`, `3`},
		{Float(1e-9), `1e-09`, `1e-09`},
		{mustParse(t, "1.0"), `1.0`, `1`},
		{mustParse(t, "-0"), `-0`, `0`},
		{mustParse(t, `"\u00e9"`), `"\u00e9"`, `é`},
		{String("<a>\n\xff"), `"<a>\n\ufffd"`, "<a>\n\xff"},
		{Instant(1_500_000_000), `"1970-01-01T00:00:01.5Z"`, `1970-01-01T00:00:01.5Z`},
		{Duration(1100 * time.Millisecond), `1.1`, `1.1`},
		{Array(), `[]`, `[]`},
		{Object(Member{"b", Float(math.NaN())}, Member{"a", mustParse(t, "[ 2.0 ]")}), `{"b":null,"a":[ 2.0 ]}`, `{"a":[2],"b":null}`},
	} {
		if c.value.String() != c.json || string(c.value.Bytes()) != c.key {
			t.Errorf("got %v with the key %q, want %s and %q", c.value, c.value.Bytes(), c.json, c.key)
		}
	}
	if (Value{}).Bytes() != nil || String("").Bytes() == nil {
		t.Error("nil must be no key, and empty text an empty one")
	}
}
