package store

import (
	"bytes"
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/dgraph-io/badger/v4"

	"github.com/weir/weir/internal/store/badgerdir"
)

// Item is a key and its value. It is valid only during the call that it is given to.
type Item struct {
	item interface {
		Key() []byte
		UserMeta() byte
		ValueSize() int64
		Value(func([]byte) error) error
	}
}

// Key must be copied to be kept.
func (i Item) Key() []byte { return i.item.Key() }

// RoughSize is about the length of the value, and does not touch it.
func (i Item) RoughSize() int64 { return i.item.ValueSize() }

// Size is the length of the value as it was handed to Badger.
// It reads only a padded value, so damage does not change it.
func (i Item) Size() (int, error) {
	if i.item.UserMeta() == metaPadded {
		value, err := i.Unchecked()
		return len(value), err
	}
	size := int(i.RoughSize())
	if size < valueThreshold {
		return size, nil
	}
	return badgerdir.ExactSize(i.Key(), size), nil
}

// Unchecked gives a copy of a SelfChecked value. One that cannot be read is empty.
func (i Item) Unchecked() ([]byte, error) {
	var copied []byte
	err := i.item.Value(func(value []byte) error {
		copied = bytes.Clone(unpad(value, i.item.UserMeta()))
		return nil
	})
	return copied, err
}

// Value gives a checked copy of a Record or Bulk value.
func (i Item) Value() ([]byte, error) {
	framed, err := i.Unchecked()
	if err != nil {
		return nil, err
	}
	value, whole := unframe(i.Key(), framed)
	if !whole {
		return nil, fmt.Errorf("%w, at the key %q", ErrCorrupt, i.Key())
	}
	return value, nil
}

// Scan visits the keys that have a prefix, in order, from the first that is not
// below from. It sees one moment of the store, and no space is given back while
// it runs, so it must be short.
func (s *Store) Scan(prefix, from []byte, visit func(Item) (more bool, err error)) error {
	if s.reader != nil {
		return s.reader.Scan(prefix, from, func(i badgerdir.Item) (bool, error) { return visit(Item{i}) })
	}
	return s.view(func(txn *badger.Txn) (err error) {
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		defer s.catchFault(&err)
		it := txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
		defer it.Close()
		for it.Seek(from); it.Valid(); it.Next() {
			if more, err := visit(Item{it.Item()}); !more || err != nil {
				return err
			}
		}
		return nil
	})
}

// catchFault keeps the process alive when a mapped file has been cut short under it, or the disk cannot read it.
func (s *Store) catchFault(err *error) {
	switch cause := recover(); cause.(type) {
	case nil:
	case interface{ Addr() uintptr }:
		*err = fmt.Errorf("%w: a file of the store has been cut short, or cannot be read", ErrCorrupt)
		s = cmp.Or(s.origin, s)
		s.faulted.Store(true)
		s.fail(*err)
	default:
		panic(cause)
	}
}

// Records visits the records that have a prefix and are not empty, giving what follows the prefix in each key.
func (s *Store) Records(prefix []byte, visit func(suffix, value []byte) error) error {
	return s.Scan(prefix, prefix, func(i Item) (bool, error) {
		value, err := i.Value()
		if err == nil && len(value) > 0 {
			err = visit(i.Key()[len(prefix):], value)
		}
		return true, err
	})
}

// Get gives a checked copy of a value, or ErrNotFound.
func (s *Store) Get(key []byte) (value []byte, err error) {
	// Badger's own Get can give an empty value if its file is collected meanwhile. An iterator holds the file.
	found := false
	err = s.Scan(key, key, func(i Item) (_ bool, err error) {
		found = len(i.Key()) == len(key)
		if found {
			value, err = i.Value()
		}
		return false, err
	})
	if err == nil && !found {
		return nil, ErrNotFound
	}
	return value, err
}
