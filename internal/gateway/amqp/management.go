package amqp

import (
	"strconv"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/amqp/codec"
	"github.com/weir/weir/internal/gateway/amqp/frame"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
)

// What a READ may ask about.
const (
	typeHub       = "com.microsoft:eventhub"
	typePartition = "com.microsoft:partition"
)

// describe answers a READ, given its application properties.
func (c *client) describe(request codec.Value) (codec.Value, error) {
	at := parseAddress(request.Get("name").Text()) // a publisher's has its path
	if len(at) == 0 {
		return nil, frame.Errorf(argumentError, `a READ needs the property "name", with a topic`)
	}
	grant, err := c.grantToDescribe(append(at, nodeManagement), request.Get("security_token").Text())
	if err != nil {
		return nil, err
	}
	n := c.namespace(grant)
	topic, err := n.topic(at[0])
	if err != nil {
		return nil, err
	}
	switch kind := request.Get("type").Text(); kind {
	case typeHub:
		return n.describeHub(topic)
	case typePartition:
		return n.describePartition(topic, request.Get("partition").Text())
	default:
		return nil, frame.Errorf(argumentError, "a READ is of the type %s or %s, and not %.40q",
			typeHub, typePartition, kind)
	}
}

// grantToDescribe gives the grant of the request's own token, or else one of the connection's.
func (c *client) grantToDescribe(at address, token string) (*access.Grant, error) {
	if token == "" {
		return c.findGrant(at, func(g *access.Grant) (*access.Grant, error) { return g, mayDescribe(g, at) })
	}
	grant, err := c.admit(access.Credentials{Token: token})
	if err != nil {
		return nil, err
	}
	c.conn.Trust()
	return grant, mayDescribe(grant, at)
}

func (n Namespace) describeHub(t log.Topic) (codec.Value, error) {
	created, err := n.Log.Created(t.Name)
	ids := make([]string, t.Partitions)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	return describeAs(typeHub, t, func(w *codec.Writer) {
		w.String("created_at")
		writeTime(w, created)
		w.String("partition_count")
		w.Signed(codec.Int, int64(t.Partitions))
		w.String("partition_ids")
		w.Texts(codec.String, ids...)
		w.String("georeplication_factor")
		w.Signed(codec.Int, 1)
	}), err
}

func (n Namespace) describePartition(t log.Topic, id string) (codec.Value, error) {
	number, err := parsePartition(t, id)
	if err != nil {
		return nil, err
	}
	span, err := n.Log.Span(t.Name, number)
	return describeAs(typePartition, t, func(w *codec.Writer) {
		w.String("partition")
		w.String(id)
		w.String("begin_sequence_number")
		w.Signed(codec.Long, min(span.First, span.Last)) // as in Azure, -1 before the first event
		writeLast(w, w.String, span)
		w.String("is_partition_empty")
		w.Bool(span.Last < span.First)
	}), err
}

func describeAs(kind string, t log.Topic, pairs func(*codec.Writer)) codec.Value {
	return codec.Encode(func(w *codec.Writer) {
		w.Map(func() {
			w.String("name")
			w.String(t.Name)
			w.String("type")
			w.String(kind)
			pairs(w)
		})
	})
}

// writeLast adds a partition's last event to a map, whose keys are strings in a reply and symbols in annotations.
func writeLast(w *codec.Writer, key func(string), span hub.Span) {
	key("last_enqueued_sequence_number")
	w.Signed(codec.Long, span.Last)
	key("last_enqueued_offset")
	writeOffset(w, span.Last)
	key("last_enqueued_time_utc")
	writeTime(w, span.Arrived)
}

func writeTime(w *codec.Writer, t event.Time) { w.Signed(codec.Timestamp, log.Millis(t)) }

func writeOffset(w *codec.Writer, offset int64) {
	var digits [20]byte
	w.Text(codec.String, strconv.AppendInt(digits[:0], offset, 10))
}

// mayDescribe asks for any right, since senders need a topic's partitions as readers do.
func mayDescribe(g *access.Grant, at address) error {
	if g.Allow(access.Send, at...) == nil {
		return nil
	}
	return g.Allow(access.Listen, at...)
}
