package rest

import (
	"bytes"
	"cmp"
	"net/http"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/admin"
)

// publish takes one body a line or, with ?meta, one record a line.
// The parameters key and partition apply to every event.
func publish(c call) error {
	meta, metaErr := c.flag("meta")
	partition, partitionErr := c.partition()
	body, bodyErr := c.body()
	if err := cmp.Or(metaErr, partitionErr, bodyErr); err != nil {
		return err
	}
	events, err := parseLines(body, meta)
	if err != nil {
		return err
	}
	key, hasKey := c.URL.Query()["key"]
	for i := range events {
		if hasKey {
			events[i].Key = []byte(key[0])
		}
		if partition != nil {
			events[i].Partition = *partition
		}
	}
	receipt, err := c.admin.Publish(c.Context(), c.PathValue("topic"), events)
	return c.reply(http.StatusCreated, receipt, err)
}

func parseLines(body []byte, meta bool) (events []event.Event, err error) {
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(body, []byte("\uFEFF"))) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if len(events) == admin.MaxPublishEvents {
			return nil, admin.Errorf(admin.TooLarge, "a request may hold at most %d events", admin.MaxPublishEvents)
		}
		e := event.Event{Partition: admin.AnyPartition, Body: bytes.TrimRight(line, "\r\n")}
		if meta {
			if e, err = admin.ParseRecord(e.Body); err != nil {
				return nil, admin.Errorf(admin.Invalid, "line %d: %v", number, err)
			}
		}
		events = append(events, e)
	}
	if len(events) == 0 {
		return nil, admin.Errorf(admin.Invalid, "the request holds no events: send one a line")
	}
	return events, nil
}
