// Package durabletest lets a test see, and fail, the syncs that are made.
package durabletest

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/internal/durable"
)

// Syncs records the files and folders under one folder that have been synced.
type Syncs struct {
	mu      sync.Mutex
	names   []string
	failure error
}

// Watch lasts until the end of the test, which must not be parallel.
func Watch(t *testing.T, folder string) *Syncs {
	s, real := &Syncs{}, durable.Sync
	t.Cleanup(func() { durable.Sync = real })
	durable.Sync = func(file *os.File) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		name, _ := filepath.Rel(folder, file.Name())
		s.names = append(s.names, filepath.ToSlash(name))
		if s.failure != nil {
			return s.failure
		}
		return real(file)
	}
	return s
}

// Take gives the names that were synced since it was last called, in order and with spaces between.
func (s *Syncs) Take() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	names := strings.Join(s.names, " ")
	s.names = nil
	return names
}

// Fail makes all later syncs give an error, or work again if it is nil.
func (s *Syncs) Fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = err
}
