package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/pgclient"
)

// drift is how the topic may differ from the table in ways that the log does not tell.
type drift int

const (
	inStep  drift = iota
	surplus       // it may have rows that the table has not
	stale         // it may also lack rows, or have other versions of them
)

// noteDrift notes that a comparison is due. If that will send rows, it replaces the rest of a snapshot.
func (f *follower) noteDrift(d drift, cause string) {
	if d <= f.cursor.Drift {
		return
	}
	f.feed.Logger().Info("the topic will be compared with "+f.table.String(), "cause", cause)
	f.cursor.Drift = d
	if d == stale {
		f.cursor.After = nil
	}
}

// reconcile reads the table at one instant, takes the log up to that instant,
// and sends what the topic then needs to be the same as the table.
func (f *follower) reconcile(ctx context.Context) error {
	began := event.TimeOf(time.Now())
	at, err := f.beginSnapshot(ctx)
	if err != nil {
		return err
	}
	seen, due := f.cursor.Layout.clone(), f.cursor.Drift
	rows := newComparison(f)
	defer rows.close()
	if err := rows.readTable(ctx, due == stale); err != nil {
		return fmt.Errorf("comparing %s with its topic: %w", f.table, err)
	}
	if _, err := f.conn.Exec(ctx, "commit"); err != nil { // which lets go of the table
		return err
	}
	if err := f.catchUp(ctx, at); err != nil {
		return err
	}
	if f.cursor.LSN < at { // the server cannot send that part of its log
		f.cursor.LSN, f.cursor.Taken = at, 0
	}
	if f.cursor.Drift > due {
		return nil // the log has shown that keys are not enough
	}
	if err := rows.sendDifference(ctx, began); err != nil {
		return err
	}
	f.cursor.Layout = seen
	f.cursor.Drift = inStep
	f.cursor.Copied = true
	return f.commit()
}

// comparison finds the difference between the table's rows and the topic's, by
// sorting both together. It stores nothing: the events that one has committed
// before a crash are in the topic, so the next finds just what is left to do.
type comparison struct {
	follower *follower
	sorted   sorter
}

// The first byte of an entry's value says what follows it.
const (
	tableKey    = 'k' // nothing
	tableRow    = 'r' // the row's nullsHeader, a newline and its body
	topicRow    = 'd' // the digest of those
	topicDelete = 'x' // nothing
)

func newComparison(c *follower) *comparison {
	return &comparison{follower: c, sorted: sorter{limit: sortBytes}}
}

func (c *comparison) close() { c.sorted.close() }

func rowValue(e *event.Event) []byte {
	nulls := pgclient.Header(e, pgclient.NullsHeader)
	value := append(make([]byte, 0, len(nulls)+len(e.Body)+2), tableRow)
	value = append(append(value, nulls...), '\n')
	return append(value, e.Body...)
}

func digest(row []byte) []byte {
	return binary.BigEndian.AppendUint64([]byte{topicRow}, xxhash.Sum64(row))
}

// readTable reads whole rows, or only their keys.
func (c *comparison) readTable(ctx context.Context, whole bool) error {
	shape, err := c.follower.newRelation(c.follower.publishedColumns(whole))
	if err != nil {
		return err
	}
	return c.follower.scan(ctx, c.follower.selectRows(shape), nil, func(cells [][]byte) error {
		if !whole {
			return c.sorted.add(shape.eventKey(c.follower.json, cells), []byte{tableKey})
		}
		e := c.follower.rowEvent(shape, pgclient.OpSnapshot, cells)
		return c.sorted.add(e.Key, rowValue(&e))
	})
}

func (c *comparison) readTopic(ctx context.Context) error {
	topic, can := c.follower.feed.(flow.Recaller)
	if !can {
		return fmt.Errorf("rows of %s are gone, and the topic cannot be read to say which", c.follower.table)
	}
	if err := c.follower.commit(); err != nil {
		return err
	}
	unsure := false
	expired, err := topic.Recall(ctx, func(e event.Event) error {
		origin := pgclient.Header(&e, pgclient.SourceHeader)
		unsigned := origin == nil && pgclient.Header(&e, pgclient.OpHeader) != nil // as before there was a sourceHeader
		switch {
		case unsigned && topic.SharesTopic():
			unsure = true
			return nil
		case !unsigned && string(origin) != c.follower.cursor.Origin:
			return nil
		case len(e.Body) == 0:
			return c.sorted.add(e.Key, []byte{topicDelete})
		}
		return c.sorted.add(e.Key, digest(rowValue(&e)))
	})
	place := fmt.Sprintf("the deletes of some rows of %s, if they are gone", c.follower.table)
	if expired {
		c.follower.feed.Skip(place, errors.New("the topic's retention has removed events, and with them their keys"))
	}
	if unsure {
		c.follower.feed.Skip(place, fmt.Errorf("several sources write to the topic, and old events have no header %s",
			pgclient.SourceHeader))
	}
	return err
}

// sendDifference sends the difference. Deletes go first, since a row's former key
// may mean the same to a sink as its new one.
func (c *comparison) sendDifference(ctx context.Context, at event.Time) error {
	if err := c.readTopic(ctx); err != nil {
		return err
	}
	headers := c.follower.headers()
	send := func(e event.Event) error {
		if err := c.follower.add(e, at); err != nil || c.follower.queued < commitBytes {
			return err
		}
		return c.follower.commit()
	}
	err := c.eachKey(ctx, func(key, inTable, inTopic []byte) error {
		if inTable != nil || inTopic == nil {
			return nil
		}
		return send(event.Event{Key: key, Headers: headers[pgclient.OpDelete]})
	})
	if err != nil {
		return err
	}
	return c.eachKey(ctx, func(key, inTable, inTopic []byte) error {
		if inTable == nil || inTable[0] != tableRow || bytes.Equal(digest(inTable), inTopic) {
			return nil
		}
		nulls, body, _ := bytes.Cut(inTable[1:], []byte("\n"))
		return send(event.Event{Key: key, Body: body, Headers: withNulls(headers[pgclient.OpSnapshot], nulls)})
	})
}

// eachKey gives the values of the row that the table has for a key, and of the one that the topic has, or nil for none.
func (c *comparison) eachKey(ctx context.Context, yield func(key, inTable, inTopic []byte) error) error {
	var key, inTable, inTopic []byte
	err := c.sorted.each(func(e entry) error {
		if !bytes.Equal(e.key, key) {
			if err := yield(key, inTable, inTopic); err != nil {
				return err
			}
			inTable, inTopic = nil, nil
		}
		key = e.key
		switch e.value[0] {
		case topicRow:
			inTopic = e.value
		case topicDelete:
			inTopic = nil
		default:
			inTable = e.value
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	return yield(key, inTable, inTopic)
}
