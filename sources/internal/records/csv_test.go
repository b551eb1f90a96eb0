package records

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestColumnsOfNumbers(t *testing.T) {
	for _, c := range []struct {
		about, delimiter, name string
		cells                  string // between bars
		beside                 string // in another column
		options                Options
		want, said             string
	}{
		{about: "spreadsheet errors", cells: "9.5|#DIV/0!|#VALUE!|#NAME?|#¡REF!|#NV|####|Err:502|inf", want: "9.5 null null null null null null null null"},
		{about: "a stray", cells: "9|oops|100", want: `9 "oops" 100`, said: `a.csv:3: "oops"`},
		{about: "a stray beside a fraction", cells: "9.5|12 kg", want: `9.5 "12 kg"`},
		{about: "a number among words", cells: "red|5|blue", want: `"red" "5" "blue"`},
		{about: "codes", cells: "1001|1002|A7", want: `"1001" "1002" "A7"`},
		{about: "named as codes", name: "order_id", cells: "1|2|new", want: `"1" "2" "new"`},
		{about: "addresses", cells: "192.168.100.200", want: `"192.168.100.200"`},
		{about: "telephones", cells: "+45 123 456", want: `"+45 123 456"`},
		{about: "both marks", cells: "9.50|1,200.00|-3,000|12,34,567.5", want: "9.50 1200.00 -3000 1234567.5"},
		{about: "both marks, swapped", delimiter: ";", cells: "1.200,00|3.000|4,125", want: "1200.00 3000 4.125"},
		{about: "swapped between commas", cells: "1.200,00|9,5", want: "1200.00 9.5"},
		{about: "two groups", cells: "1,200|1,200,000", want: "1200 1200000"},
		{about: "spaces and apostrophes", delimiter: ";", cells: "1 200,5|1\u202f200|1'200", want: "1200.5 1200 1200"},
		{about: "among whole numbers", cells: "950|1,200", want: "950 1200"},
		{about: "settled by another column", delimiter: ";", cells: "1.234", beside: "0,5", want: "1234"},
		{about: "settled by the delimiter", delimiter: ";", cells: "1,234", want: "1.234"},
		{about: "not settled", cells: "1,234", want: `"1,234"`, said: `a.csv:2: column \"n\" is read as text, because \"1,234\" may have thousands`},
		{about: "not settled among whole numbers", delimiter: ";", cells: "950|1.200", want: `"950" "1.200"`, said: "set decimal"},
		{about: "settled by the user", delimiter: ";", cells: "950|1.200", options: Options{Decimal: ","}, want: "950 1200"},
		{about: "lists", cells: "1,2|3,4|1,2,3", want: `"1,2" "3,4" "1,2,3"`},
		{about: "amounts", cells: "$1,200.00|-$5|$-6|($7.50)|8.25-|9", want: "1200.00 -5 -6 -7.50 -8.25 9"},
		{about: "two currencies", cells: "$5|6 €", want: `"$5" "6 €"`, said: "several currencies"},
		{about: "footnotes", cells: "(1)|(2)", want: `"(1)" "(2)"`},
		{about: "percentages", cells: "12%", want: `"12%"`, said: "not a plain number"},
	} {
		t.Run(c.about, func(t *testing.T) {
			delimiter, name := c.delimiter, c.name
			if delimiter == "" {
				delimiter = ","
			}
			if name == "" {
				name = "n"
			}
			text := "other" + delimiter + name + "\n"
			for cell := range strings.SplitSeq(c.cells, "|") {
				text += c.beside + delimiter + `"` + cell + "\"\n"
			}
			var s store
			must(t, File(write(t, t.TempDir(), "a.csv", text), c.options).Run(t.Context(), &s))
			var got []string
			for _, body := range s.take() {
				var row map[string]json.RawMessage
				must(t, json.Unmarshal([]byte(body), &row))
				got = append(got, string(row[name]))
			}
			said := s.said(c.said) || s.said(strings.ReplaceAll(c.said, `"`, `\"`))
			if strings.Join(got, " ") != c.want || !said {
				t.Errorf("got %s, want %s; said %s", got, c.want, s.log.String())
			}
		})
	}
}

func TestRowsAreToldFromCommentsTitlesAndHeaders(t *testing.T) {
	for text, want := range map[string]string{
		"# Station 7, north pier\nt,v\n1,2\n":                `{"t":1,"v":2}`,
		"#Station 7,north\n# it's 5\", \"or so\nt,v\n1,2\n":  `{"t":1,"v":2}`,
		strings.Repeat("# a, b\n", 200) + "t;v\n1;2\n":       `{"t":1,"v":2}`,
		"t,v\n# units, none\n1,2\n#3,4\n#note\n5,6\n# \"end": `{"t":1,"v":2} {"t":5,"v":6}`,
		"# who, where\nname,town\nAl,Bonn\n# more, later\n":  `{"name":"Al","town":"Bonn"}`,
		"# made today\n# t,v\n1,2\n":                         `{"# t":1,"v":2}`,
		"#id,name\nx,y\n":                                    `{"#id":"x","name":"y"}`,
		"#,name\n#1,x\n#2,y\n":                               `{"#":"#1","name":"x"} {"#":"#2","name":"y"}`,
		"colour,n\n#ff0000,1\nred,2\n# blue,9\n# of all,3\n": `{"colour":"#ff0000","n":1} {"colour":"red","n":2} {"colour":"# of all","n":3}`,
		"n,m\n1,2\n#DIV/0!,3\n4,5\n":                         `{"n":1,"m":2} {"n":null,"m":3} {"n":4,"m":5}`,
		"tag\n#go\n# note\nweir\n":                           `{"tag":"#go"} {"tag":"weir"}`,
		"a,b\n1,\"x\n# y\"\n":                                `{"a":1,"b":"x\n# y"}`,
		"\ufeff\"t\",v\r\n1,2\r\n\ufeff\"t\",v\r\n3,4\r\n":   `{"t":1,"v":2} {"t":3,"v":4}`,
		"\ufeffword\nx\n\ufeffword\nword\n":                  `{"word":"x"} {"word":"word"}`,
		"c\nfine\ngood\nslow; but fine\n":                    `{"c":"fine"} {"c":"good"} {"c":"slow; but fine"}`,
		"c\nslow;fine\n":                                     `{"c":"slow;fine"}`,
		"c\na;b\nok\nc;d\n":                                  `{"c":"a;b"} {"c":"ok"} {"c":"c;d"}`,
		"c\nok\n\nslow; fine\n":                              `{"c":"ok"} {"c":"slow; fine"}`,
		"name\nSmith, Al\nDoe, Jo\n":                         `{"name":"Smith, Al"} {"name":"Doe, Jo"}`,
		"town,km\n Bonn , 2 \n":                              `{"town":"Bonn","km":2}`,
		"a,b,c\nx ,y,z\nx,w ,z\nv,w ,z\n":                    `{"a":"x","b":"y","c":"z"} {"a":"x","b":"w ","c":"z"} {"a":"v","b":"w ","c":"z"}`,
		"a,b\nx,\" y\"\nx,\" y\"\nx,y\n":                     `{"a":"x","b":" y"} {"a":"x","b":" y"} {"a":"x","b":"y"}`,
		"People\nname,town\nAl,Bonn\n":                       `{"name":"Al","town":"Bonn"}`,
		"Trips\nMarch\n2026\ntown, km\nBonn, 2\n":            `{"town":"Bonn","km":2}`,
	} {
		var s store
		must(t, File(write(t, t.TempDir(), "a.csv", text), Options{}).Run(t.Context(), &s))
		if got := strings.Join(s.take(), " "); got != want || len(s.skips) > 0 {
			t.Errorf("%.80q gives %s, not %s; skipped %q", text, got, want, s.skips)
		}
	}
}

func TestHeaderMatchesFieldsInAnyCase(t *testing.T) {
	options := Options{Fields: []string{"date", "größe", "x", "n", "Zip"}, Types: map[string]string{"zip": "string"}}
	path := write(t, t.TempDir(), "a.csv", "#DATE,GRÖßE,X,x,Other,ZIP\n1,2,3,4,5,6\n")
	new(store).expect(t, File(path, options), `{"date":1,"größe":2,"X":3,"x":4,"Other":5,"Zip":"6"}`)
}

func TestColumnHasOneTypeAcrossAGlob(t *testing.T) {
	var s store
	dir := t.TempDir()
	source := File(filepath.Join(dir, "*.csv*"), Options{})
	a := write(t, dir, "a.csv", "sku,n,note\n1001,\"1,200\",NA\n")
	b := write(t, dir, "b.csv.gz", "n,SKU,note\n2.5,A7,x\n")
	s.expect(t, source, `{"sku":"1001","n":1200,"note":"NA"}`, `{"n":2.5,"SKU":"A7","note":"x"}`)

	c := write(t, dir, "c.csv", "sku,n\n1002,oops\n1003,none yet\n1004,3\n")
	s.expect(t, source, `{"sku":"1002","n":"oops"}`, `{"sku":"1003","n":"none yet"}`, `{"sku":"1004","n":3}`)

	for _, path := range []string{a, b, c} {
		must(t, os.Remove(path))
	}
	write(t, dir, "d.csv", "sku,n\n1005,4\n")
	s.expect(t, source, `{"sku":"1005","n":4}`)
}

func TestCorrectedFileIsJudgedAnew(t *testing.T) {
	var s store
	dir := t.TempDir()
	s.expect(t, File(write(t, dir, "a.csv", "n\nten\n"), Options{}), `{"n":"ten"}`)
	s.expect(t, File(write(t, dir, "a.csv", "n\n10\n"), Options{}), `{"n":10}`)
}
