package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
)

// beginCapped comes before a test makes its inputs, which are large.
func beginCapped(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector, which the short run is for, needs more memory than the cap")
	}
	t.Parallel()
}

// capped prepares weir with 1 GB of writable private memory, past which it dies. Badger's mapped files are shared, and do not count.
func capped(t *testing.T, dir string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute) // for a loaded machine; a missing limit takes hours
	t.Cleanup(cancel)
	const script = `ulimit -d 1048576 && ulimit -s 1024 && exec weir "$@"` // each thread's stack counts
	command := exec.CommandContext(ctx, "sh", append([]string{"-c", script, "sh"}, args...)...)
	command.Dir, command.Env = dir, append(os.Environ(), "GOMAXPROCS=4")
	return command
}

// says runs a capped weir, which must end with a status and write all the patterns to stderr. It gives stdout.
func says(t *testing.T, command *exec.Cmd, status int, patterns ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	t.Log("processor time:", command.ProcessState.UserTime()+command.ProcessState.SystemTime())
	if command.ProcessState.ExitCode() != status {
		t.Fatalf("weir ended with %v, not status %d:\n%.2000s", err, status, &stderr)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(stderr.Bytes()) {
			t.Errorf("no %q in:\n%.2000s", pattern, &stderr)
		}
	}
	return string(stdout)
}

func joined(n int, each func(i int) string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(each(i))
	}
	return all.String()
}

func TestAWeirFileFarPastALimitIsRefusedAtItsPlace(t *testing.T) {
	beginCapped(t)
	filter := func(expression string) string {
		return "topics: {in: {}}\npipelines:\n  job:\n    from: in\n    to: out\n    steps:\n      - filter: '" + expression + "'\n"
	}
	window := func(window string) string {
		return strings.Replace(filter("true"), "filter: 'true'", "window: "+window+"\n      - aggregate: {n: count()}", 1)
	}
	for name, c := range map[string]struct{ file, want string }{
		"size":     {strings.Repeat("# a comment\n", 5_000_000), `1:1: .*2 ?MB`},
		"brackets": {"topics: " + strings.Repeat("[", 1_000_000), `1:\d+: .*limit of 100 levels`},
		"items":    {"x-list: [" + strings.Repeat("1,", 1_000_000) + "]", `1:\d+: .*limit of 1000000`},
		"dashes":   {"topics:\n" + strings.Repeat("- ", 500_000) + "x", `2:\d+: .*limit of 100 levels`},
		"keys":     {"topics:\n" + joined(100_000, func(i int) string { return fmt.Sprintf("  t%d: {}\n", i) }), `5002:3: .*limit of 5000 keys`},
		"aliases": {"tests:\n  a0: &a0 [x]\n" + joined(40, func(i int) string {
			return fmt.Sprintf("  a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
		}), `\d+:\d+: .*aliases.*4 ?MB`},
		"a long expression": {filter(strings.Repeat("x + ", 400_000) + "1"), `7:\d+: .*longer than 256 KB`},
		"many parts":        {filter(strings.Repeat("x+", 100_000) + "1"), `7:\d+: .*20000 parts`},
		"parentheses":       {filter(strings.Repeat("(", 100_000) + "x" + strings.Repeat(")", 100_000)), `7:\d+: .*20000 parts`},
		"many large constants": {filter("true") + strings.Repeat("      - set: {x: 'repeat(\"x\", 1e6)'}\n", 2000) + "      - filter: 1 +",
			`2008:\d+: .*ends too soon`},
		"a giant constant": {filter(`len(repeat("x", 1e11)) > 0`), `7:\d+: .*larger than 64 MB`},
		"hopping":          {window("{hopping: 365d, every: 1ms}"), `7:\d+: .*windows, and the limit is 100000`},
		"early":            {window("{tumbling: 365d, early: 1ms}"), `7:\d+: .*early rows, and the limit is 100000`},
		"fill":             {window("{tumbling: 1s, fill: 1000000000}"), `7:\d+: .*0 to 100000`},
		"partitions":       {"topics: {in: {partitions: 1000000}}", `1:\d+: .*1 to 1024`},
		"max_size":         {"topics: {in: {max_size: 10GB}}", `1:\d+: .*1B to 32MB`},
	} {
		t.Run(name, func(t *testing.T) {
			says(t, capped(t, workplace(t, map[string][]byte{"weir.yaml": []byte(c.file)}), "check", "weir.yaml"), 2, `weir\.yaml:`+c.want)
		})
	}
}

// swollen packs a text whose middle is so many megabytes of x. Both formats allow one stream after another.
func swollen(t *testing.T, pack func(io.Writer) io.WriteCloser, megabytes int, before, after string) []byte {
	packed := func(text string) []byte {
		var stream bytes.Buffer
		w := pack(&stream)
		_, err := io.WriteString(w, text)
		must(t, err)
		must(t, w.Close())
		return stream.Bytes()
	}
	return slices.Concat(packed(before), bytes.Repeat(packed(strings.Repeat("x", 1<<20)), megabytes), packed(after))
}

func gzipped(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }

func zstdPacked(w io.Writer) io.WriteCloser {
	packer, _ := zstd.NewWriter(w) // only an option can be wrong
	return packer
}

func parquetOf(t *testing.T, text string) []byte {
	type row struct {
		Text string `parquet:"text,plain,snappy"`
	}
	var file bytes.Buffer
	must(t, parquet.Write(&file, []row{{text}}, parquet.SkipPageBounds("text"), parquet.DataPageStatistics(false)))
	return file.Bytes()
}

func TestARecordFarPastALimitIsSkippedAndTheOthersAreRead(t *testing.T) {
	beginCapped(t)
	const both, tooLong = "{\"n\":1}\n{\"n\":2}\n", `:\d.*max_size of 1048576 bytes`
	for name, c := range map[string]struct {
		content    []byte
		status     int
		want, rows string
	}{
		"line.jsonl.gz":    {swollen(t, gzipped, 1100, "{\"n\":1}\n", "\n{\"n\":2}\n"), 0, tooLong, both},
		"row.csv.zst":      {swollen(t, zstdPacked, 150, "n\n1\n", "\n2\n"), 0, tooLong, both},
		"element.json.zst": {swollen(t, zstdPacked, 150, `[{"n":1},"`, `",{"n":2}]`), 0, tooLong, both},
		"page.parquet":     {parquetOf(t, strings.Repeat("x", 130<<20)), 1, `: .*column "text".*128 MB`, ""},
		"cells.csv":        {[]byte("n,m\n1,\n" + strings.Repeat("7,", 1_000_000) + "\n2,\n"), 0, `:3.*65536`, strings.ReplaceAll(both, "}", `,"m":null}`)},
		"columns.csv":      {[]byte(strings.Repeat(",", 30_000_000) + "c\n1\n"), 1, `:1: .*65536`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			file := fmt.Appendf(nil, "sources: {read: {file: %s, to: in}}\nsinks: {show: {from: in, stdout: {}}}", name)
			dir := workplace(t, map[string][]byte{"weir.yaml": file, name: c.content})
			if rows := says(t, capped(t, dir, "run", "weir.yaml"), c.status, name+c.want); rows != c.rows {
				t.Errorf("read %.200q, want %q", rows, c.rows)
			}
		})
	}
}

// excess runs steps over some events and then a good one, whose rows have "good". Each reason is shown once.
const excess = `
sources: {read: {file: in.jsonl, to: in}}
topics: {in: {time: t ?? 0}}
pipelines:
  job:
    from: in
    to: [{topic: out, when: good}, rest]
    steps:
      - %s
  why:
    from: job.failed
    time: $arrived
    to: out
    steps:
      - map: {reason: '$headers["weir-step"] + ": " + $headers["weir-reason"]'}
      - dedupe: {by: "reason[:24]", within: 1d}
sinks: {show: {from: out, file: out/rows.jsonl}}
`

func TestAnEventFarPastALimitFailsAndGoodOnesGoOn(t *testing.T) {
	beginCapped(t)
	const (
		good    = `{"good":true,"t":9,"n":1,"text":"x"}` + "\n"
		large   = "set: {x: 'repeat(text, n)'}\n"
		hourly  = "group: good\nwindow: {tumbling: 1h}\n"
		numbers = "set: {i: t*n..t*n+n-1}\nexplode: i\n"
	)
	times := func(count int, event string) string { return strings.Repeat(event+"\n", count) }
	for name, c := range map[string]struct{ steps, events, want string }{
		"deep JSON":               {"filter: n > 0", times(1, `{"n":`+strings.Repeat("[", 1_000_000)), `time: .*512`},
		"a range":                 {"set: {x: len(1..n)}", times(1, `{"n":1e12}`), `1 \(set\).*more than 1000000 numbers`},
		"repeat":                  {"set: {x: 'len(repeat(text, n))'}", times(1, `{"n":1e12,"text":"x"}`), `1 \(set\).*64 MB`},
		"nested loops":            {"set: {x: 'len(map(1..n, map(1..n, map(1..n, #))))'}", times(1, `{"n":100000}`), `1 \(set\).*64 MB`},
		"loops that make nothing": {"set: {x: 'count(1..n, let i = #; any(1..n, # < -i))'}", times(1, `{"n":100000}`), `1 \(set\).*256 MB`},
		"split":                   {`set: {x: 'len(split(repeat(text, n), ""))'}`, times(1, `{"n":3e7,"text":"x"}`), `1 \(set\).*2000000 elements`},
		"fromJSON": {`set: {x: 'sort(fromJSON("[" + repeat("1,", n) + "1]"))[0]'}`, times(1, `{"n":15e6}`),
			`1 \(set\).*2000000 elements`},
		"waiting values": {"set: {x: '" + strings.Repeat("repeat(text, n) == string(", 100) + "1" + strings.Repeat(")", 100) + "'}",
			times(1, `{"n":3e7,"text":"x"}`), `1 \(set\).*256 MB`},
		"many fields": {"set: {" + joined(100, func(i int) string { return fmt.Sprintf("f%d: 'repeat(text, n)', ", i) }) + "}",
			times(1, `{"n":3e7,"text":"x"}`), `1 \(set\).*64 MB together`},
		"a row that doubles": {"set: {" + joined(60, func(i int) string { return fmt.Sprintf("f%d: 'good ? 1 : $event', ", i) }) + "}",
			times(1, `{}`), `1 \(set\).*64 MB together`},
		"a row too large to set aside": {"set: {i: '[n]'}\nexplode: i\nset: {x: 'repeat(text, n)'}", times(1, `{"n":6e7,"text":"x"}`),
			`to: only the start.*limit of 8388608`},
		"growth through scan": {"group: good\nscan: {s: '($state.s ?? \"\") + text'}", times(200, `{"text":"`+strings.Repeat("x", 50_000)+`"}`),
			`2 \(scan\).*\$state.*1 MB`},
		"nesting through scan": {"group: good\nscan: {s: $state}", times(10_000, `{}`), `2 \(scan\).*\$state.*512`},
		"explode, four times": {"set: {a: 1..n}\nexplode: a\nset: {b: 1..n}\nexplode: b\nset: {c: 1..n}\nexplode: c\nset: {d: 1..n}\nexplode: d\nfilter: good",
			times(1, `{"n":1000}`), `2 \(explode\).*1000000 rows`},
		"explode into large rows": {"set: {a: 1..n}\nexplode: a\nset: {x: 'repeat(text, n)'}", times(1, `{"n":500000,"text":"x"}`), `2 \(explode\).*256 MB`},
		"explode of a large row":  {"set: {a: 1..n, x: 'repeat(text, n)'}\nexplode: a", times(1, `{"n":500000,"text":"x"}`), `2 \(explode\).*128 ?MB`},
		"collect":                 {numbers + hourly + "aggregate: {x: len(collect(i))}", times(2, `{"t":0,"n":550000}`), `5 \(aggregate\).*1000000 values`},
		"collect of large values": {large + hourly + "aggregate: {x: len(collect(x))}", times(300, `{"n":1e6,"text":"x"}`),
			`4 \(aggregate\).*64 MB`},
		"collect with no window": {"group: good\naggregate: {x: collect(text)}", times(200, `{"text":"`+strings.Repeat("x", 50_000)+`"}`),
			`2 \(aggregate\).*1 MB with no window`},
		"countDistinct": {"set: {x: 'repeat(text, n) + string($offset)'}\n" + hourly + "aggregate: {x: countDistinct(x)}", times(150, `{"n":1e6,"text":"x"}`),
			`4 \(aggregate\).*different values or \d+ MB`},
		"top":           {large + hourly + "top: {n: 10000, by: n}\ndrop: [x]", times(300, `{"n":1e6,"text":"x"}`), `4 \(top\).*64 MB`},
		"a group's key": {large + "group: [x, good]\naggregate: {n: count()}", times(1, `{"n":5e7,"text":"x"}`), `3 \(aggregate\).*group is 1 MB`},
		"join with large events": {"filter: n != nil\n" + large + "join: {topic: in, as: other, match: text == other.text && other.n != 1e6, within: 1h}",
			times(140, `{"t":0,"n":1e6,"text":"y"}`) + times(1, `{"t":1,"text":"y"}`), `3 \(join\).*128 MB`},
		"detect": {numbers + "group: good\ndetect: {within: 1h, pattern: [{name: a}, {name: b, when: good}]}", times(1, `{"t":0,"n":150000}`) + good,
			`4 \(detect\).*100000 candidates`},
		"join": {"filter: n != nil\n" + numbers + "join: {topic: in, as: other, match: text == other.text, within: 1h}",
			times(1, `{"t":0,"n":260000,"text":"hot"}`) + times(10_000, `{"t":1,"text":"hot"}`), `4 \(join\).*250000 events are in its reach`},
	} {
		t.Run(name, func(t *testing.T) {
			file := fmt.Appendf(nil, excess, strings.ReplaceAll(c.steps, "\n", "\n      - "))
			dir := workplace(t, map[string][]byte{"weir.yaml": file, "in.jsonl": []byte(c.events + good)})
			says(t, capped(t, dir, "run", "weir.yaml"), 0)
			rows, err := os.ReadFile(filepath.Join(dir, "out", "rows.jsonl"))
			must(t, err)
			if !bytes.Contains(rows, []byte(`"good":true`)) || !regexp.MustCompile(`"reason":"`+c.want).Match(rows) {
				t.Errorf("want the good event's row and a reason like %s, got:\n%.2000s", c.want, rows)
			}
		})
	}
}
