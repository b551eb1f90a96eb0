package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
)

// The endings of Badger's numbered files.
const (
	tableSuffix    = ".sst"
	writeAheadLog  = ".mem"
	valueLogSuffix = ".vlog"
)

// survey is a look at the files that hold the keys, which changes none of them.
//
// Badger must not be opened on a tree that is damaged. It would cut a log or its
// manifest at the damage, delete the tables that it then no longer knows, and
// give flipped bytes a new checksum in the next compaction, all in silence.
//
// Each commit has the next version, and sets at least one key. So the tables'
// newest version and those in the write-ahead logs must follow one another
// with none missing, as far as the witness.
type survey struct {
	dir      string // Badger's
	problems []string
	holes    []hole

	tables   []*tableFile // where a version stands twice, the first has its newer pointer
	logged   []change     // in the write-ahead logs, oldest first
	version  uint64       // the newest in a table
	furthest pointer      // into the value log
}

// hole is a range of keys whose newest versions may be lost. It includes both ends, and nil is no end.
type hole struct{ from, to []byte }

func (v *survey) reportf(format string, args ...any) {
	v.problems = append(v.problems, fmt.Sprintf(format, args...))
}

// numbered is a file of Badger's.
type numbered struct {
	number uint64
	path   string
}

// listFiles gives the files of a kind in rising order.
func listFiles(dir, suffix string) (files []numbered) {
	entries, _ := os.ReadDir(dir) // if this fails, so does reading the manifest
	for _, entry := range entries {
		if stem, is := strings.CutSuffix(entry.Name(), suffix); is {
			if number, err := strconv.ParseUint(stem, 10, 64); err == nil {
				files = append(files, numbered{number, filepath.Join(dir, entry.Name())})
			}
		}
	}
	slices.SortFunc(files, func(a, b numbered) int { return cmp.Compare(a.number, b.number) })
	return files
}

// takeSurvey looks at a store that no process has open. created says that there must be one.
func (s *Store) takeSurvey(created bool) *survey {
	v := &survey{dir: s.badgerDir()}
	witnessed := readWitness(s.dir)
	listed, err := readManifest(v.dir)
	unlisted := slices.DeleteFunc(listFiles(v.dir, tableSuffix), func(f numbered) bool { return slices.Contains(listed, f.path) })
	if errors.Is(err, fs.ErrNotExist) && !created && witnessed == 0 && len(unlisted) == 0 {
		return v
	} else if err != nil {
		v.reportf("%s, the list of tables, cannot be read: %v", badger.ManifestFilename, withoutPath(err))
	}
	for _, path := range listed {
		v.addTable(path)
	}
	sound, listedVersion := len(v.problems) == 0, v.version
	lost := v.addLogs(witnessed)
	if sound && lost == "" {
		return v // a table that is not listed was being written or deleted when the process was killed
	}
	for _, f := range slices.Backward(unlisted) {
		v.addTable(f.path)
	}
	if v.version > listedVersion {
		if lost = v.addLogs(witnessed); err == nil {
			v.reportf("%s, the list of tables, is cut short", badger.ManifestFilename)
		}
	}
	if lost != "" {
		v.reportf("%s", lost)
	}
	return v
}

// readManifest gives the paths of the tree's tables, from its top level down, and the newest first.
func readManifest(dir string) (paths []string, err error) {
	file, err := os.Open(filepath.Join(dir, badger.ManifestFilename))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	manifest, _, err := badger.ReplayManifestFile(file, 0, badger.Options{})
	if err != nil {
		line, _, _ := strings.Cut(err.Error(), "\n")
		return nil, errors.New(line)
	}
	for _, level := range manifest.Levels {
		for _, id := range slices.Backward(slices.Sorted(maps.Keys(level.Tables))) {
			paths = append(paths, table.NewFilename(id, dir))
		}
	}
	return paths, nil
}

func withoutPath(err error) error {
	if failed, is := errors.AsType[*fs.PathError](err); is {
		return failed.Err
	}
	return err
}

func (v *survey) addTable(path string) {
	bad := 0
	t, err := readTable(path, func(t *tableFile, block int, changes []change) {
		for _, c := range changes {
			v.notePointer(c)
		}
		if len(changes) > 0 {
			return
		}
		h := hole{from: y.ParseKey(t.blocks[block].first)}
		if block+1 < len(t.blocks) {
			h.to = y.ParseKey(t.blocks[block+1].first)
		}
		v.holes, bad = append(v.holes, h), bad+1
	})
	if err != nil {
		v.holes = append(v.holes, hole{})
		v.reportf("the table %s cannot be read: %v", filepath.Base(path), withoutPath(err))
		return
	}
	if bad > 0 {
		v.reportf("the table %s fails its checksum in %d of its %d blocks", filepath.Base(path), bad, len(t.blocks))
	}
	v.tables, v.version = append(v.tables, t), max(v.version, t.version)
}

func (v *survey) notePointer(c change) {
	if p, has := c.pointer(); has && (p.file > v.furthest.file || p.file == v.furthest.file && p.offset > v.furthest.offset) {
		v.furthest = p
	}
}

// addLogs reads the write-ahead logs, and says which acknowledged commits Badger would not find.
func (v *survey) addLogs(witnessed uint64) (lost string) {
	reached, seen := v.version, v.version
	v.logged = nil
	for _, file := range listFiles(v.dir, writeAheadLog) {
		broken := false
		f, err := openLog(file.path, os.O_RDONLY)
		if err == nil {
			f.walk(math.MaxInt64, func(c change) {
				version := y.ParseTs(c.key)
				if seen = max(seen, version); c.Meta&bitTxnEnd == 0 {
					c.key, c.Value = bytes.Clone(c.key), bytes.Clone(c.Value)
					v.logged = append(v.logged, c)
					v.notePointer(c)
				} else if !broken && version == reached+1 {
					reached = version
				}
			}, func(_, _ int64) { broken = true })
			err = f.close()
		}
		if err != nil {
			return fmt.Sprintf("the write-ahead log %s cannot be read: %v", filepath.Base(file.path), withoutPath(err))
		}
	}
	// A commit begins only when the one before it is durable. The last may be torn, and then was never acknowledged.
	acknowledged, kept := max(witnessed, max(seen, 1)-1), reached
	if seen > reached+1 {
		kept = acknowledged
	}
	v.logged = slices.DeleteFunc(v.logged, func(c change) bool { return y.ParseTs(c.key) > kept })
	switch {
	case reached >= acknowledged:
		return ""
	case kept > reached:
		v.holes = append(v.holes, hole{})
		return fmt.Sprintf("commit %d of %d is damaged or missing in the write-ahead log", reached+1, acknowledged)
	}
	return fmt.Sprintf("the last %d of %d commits are gone, with the write-ahead log or table that held them", acknowledged-reached, acknowledged)
}

// CheckTables says what is wrong with the tables of a store that is open. If anything is,
// the store takes no more writes, since they would bring on a compaction that hides the damage.
func (s *Store) CheckTables() (problems []string, err error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.users.Done()
	for _, t := range s.db.Tables() {
		var v survey
		v.addTable(table.NewFilename(t.ID, s.badgerDir()))
		// A compaction may have deleted it meanwhile.
		if len(v.problems) > 0 && slices.ContainsFunc(s.db.Tables(), func(now badger.TableInfo) bool { return now.ID == t.ID }) {
			problems = append(problems, v.problems...)
		}
	}
	if len(problems) > 0 {
		s.fail(damaged(problems))
	}
	return problems, nil
}

func damaged(problems []string) error {
	return fmt.Errorf("%w: %s", ErrDamaged, strings.Join(problems, "; "))
}
