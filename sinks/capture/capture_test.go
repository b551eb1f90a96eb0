package capture

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/archive"
	"github.com/weir/weir/internal/clients/bucket"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/rig"
	"github.com/weir/weir/pipelines"
	source "github.com/weir/weir/sources/capture"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(t *testing.T, got, want []string) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if i == len(got) || i == len(want) || got[i] != want[i] {
			t.Fatalf("%d lines and not %d differ from %d on:\n%s\n%s", len(got), len(want), i, got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
		}
	}
}

func eachFormat(t *testing.T, test func(t *testing.T, format, dir string)) {
	for _, format := range []string{"avro", "parquet", "jsonl"} {
		t.Run(format, func(t *testing.T) { test(t, format, t.TempDir()) })
	}
}

func archiving(t *testing.T, part flow.Part, dir, settings string, seed uint64) *rig.Rig {
	r := rig.New(t, []flow.Part{part}, fmt.Sprintf(`
topics: {in: {partitions: 3}}
sinks: {keep: {from: in, capture: {url: "file://%s", %s}}}`, dir, settings), seed)
	must(t, r.Start(nil))
	return r
}

func archiveAll(t *testing.T, dir, settings string, events []event.Event) {
	r := archiving(t, Sink(), dir, settings, 0)
	publish(t, r, events)
	r.Settle(true)
	must(t, r.Stop())
}

func restoring(t *testing.T, dir, settings string, seed uint64) *rig.Rig {
	r := rig.New(t, []flow.Part{source.Source()}, fmt.Sprintf(`sources: {old: {to: back, capture: {url: "file://%s", %s}}}`, dir, settings), seed)
	must(t, r.Start(nil))
	return r
}

func restored(t *testing.T, dir, settings string, seed uint64) []string {
	r := restoring(t, dir, settings, seed)
	r.Restart()
	r.Settle(true)
	return describe(r.Events("back"))
}

func publish(t *testing.T, r *rig.Rig, events []event.Event) {
	draft := log.NewDraft("")
	for _, e := range events {
		draft.Topic("in").Add(e.Partition, &e)
	}
	_, err := r.Log.Commit(log.Commit{Events: draft.Seal()}).Wait()
	must(t, err)
}

func describe(events []event.Event) (lines []string) {
	for _, e := range events {
		lines = append(lines, fmt.Sprintf("%t %q %q %s %q", e.Key == nil, e.Key, e.Headers, e.Time, e.Body))
	}
	return lines
}

func numbered(from, to int) (events []event.Event) {
	for n := from; n < to; n++ {
		events = append(events, event.Event{Body: fmt.Appendf(nil, `{"n":%d}`, n), Partition: int32(n * n % 7 % 3), Time: event.Time(n), HasTime: true})
	}
	return events
}

func names(t *testing.T, dir string) (found []string) {
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found = append(found, name)
		}
		return err
	}))
	return found
}

func TestEventsComeBackByteForByteAndInArrivalOrder(t *testing.T) {
	var events []event.Event
	texts := [][]byte{nil, {}, []byte("../../x"), []byte("\xff\x00"), []byte("{\n \"a\": 1\n}"), []byte(` 1`), []byte(`"é"`), []byte("null"), []byte("a\u2028\"b")}
	for i, key := range texts {
		for j, body := range texts {
			e := event.Event{Key: key, Body: body, Partition: int32(j % 3), Time: event.Time(i-4) * 1234567891, HasTime: true}
			for k := range (i + j) % 4 {
				e.Headers = append(e.Headers, event.Header{Name: string(texts[(i+k*j)%len(texts)]), Value: body})
			}
			events = append(events, e)
		}
	}
	eachFormat(t, func(t *testing.T, format, dir string) {
		archiveAll(t, dir, "format: "+format, events)
		var want []string
		for p := range 3 {
			want = append(want, fmt.Sprintf("default/in/%d/2030/01/01/00/00/00.%s", p, format))
		}
		same(t, names(t, dir), want)
		same(t, restored(t, dir, "", 0), describe(events))
	})
}

// unsure is a store whose uploads may fail before they arrive, after it, or arrive much later.
type unsure struct {
	bucket.Bucket
	*luck
}

type luck struct {
	mu   sync.Mutex
	dice *rand.Rand
	left int
	late []func()
}

func (u unsure) Put(ctx context.Context, name string, staged *os.File, size int64) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, arrive := range u.late {
		arrive()
	}
	u.late = nil
	fate := u.dice.IntN(12)
	if u.left == 0 || fate > 2 {
		return u.Bucket.Put(ctx, name, staged, size)
	}
	content, err := os.ReadFile(staged.Name())
	arrive := func() {
		if _, err := os.Stat(name); err != nil && os.MkdirAll(filepath.Dir(name), 0o777) == nil {
			_ = os.WriteFile(name, content, 0o600) // or it is lost after all
		}
	}
	if u.left--; fate == 0 {
		arrive()
	} else if fate == 1 {
		u.late = append(u.late, arrive)
	}
	return errors.Join(errors.New("timed out"), err)
}

func unsureSink(seed uint64) flow.Part {
	l := &luck{dice: rand.New(rand.NewPCG(seed, 0)), left: 3}
	return flow.NewSink(flow.Spec{Name: "capture"}, func(s sinkSettings, c flow.Checker) flow.Sink {
		open := s.Check(c)
		return &sink{s, func(ctx context.Context) (bucket.Bucket, error) {
			b, err := open(ctx)
			return unsure{b, l}, err
		}, archive.CheckTemplate(s.Path, c)}
	})
}

func TestEachEventIsArchivedAndRestoredOnceUnderFaults(t *testing.T) {
	for seed := range uint64(18) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			path := []string{"", `path: "{Topic}/{Year}/{PartitionId}-{Offset}"`}[seed%2]
			dir := t.TempDir()
			r := archiving(t, unsureSink(seed), dir, fmt.Sprintf("size: 4KB, format: %s, %s", []string{"avro", "parquet", "jsonl"}[seed%3], path), seed)
			for round := range 4 {
				publish(t, r, numbered(100*round, 100*round+100))
				if round%2 == 0 {
					r.Restart()
				}
			}
			for deadline := time.Now().Add(time.Minute); r.Drain(t.Context(), true) != nil && time.Now().Before(deadline); {
				time.Sleep(10 * time.Millisecond)
			}
			parts, err := r.Status()
			if must(t, errors.Join(err, r.Stop())); parts[0].Total.Read != 400 || parts[0].Total.Written != 400 {
				t.Errorf("counted %+v", parts[0].Total)
			}
			same(t, restored(t, dir, path, seed), describe(numbered(0, 400)))
		})
	}
}

func TestALaterRunReadsOnlyNewFilesAndNoFileIsReplaced(t *testing.T) {
	eachFormat(t, func(t *testing.T, format, dir string) {
		archiveAll(t, dir, "format: "+format, numbered(0, 9000))
		r := restoring(t, dir, "", 3)
		r.Settle(true)
		archiveAll(t, dir, "format: "+format, numbered(9000, 9010))
		r.Restart()
		r.Settle(true)
		same(t, describe(r.Events("back")), describe(numbered(0, 9010)))
	})
}

func write(t testing.TB, dir, name, content string) {
	must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
}

func TestASpanOfAnArchiveIsReadAndBadLinesAreCounted(t *testing.T) {
	dir := t.TempDir()
	for day := 1; day <= 4; day++ {
		write(t, dir, fmt.Sprintf("a/gps/0/2026/03/%02d/08/00/00.jsonl", day), fmt.Sprintf("\uFEFF{\"arrived\":\"2026-03-%02dT08:00:00Z\",\"body\":%[1]d}\r\n\r\n", day))
	}
	write(t, dir, "a/gps/0/2026/03/02/09/00/00.jsonl", "{oops\n")
	write(t, dir, "a/gps/1/2026/03/02/08/00/00.avro", "")
	write(t, dir, "a/other/0/2026/03/02/08/00/00.jsonl", `{"body":0}`)
	for url, settings := range map[string]string{dir: "topic: gps, ", dir + "/a/gps/": ""} {
		r := restoring(t, url, settings+"since: 2026-03-02, until: 2026-03-04", 0)
		r.Settle(true)
		same(t, r.Rows("back"), []string{"2", "3"})
		if parts, _ := r.Status(); parts[0].Total.Skipped != 1 {
			t.Errorf("counted %+v", parts[0].Total)
		}
	}
}

func TestALineNestedWithoutEndIsSkipped(t *testing.T) {
	dir, long := t.TempDir(), `"`+strings.Repeat("x", 100_000)+`"`
	write(t, dir, "a/gps/0/2026/03/01/08/00/00.jsonl", `{"body":`+strings.Repeat("[", 8<<20)+"\n"+`{"body":`+long+"}")
	r := restoring(t, dir, "", 0)
	r.Settle(true)
	same(t, r.Rows("back"), []string{long})
}

func TestWhatCannotBeRestoredIsNamed(t *testing.T) {
	const name = "/0/2026/03/01/08/00/00"
	for want, files := range map[string][]string{
		"has no .avro":            {"notes.txt"},
		"give \"path\"":           {"x/1.avro"},
		"several archives":        {"n/a" + name + ".avro", "n/b" + name + ".avro"},
		"00.avro is damaged":      {"n/a" + name + ".avro"},
		"00.parquet is damaged":   {"n/a" + name + ".parquet"},
		"no such file or directo": nil,
	} {
		dir := filepath.Join(t.TempDir(), "archive")
		for _, file := range files {
			write(t, dir, file, "something else entirely")
		}
		if err := restoring(t, dir, "", 0).Drain(t.Context(), true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestACutFileIsReadOnOnceItIsWhole(t *testing.T) {
	dir := t.TempDir()
	archiveAll(t, dir, "", numbered(0, 5000))
	name := names(t, dir)[0]
	whole, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	write(t, dir, name, string(whole[:len(whole)-100]))
	r := restoring(t, dir, "", 0)
	if err := r.Drain(t.Context(), true); err == nil || !strings.Contains(err.Error(), "is damaged after") {
		t.Fatal(err)
	}
	write(t, dir, name, string(whole))
	r.Restart()
	r.Settle(true)
	same(t, describe(r.Events("back")), describe(numbered(0, 5000)))
}

func TestMistakesInSettingsAreNamed(t *testing.T) {
	for settings, want := range map[string]string{
		`url: archive`:                                       "must be like file://",
		`url: "s3://me:hunter2@b"`:                           "takes no host",
		`url: "s3://b", secret_access_key: hunter2`:          "go together",
		`url: "s3://b", endpoint: "localhost:9000"`:          "https://host:port",
		`url: "file://a", region: x`:                         "does not go with",
		`url: "azblob://c"`:                                  `needs the key "connection_string"`,
		`url: "azblob://c", connection_string: hunter2`:      "not a storage account's",
		`url: "file://a", path: "../{PartitionId}/{Offset}"`: "lead down",
		`url: "file://a", path: "/{PartitionId}/{Offset}"`:   "lead down",
		`url: "file://a", path: "{Key}/{Offset}"`:            "unknown placeholder {Key}",
		`url: "file://a", path: "{PartitionId}/{Year}"`:      "tell files apart",
	} {
		_, findings := pipelines.Load("weir.yaml", []byte("topics: {in: {}}\nsinks: {s: {from: in, capture: {"+settings+"}}}"), pipelines.Options{Parts: []flow.Part{Sink()}})
		if got := fmt.Sprint(findings); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: %s", settings, got)
		}
	}
}
