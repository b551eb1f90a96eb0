package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weir/weir/internal/durable"
)

// Format covers every key and value in the store, whoever lays them out. It has a file of its
// own, so that a newer store is refused before it is touched. An older one gets it on opening.
const Format = 2

const (
	formatFile = "format"
	formatText = "weir store format %d\n"
)

// readFormat gives 0 unless dir holds a store whose creation was finished.
func readFormat(dir string) (version int, err error) {
	text, err := os.ReadFile(filepath.Join(dir, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	if _, err := fmt.Sscanf(string(text), formatText, &version); err != nil || version < 1 {
		return 0, fmt.Errorf("%w: the file %q holds %.40q", ErrDamaged, formatFile, text)
	}
	if version > Format {
		return 0, fmt.Errorf("it has format %d, and this Weir reads format %d at most; use a newer Weir", version, Format)
	}
	return version, nil
}

// writeFormat syncs the folder, which also makes the name of Badger's own folder durable.
func writeFormat(dir string) error {
	path := filepath.Join(dir, formatFile)
	file, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, formatText, Format)
	if err := errors.Join(err, durable.Sync(file), file.Close()); err != nil {
		return err
	}
	return durable.Rename(file.Name(), path)
}
