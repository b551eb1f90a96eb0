package rabbitmq

import (
	"fmt"
	"math"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weir/weir/internal/clients/message/messagetest"
)

func TestHeadersOfEveryTypeBecomeText(t *testing.T) {
	e := eventOf(&amqp.Delivery{Timestamp: time.Unix(1<<40, 0), Headers: amqp.Table{
		"a": []byte{0xff}, "b": true, "c": amqp.Table{"n": []any{int32(1), nil}}, "d": time.Unix(60, 0), "e": math.NaN(), "weir-key": "k",
	}})
	messagetest.Same(t, "headers", fmt.Sprintf("%s", e.Headers), "[{a \xff} {b true} {c {\"n\":[1,null]}} {d 1970-01-01T00:01:00Z} {e NaN}]")
	messagetest.Same(t, "key", string(e.Key), "k")
	messagetest.Same(t, "has a time, though it is out of range", e.HasTime, false)
}
