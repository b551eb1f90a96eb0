package store

import "os"

// Disk is the store's use of its file system, in bytes.
type Disk struct{ Used, Free int64 }

// Disk measures the blocks in use. Badger's files are sparse, so their sizes say little.
func (s *Store) Disk() (Disk, error) {
	files, err := os.ReadDir(s.files.Path())
	if err != nil {
		return Disk{}, err
	}
	var d Disk
	for _, file := range files {
		if info, err := file.Info(); err == nil { // else it has just been collected
			d.Used += allocated(info)
		}
	}
	d.Free, err = s.options.FreeSpace()
	return d, err
}
