package records

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// editMarks changes the stored cursor.
func (s *store) editMarks(t *testing.T, edit func(*bookmark)) {
	t.Helper()
	marks, err := decodeBookmarks(s.cursor)
	must(t, err)
	for _, m := range marks {
		edit(m)
	}
	s.cursor, err = encodeBookmarks(marks)
	must(t, err)
}

func setAge(t *testing.T, path string, age time.Duration) {
	t.Helper()
	must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
}

func TestNewFileWithADeletedOnesInodeAndBytesIsRead(t *testing.T) {
	for _, names := range [][2]string{{"mon.jsonl", "tue.jsonl"}, {"batch.001", "batch.002"}} {
		for _, knowsBirth := range []bool{true, false} {
			var s store
			dir := t.TempDir()
			source := File(filepath.Join(dir, "*"), Options{Format: "jsonl"})
			first := write(t, dir, names[0], "1\n")
			setAge(t, first, time.Minute)
			s.expect(t, source, "1")

			must(t, os.Remove(first))
			info, err := os.Stat(write(t, dir, names[1], "1\n2\n"))
			must(t, err)
			s.editMarks(t, func(m *bookmark) {
				m.Stamp.Inode = inode(info)
				m.Born -= int64(time.Minute)
				if !knowsBirth {
					m.Born = 0
				}
			})
			s.expect(t, source, "1", "2")
		}
	}
}

func TestRenamedFileIsNotReadAgainFromACursorWithNoBirth(t *testing.T) {
	var s store
	dir := t.TempDir()
	source := File(filepath.Join(dir, "*.jsonl"), Options{})
	path := write(t, dir, "a.jsonl", "1\n")
	if birth(path) == 0 {
		t.Skip("this file system keeps no birth times")
	}
	setAge(t, path, -time.Minute)
	s.expect(t, source, "1")
	s.editMarks(t, func(m *bookmark) { m.Born = 0 })
	add(t, path, "2\n")
	must(t, os.Rename(path, filepath.Join(dir, "b.jsonl")))
	s.expect(t, source, "2")
}

func TestPackedRotationIsPreferredToASuccessorThatBeginsAlike(t *testing.T) {
	var s store
	dir := t.TempDir()
	path := write(t, dir, "app.log", "0\n")
	setAge(t, path, time.Minute)
	source := File(path, Options{Follow: true, Format: "jsonl"})
	stop := s.start(t, source)
	s.await(t, "0")
	stop()

	write(t, dir, "app.log.1.gz", "0\n1\n")
	must(t, os.Rename(write(t, dir, "new", "0\n2\n"), path))
	s.start(t, source)
	s.await(t, "1", "0", "2")
}

func TestLinkedLogIsCaughtUpBesideItsTarget(t *testing.T) {
	for about, rotate := range map[string]func(t *testing.T, s *store, link, target string){
		"renamed, with a cursor that has no target": func(t *testing.T, s *store, _, target string) {
			s.editMarks(t, func(m *bookmark) { m.Target, m.Born = "", 0 })
			add(t, target, "2\n3\n")
			must(t, os.Rename(target, target+".1"))
			add(t, target, "4\n")
		},
		"rotated twice and packed": func(t *testing.T, _ *store, _, target string) {
			must(t, os.Remove(target))
			add(t, target+".2.gz", "1\n2\n")
			setAge(t, target+".2.gz", time.Minute)
			add(t, target+".1", "3\n")
			add(t, target, "4\n")
		},
		"pointed elsewhere": func(t *testing.T, _ *store, link, target string) {
			add(t, target, "2\n3\n")
			must(t, os.Remove(link))
			must(t, os.Symlink(write(t, t.TempDir(), "next.log", "4\n"), link))
		},
	} {
		t.Run(about, func(t *testing.T) {
			var s store
			target, link := write(t, t.TempDir(), "0.log", "1\n"), filepath.Join(t.TempDir(), "app.log")
			must(t, os.Symlink(target, link))
			source := File(filepath.Join(filepath.Dir(link), "*.log"), Options{Follow: true, Format: "jsonl"})
			stop := s.start(t, source)
			s.await(t, "1")
			stop()

			rotate(t, &s, link, target)
			stop = s.start(t, source)
			s.await(t, "2", "3", "4")
			stop()

			add(t, link, "5\n")
			s.start(t, source)
			s.await(t, "5")
		})
	}
}

func TestZerosLeftByTruncationCostNoRecord(t *testing.T) {
	for _, size := range []int{3, 9 << 20} {
		zeros := strings.Repeat("\x00", size)
		for name, text := range map[string]string{
			"a.jsonl": zeros + `{"line":"a"}` + "\n" + zeros + `{"line":"b"}` + "\n" + zeros,
			"a.json":  zeros + `{"line":"a"}` + zeros + `[{"line":"b"}]` + zeros,
			"a.log":   zeros + "a\n" + zeros + "b\n" + zeros,
			"a.csv":   zeros + "line\na\n" + zeros + "b\n" + zeros,
		} {
			var s store
			s.expect(t, File(write(t, t.TempDir(), name, text), Options{}), `{"line":"a"}`, `{"line":"b"}`)
			if len(s.skips) > 0 {
				t.Errorf("%s: %q", name, s.skips)
			}
		}
	}
}

func TestTruncatedCSVKeepsItsHeaderUnlessItGetsOne(t *testing.T) {
	var s store
	dir := t.TempDir()
	path := write(t, dir, "a.csv", "town,km\nBonn,1\n")
	s.start(t, File(path, Options{Follow: true}))
	s.await(t, `{"town":"Bonn","km":1}`)

	must(t, os.Truncate(path, 0))
	add(t, path, strings.Repeat("\x00", 15)+"Ulm,2\n")
	s.await(t, `{"town":"Ulm","km":2}`)

	must(t, os.Rename(path, path+".1"))
	add(t, path, "Kiel,3\n")
	s.await(t, `{"town":"Kiel","km":3}`)

	write(t, dir, "a.csv", "city,miles\nBath,4\n")
	s.await(t, `{"city":"Bath","miles":4}`)
}
