package records

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestFormats(t *testing.T) {
	clean := []string{`{"town":"Århus","km":1.5}`, `{"town":"Bonn","km":2}`}
	for _, c := range []struct {
		about, name, text string
		options           Options
		want              []string
		said              string
	}{
		{about: "JSON Lines stand as they are", name: "a.NDJSON", text: "\ufeff{\"a\": 1}\r\n\r\n  \nnot json", want: []string{`{"a": 1}`, "not json"}},
		{about: "gzip", name: "a.jsonl.GZ", text: "\ufeff1\n2\n", want: []string{"1", "2"}},
		{about: "zstd", name: "a.csv.zst", text: "town,km\nÅrhus,1.5\nBonn,2\n", want: clean},
		{about: "UTF-16", name: "a.tsv", text: "\xff\xfea\x00\t\x00b\x00\n\x001\x00\t\x00\xc5\x00", want: []string{`{"a":1,"b":"Å"}`}},
		{about: "lines", name: "a.log", text: "say \"<hi>\"\r\n\n\xff\n", want: []string{`{"line":"say \"<hi>\""}`, `{"line":"\ufffd"}`}, said: "a.log:3"},
		{about: "array", name: "a.json", text: "[\n {\"a\": \"] \\\"\",\n \"b\": [1, 2]},\n 3, \"x y\",[]\n]\n", want: []string{`{"a":"] \"","b":[1,2]}`, "3", `"x y"`, "[]"}},
		{about: "empty array", name: "a.json", text: " [ ] "},
		{about: "empty file", name: "a.csv"},
		{about: "header alone", name: "a.csv", text: "a,b\n"},
		{about: "mark, CRLF and empty rows", name: "a.csv", text: "\ufefftown,km\r\n,\r\nÅrhus,1.5\r\n\r\nBonn,2", want: clean},
		{about: "CR", name: "a.csv", text: "town,km\rÅrhus,1.5\rBonn,2\r", want: clean},
		{about: "semicolons", name: "a.csv", text: "town;km\nÅrhus;1,5\nBonn;2\n", want: clean},
		{about: "tabs", name: "a.csv", text: "town\tkm\nÅrhus\t1,5\nBonn\t2\n", want: clean},
		{about: "delimiter", name: "a.csv", text: "town|km\nÅrhus|1.5\nBonn|2\n", options: Options{Delimiter: "|"}, want: clean},
		{about: "title", name: "a.csv", text: "Trips\ntown,km\nÅrhus,1.5\nBonn,2\n", want: clean, said: "a.csv:2"},
		{about: "padded title", name: "a.csv", text: "Trips, March;\n;\ntown;km\nÅrhus;1,5\nBonn;2\n", want: clean},
		{about: "title with a comma", name: "a.csv", text: "Trips, March\n\na,b,c\n1,2,3\n", want: []string{`{"a":1,"b":2,"c":3}`}},
		{about: "title over years", name: "a.csv", text: "Trips,,\ntown,2025,2026\nx,2,3\n", want: []string{`{"town":"x","2025":2,"2026":3}`}},
		{about: "delimiter line", name: "a.csv", text: "sep=;\ntown;km\nÅrhus;1,5\nBonn;2\n", want: clean},
		{about: "spaces", name: "a.csv", text: "town, km\n \"Århus\", 1.5\nBonn , 2\n", want: clean},
		{about: "trailing delimiters", name: "a.csv", text: "town,km,\nÅrhus,1.5,\nBonn,2,,\n", want: clean},
		{about: "header again", name: "a.csv", text: "town,km\nÅrhus,1.5\ntown,km\nBonn,2\n", want: clean},
		{about: "one column", name: "a.csv", text: "km\n1,5\n2,5\n", want: []string{`{"km":1.5}`, `{"km":2.5}`}},
		{about: "quotes", name: "a.csv", text: "a,b\n\"x,\"\"y\"\"\nz\",\"5\" disk\n", want: []string{`{"a":"x,\"y\"\nz","b":"\"5\" disk"}`}},
		{about: "quote never closed", name: "a.csv", text: "a,b\n1,\"x\n2,y\n", want: []string{`{"a":2,"b":"y"}`}, said: "a.csv:2: a quote"},
		{about: "marks for none", name: "a.csv", text: "n,s\nNA,NA\n1,DK\n,\"\"\n#N/A,\n", want: []string{`{"n":null,"s":"NA"}`, `{"n":1,"s":"DK"}`, `{"n":null,"s":null}`}},
		{about: "codes", name: "a.csv", text: "zip,code,tel\n10001,12,+4512345678\n00501,0E0,1\n", want: []string{`{"zip":"10001","code":"12","tel":"+4512345678"}`, `{"zip":"00501","code":"0E0","tel":"1"}`}},
		{about: "spellings", name: "a.csv", text: "a,b,c,d,e\n+5,-.5,1.50E+3,9007199254740993,1e5\n", want: []string{`{"a":5,"b":-0.5,"c":1.50E+3,"d":9007199254740993,"e":1e5}`}},
		{about: "types", name: "a.csv", text: "a;b;c;d;e\n1;1.234;Yes;007;1.000,5\n", options: Options{Types: map[string]string{"a": "string", "b": "number", "c": "boolean", "d": "number", "e": "number"}}, want: []string{`{"a":"1","b":1234,"c":true,"d":7,"e":1000.5}`}},
		{about: "names", name: "a.csv", text: ",a,a,a_2\n0,1,2,3\n", want: []string{`{"column_1":0,"a":1,"a_3":2,"a_2":3}`}},
		{about: "ragged", name: "a.csv", text: "a,b\n1\n1,2,3\n", want: []string{`{"a":1,"b":null}`, `{"a":1,"b":2,"column_3":"3"}`}, said: "a.csv:3"},
		{about: "total", name: "a.csv", text: "a,b\nx,1\nTotal,1\n", want: []string{`{"a":"x","b":1}`, `{"a":"Total","b":1}`}, said: "a.csv:3: this row looks like a total"},
		{about: "array as JSON Lines", name: "a.jsonl", text: "[\n1]", want: []string{"1"}},
		{about: "day numbers", name: "a.csv", text: "a,date\nx,46085.5\n", want: []string{`{"a":"x","date":46085.5}`}, said: "looks like a spreadsheet's day numbers"},
		{about: "no header", name: "a.csv", text: "x,1\ny,2\n", want: []string{`{"x":"y","1":2}`}, said: "looks like data"},
	} {
		t.Run(c.about, func(t *testing.T) {
			var s store
			source := File(write(t, t.TempDir(), c.name, c.text), c.options)
			s.expect(t, source, c.want...)
			s.expect(t, source)
			if !s.said(c.said) {
				t.Errorf("no word of %q in %q %q", c.said, s.log.String(), s.skips)
			}
		})
	}
}

func TestBadInputIsNamed(t *testing.T) {
	for _, c := range []struct {
		name, text string
		options    Options
		want       string
	}{
		{"a.json", "{\"a\":1}\nhello", Options{}, "a.json:2: a JSON object or array should start here"},
		{"a.json", "[1,\n2,\n{\"a\"", Options{}, "a.json:2: the JSON array is never closed"},
		{"a.json", "{\n\"a\": 1", Options{}, "a.json:1: the JSON object is never closed"},
		{"a.csv", "a,b\n1,2\n3,K\xf6ln\n", Options{}, "a.csv:3: this is not UTF-8"},
		{"a.csv", "\"a,b", Options{}, "never closed"},
		{"a.csv", "a,b\n1,2\n", Options{Types: map[string]string{"c": "string"}}, `column "c", but the columns are ["a" "b"]`},
		{"a.csv", "", Options{Types: map[string]string{"c": "txt"}}, `unknown type "txt"`},
		{"a.csv", "", Options{Delimiter: "::"}, "cannot be a delimiter"},
		{"a.txt", "", Options{Delimiter: ";"}, "set the format to csv"},
		{"a.txt", "", Options{Format: "xml"}, `unknown format "xml"`},
	} {
		err := File(write(t, t.TempDir(), c.name, c.text), c.options).Run(t.Context(), &store{})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestLaterCellThatDoesNotFitIsKept(t *testing.T) {
	var s store
	path := write(t, t.TempDir(), "a.csv", "n,m\n"+strings.Repeat("1,2\n", sampleRows)+"00501,0E0\n")
	s.expect(t, File(path, Options{}), append(slices.Repeat([]string{`{"n":1,"m":2}`}, sampleRows), `{"n":"00501","m":"0E0"}`)...)
	if !s.said("a.csv:10002") {
		t.Error(s.log.String())
	}
}

func TestLongRecordsAreSkippedByLine(t *testing.T) {
	for _, size := range []int{101, 9 << 20} {
		long := strings.Repeat("x", size)
		for name, c := range map[string][3]string{
			"a.jsonl": {"1\n\n" + long + "\n2\n" + long, "1", "2"},
			"a.json":  {"[1,\n\n[\"" + long + "\"],\n2,\n\"" + long + "\"]", "1", "2"},
			"a.csv":   {"a\ny\n" + long + "\nz\n" + long, `{"a":"y"}`, `{"a":"z"}`},
		} {
			s := store{maxSize: 100}
			s.expect(t, File(write(t, t.TempDir(), name, c[0]), Options{}), c[1], c[2])
			if len(s.skips) != 2 || !s.said(name+":3: it is longer") || !s.said(name+":5: it is longer") {
				t.Errorf("%s, %d bytes: %q", name, size, s.skips)
			}
		}
	}
}

func TestCutArchiveIsNamedAndResumesOnceWhole(t *testing.T) {
	text, want := sampleText(t, "jsonl", 8000)
	for _, name := range []string{"a.jsonl.gz", "a.jsonl.zst"} {
		var s store
		dir := t.TempDir()
		path := write(t, dir, name, text)
		must(t, os.Truncate(path, int64(len(pack(name, text))*2/3)))
		if err := File(path, Options{}).Run(t.Context(), &s); err == nil || !strings.Contains(err.Error(), name+": the compressed data ends too early") {
			t.Fatal(err)
		}
		got := s.take()
		s.expect(t, File(write(t, dir, name, text), Options{}), want[len(got):]...)
	}
}

func TestStdinPublishesAsItTricklesAndStopsWhenTold(t *testing.T) {
	for format, c := range map[string][4]string{
		"":     {"[1]\n[2", "[1]", "]\n", "[2]"},
		"json": {"[{}, [", "{}", "]", "[]"},
		"csv":  {"a;b\n1;x\n2,", `{"a":1,"b":"x"}`, "5;y\n", `{"a":2.5,"b":"y"}`},
	} {
		in, out := io.Pipe()
		defer out.Close()
		s := store{stdin: in}
		stop := s.start(t, Stdin(Options{Format: format}))
		for i := 0; i < len(c); i += 2 {
			_, err := io.WriteString(out, c[i])
			must(t, err)
			s.await(t, c[i+1])
		}
		stop()
	}
}

func TestStdinEndsWithItsInput(t *testing.T) {
	text, want := sampleText(t, "csv", 12000)
	s := store{stdin: strings.NewReader("\ufeff" + text)}
	s.expect(t, Stdin(Options{Format: "csv"}), want...)
}

type quiet struct{ *store }

func (quiet) Logger() *slog.Logger { return slog.New(slog.DiscardHandler) }

func decodeAll(f format, text io.Reader) ([]string, error) {
	s := &store{maxSize: 200}
	r := textReader{position: &position{}, format: f, sizeHint: 1 << 12, warned: map[string]bool{}, onRead: func() error { return nil }}
	r.out = newBatch(quiet{s}, func() ([]byte, error) { return nil, nil })
	r.out.space = make([]byte, 1<<12)
	err := r.run(context.Background(), text)
	_ = r.out.commit()
	return s.take(), err
}

// FuzzDecoders holds that reads may be cut anywhere, and that made bodies are JSON.
func FuzzDecoders(f *testing.F) {
	for _, seed := range []string{"t\r\na;b\r\n1,5;\"x\"\"\n\"\r\n", "a,b\n\"1\n2,+.5e3,4", `[1, {"a": "\"]"}, "x"]`} {
		f.Add(seed)
	}
	f.Fuzz(checkDecoders)
}

func TestDecodersOnJumbledText(t *testing.T) {
	pieces := strings.Split("{|}|[|]|{}|\n|\n|\r|\"|\\|,|;|:| |#|# |a|1|1,200|.|-|$|(|)|+|0|NaN|\x00|\ufeff|{\"a\":|\"a\"", "|")
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var text strings.Builder
		for range random.IntN(16) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		checkDecoders(t, text.String())
	}
}

func checkDecoders(t *testing.T, text string) {
	for _, format := range []format{formatJSONLines, formatLines, formatCSV, formatJSON} {
		whole, err := decodeAll(format, strings.NewReader(text))
		cut, _ := decodeAll(format, iotest.OneByteReader(strings.NewReader(text)))
		if !slices.Equal(whole, cut) {
			t.Errorf("%q as %s: %q whole, %q byte by byte", text, format, whole, cut)
		}
		var elements []json.RawMessage
		isArray := format == formatJSON && len(text) < 200 && json.Unmarshal([]byte(text), &elements) == nil && elements != nil
		if isArray && (err != nil || len(elements) != len(whole)) {
			t.Errorf("got %q, %v", whole, err)
		}
		for _, body := range whole {
			if (isArray || format == formatLines || format == formatCSV) && !json.Valid([]byte(body)) {
				t.Errorf("%q as %s gave %q", text, format, body)
			}
		}
	}
}

func FuzzRowsAgreeWithEncodingCSV(f *testing.F) {
	f.Add("a", "b,\"c\"\n", " d")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		var text strings.Builder
		must(t, csv.NewWriter(&text).WriteAll([][]string{{a, b, c}}))
		var r row
		if r.split([]byte(text.String()+"next"), ',', false) != rowWhole || r.length != text.Len() ||
			len(r.cells) != 3 || string(r.cells[0]) != a || string(r.cells[1]) != b || string(r.cells[2]) != c {
			t.Fatalf("%q gave %q", text.String(), r.cells)
		}
	})
}
