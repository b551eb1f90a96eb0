// Package badgerdir holds all that depends on Badger's internals: the names and
// formats of its files, and the lines that it logs while it writes.
//
// Badger promises none of these, and a wrong guess about them can destroy data.
// So all work starts from a [Dir], which [New] gives only in a program that was
// built with the version of Badger that this package was checked against.
package badgerdir

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
)

// Kind is a kind of numbered file. Its value is the ending of their names.
type Kind string

// The kinds.
const (
	Table         Kind = ".sst"
	WriteAheadLog Kind = ".mem"
	ValueLog      Kind = ".vlog"
)

// Dir is the folder in which Badger keeps a database.
type Dir struct {
	path   string
	logger *slog.Logger
}

// New touches no file. It fails if the program was built with another version of Badger.
func New(path string, logger *slog.Logger) (*Dir, error) {
	if build, ok := readBuildInfo(); ok {
		if err := checkVersion(build); err != nil {
			return nil, err
		}
	}
	return &Dir{path: path, logger: logger}, nil
}

// readBuildInfo is replaced by tests.
var readBuildInfo = debug.ReadBuildInfo

// Path is the folder's path.
func (d *Dir) Path() string { return d.path }

// File is one of Badger's numbered files.
type File struct {
	Number uint64
	Path   string
}

// Files lists the files of a kind, by rising number.
func (d *Dir) Files(kind Kind) (files []File) {
	entries, _ := os.ReadDir(d.path) // if this fails, so does reading the manifest
	for _, entry := range entries {
		stem, isKind := strings.CutSuffix(entry.Name(), string(kind))
		if !isKind {
			continue
		}
		if number, err := strconv.ParseUint(stem, 10, 64); err == nil {
			files = append(files, File{number, filepath.Join(d.path, entry.Name())})
		}
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Compare(a.Number, b.Number) })
	return files
}

// PathOf gives the path that Badger uses for a numbered file.
func (d *Dir) PathOf(kind Kind, number uint64) string {
	digits := 6
	if kind == WriteAheadLog {
		digits = 5
	}
	return filepath.Join(d.path, fmt.Sprintf("%0*d%s", digits, number, kind))
}
