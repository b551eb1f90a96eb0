package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/clients/pgclient"
)

// errBlocksUpdates ends the message about a table that must not be in a publication.
var errBlocksUpdates = errors.New("the server would refuse its updates and deletes if it were published")

// The values of pg_class.relreplident that matter here.
const identityNothing, identityFull = "n", "f"

// firstToCheckGenerated is the version from which a replica identity may not hold an unpublished generated column.
const firstToCheckGenerated = 18

// member is the table, or one of its partitions at any depth. The server logs
// and checks each change by the identity of the member that holds the row.
type member struct {
	OID       uint32
	Name      string
	HoldsRows bool // it is not partitioned
	Logged    bool
	Identity  string
	Key       []string // the columns of the identity's index, or else of the primary key
	Storage   uint32   // its file, which a TRUNCATE or a rewrite replaces
	Link      uint32   // the transaction that made it a partition
	Altered   int32    // a hash that changes with any ALTER of a column of the table
}

// Unlike pg_partition_tree, this locks no table.
const memberQuery = `
with recursive tree (oid, link) as (
  select $1::oid, '0'::xid
  union all
  select c.oid, i.xmin from tree join pg_inherits i on i.inhparent = tree.oid
  join pg_class c on c.oid = i.inhrelid and c.relispartition)
select c.oid, c.oid::regclass::text, c.relkind <> 'p', c.relpersistence = 'p' and c.relkind <> 'f', c.relreplident::text,
  array(select a.attname::text
    from pg_index i, unnest(i.indkey[:i.indnkeyatts - 1]) with ordinality k (attnum, place), pg_attribute a
    where i.indrelid = c.oid and i.indimmediate and a.attrelid = c.oid and a.attnum = k.attnum
      and case c.relreplident when 'i' then i.indisreplident else i.indisprimary end
    order by k.place),
  c.relfilenode, tree.link,
  (select hashtext(coalesce(string_agg(xmin::text, ' ' order by attnum), ''))
    from pg_attribute where attrelid = $1 and attnum > 0)
from tree join pg_class c using (oid) order by c.oid <> $1, c.oid`

// members gives the table first.
func (f *follower) members(ctx context.Context) ([]member, error) {
	rows, _ := f.conn.Query(ctx, memberQuery, f.table.OID)
	members, err := pgx.CollectRows(rows, pgx.RowToStructByPos[member])
	if err == nil && len(members) == 0 {
		err = fmt.Errorf("%s was dropped", f.table)
	}
	return members, err
}

// replicaKey names the columns by which the log tells which row was changed.
func (f *follower) replicaKey(members []member) ([]string, error) {
	for _, m := range members {
		if !m.HoldsRows {
			continue
		}
		if err := f.checkPublishable(m); err != nil {
			return nil, err
		}
	}
	key := members[0].Key
	if len(key) == 0 || slices.ContainsFunc(key, f.table.IsGenerated) {
		return nil, fmt.Errorf("%s %s", f.table, needsKey)
	}
	for _, m := range members[1:] {
		if m.HoldsRows && m.Identity != identityFull && !holdsAll(m.Key, key) {
			return nil, fmt.Errorf("the partition %s identifies its rows by %q, and %s by %q: "+
				"give the partition the same REPLICA IDENTITY, or FULL", m.Name, m.Key, f.table, key)
		}
	}
	return key, nil
}

const needsKey = "needs a primary key that is neither deferrable nor generated, " +
	"or REPLICA IDENTITY USING INDEX, which partitions do not inherit"

func (f *follower) checkPublishable(m member) error {
	checksGenerated := f.version >= firstToCheckGenerated && f.settings.Publication == "" // another's may publish them
	hasGenerated := slices.ContainsFunc(f.table.Columns, func(each pgclient.Column) bool { return each.Generated })
	var fault string
	switch full := m.Identity == identityFull; {
	case !m.Logged:
		return fmt.Errorf("%s is unlogged or foreign, so the server's log does not have its changes", m.Name)
	case m.Identity == identityNothing:
		fault = "has REPLICA IDENTITY NOTHING: set it to DEFAULT"
	case full && checksGenerated && hasGenerated:
		fault = "has a generated column and REPLICA IDENTITY FULL: set it to DEFAULT"
	case full:
		return nil
	case len(m.Key) == 0, checksGenerated && slices.ContainsFunc(m.Key, f.table.IsGenerated):
		fault = needsKey
	default:
		return nil
	}
	return fmt.Errorf("%s %s; %w", m.Name, fault, errBlocksUpdates)
}

func holdsAll(names, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(names, name) })
}
