package e2e

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/node"
)

var (
	backupCuts   = flag.Int("backup.cuts", 3, "how many backups the test of consistency takes and restores")
	backupEvents = flag.Int("backup.events", 6000, "how many events its input has")
)

// pacedSource commits a few lines at a time, and calls reach with its place before each few.
type pacedSource struct {
	lines [][]byte
	reach func(line int)
}

const linesPerCommit = 100

func (pacedSource) Finite() bool { return true }

func (s pacedSource) Run(_ context.Context, feed flow.Feed) error {
	at, _ := strconv.Atoi(string(feed.Cursor()))
	for some := range slices.Chunk(s.lines[at:], linesPerCommit) {
		s.reach(at)
		for _, line := range some {
			feed.Add(event.Event{Body: line})
		}
		at += len(some)
		if err := feed.Commit([]byte(strconv.Itoa(at))); err != nil {
			return err
		}
		if err := feed.Sync(); err != nil {
			return err
		}
	}
	return nil
}

func runIn(t *testing.T, dir, file string, parts ...flow.Part) error {
	return weir.Run(t.Context(), []byte(file), weir.Options{
		Data: filepath.Join(dir, "weir-data"), Path: filepath.Join(dir, "weir.yaml"),
		Parts: parts, Memory: 4 << 20, Logger: slog.New(slog.DiscardHandler),
	})
}

// backUp asks in this process, so that the cut falls in the middle of the work and not after it.
func backUp(t *testing.T, dir string) []byte {
	t.Helper()
	conn, err := node.Connect(t.Context(), node.Options{Dir: filepath.Join(dir, "weir-data"), Logger: slog.New(slog.DiscardHandler)}, "", false)
	must(t, err)
	var out bytes.Buffer
	_, err = conn.Backup(t.Context(), &out)
	must(t, err)
	must(t, conn.Close())
	return out.Bytes()
}

func TestBackupsTakenUnderLoadGoOnExactlyOnce(t *testing.T) {
	events, cuts := *backupEvents, *backupCuts
	if testing.Short() {
		events, cuts = fewReadings, 1
	}
	text, err := os.ReadFile("internal/e2e/testdata/kill.yaml")
	must(t, err)
	definition := strings.Replace(string(text), "meters: {file: readings.jsonl,", "meters: {paced: {},", 1)
	input := readings(events)
	lines := bytes.Split(bytes.TrimSpace(input), []byte("\n"))
	paced := func(reach func(int)) flow.Part {
		return flow.NewSource(flow.Spec{Name: "paced"}, func(struct{}, flow.Checker) flow.Source { return pacedSource{lines, reach} })
	}
	files := map[string][]byte{"readings.jsonl": input, "sites.csv": []byte("site,name\n0,Aarhus\n1,Bergen\n")}
	undisturbed, live := workplace(t, files), workplace(t, files)
	must(t, runIn(t, undisturbed, definition, paced(func(int) {})))

	// The source starts each backup and goes on at once. It waits only if the one before is not done.
	due, ended := make(chan int), make(chan error, 1)
	stride := len(lines) / (cuts + 1) / linesPerCommit * linesPerCommit
	go func() {
		defer close(due)
		ended <- runIn(t, live, definition, paced(func(line int) {
			if line > 0 && line%stride == 0 || line+linesPerCommit >= len(lines) {
				select {
				case due <- line:
				case <-t.Context().Done():
				}
			}
		}))
	}()
	var copies []string
	for range due {
		if len(copies) < cuts {
			files["cut.weir"] = backUp(t, live)
			copies = append(copies, workplace(t, files))
			// The sinks' files are ahead of the cut, as they are after any real loss.
			must(t, os.CopyFS(filepath.Join(copies[len(copies)-1], "out"), os.DirFS(filepath.Join(live, "out"))))
		}
	}
	must(t, <-ended)
	compareOutputs(t, live, undisturbed)

	// New sinks write out the restored topics from their start, so that the old files can hide nothing.
	_, sinks, _ := strings.Cut(definition, "\nsinks:\n")
	definition += strings.NewReplacer("-file:", "-anew:", "out/", "anew/out/").Replace(sinks)
	for i, dir := range copies {
		t.Run(fmt.Sprint("cut ", i), func(t *testing.T) {
			succeed(t, dir, "restore", "cut.weir")
			resumed := len(lines)
			must(t, runIn(t, dir, definition, paced(func(line int) { resumed = min(resumed, line) })))
			if resumed < (i+1)*stride || resumed == len(lines) {
				t.Errorf("the source went on from line %d of %d, and the backup began at %d", resumed, len(lines), (i+1)*stride)
			}
			compareOutputs(t, dir, undisturbed)
			compareOutputs(t, filepath.Join(dir, "anew"), undisturbed)
		})
	}
}

// table is a destination that keeps each sink's position beside the rows, as a database does.
type table struct {
	rows []string
	next map[string]int64
	flow.Outlet
}

func (d *table) Open(_ context.Context, outlet flow.Outlet) (flow.Writer, error) {
	d.Outlet = outlet
	return d, nil
}

func (d *table) Write(_ context.Context, events []event.Event) error {
	for i, e := range events {
		if id, offset := d.Identity().ID, d.Position(i).Offset; offset >= d.next[id] {
			d.rows, d.next[id] = append(d.rows, string(e.Body)), offset+1
		}
	}
	return nil
}

func (*table) Commit(context.Context) ([]byte, error) { return nil, nil }
func (*table) Close() error                           { return nil }

func TestSinksLoseNothingAfterARestoreToAnOlderCut(t *testing.T) {
	const file = `
sources:
  numbers: {file: in.jsonl, to: numbers}
sinks:
  database: {from: numbers, table: {}}
  lines: {from: numbers, file: out/lines.jsonl}
`
	// The backup has 1, and 2 and 3 were delivered after it.
	for _, c := range []struct{ name, flag, input, table, lines string }{
		{"other events take the offsets", "", "1 4 5 6", "1 2 3 4 5 6", "1 2 3 4 5 6"},
		{"the same events come again", "", "1 2 3 4", "1 2 3 2 3 4", "1 2 3 4"},
		{"the same events are promised", "--same-input", "1 2 3 4", "1 2 3 4", "1 2 3 4"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, database := workplace(t, nil), &table{next: map[string]int64{}}
			run := func(input string) {
				must(t, os.WriteFile(filepath.Join(dir, "in.jsonl"), []byte(strings.ReplaceAll(input, " ", "\n")+"\n"), 0o644))
				must(t, runIn(t, dir, file, flow.NewSink(flow.Spec{Name: "table"}, func(struct{}, flow.Checker) flow.Sink { return database })))
			}
			run("1")
			succeed(t, dir, "backup", "cut.weir")
			run("1 2 3")
			must(t, os.RemoveAll(filepath.Join(dir, "weir-data")))
			succeed(t, dir, strings.Fields("restore cut.weir "+c.flag)...)
			run(c.input)

			written, err := os.ReadFile(filepath.Join(dir, "out/lines.jsonl"))
			must(t, err)
			if rows, lines := strings.Join(database.rows, " "), strings.Join(strings.Fields(string(written)), " "); rows != c.table || lines != c.lines {
				t.Errorf("the table has %s for %s, and the file %s for %s", rows, c.table, lines, c.lines)
			}
		})
	}
}
