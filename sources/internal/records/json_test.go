package records

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestJSONIsReadHoweverItIsLaidOut(t *testing.T) {
	want := []string{`{"a":"}{ NaN","b":[{"c":null}]}`, `{"a":null}`}
	for about, text := range map[string]string{
		"lines":            want[0] + "\n" + want[1],
		"run together":     want[0] + want[1],
		"spaced":           want[0] + " " + want[1] + "\r\n\r\n",
		"CR":               want[0] + "\r" + want[1] + "\r",
		"joined with mark": want[0] + "\n\ufeff" + want[1],
		"indented":         "{\r\n \"a\": \"}{ NaN\",\r\n \"b\": [\r\n{\"c\": NaN}\r\n]\r\n}{\n \"a\": null\n}\n",
		"array":            "[" + want[0] + ", " + want[1] + "]\n",
		"indented array":   "\n[\n " + want[0] + ",\n " + want[1] + "\n]",
		"array a line":     "[]\n[" + want[0] + "]\n[" + want[1] + "]\n",
		"not finite":       `{"a":"}{ NaN","b":[{"c":-Infinity}]}` + "\n" + `{"a":NaN}`,
		"not finite array": `[{"a":"}{ NaN", "b":[{"c":Infinity}]},{"a": NaN}]`,
	} {
		for _, f := range []format{formatJSON, formatJSONLines} {
			whole, err := decodeAll(f, strings.NewReader(text))
			cut, _ := decodeAll(f, iotest.OneByteReader(strings.NewReader(text)))
			if err != nil || !slices.Equal(whole, want) || !slices.Equal(cut, want) {
				t.Errorf("%s as %s: %q whole, %q byte by byte, %v", about, f, whole, cut, err)
			}
		}
	}
}

func TestTornObjectCostsOnlyItself(t *testing.T) {
	for _, torn := range []string{`{"a":1,`, `{"a":"x`, `{"a":[`, `{"a":1`, `{"a":NaNa}`, `{`} {
		want := []string{`{"n":1}`, torn, `{"n":2}`, `{"n":3}`}
		for _, f := range []format{formatJSON, formatJSONLines} {
			got, err := decodeAll(f, strings.NewReader(strings.Join(want, "\n")))
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%s as %s: %q, %v", torn, f, got, err)
			}
		}
	}
}

func TestObjectsRunTogetherMayFarExceedALine(t *testing.T) {
	const object, count = `{"note":"0123456789012345678901234567890123456789"}`, 100_000
	text := strings.Repeat(object, count) + `{"long":"` + strings.Repeat("x", 200) + `"}` + object
	s := store{maxSize: 100}
	s.expect(t, File(write(t, t.TempDir(), "a.jsonl", text), Options{}), slices.Repeat([]string{object}, count+1)...)
	if len(s.skips) != 1 {
		t.Errorf("skipped %q", s.skips)
	}
}

func TestBodiesOfARequestAreMended(t *testing.T) {
	var got []string
	for body := range Bodies([]byte("{\"a\":NaN} {\"a\":2}\r\n\n{\n \"a\": 3\n}\n[{}]\nit is NaN")) {
		got = append(got, strings.TrimSpace(string(body)))
	}
	if want := []string{`{"a":null}`, `{"a":2}`, `{"a":3}`, "[{}]", "it is NaN"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
