package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// walkthrough follows a guide's steps, in a folder that has the guide's first file as weir.yaml.
type walkthrough struct {
	t         *testing.T
	dir, file string
}

func startWalkthrough(t *testing.T, guide string) *walkthrough {
	w := &walkthrough{t: t, dir: t.TempDir(), file: readPage(t, "docs/guides/"+guide).weirFiles()[0].text}
	w.write("weir.yaml", w.file)
	return w
}

func (w *walkthrough) write(name, content string) {
	w.t.Helper()
	must(w.t, os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o644))
}

func (w *walkthrough) edit(before, after string) {
	w.t.Helper()
	if strings.Count(w.file, before) != 1 {
		w.t.Fatalf("the guide's file does not have %q exactly once", before)
	}
	w.file = strings.Replace(w.file, before, after, 1)
	w.write("weir.yaml", w.file)
}

func (w *walkthrough) weir(command string) (stdout string) {
	w.t.Helper()
	return succeed(w.t, w.dir, strings.Fields(command)...)
}

func (w *walkthrough) shows(command, want string) {
	w.t.Helper()
	if got := w.weir(command); !strings.Contains(got, want) {
		w.t.Fatalf("weir %s lacks %s:\n%s", command, want, got)
	}
}

// process publishes events, and runs the file until it has read them.
func (w *walkthrough) process(topic string, events ...string) {
	w.t.Helper()
	w.write("events.jsonl", strings.Join(events, "\n"))
	w.weir("publish " + topic + " events.jsonl")
	w.weir("run weir.yaml --no-flush")
}

func TestDocsOnChangingAFileGiveTheTotalsThatTheyName(t *testing.T) {
	t.Parallel()
	w := startWalkthrough(t, "reprocessing.md")
	w.process("orders",
		`{"shop":"north","status":"paid","price":10,"quantity":2}`,
		`{"shop":"north","status":"paid","price":"5","quantity":1}`)
	w.shows("consume clean.failed --meta", "cannot multiply text")

	w.edit("price * quantity", "float(price) * quantity")
	w.weir("run weir.yaml")
	w.weir("redrive clean")
	w.weir("run weir.yaml")
	w.shows("state revenue", `{"shop":"north","revenue":25}`)

	w.edit("revenue: sum(amount)", "revenue: sum(amount)\n          orders: count()")
	w.weir("replay weir.yaml revenue --apply")
	w.shows("state revenue", `{"shop":"north","revenue":25,"orders":2}`)

	w.weir("run weir.yaml --reset clean --reset revenue")
	w.shows("state revenue", `{"shop":"north","revenue":25,"orders":2}`)
}

func TestDocsOnAFleetCountALateReportByReplay(t *testing.T) {
	t.Parallel()
	w := startWalkthrough(t, "fleet.md")
	w.edit("listen:\n  http: 127.0.0.1:8080\n", "") // so that each run ends
	w.weir("run weir.yaml")
	w.process("reports",
		`{"van":"a","at":"2026-03-01T08:10:00Z","km":5}`,
		`{"van":"a","at":"2026-03-01T16:00:00Z","km":1}`,
		`{"van":"a","at":"2026-03-01T08:50:00Z","km":3}`)
	w.shows("consume complete.late", `"km":3`)

	w.edit("lateness: 6h", "lateness: 7d")
	w.weir("replay weir.yaml complete --flush --until 2026-03-01T09:00:00Z --to corrected")
	w.shows("consume corrected", `{"van":"a","window_start":"2026-03-01T08:00:00Z","km":8}`)
}
