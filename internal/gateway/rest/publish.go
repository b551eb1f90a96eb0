package rest

import (
	"bytes"
	"cmp"
	"math"
	"net/http"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/service/api"
)

// publish takes one body a line or, with ?meta, one record a line.
// The parameters key, partition and publisher apply to every event.
func publish(c *call) error {
	meta, metaErr := c.flag("meta", false)
	partition, partitionErr := c.number("partition", api.AnyPartition, 0, math.MaxInt32)
	publisherErr := c.asPublisher(cmp.Or(c.query.Get("publisher"), c.grant.Publisher()))
	if err := cmp.Or(metaErr, partitionErr, publisherErr); err != nil {
		return err
	}
	body, err := c.body()
	if err != nil {
		return err
	}
	events, err := parseLines(withoutByteOrderMark(body), meta)
	if err != nil {
		return err
	}
	key, hasKey := c.query["key"]
	for i := range events {
		if hasKey {
			events[i].Key = []byte(key[0])
		}
		if partition != api.AnyPartition {
			events[i].Partition = int32(partition)
		}
	}
	receipt, err := c.store(events, false)
	return c.reply(http.StatusCreated, receipt, err)
}

// asPublisher narrows the call's grant, unless name is empty.
func (c *call) asPublisher(name string) error {
	if name == "" {
		return nil
	}
	grant, err := c.grant.AsPublisher(c.PathValue("topic"), name)
	if err == nil {
		c.grant = grant
		c.watchPublisher(grant)
	}
	return err
}

// store is the one way by which this door publishes.
func (c *call) store(events []event.Event, together bool) (receipt api.Receipt, err error) {
	topic := c.PathValue("topic")
	options := api.PublishOptions{IdempotencyKey: c.Header.Get(api.IdempotencyHeader), Together: together}
	if publisher := c.grant.Publisher(); publisher != "" && options.IdempotencyKey != "" {
		// Each publisher has keys of its own. No header holds a line feed, so no other sender's key is the same.
		options.IdempotencyKey = publisher + "\n" + options.IdempotencyKey
	}
	err = c.grant.Publish(topic, events, func() (stored bool, err error) {
		receipt, err = c.namespace.PublishWith(c.Context(), topic, events, options)
		return !receipt.Duplicate, err
	})
	return receipt, err
}

func isJSON(text []byte) bool {
	_, err := event.Parse(text)
	return err == nil
}

func errTooManyEvents() error {
	return api.Errorf(api.TooLarge, "a request may hold at most %d events", api.MaxPublishEvents)
}

func parseLines(body []byte, meta bool) (events []event.Event, err error) {
	// One value that is spread over several lines is one event.
	if whole := bytes.TrimSpace(body); bytes.IndexByte(whole, '\n') >= 0 && isJSON(whole) {
		var compact bytes.Buffer
		_ = json.Compact(&compact, whole) // it is valid
		body = compact.Bytes()
	}
	if meta {
		events, err = parseRecords(body)
	} else {
		events, err = parseBodies(body)
	}
	if err != nil {
		return nil, err
	}
	if len(events) == 0 {
		return nil, api.Errorf(api.Invalid, "the request holds no events: send one a line")
	}
	return events, nil
}

func parseBodies(text []byte) (events []event.Event, err error) {
	for body := range api.Bodies(text) {
		if len(events) == api.MaxPublishEvents {
			return nil, errTooManyEvents()
		}
		events = append(events, event.Event{Partition: api.AnyPartition, Body: body})
	}
	return events, nil
}

func parseRecords(text []byte) (events []event.Event, err error) {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if len(events) == api.MaxPublishEvents {
			return nil, errTooManyEvents()
		}
		e, err := api.ParseRecord(bytes.TrimRight(line, "\r\n"))
		if err != nil {
			return nil, api.Errorf(api.Invalid, "line %d: %v", number, err)
		}
		events = append(events, e)
	}
	return events, nil
}
