package store

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dgraph-io/badger/v4"
)

// Inspect reads a store that may be damaged, without Badger, and changes no
// file of it. Like a [Store.Snapshot], what it gives is for one goroutine and takes no
// jobs. It has the newest version of each key that is still whole.
func Inspect(dir string) (s *Store, problems []string, release func() error, err error) {
	s, err = lockFolder(dir, Options{})
	if err != nil {
		return nil, nil, nil, err
	}
	format, err := readFormat(dir)
	exists := format > 0
	if errors.Is(err, ErrDamaged) {
		exists = true
		problems = []string{fmt.Sprintf("the file %q is damaged", formatFile)}
	} else if err != nil {
		return nil, nil, nil, errors.Join(fmt.Errorf("opening the store in %s: %w", dir, err), s.lock.Unlock())
	}
	s.closed = true
	s.inspected = s.files.Check(exists, readHighWater(dir))
	s.reader = s.inspected.Reader()
	release = func() error {
		s.reader.Close()
		return s.lock.Unlock()
	}
	return s, append(problems, s.inspected.Problems...), release, nil
}

// MayHaveLost reports whether keys with a prefix may be missing or out of date, because of damage to the tree.
func (s *Store) MayHaveLost(prefix []byte) bool {
	return s.inspected != nil && s.inspected.MayHaveLost(prefix)
}

// CheckTables says what is wrong with the tables of a store that is open. If anything is,
// the store takes no more writes, since they would bring on a compaction that hides the damage.
func (s *Store) CheckTables() (problems []string, err error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.users.Done()
	for _, t := range s.db.Tables() {
		// A compaction may have deleted the table meanwhile.
		if found := s.files.CheckTable(t.ID); len(found) > 0 && s.hasTable(t.ID) {
			problems = append(problems, found...)
		}
	}
	if len(problems) > 0 {
		s.fail(damaged(problems))
	}
	return problems, nil
}

func (s *Store) hasTable(id uint64) bool {
	return slices.ContainsFunc(s.db.Tables(), func(t badger.TableInfo) bool { return t.ID == id })
}

func damaged(problems []string) error {
	return fmt.Errorf("%w: %s", ErrDamaged, strings.Join(problems, "; "))
}
