package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/weir/weir/internal/store/badgerdir"
	"github.com/weir/weir/internal/store/storetest"
)

// valueOf is large enough for the value log, and says whose it is.
func valueOf(key string, size int) []byte {
	return bytes.Repeat([]byte("<"+key+">"), size/(len(key)+2))
}

func keyOf(i int) string { return fmt.Sprintf("k%03d", i) }

func fill(t *testing.T, s *Store, keys, size int) {
	for i := range keys {
		check(t, s.Write(Bulk([]byte(keyOf(i)), valueOf(keyOf(i), size))), nil)
	}
}

func filesIn(t *testing.T, dir string, kind badgerdir.Kind) []badgerdir.File {
	files, err := badgerdir.New(dir+"/badger", nil)
	check(t, err, nil)
	return files.Files(kind)
}

// flip changes the first byte of a text, in the one file of a kind that has it.
func flip(t *testing.T, dir string, kind badgerdir.Kind, text string) {
	t.Helper()
	for _, f := range filesIn(t, dir, kind) {
		if at := bytes.Index(storetest.Written(t, f.Path), []byte(text)); at >= 0 {
			storetest.Flip(t, f.Path, int64(at), 0xff)
			return
		}
	}
	t.Fatalf("no %s file has %q", kind, text)
}

func holdsAllBut(t *testing.T, s *Store, keys, size, damaged int) {
	t.Helper()
	for i := range keys {
		if i != damaged {
			holds(t, s, keyOf(i), valueOf(keyOf(i), size))
		}
	}
	_, err := s.Get([]byte(keyOf(damaged)))
	check(t, err, ErrCorrupt)
}

func TestDamageInTheNewestValueLogCostsOneValue(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	fill(t, s, 10, 1000)
	killed := storetest.Copy(t, dir)
	check(t, s.Close(), nil)
	for _, dir := range []string{dir, killed} {
		flip(t, dir, badgerdir.ValueLog, "<k003>")
		for range 2 {
			s = open(t, dir, Options{})
			holdsAllBut(t, s, 10, 1000, 3)
			check(t, s.Close(), nil)
		}
	}
}

func TestCollectingADamagedValueLogKeepsWhatIsWhole(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	check(t, s.Write(Bulk([]byte("dead"), valueOf("dead", 1<<20))), nil)
	fill(t, s, 10, 1000)
	check(t, s.Close(), nil)
	s = open(t, dir, Options{})
	flip(t, dir, badgerdir.ValueLog, "<dead>")
	flip(t, dir, badgerdir.ValueLog, "<k003>")
	check(t, errors.Join(s.Write(Delete([]byte("dead"))), s.Reclaim()), nil)
	_, err := os.Stat(s.files.PathOf(badgerdir.ValueLog, 1))
	check(t, err, os.ErrNotExist)
	holdsAllBut(t, s, 10, 1000, 3)
}

func TestKeysIntoAMissingValueLogNeverLeadToNewValues(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	check(t, s.Write(Bulk([]byte("x"), valueOf("x", 999))), nil)
	check(t, s.Close(), nil)
	s = open(t, dir, Options{})
	check(t, errors.Join(s.Write(SelfChecked([]byte("a"), valueOf("a", 999))), s.Close(), os.Remove(s.files.PathOf(badgerdir.ValueLog, 2))), nil)
	s = open(t, dir, Options{})
	check(t, s.Write(SelfChecked([]byte("b"), valueOf("b", 999))), nil)
	check(t, s.Scan([]byte("a"), []byte("a"), func(i Item) (bool, error) {
		value, err := i.Unchecked()
		if len(value) > 0 {
			t.Errorf("a holds %.9q", value)
		}
		return false, err
	}), nil)
}

func TestCommitsThatVanishFromTheEndOfTheLogAreNoticed(t *testing.T) {
	dir := t.TempDir()
	fill(t, open(t, dir, Options{}), 10, 100)
	for want, harm := range map[string]func(dir string){
		"the last 1 of 11 commits are gone":  func(dir string) { flip(t, dir, badgerdir.WriteAheadLog, "<k009>") },
		"the last 10 of 11 commits are gone": func(dir string) { check(t, os.Remove(filesIn(t, dir, badgerdir.WriteAheadLog)[0].Path), nil) },
		"commit 5 of 10 is damaged": func(dir string) {
			flip(t, dir, badgerdir.WriteAheadLog, "<k003>")
			check(t, os.Remove(dir+"/"+highWaterFile), nil) // the later commits tell
		},
	} {
		killed := storetest.Copy(t, dir)
		harm(killed)
		if _, err := Open(killed, Options{}); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestATornCommitThatWasNeverAcknowledgedIsNoDamage(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	fill(t, s, 3, 100)
	highWater, err := os.ReadFile(dir + "/" + highWaterFile)
	check(t, errors.Join(err, s.Write(Record([]byte("torn"), nil))), nil)
	cut := storetest.Copy(t, dir)
	check(t, os.WriteFile(cut+"/"+highWaterFile, highWater, 0o600), nil)
	flip(t, cut, badgerdir.WriteAheadLog, "torn")
	holds(t, open(t, cut, Options{}), keyOf(2), valueOf(keyOf(2), 100))
}

func TestDeletionsThatCompactionHasDroppedAreNotMissed(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	check(t, errors.Join(s.Write(Record([]byte("k"), nil)), s.Write(Delete([]byte("k"))), s.Close()), nil)
	s = open(t, dir, Options{})
	check(t, errors.Join(s.db.Flatten(1), s.Close()), nil)
	open(t, dir, Options{})
}

func TestADamagedTableIsNotCompactedForSpace(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{})
	fill(t, s, 10, 100)
	check(t, s.Close(), nil)
	s = open(t, dir, Options{})
	flip(t, dir, badgerdir.Table, "<k003>")
	check(t, s.Reclaim(), ErrDamaged)
	check(t, s.Close(), nil)
	_, err := Open(dir, Options{})
	check(t, err, ErrDamaged)
}

func TestAFileCutUnderARunningStoreIsAnErrorAndNoCrash(t *testing.T) {
	s, err := Open(t.TempDir(), Options{})
	check(t, err, nil)
	fill(t, s, 10, 10_000)
	check(t, os.Truncate(s.files.PathOf(badgerdir.ValueLog, 1), 5000), nil)
	_, err = s.Get([]byte(keyOf(9)))
	check(t, err, ErrCorrupt)
	check(t, s.Write(Record([]byte("later"), nil)), ErrFailed)
	check(t, s.Close(), ErrFailed)
}

func TestASizeIsKnownWithoutTheValue(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	for _, size := range []int{1, 511, 512, 513, 1<<14 - 3, 1<<14 - 2, 1<<14 - 1, 1 << 14, 1<<14 + 1, 1<<21 - 1, 1 << 21} {
		key := fmt.Append(nil, size, "/")
		check(t, s.Write(SelfChecked(key, make([]byte, size))), nil)
		got := -1
		check(t, s.Scan(key, key, func(i Item) (_ bool, err error) { got, err = i.Size(); return false, err }), nil)
		if got != size {
			t.Errorf("a value of %d bytes is said to have %d", size, got)
		}
	}
}
