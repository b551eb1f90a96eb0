package operators

import (
	"bytes"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

// tableBuilder is what Weir's own flow.Builder knows of a looked-up topic.
type tableBuilder interface {
	// TableKey gives the topic's key with the layout for it, or nil.
	TableKey(topic string) (flow.Expr, *event.Layout)
	// WatchKeys gives a function that warns when the two sides' keys are of kinds that cannot match.
	WatchKeys(key flow.Formula) func(side int, key event.Value)
}

// tableKeys decides under which key a lookup files each event of its table.
//
// That is the key which the topic's own "key" gives, whatever key a publisher has put on the
// event, as any client of Kafka may. A deletion has no body, and only the publisher's key. So
// where the two differ, filed remembers which went with which.
type tableKeys struct {
	expr  flow.Expr // nil if the topic has no "key"
	row   *event.Row
	watch func(side int, key event.Value)
	filed flow.Table // by the publisher's key
}

// of gives the key for a row of the table, or nil if it has none.
func (k *tableKeys) of(row *event.Row) []byte {
	var key event.Value
	if k.expr != nil && !row.KeysAsWritten {
		k.row.Load(row.Event)
		key, _ = k.expr.Eval(k.row) // as when it was published, a key that cannot be read is none
	}
	if key.IsNil() && row.Key != nil {
		key = event.String(string(row.Key))
	}
	k.watch(theirSide, key)
	return lookupKey(key, row)
}

// note remembers that row is filed under key.
func (k *tableKeys) note(row *event.Row, key []byte) {
	switch {
	case row.Key == nil:
	case !bytes.Equal(row.Key, key):
		cell, _ := k.filed.Edit(row.Key)
		*cell.(*filedKey) = bytes.Clone(key)
	case k.filed.Get(row.Key) != nil:
		k.filed.Delete(row.Key)
	}
}

// deletedBy gives the key of the row that an event with no body deletes, and forgets it.
func (k *tableKeys) deletedBy(row *event.Row) []byte {
	filed, ok := k.filed.Get(row.Key).(*filedKey)
	if !ok {
		return lookupKey(event.String(string(row.Key)), row)
	}
	key := *filed
	k.filed.Delete(row.Key)
	return key
}

func lookupKey(key event.Value, row *event.Row) []byte {
	if row.KeysAsWritten {
		return key.Bytes()
	}
	return key.InUTC().Bytes()
}

type filedKey []byte

func (k *filedKey) AppendBinary(b []byte) ([]byte, error) { return append(b, *k...), nil }

func (k *filedKey) UnmarshalBinary(b []byte) error {
	*k = b
	return nil
}
