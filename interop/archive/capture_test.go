package archive

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

func TestCaptureIsExactlyOnceThroughKillsAndOutages(t *testing.T) {
	for name, c := range map[string]struct {
		store  func(*testing.T) farSide
		format string
	}{"folder": {folder, "jsonl"}, "S3": {seaweedFS, "parquet"}, "Azure": {azurite, "avro"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			far := c.store(t)
			out := newJob(t, following, "capture: {"+far.settings+", every: 1s, size: 40KB, format: "+c.format+"}")
			out.disturb(far, 20_000)

			back := newJob(t, "sources: {old: {capture: {%s}, to: back}}", far.settings)
			back.start()
			back.awaitWritten("old", 1)
			back.running.Kill()
			if name != "folder" { // whose absence ends a run
				far.stop()
				back.start()
				back.awaitTrouble("old", far.secret)
				far.start()
				back.running.Wait(t)
			}
			back.run("run", "weir.yaml")
			same(t, back.run("consume", "back"), out.appended)
		})
	}
}

func (j *job) python(script string, args ...string) []string {
	cmd := exec.Command(harness.Installed(j.t, "archive", "python/bin/python"), append([]string{harness.InRepository(filepath.Join("interop/archive/testdata", script))}, args...)...)
	cmd.Dir = j.dir
	return harness.Run(j.t, cmd)
}

func TestDuckDBAndFastavroReadTheArchive(t *testing.T) {
	j := newJob(t, `
topics: {in: {partitions: 3, key: k}}
sources: {lines: {file: in.jsonl, to: in}}
sinks:
  a: {from: in, capture: {url: "file://archive", size: 100KB}}
  p: {from: in, capture: {url: "file://archive", size: 100KB, format: parquet}}
  j: {from: in, capture: {url: "file://archive", size: 100KB, format: jsonl}}`)
	j.add(20_000)
	j.run("run", "weir.yaml")
	for _, extension := range []string{"parquet", "jsonl"} {
		same(t, j.python("query.py", "select body::json from 'archive/**/*."+extension+"' "+
			"where key = (body::json->>'k') and time::timestamptz between now() - interval 1 hour and now() order by seq"), j.appended)
	}
	same(t, j.python("read_avro.py"), j.appended)
}

func TestAnArchiveInTheFormOfEventHubsIsRead(t *testing.T) {
	j := newJob(t, `
sources: {old: {capture: "file://archive", to: back}}
pipelines: {look: {from: back, steps: [{map: {key: $key, time: $time, headers: $headers, body: $body}}], to: seen}}`)
	j.python("write_avro.py")
	j.run("run", "weir.yaml")
	same(t, j.run("consume", "seen"), []string{
		`{"key":"truck-7","time":"2021-03-04T13:05:06Z","headers":{"count":"3","none":null,"share":"0.5"},"body":"first"}`,
		`{"key":null,"time":"2021-03-04T13:05:07.25Z","headers":{},"body":"second"}`,
		`{"key":"van-2","time":"2021-03-04T13:05:08Z","headers":{},"body":"third"}`,
	})
}

func TestParquetFromDuckDBIsRead(t *testing.T) {
	const row = `select 1::tinyint as small, 18446744073709551615::ubigint as huge, -12.50::decimal(4,2) as price,
		-1234567890123456789012.345::decimal(30,3) as wide, 0.1::float as share, 'é"' as text, null::int as nothing, true as yes,
		date '1969-12-31' as day, time '08:30:00.5' as clock, timestamp '2026-03-01 08:00:00' as local,
		timestamptz '2026-03-01 08:00:00+01' as instant, timestamp_ns '2026-03-01 08:00:00.123456789' as fine, interval 90 seconds as span,
		uuid '00112233-4455-6677-8899-aabbccddeeff' as id, '{"a": [1]}'::json as doc, [[1, null], [], null] as lists,
		[{a: 1}, null, {a: null}] as structs, map {'k': {x: [2]}} as entries, null::struct(a int, b int) as absent from range(5000)`
	const want = `{"small":1,"huge":18446744073709551615,"price":-12.50,"wide":-1234567890123456789012.345,"share":0.1,"text":"é\"","nothing":null,"yes":true,` +
		`"day":"1969-12-31","clock":"08:30:00.5","local":"2026-03-01T08:00:00","instant":"2026-03-01T07:00:00Z","fine":"2026-03-01T08:00:00.123456789",` +
		`"span":{"months":0,"days":0,"milliseconds":90000},"id":"00112233-4455-6677-8899-aabbccddeeff","doc":{"a":[1]},"lists":[[1,null],[],null],` +
		`"structs":[{"a":1},null,{"a":null}],"entries":{"k":{"x":[2]}},"absent":null}`
	j := newJob(t, `sources: {tables: {file: "*.parquet", to: rows}}`)
	var statements string
	codecs := []string{"snappy", "zstd", "gzip", "brotli", "lz4_raw", "uncompressed, parquet_version v2"}
	for _, codec := range codecs {
		statements += "copy (" + row + ") to '" + codec + ".parquet' (row_group_size 2048, compression " + codec + ");"
	}
	j.python("query.py", statements+"copy (select 1 as a limit 0) to 'empty.parquet'")
	j.run("run", "weir.yaml")
	same(t, j.run("consume", "rows"), slices.Repeat([]string{want}, 5000*len(codecs)))
}
