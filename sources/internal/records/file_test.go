package records

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
)

// sampleText makes a file's text, and the bodies that it stands for.
func sampleText(t testing.TB, format string, rows int) (text string, bodies []string) {
	t.Helper()
	random := rand.New(rand.NewPCG(uint64(rows), 1))
	var lines []string
	for i := range rows {
		note := fmt.Sprintf("x%x", random.Uint64()) + strings.Repeat("y", random.IntN(100))
		body := fmt.Sprintf(`{"n":%d.5,"note":"%s\n"}`, i, note)
		if bodies = append(bodies, body); format == "csv" {
			body = fmt.Sprintf("%d,5;\"%s\n\"", i, note)
		}
		lines = append(lines, body)
	}
	switch format {
	case "csv":
		return "n;note\r\n" + strings.Join(lines, "\r\n") + "\r\n", bodies
	case "json":
		return "[" + strings.Join(lines, ",\n") + "]", bodies
	}
	return strings.Join(lines, "\n") + "\n", bodies
}

func TestKillsLoseAndDoubleNothing(t *testing.T) {
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 0))
		dir := t.TempDir()
		var want []string
		for i, format := range []string{"jsonl", "csv", "json"} {
			text, bodies := sampleText(t, format, 12000+random.IntN(20000))
			name := fmt.Sprint(i, ".", format, []string{"", ".gz", ".zst"}[(int(seed)+i)%3])
			write(t, dir, name, []string{"", "\ufeff"}[random.IntN(2)]+text)
			want = append(want, bodies...)
		}
		var s store
		kills := 0
		for err := errKilled; err != nil; kills++ {
			s.killAt = 1 + random.IntN(3)
			if err = File(filepath.Join(dir, "*"), Options{}).Run(t.Context(), &s); err != nil && !errors.Is(err, errKilled) {
				t.Fatal(err)
			}
		}
		if got := s.take(); !slices.Equal(got, want) || kills < 2 {
			t.Errorf("seed %d: %d events for %d, in %d runs", seed, len(got), len(want), kills)
		}
	}
}

// TestFollowingStoppedAtAnyByte gives each run a file that ends at a random byte.
func TestFollowingStoppedAtAnyByte(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 0))
	for _, format := range []string{"jsonl", "csv", "json"} {
		text, want := sampleText(t, format, 200)
		path := filepath.Join(t.TempDir(), "a."+format)
		var s store
		for text = "\ufeff" + text; text != ""; {
			n := min(len(text), 1+random.IntN([]int{2, 300}[random.IntN(2)]))
			add(t, path, text[:n])
			text = text[n:]
			marks, err := decodeBookmarks(s.cursor)
			must(t, err)
			r := &fileReader{pattern: newPattern(path), options: Options{Follow: true}, bookmarks: marks, backlog: newBacklog(&s)}
			r.out = newBatch(&s, func() ([]byte, error) { return encodeBookmarks(r.bookmarks) })
			must(t, errors.Join(r.pass(t.Context()), r.out.commit()))
			r.bookmarks[0].release()
		}
		if got := s.take(); !slices.Equal(got, want) {
			t.Errorf("%s: %d events for %d: %s", format, len(got), len(want), s.log.String())
		}
	}
}

func TestLaterRunsReadOnlyWhatIsNew(t *testing.T) {
	var s store
	dir := filepath.Join(t.TempDir(), "in [1]")
	b, c := write(t, dir, "b.jsonl", "1\n2"), write(t, dir, "sub/c.jsonl.gz", "3\n")
	write(t, dir, ".hidden.jsonl", "0\n")
	source := File(filepath.Join(dir, "**", "*.jsonl*"), Options{})
	s.expect(t, source, "1", "2", "3")
	s.expect(t, source)

	add(t, b, "\n4\n")
	add(t, c, "5\n")
	write(t, dir, "a.jsonl", "1\n2")
	s.expect(t, source, "1", "2", "4", "5")

	must(t, os.Rename(b, filepath.Join(dir, "renamed.jsonl")))
	write(t, dir, "a.jsonl.zst", "1\n2")
	must(t, os.Remove(filepath.Join(dir, "a.jsonl")))
	s.expect(t, source)

	must(t, os.CopyFS(dir+" copy", os.DirFS(dir)))
	s.expect(t, File(filepath.Join(dir+" copy", "**", "*.jsonl*"), Options{}))
}

func TestEditAnywhereIsNoticed(t *testing.T) {
	var s store
	dir, padding := t.TempDir(), strings.Repeat("\n", 5000)
	source := File(write(t, dir, "a.jsonl", padding+"1"+padding), Options{})
	s.expect(t, source, "1")
	write(t, dir, "a.jsonl", padding+"2"+padding)
	s.expect(t, source, "2")
	if !s.said("a.jsonl was replaced") {
		t.Error(s.log.String())
	}
}

func TestAppendedRowsKeepTheirColumnsTypes(t *testing.T) {
	var s store
	path := write(t, t.TempDir(), "a.csv", "zip;n\n00501;1\n")
	s.expect(t, File(path, Options{}), `{"zip":"00501","n":1}`)
	add(t, path, "10001;2,5\n")
	s.expect(t, File(path, Options{}), `{"zip":"10001","n":2.5}`)
}

func TestArraySavedWithMoreElementsGivesThose(t *testing.T) {
	var s store
	dir := t.TempDir()
	s.expect(t, File(write(t, dir, "a.json", "[\n {}\n]\n"), Options{}), "{}")
	s.expect(t, File(write(t, dir, "a.json", "[\n {},\n []\n]\n"), Options{}), "[]")
}

func TestNothingToReadIsAnError(t *testing.T) {
	dir := t.TempDir()
	for name, want := range map[string]string{"a.csv": "a.csv: no such file", "*.csv": "no file matches", "no/*.csv": "no file matches", "": "is a folder"} {
		if err := File(filepath.Join(dir, name), Options{}).Run(t.Context(), &store{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
}

func TestFollow(t *testing.T) {
	var s store
	path := filepath.Join(t.TempDir(), "logs", "app.jsonl")
	s.start(t, File(path, Options{Follow: true}))
	eventually(t, func() bool { return s.said("waiting for it") })

	write(t, filepath.Dir(path), "app.jsonl", "1\n[2,")
	s.await(t, "1")
	add(t, path, "3]\n")
	s.await(t, "[2,3]")

	add(t, path, "4\n")
	must(t, os.Rename(path, path+".1"))
	add(t, path, "five\n")
	s.await(t, "4", "five")
	add(t, path+".1", "6\n")
	s.await(t, "6")

	must(t, os.Truncate(path, 0))
	add(t, path, "seven and more\n")
	s.await(t, "seven and more")

	add(t, path, "8")
	must(t, os.Remove(path))
	add(t, path, "9\n")
	s.await(t, "8", "9")
}

func TestRotationsWhileDownAreReadInOrder(t *testing.T) {
	for _, glob := range []string{"", "*"} {
		var s store
		dir := t.TempDir()
		age := func(path string, minutes time.Duration) {
			must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-minutes*time.Minute)))
		}
		path := write(t, dir, "app.log", "1\n")
		source := File(path+glob, Options{Follow: true, Format: "jsonl"})
		stop := s.start(t, source)
		s.await(t, "1")
		stop()

		age(write(t, dir, "app.log.2.gz", "1\n2"), 2)
		age(write(t, dir, "app.log.1", "3\n"), 1)
		write(t, dir, "app.log", "4\n")
		stop = s.start(t, source)
		s.await(t, "2", "3", "4")
		stop()

		add(t, path, "5\n")
		s.start(t, source)
		s.await(t, "5")
	}
}

func TestBadFileDoesNotHoldUpFollowing(t *testing.T) {
	var s store
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "a.jsonl.gz"), []byte("this is plain text"), 0o666))
	write(t, dir, "b.jsonl", "1\n")
	s.start(t, File(filepath.Join(dir, "*"), Options{Follow: true}))
	s.await(t, "1")
	if !s.said("not a .gz file") {
		t.Error(s.log.String())
	}
	write(t, dir, "a.jsonl.gz", "2\n")
	s.await(t, "2")
}

type discard struct{ *store }

func (discard) Add(event.Event) {}

func BenchmarkFile(b *testing.B) {
	const rows = 500_000
	for name, text := range map[string]string{
		"a.jsonl": strings.Repeat(`{"date":"2001-01-01T00:01:00Z","delay":-13,"distance":2345,"origin":"ANC","destination":"LAX"}`+"\n", rows),
		"a.csv":   "date,delay,distance,origin,destination\n" + strings.Repeat("2001-01-01T00:01:00Z,-13,2345,ANC,LAX\n", rows),
	} {
		source := File(write(b, b.TempDir(), name, text), Options{})
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(b, source.Run(b.Context(), discard{&store{}}))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}
