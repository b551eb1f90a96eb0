package event

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

const flight = `{"date":"2001-01-01T00:47:00Z","delay":66,"distance":1750,"origin":"DTW","destination":"LAS"}`

var (
	sampleNames   = []string{`"a"`, `"b"`, `"\u0061"`, `""`, `"é"`, `"a\"b"`, `"a long name, past one word"`, `"a long name, past one ward"`, `"8 bytes."`, `"a\u0000"`}
	sampleScalars = []string{
		`null`, `true`, `false`, `0`, `-0`, `-0.0`, `7`, `1.0`, `1`, `-12.50`, `0.1`, `1e3`, `1E-2`, `123456789.12345`, `0.30000000000000004`,
		`9007199254740992`, `9007199254740993`, `9223372036854775807`, `-9223372036854775808`, `18446744073709551615`, `1e300`,
		`""`, `"x"`, `"\u0078"`, `"\u0000"`, `"\u0001a"`, `"tab\t\/\\"`, `"Århus 😀"`, `"\ud83d\ude00"`, `"\ud83d"`, `"\ud83dx\udc00"`, `"sixteen  letters"`,
	}
)

func pick[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

func randomJSON(random *rand.Rand, depth int) string {
	if depth == 0 || random.IntN(3) > 0 {
		return pick(random, sampleScalars)
	}
	return randomList(random, depth, random.IntN(2) == 0)
}

func randomList(random *rand.Rand, depth int, isObject bool) string {
	space := func() string { return pick(random, []string{"", "", "", " ", "\r\n\t"}) }
	items := make([]string, random.IntN(5))
	for i := range items {
		if items[i] = space() + randomJSON(random, depth-1) + space(); isObject {
			items[i] = space() + pick(random, sampleNames) + space() + ":" + items[i]
		}
	}
	if isObject {
		return "{" + strings.Join(items, ",") + space() + "}"
	}
	return "[" + strings.Join(items, ",") + space() + "]"
}

func mustParse(t testing.TB, text string) Value {
	t.Helper()
	v, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

// plainOf takes v apart into what encoding/json decodes to.
func plainOf(v Value) any {
	switch v.Kind() {
	case KindBool:
		return v.Bool()
	case KindInt, KindFloat:
		return v.Float()
	case KindString:
		return v.Text()
	case KindArray:
		items := []any{}
		for element := range v.Elements() {
			items = append(items, plainOf(element))
		}
		return items
	case KindObject:
		members := map[string]any{}
		for name, member := range v.Members() {
			members[name] = plainOf(member)
		}
		return members
	}
	return nil
}

// checkAgainstEncodingJSON scans body with a layout that has learnt the shape of earlier.
func checkAgainstEncodingJSON(t *testing.T, earlier, body []byte) {
	if bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) > maxDepth {
		return
	}
	valid := json.Valid(body) && utf8.Valid(body)
	whole, err := Parse(body)
	if valid != (err == nil) {
		t.Fatalf("Parse(%q): %v", body, err)
	}
	var want any
	if valid && json.Unmarshal(body, &want) == nil && !reflect.DeepEqual(plainOf(whole), want) {
		t.Fatalf("Parse(%q) = %#v, want %#v", body, plainOf(whole), want)
	}

	layout, names := NewLayout(), []string{"a", "b", "", "é", `a"b`, "a long name, past one word", "8 bytes."}
	for _, name := range names {
		layout.Read(name)
	}
	slots := make([]Value, layout.Width())
	_ = layout.Scan(earlier, slots)
	var members map[string]json.RawMessage
	isObject := valid && json.Unmarshal(body, &members) == nil && members != nil
	if err := layout.Scan(body, slots); isObject != (err == nil) {
		t.Fatalf("Scan(%q): %v", body, err)
	}
	for i, name := range names {
		text := "null"
		if raw, ok := members[name]; ok {
			text = string(raw)
		}
		if isObject && (slots[i].String() != text || slots[i] != whole.Member(name)) {
			t.Fatalf("Scan(%q) gave %s for %q, want %s", body, slots[i], name, text)
		}
	}
}

func TestScannerAgreesWithEncodingJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 10000 {
		body := []byte(randomList(random, 3, true))
		changed := bytes.Clone(body)
		changed[random.IntN(len(body))] = pick(random, []byte("\"\\{}[],:0-+.eEu x\x00\x1f\x7f\x80\xff"))
		for _, text := range [][]byte{body, body[:random.IntN(len(body))], changed} {
			checkAgainstEncodingJSON(t, nil, text)
			checkAgainstEncodingJSON(t, body, text)
		}
	}
}

func FuzzScan(f *testing.F) {
	f.Add([]byte{}, []byte(flight))
	for _, scalar := range sampleScalars {
		f.Add([]byte(` {"a": 1, "b": 2} `), fmt.Appendf(nil, ` {"a": %s, "b": [%[1]s, {}]} `, scalar))
	}
	f.Fuzz(checkAgainstEncodingJSON)
}

func TestScanSaysWhatIsWrong(t *testing.T) {
	nested := func(depth int) string {
		return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	for body, want := range map[string]string{
		" ":                  "not JSON: it is empty",
		`{"a": 1`:            "not JSON: it ends too soon",
		`{"a": 1,}`:          "not JSON: unexpected '}' at byte 9",
		`{} {}`:              "not JSON: unexpected '{' at byte 4",
		"{\"a\":\"\xc5r\"}":  "not JSON: byte 7 is not UTF-8",
		`[1]`:                "not a JSON object, but an array",
		nested(maxDepth):     "<nil>",
		nested(maxDepth + 1): "the JSON nests more than 512 levels deep",
	} {
		if got := fmt.Sprint(NewLayout().Scan([]byte(body), nil)); got != want {
			t.Errorf("%.20q: %s, want %s", body, got, want)
		}
	}
}

func flightLayout() (*Layout, []Value) {
	layout := NewLayout()
	for _, name := range []string{"date", "delay", "origin"} {
		layout.Read(name)
	}
	return layout, make([]Value, layout.Width())
}

func TestScanDoesNotAllocate(t *testing.T) {
	layout, slots := flightLayout()
	body := []byte(flight)
	if allocations := testing.AllocsPerRun(100, func() { _ = layout.Scan(body, slots) }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkScan(b *testing.B) {
	layout, slots := flightLayout()
	body := []byte(flight)
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		_ = layout.Scan(body, slots)
	}
}
