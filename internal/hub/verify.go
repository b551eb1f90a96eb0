package hub

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
	"github.com/weir/weir/internal/store"
)

// Check says what to verify.
type Check struct {
	// Namespace is empty for all.
	Namespace string
	// Needs gives the blobs that an owner's checkpoint names, or an error if its data makes no sense.
	Needs func(owner string, c log.Checkpoint) ([]log.BlobID, error)
}

// Verify checks one moment of a hub that is open. Commits go on meanwhile.
func (h *Hub) Verify(ctx context.Context, c Check) (status.VerifyReport, error) {
	if files, err := h.store.CheckTables(); err != nil || len(files) > 0 {
		return status.VerifyReport{Files: files}, err // Badger cannot be trusted to read them
	}
	cut, release, err := h.cut()
	if err != nil {
		return status.VerifyReport{}, err
	}
	defer release()
	return verify(ctx, cut, c, nil, nil)
}

// VerifyFolder checks a store that no process holds, or gives ErrLocked. It changes nothing.
func VerifyFolder(ctx context.Context, dir string, c Check) (status.VerifyReport, error) {
	wreck, files, release, err := store.Inspect(dir)
	if err != nil {
		return status.VerifyReport{}, err
	}
	verdict, err := verify(ctx, wreck, c, files, nil)
	return verdict, errors.Join(err, release())
}

// Salvage is VerifyFolder, and copies all that is whole into a hub that is new,
// not in use, and does not sweep. After an error the hub is of no use.
func (h *Hub) Salvage(ctx context.Context, dir string, c Check) (status.VerifyReport, error) {
	wreck, files, release, err := store.Inspect(dir)
	if err != nil {
		return status.VerifyReport{}, err
	}
	filler := h.store.Filler()
	verdict, err := verify(ctx, wreck, c, files, filler.Add)
	if err := errors.Join(cmp.Or(err, filler.Finish()), release()); err != nil {
		return verdict, err
	}
	if err := h.load(); err != nil {
		return verdict, err
	}
	for _, n := range h.namespaces {
		err = errors.Join(err, n.skipProducerIDs())
	}
	return verdict, err
}

// verification is one walk over a store. Salvage is the same walk, so what it
// leaves out is just what has been reported.
type verification struct {
	status.VerifyReport
	check Check
	hub   *Hub
	tally tally
	// keep takes what is whole, and what must be made anew. It also ends a walk that is no longer wanted.
	keep func(store.Entry) error
}

func verify(ctx context.Context, s *store.Store, c Check, files []string, keep func(store.Entry) error) (status.VerifyReport, error) {
	v := &verification{VerifyReport: status.VerifyReport{Files: files}, check: c, hub: frozenHub(s)}
	v.keep = func(e store.Entry) error {
		if keep == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		return keep(e)
	}
	if len(files) > 0 { // else it says nothing new
		_ = json.Unmarshal(s.Summary(), &v.tally) // there may be none
	}
	names, err := v.namespaces()
	if err != nil {
		return v.VerifyReport, err
	}
	if known := slices.Sorted(maps.Values(names)); c.Namespace != "" && !slices.Contains(known, c.Namespace) {
		return v.VerifyReport, fmt.Errorf("%w: there is no namespace %q", ErrInvalid, c.Namespace)
	}
	for _, id := range slices.Sorted(maps.Keys(names)) {
		if c.Namespace == "" || c.Namespace == names[id] {
			if err := v.namespace(v.hub.newNamespace(names[id], id)); err != nil {
				return v.VerifyReport, asCorrupt(err)
			}
		}
	}
	return v.VerifyReport, nil
}

// frozenHub is for a store that is only read.
func frozenHub(s *store.Store) *Hub {
	return &Hub{store: s, now: time.Now, logger: slog.New(slog.DiscardHandler)}
}

func (v *verification) report(d status.Damage) {
	if len(v.Damage) < status.MaxDamage {
		v.Damage = append(v.Damage, d)
	} else {
		v.Unlisted++
	}
}

// The causes of damage.
const (
	causeUnreadable = "missing from the value log, or failing the checksum"
	causeMissing    = "missing"
	causeDoubted    = "possibly missing or out of date, as their keys lie in a damaged file"
)

// records is Store.Records, but goes on after damage, and also gives the empty ones.
func (v *verification) records(prefix key, whole func(suffix, value []byte) error, damaged func(suffix []byte)) error {
	return v.hub.store.Scan(prefix, prefix, func(i store.Item) (bool, error) {
		suffix := slices.Clone(i.Key()[len(prefix):])
		value, err := i.Value()
		if errors.Is(err, store.ErrCorrupt) {
			damaged(suffix)
			return true, nil
		} else if err != nil {
			return false, err
		}
		v.Whole.Bytes += int64(len(value))
		return true, whole(suffix, value)
	})
}

// numbers lists the distinct numbers of a width that follow a prefix in keys.
func (v *verification) numbers(prefix key, width int) (found []uint64, err error) {
	for next, more := uint64(0), true; more && err == nil; {
		more = false
		from := append(slices.Clone(prefix), key(nil).u64(next)[8-width:]...)
		err = v.hub.store.Scan(prefix, from, func(i store.Item) (bool, error) {
			number := binary.BigEndian.Uint64(append(make([]byte, 8-width), i.Key()[len(prefix):][:width]...))
			found, next, more = append(found, number), number+1, number >= next
			return false, nil
		})
	}
	return found, err
}

// namespaces gives their names by id, also of those whose own records are lost.
func (v *verification) namespaces() (map[uint32]string, error) {
	names := map[uint32]string{}
	for id, n := range v.tally {
		names[id] = n.Name
	}
	err := v.records(key{kindNamespace}, func(name, id []byte) error {
		names[binary.BigEndian.Uint32(id)] = string(name)
		return nil
	}, func([]byte) {}) // it is missed below
	if err != nil {
		return nil, err
	}
	inUse, err := v.numbers(key{kindBatch}, 4)
	last := uint32(slices.Max(append(inUse, 0)))
	for id := range names {
		last = max(last, id)
	}
	for id := uint32(1); id <= last; id++ { // a new one gets the number after the count, so none may be left out
		if _, named := names[id]; !named {
			names[id] = fmt.Sprint("salvaged-", id)
			v.report(status.Damage{
				Namespace: names[id], What: "the name of the namespace", Cause: causeMissing,
				Afterwards: "Give a file this name as its namespace.",
			})
		}
	}
	return names, err
}
