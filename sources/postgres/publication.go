package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/clients/pgclient"
)

const duplicateObject, undefinedObject = "42710", "42704"

func (f *follower) publication() string { return cmp.Or(f.settings.Publication, f.cursor.Slot) }

// publish makes Weir's own publication, unless the settings name another.
func (f *follower) publish(ctx context.Context) error {
	if f.settings.Publication != "" {
		return nil
	}
	name, table := pgclient.Quote(f.cursor.Slot), f.table.Quoted()
	const create = "create publication %s for table only %s with (publish_via_partition_root)"
	_, err := f.conn.Exec(ctx, fmt.Sprintf(create, name, table))
	if pgclient.SQLState(err) == duplicateObject { // left from an earlier slot, perhaps with a table that was dropped since
		_, err = f.conn.Exec(ctx, fmt.Sprintf("alter publication %s add table only %s", name, table))
	}
	if err != nil && pgclient.SQLState(err) != duplicateObject {
		return fmt.Errorf(`making the publication %s: %w; the table's owner can make one for "publication" to name`,
			f.cursor.Slot, err)
	}
	return nil
}

// withdraw takes the table out of Weir's own publication, which would fail the application's updates until it is mended.
func (f *follower) withdraw(ctx context.Context) error {
	if f.settings.Publication != "" || f.table.OID != f.cursor.Table {
		return nil
	}
	if !f.cursor.Withdrawn {
		f.cursor.Withdrawn = true
		f.noteDrift(stale, "it was taken out of the publication, to let its updates through")
		if err := f.commitDurably(); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if _, err := f.conn.Exec(ctx, "rollback"); err != nil { // a snapshot may be open
		return err
	}
	_, err := f.conn.Exec(ctx, fmt.Sprintf("alter publication %s drop table only %s",
		pgclient.Quote(f.cursor.Slot), f.table.Quoted()))
	if err != nil && pgclient.SQLState(err) != undefinedObject {
		return fmt.Errorf("taking it out of the publication %s: %w", f.cursor.Slot, err)
	}
	return nil
}

// published is the part of the table that the publication holds. Servers before 15 have only whole tables.
type published struct {
	Columns []string `json:"attnames"`
	Filter  string   `json:"rowfilter"`

	truncates bool
	// stamp is made of the catalog's rows by which the table is published. It
	// changes if the table was ever left out, however briefly.
	stamp string
}

const publicationQuery = `
select to_jsonb(t), p.pubinsert and p.pubupdate and p.pubdelete, p.pubtruncate, concat_ws('/', p.oid, p.xmin,
  (select string_agg(oid::text, ',' order by oid) from pg_publication_rel
    where prpubid = p.oid and (prrelid = c.oid or prrelid in (select pg_partition_ancestors(c.oid)))),
  (select string_agg(concat(listed.objid, ':', placed.xmin), ',' order by listed.objid)
    from pg_depend listed, pg_depend placed
    where (listed.classid, listed.refclassid, listed.refobjid) = (to_regclass('pg_publication_namespace'), p.tableoid, p.oid)
      and (placed.classid, placed.objid, placed.refclassid) = (c.tableoid, c.oid, n.tableoid)))
from pg_class c join pg_namespace n on n.oid = c.relnamespace
join pg_publication_tables t on (t.schemaname, t.tablename) = (n.nspname, c.relname)
join pg_publication p using (pubname)
where pubname = $1 and c.oid = $2`

func (f *follower) readPublication(ctx context.Context) error {
	var whole bool
	p := &f.published
	*p = published{}
	err := f.conn.QueryRow(ctx, publicationQuery, f.publication(), f.table.OID).Scan(p, &whole, &p.truncates, &p.stamp)
	switch {
	case errors.Is(err, pgx.ErrNoRows) && f.table.Partitioned:
		return fmt.Errorf("no publication %s holds %s with publish_via_partition_root", f.publication(), f.table)
	case errors.Is(err, pgx.ErrNoRows):
		return fmt.Errorf("no publication %s holds %s", f.publication(), f.table)
	case err == nil && !whole:
		return fmt.Errorf("the publication %s must publish insert, update and delete", f.publication())
	}
	return err
}

// publishedColumns gives those that the log has, or only the key's among them.
func (f *follower) publishedColumns(all bool) []pgclient.Column {
	return slices.DeleteFunc(slices.Clone(f.table.Columns), func(each pgclient.Column) bool {
		unlisted := f.published.Columns != nil && !slices.Contains(f.published.Columns, each.Name)
		neverSent := each.Generated && f.version < firstToCheckGenerated
		unwanted := !all && !slices.Contains(f.cursor.Key, each.Name)
		return unlisted || neverSent || unwanted
	})
}
