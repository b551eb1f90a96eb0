package amqp

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/gateway/amqp/codec"
	"github.com/weir/weir/internal/gateway/amqp/frame"
	"github.com/weir/weir/internal/hub"
)

// parseStart reads a source's filters. With none, reading starts at the oldest event.
func parseStart(filters codec.Value) (start hub.Start, err error) {
	selectors := 0
	for _, filter := range filters.Pairs() {
		selectors++
		if selectors > 1 {
			return start, frame.Errorf(argumentError, "a reader has one filter, which gives its start")
		}
		_, selector := filter.Described()
		start, err = parseSelector(selector.Text())
	}
	return start, err
}

// parseSelector reads the likes of: amqp.annotation.x-opt-offset >= '15'.
func parseSelector(text string) (hub.Start, error) {
	field, value, _ := strings.Cut(text, ">")
	value, inclusive := strings.CutPrefix(value, "=")
	field, value = strings.TrimPrefix(strings.TrimSpace(field), "amqp.annotation."), strings.Trim(value, " '")
	n, err := strconv.ParseInt(value, 10, 64)
	if !inclusive && n < math.MaxInt64 {
		n++
	}
	isPlace := field == annotationOffset || field == annotationSequence
	switch {
	case isPlace && value == "@latest":
		return hub.Latest(), nil
	case err != nil:
	case isPlace && n <= 0:
		return hub.Start{}, nil
	case isPlace:
		return hub.AtOffset(n), nil
	case field == annotationTime:
		const milli = int64(time.Millisecond)
		return hub.AtTime(event.Time(min(max(n, 0), math.MaxInt64/milli) * milli)), nil
	}
	return hub.Start{}, frame.Errorf(argumentError,
		"the filter %.100q is not like \"amqp.annotation.%s > '15'\", with that field, %s or %s",
		text, annotationSequence, annotationOffset, annotationTime)
}
