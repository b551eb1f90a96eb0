package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weir/weir/internal/durable"
)

// formatVersion covers every key and value in the store, whoever lays them out.
// It has a file of its own, so that a newer store is refused before it is touched.
const (
	formatVersion = 1
	formatFile    = "format"
	formatText    = "weir store format %d\n"
)

// checkFormat reports whether dir holds a store whose creation was finished.
func checkFormat(dir string) (exists bool, err error) {
	text, err := os.ReadFile(filepath.Join(dir, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	var version int
	if _, err := fmt.Sscanf(string(text), formatText, &version); err != nil {
		return false, fmt.Errorf("%w: the file %q holds %.40q", ErrDamaged, formatFile, text)
	}
	if version > formatVersion {
		return false, fmt.Errorf("it has format %d, and this Weir reads format %d at most; use a newer Weir", version, formatVersion)
	}
	return true, nil
}

// writeFormat syncs the folder, which also makes the name of Badger's own folder durable.
func writeFormat(dir string) error {
	path := filepath.Join(dir, formatFile)
	file, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, formatText, formatVersion)
	if err := errors.Join(err, durable.Sync(file), file.Close()); err != nil {
		return err
	}
	return durable.Rename(file.Name(), path)
}
