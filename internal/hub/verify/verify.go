// Package verify checks every record and batch of a hub's store, and salvages what is whole.
// It reads the store itself, since a damaged one may not load.
package verify

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/store"
)

// Options says what to verify.
type Options struct {
	// Namespace is empty for all.
	Namespace string
	// Needs gives the blobs that an owner's checkpoint names, or an error if its data makes no sense.
	Needs func(owner string, c log.Checkpoint) ([]log.BlobID, error)
}

// OpenHub is what verification needs of a hub that is open.
type OpenHub interface {
	Store() *store.Store
	Snapshot() (snapshot *store.Store, release func(), err error)
	Reload() error
}

// Hub checks one moment of a hub that is open. Commits go on meanwhile.
func Hub(ctx context.Context, h OpenHub, o Options) (status.VerifyReport, error) {
	files, err := h.Store().CheckTables()
	if err != nil || len(files) > 0 {
		return status.VerifyReport{Files: files}, err // Badger cannot be trusted to read damaged tables
	}
	snapshot, release, err := h.Snapshot()
	if err != nil {
		return status.VerifyReport{}, err
	}
	defer release()
	return run(ctx, snapshot, o, nil, discard)
}

// Folder checks a store that no process holds, or gives hub.ErrLocked. It changes nothing.
func Folder(ctx context.Context, dir string, o Options) (status.VerifyReport, error) {
	s, files, release, err := store.Inspect(dir)
	if err != nil {
		return status.VerifyReport{}, err
	}
	result, err := run(ctx, s, o, files, discard)
	return result, errors.Join(err, release())
}

// Salvage is Folder, and copies all that is whole into a hub that is new,
// not in use, and does not sweep. After an error the hub is of no use.
func Salvage(ctx context.Context, into OpenHub, dir string, o Options) (status.VerifyReport, error) {
	s, files, release, err := store.Inspect(dir)
	if err != nil {
		return status.VerifyReport{}, err
	}
	filler := into.Store().Filler()
	result, err := run(ctx, s, o, files, filler.Add)
	err = cmp.Or(err, filler.Finish())
	err = errors.Join(err, release())
	if err != nil {
		return result, err
	}
	return result, into.Reload()
}

func discard(store.Entry) error { return nil }

// walk is one pass over a store. A salvage is the same walk, so what it leaves out is just what has been reported.
type walk struct {
	store   *store.Store
	options Options
	tally   layout.Tally
	// keep takes what is whole, and what must be made anew. It also ends a walk that has been canceled.
	keep   func(store.Entry) error
	result status.VerifyReport
}

// run walks a store, of which the given files are known to be damaged.
func run(
	ctx context.Context, s *store.Store, o Options, damagedFiles []string, keep func(store.Entry) error,
) (status.VerifyReport, error) {
	w := &walk{store: s, options: o, result: status.VerifyReport{Files: damagedFiles}}
	w.keep = func(e store.Entry) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return keep(e)
	}
	if len(damagedFiles) > 0 { // else the tally says nothing new
		_ = json.Unmarshal(s.Summary(), &w.tally) // there may be none
	}
	names, err := w.namespaces()
	if err != nil {
		return w.result, err
	}
	if o.Namespace != "" && !slices.Contains(slices.Collect(maps.Values(names)), o.Namespace) {
		return w.result, fmt.Errorf("%w: there is no namespace %q", hub.ErrInvalid, o.Namespace)
	}
	for _, id := range slices.Sorted(maps.Keys(names)) {
		if o.Namespace != "" && o.Namespace != names[id] {
			continue
		}
		if err := w.checkNamespace(id, names[id]); err != nil {
			return w.result, hub.AsCorrupt(err)
		}
	}
	return w.result, nil
}

func (w *walk) report(d status.Damage) {
	if len(w.result.Damage) < status.MaxDamage {
		w.result.Damage = append(w.result.Damage, d)
	} else {
		w.result.Unlisted++
	}
}

// The causes of damage.
const (
	causeUnreadable = "missing from the value log, or failing the checksum"
	causeMissing    = "missing"
	causeDoubted    = "possibly missing or out of date, as their keys lie in a damaged file"
)

// records is Store.Records, but goes on after damage, and also gives the empty records.
func (w *walk) records(
	prefix layout.Key, whole func(suffix, value layout.Fields) error, damaged func(suffix layout.Fields),
) error {
	return w.store.Scan(prefix, prefix, func(i store.Item) (bool, error) {
		suffix := slices.Clone(i.Key()[len(prefix):])
		value, err := i.Value()
		if errors.Is(err, store.ErrCorrupt) {
			damaged(suffix)
			return true, nil
		}
		if err != nil {
			return false, err
		}
		w.result.Whole.Bytes += int64(len(value))
		return true, whole(suffix, value)
	})
}

// ignore is for a damaged record whose loss another step reports.
func ignore(layout.Fields) {}

// numbers lists the distinct numbers of a width that follow a prefix in keys. It seeks from each to the next.
func (w *walk) numbers(prefix layout.Key, width int) (found []uint64, err error) {
	for next, more := uint64(0), true; more && err == nil; {
		more = false
		from := append(slices.Clone(prefix), layout.Key(nil).U64(next)[8-width:]...)
		err = w.store.Scan(prefix, from, func(i store.Item) (bool, error) {
			number := binary.BigEndian.Uint64(append(make([]byte, 8-width), i.Key()[len(prefix):][:width]...))
			found = append(found, number)
			more = number >= next // else next has wrapped around
			next = number + 1
			return false, nil
		})
	}
	return found, err
}

// namespaces gives their names by id, also of those whose own records are lost.
func (w *walk) namespaces() (map[layout.Namespace]string, error) {
	names := map[layout.Namespace]string{}
	for id, n := range w.tally {
		names[id] = n.Name
	}
	err := w.records(layout.Key{layout.KindNamespace}, func(name, id layout.Fields) error {
		names[layout.ParseNamespace(id)] = string(name)
		return nil
	}, ignore)
	if err != nil {
		return nil, err
	}
	inUse, err := w.numbers(layout.Key{layout.KindBatch}, 4)
	last := layout.Namespace(slices.Max(append(inUse, 0)))
	for id := range names {
		last = max(last, id)
	}
	// A new namespace gets the number after their count, so no id may be left out.
	for id := layout.Namespace(1); id <= last; id++ {
		if _, named := names[id]; !named {
			names[id] = fmt.Sprint("salvaged-", id)
			w.report(status.Damage{
				Namespace: names[id], What: "the name of the namespace", Cause: causeMissing,
				Afterwards: "Give a file this name as its namespace.",
			})
		}
	}
	return names, err
}
