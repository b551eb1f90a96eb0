package store

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/store/badgerdir"
)

const (
	reserveFile = "reserve"
	maxReserve  = 128 << 20

	// Badger writes without being asked: it flushes its logs to tables, and compacts a few tables at a time.
	minBackground = 1 << 20
	maxCompaction = 64 << 20
	maxBackground = minBackground + 3*memTableSize + maxCompaction
)

// reserve is a file that only takes up room.
//
// Badger maps its files, so on a full disk it gets no error: the process is
// killed. There are therefore two floors. Jobs that grow the store stop at
// MinFree, far above the bottom. Should something else take the rest, the reserve
// is given up, so that the store can still open, keep checkpoints and apply
// retention; and where even that leaves no room for Badger's background work, nothing is written.
//
// The reserve counts as free space. It grows with the store, so a small one pays little.
type reserve struct {
	mu   sync.Mutex
	size atomic.Int64
	// due counts down the bytes that may be written before the size is looked at again.
	// It belongs to the commit loop.
	due int64
}

func (s *Store) reservePath() string { return filepath.Join(s.dir, reserveFile) }

func (s *Store) measureReserve() {
	var size int64
	if info, err := os.Stat(s.reservePath()); err == nil {
		size = allocated(info)
	}
	s.reserve.size.Store(size)
}

// resizeReserve is told of each write. It makes the reserve fit the store, whenever events would be taken.
func (s *Store) resizeReserve(written int64) {
	s.reserve.due -= written
	isDue := s.reserve.due <= 0 || s.reserve.size.Load() == 0
	if !isDue || s.needFree(s.options.MinFree) != nil {
		return
	}
	s.reserve.mu.Lock()
	defer s.reserve.mu.Unlock()
	disk, _ := s.Disk() // without it, the least reserve
	wanted := min(2*(minBackground+disk.Used), maxReserve, s.options.MinFree/2)
	s.reserve.due = max(disk.Used/8, minBackground/2)
	if wanted <= s.reserve.size.Load() {
		return
	}
	file, err := os.OpenFile(s.reservePath(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil {
		err = allocate(file, wanted)
		file.Close()
	}
	if err != nil {
		s.options.Logger.Debug("no room is held in reserve", "cause", err)
	}
	s.measureReserve()
	s.reserve.size.CompareAndSwap(0, 1) // so that a file system that cannot allocate is not asked at every commit
}

// free gives the free bytes, or plenty if the file system cannot say.
func (s *Store) free() int64 {
	free, err := s.options.FreeSpace()
	if err != nil {
		return math.MaxInt64 / 2
	}
	return free
}

// needFree fails unless so many bytes are free, counting the reserve.
func (s *Store) needFree(bytes int64) error {
	const megabyte = 1 << 20
	if free := s.free() + s.reserve.size.Load(); free < bytes {
		return fmt.Errorf("%w: %s has %d MB free and needs %d MB; make room, or shorten a retention",
			ErrDiskFull, s.dir, free/megabyte, (bytes+megabyte-1)/megabyte)
	}
	return nil
}

// makeRoom sees to it that bytes can be written safely, and gives up the reserve if need be.
func (s *Store) makeRoom(bytes int64) error {
	if s.free() >= bytes+maxBackground {
		return nil
	}
	toFlush := diskUse(s.files.Files(badgerdir.WriteAheadLog))
	toCompact := min(diskUse(s.files.Files(badgerdir.Table)), maxCompaction)
	bytes += minBackground + toFlush + toCompact
	s.reserve.mu.Lock()
	defer s.reserve.mu.Unlock()
	if err := s.needFree(bytes); err != nil || s.free() >= bytes {
		return err
	}
	s.options.Logger.Warn("the disk is full, so the store gives up its reserve", "bytes", s.reserve.size.Load())
	_ = os.Remove(s.reservePath()) // what is free afterwards decides
	s.measureReserve()
	return s.needFree(bytes)
}

func diskUse(files []badgerdir.File) (bytes int64) {
	for _, f := range files {
		if info, err := os.Stat(f.Path); err == nil { // else it has just been deleted
			bytes += allocated(info)
		}
	}
	return bytes
}

// admit says why a job does not fit the disk, where bytes counts it and those before it in its group.
func (s *Store) admit(job *Job, bytes, free int64) error {
	if job.Weight == 0 || free >= bytes+max(s.options.MinFree, maxBackground) {
		return nil
	}
	if job.Grows {
		if err := s.needFree(s.options.MinFree + int64(job.Bytes)); err != nil {
			return err
		}
	}
	return s.makeRoom(bytes)
}
