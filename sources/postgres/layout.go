package postgres

import (
	"context"
	"fmt"
	"maps"

	"github.com/cespare/xxhash/v2"
)

// layout is what the catalog said when it was last looked at, as far as a change
// to that changes rows and leaves nothing in the stream. It is stored in the
// cursor, so a change is also found if it was made while Weir was stopped.
type layout struct {
	Publication string           // see published.stamp
	Columns     map[int16]uint32 // a hash of each one's name and type, by its number
	Altered     int32
	Storage     uint32
	// Partitions has the Storage and Link of each. They are 0 for one that only the stream has named so far.
	Partitions map[uint32][2]uint32 `json:",omitempty"`
}

func (l *layout) clone() *layout {
	copied := *l
	copied.Partitions = maps.Clone(l.Partitions)
	return &copied
}

// notePartition keeps track of one that may be dropped again before the catalog is next looked at.
func (l *layout) notePartition(oid uint32) {
	if _, known := l.Partitions[oid]; known {
		return
	}
	if l.Partitions == nil {
		l.Partitions = map[uint32][2]uint32{}
	}
	l.Partitions[oid] = [2]uint32{}
}

func shortHash(text []byte) uint32 { return uint32(xxhash.Sum64(text)) }

func (f *follower) layoutOf(members []member) *layout {
	l := &layout{
		Publication: f.published.stamp, Storage: members[0].Storage, Altered: members[0].Altered,
		Columns: map[int16]uint32{}, Partitions: map[uint32][2]uint32{},
	}
	for _, each := range f.publishedColumns(true) {
		l.Columns[each.Number] = shortHash(fmt.Append(nil, each.Name, " ", each.TypeOID))
	}
	for _, m := range members[1:] {
		l.Partitions[m.OID] = [2]uint32{m.Storage, m.Link}
	}
	return l
}

// adoptLayout puts the present layout in the cursor, with the drift that the way there may have caused.
func (f *follower) adoptLayout(ctx context.Context, members []member) error {
	was, now := f.cursor.Layout, f.layoutOf(members)
	if was != nil {
		if was.Publication != now.Publication {
			f.noteDrift(stale, "its publication was changed")
		}
		if err := f.compareColumns(ctx, was, now, members); err != nil {
			return err
		}
		if err := f.compareMembers(ctx, was, now, members); err != nil {
			return err
		}
	}
	f.cursor.Layout = now
	return nil
}

const filledQuery = `select exists (select from pg_attribute where attrelid = any($1) and attname = $2 and atthasmissing)`

func (f *follower) compareColumns(ctx context.Context, was, now *layout, members []member) error {
	for _, each := range f.publishedColumns(true) {
		if before, known := was.Columns[each.Number]; known {
			if before != now.Columns[each.Number] {
				f.noteDrift(stale, fmt.Sprintf("its column %q has another name or type", each.Name))
			}
			continue
		}
		var oids []uint32
		for _, m := range members {
			oids = append(oids, m.OID)
		}
		var filled bool
		if err := f.conn.QueryRow(ctx, filledQuery, oids, each.Name).Scan(&filled); err != nil {
			return err
		}
		if filled {
			f.noteDrift(stale, fmt.Sprintf("its column %q was added with a default", each.Name))
		}
	}
	return nil
}

func (f *follower) compareMembers(ctx context.Context, was, now *layout, members []member) error {
	altered := was.Altered != now.Altered
	switch {
	case was.Storage == now.Storage:
	case altered:
		f.noteDrift(stale, "it was rewritten")
	case !f.published.truncates:
		f.noteDrift(surplus, "it may have been truncated, which its publication leaves out")
	}
	for oid := range was.Partitions {
		if _, stays := now.Partitions[oid]; !stays {
			f.noteDrift(surplus, "a partition was dropped or detached")
		}
	}
	for _, m := range members[1:] {
		storage, link := was.Partitions[m.OID][0], was.Partitions[m.OID][1]
		if link == 0 {
			empty, err := f.cameEmpty(ctx, m)
			if err != nil {
				return err
			}
			if empty {
				link = m.Link
			}
			if m.HoldsRows {
				storage = m.OID // a table's first file is named after it
			}
		}
		switch {
		case link != m.Link:
			f.noteDrift(stale, fmt.Sprintf("the partition %s was attached", m.Name))
		case storage == m.Storage:
		case altered:
			f.noteDrift(stale, "it was rewritten")
		default:
			f.noteDrift(surplus, fmt.Sprintf("the partition %s may have been truncated", m.Name))
		}
	}
	return nil
}

// ATTACH PARTITION updates the catalog's row of each of the table's columns, but
// for system columns. So a column whose row is still from the same command as
// theirs shows that the table has been a partition since it was made.
const cameEmptyQuery = `
select exists (select from pg_attribute own join pg_attribute system using (attrelid)
    where attrelid = $1 and own.attnum > 0 and not own.attisdropped and system.attnum = -1
      and own.xmin = system.xmin and own.cmin = system.cmin)
  or coalesce($2 and pg_relation_size($1) = 0, false)`

// cameEmpty reports whether a new partition is sure to have no rows but those that the log has.
func (f *follower) cameEmpty(ctx context.Context, m member) (empty bool, err error) {
	err = f.conn.QueryRow(ctx, cameEmptyQuery, m.OID, m.HoldsRows).Scan(&empty)
	return empty, err
}
