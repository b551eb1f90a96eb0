package badgerdir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
)

// Tree is what [Dir.Check] found in the files that hold the keys: the tables and the write-ahead logs.
//
// Badger must not be opened on a tree that is damaged. It would cut a log or its
// manifest at the damage, delete the tables that it then no longer knows, and
// give flipped bytes a new checksum in the next compaction, all in silence.
//
// Each commit has the next version, and sets at least one key. So the tables'
// newest version and those in the write-ahead logs must follow one another
// with none missing, as far as the last commit that was acknowledged.
type Tree struct {
	// Problems describes the damage, if there is any.
	Problems []string

	dir      *Dir
	holes    []hole
	tables   []*tableFile // where a version stands twice, the first has its newer pointer
	logged   []change     // in the write-ahead logs, oldest first
	version  uint64       // the newest in a table
	furthest pointer      // the last place in the value logs that a key points to
}

// hole is a range of keys whose newest versions may be lost. It includes both ends, and nil is no end.
type hole struct{ from, to []byte }

func (h hole) overlaps(prefix []byte) bool {
	startsAfter := bytes.Compare(h.from[:min(len(h.from), len(prefix))], prefix) > 0
	endsBefore := h.to != nil && bytes.Compare(h.to, prefix) < 0
	return !startsAfter && !endsBefore
}

// MayHaveLost reports whether keys with a prefix may be missing or out of date.
func (t *Tree) MayHaveLost(prefix []byte) bool {
	return slices.ContainsFunc(t.holes, func(h hole) bool { return h.overlaps(prefix) })
}

func (t *Tree) reportf(format string, args ...any) {
	t.Problems = append(t.Problems, fmt.Sprintf(format, args...))
}

// Check reads a database that no process has open, and changes no file. Unless mustExist is set, there may be none yet.
// Commits up to the version highWater are known to have been acknowledged.
func (d *Dir) Check(mustExist bool, highWater uint64) *Tree {
	t := &Tree{dir: d}
	listed, manifestErr := readManifest(d.path)
	unlisted := slices.DeleteFunc(d.Files(Table), func(f File) bool { return slices.Contains(listed, f.Path) })
	neverWritten := !mustExist && highWater == 0 && len(unlisted) == 0
	if errors.Is(manifestErr, fs.ErrNotExist) && neverWritten {
		return t
	}
	if manifestErr != nil {
		t.reportf("%s, the list of tables, cannot be read: %v", badger.ManifestFilename, withoutPath(manifestErr))
	}
	for _, path := range listed {
		t.addTable(path)
	}
	loss := t.readLogs(highWater)
	if len(t.Problems) == 0 && loss == "" {
		return t // a table that is not listed was being written or deleted when the process was killed
	}

	// What is missing may be in tables that the manifest has forgotten.
	listedVersion := t.version
	for _, f := range slices.Backward(unlisted) {
		t.addTable(f.Path)
	}
	if t.version > listedVersion {
		loss = t.readLogs(highWater)
		if manifestErr == nil {
			t.reportf("%s, the list of tables, is cut short", badger.ManifestFilename)
		}
	}
	if loss != "" {
		t.reportf("%s", loss)
	}
	return t
}

// CheckTable describes the damage in one table. The database may be open.
func (d *Dir) CheckTable(id uint64) (problems []string) {
	t := &Tree{dir: d}
	t.addTable(d.PathOf(Table, id))
	return t.Problems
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

func (t *Tree) addTable(path string) {
	damagedBlocks := 0
	file, err := readTable(path, func(file *tableFile, block int, changes []change) {
		for _, c := range changes {
			t.notePointer(c)
		}
		if len(changes) == 0 {
			damagedBlocks++
			t.holes = append(t.holes, file.keysOf(block))
		}
	})
	name := filepath.Base(path)
	if err != nil {
		t.holes = append(t.holes, hole{})
		t.reportf("the table %s cannot be read: %v", name, withoutPath(err))
		return
	}
	if damagedBlocks > 0 {
		t.reportf("the table %s fails its checksum in %d of its %d blocks", name, damagedBlocks, len(file.blocks))
	}
	t.tables = append(t.tables, file)
	t.version = max(t.version, file.version)
}

func (t *Tree) notePointer(c change) {
	if p, has := c.pointer(); has && p.isAfter(t.furthest) {
		t.furthest = p
	}
}

// progress is how far the write-ahead logs go.
type progress struct {
	recovered uint64 // the last commit that Badger would find, with none missing before it
	seen      uint64 // the last commit of which any part is left
}

// readLogs reads the write-ahead logs, and says which acknowledged commits Badger would not find.
func (t *Tree) readLogs(highWater uint64) (loss string) {
	t.logged = nil
	p := progress{recovered: t.version, seen: t.version}
	for _, file := range t.dir.Files(WriteAheadLog) {
		if err := t.readLog(file.Path, &p); err != nil {
			return fmt.Sprintf("the write-ahead log %s cannot be read: %v", filepath.Base(file.Path), withoutPath(err))
		}
	}
	// A commit begins only when the one before it is durable. The last may be torn, and then was never acknowledged.
	acknowledged := max(highWater, max(p.seen, 1)-1)
	kept := p.recovered
	if p.seen > p.recovered+1 {
		kept = acknowledged
	}
	t.logged = slices.DeleteFunc(t.logged, func(c change) bool { return y.ParseTs(c.key) > kept })
	switch {
	case p.recovered >= acknowledged:
		return ""
	case kept > p.recovered:
		t.holes = append(t.holes, hole{})
		return fmt.Sprintf("commit %d of %d is damaged or missing in the write-ahead log", p.recovered+1, acknowledged)
	}
	return fmt.Sprintf("the last %d of %d commits are gone, with the write-ahead log or table that held them",
		acknowledged-p.recovered, acknowledged)
}

func (t *Tree) readLog(path string, p *progress) error {
	f, err := openLog(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	pastDamage := false // where Badger would have stopped reading
	onEntry := func(c change) {
		version := y.ParseTs(c.key)
		p.seen = max(p.seen, version)
		if c.value.Meta&bitTxnEnd == 0 {
			c.key, c.value.Value = bytes.Clone(c.key), bytes.Clone(c.value.Value)
			t.logged = append(t.logged, c)
			t.notePointer(c)
		} else if !pastDamage && version == p.recovered+1 {
			p.recovered = version
		}
	}
	f.walk(math.MaxInt64, onEntry, func(_, _ int64) { pastDamage = true })
	return f.close()
}
