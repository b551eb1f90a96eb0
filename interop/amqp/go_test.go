package amqp

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/coder/websocket"

	"github.com/weir/weir/interop/internal/harness"
)

func noRetries() azeventhubs.RetryOptions { return azeventhubs.RetryOptions{MaxRetries: -1} }

// golang does in this process what the programs in testdata do.
func golang(t *testing.T, certificate string) sdk {
	text, err := os.ReadFile(certificate)
	harness.Must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	return func(o order) func() answer {
		answered := make(chan answer, 1)
		go func() {
			ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
			defer cancel()
			a, err := o.carryOut(ctx, &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"})
			if err != nil {
				a.Error = err.Error()
			}
			answered <- a
		}()
		return func() answer { return <-answered }
	}
}

func (o order) carryOut(ctx context.Context, secure *tls.Config) (answer, error) {
	options := azeventhubs.ConsumerClientOptions{RetryOptions: noRetries()}
	if o.WebSocket {
		options.NewWebSocketConn = func(dialing context.Context, _ azeventhubs.WebSocketConnParams) (net.Conn, error) {
			conn, _, err := websocket.Dial(dialing, "wss://"+o.Endpoint+"/$servicebus/websocket", &websocket.DialOptions{ //nolint:bodyclose // Dial closes it
				Subprotocols: []string{"amqp"}, HTTPClient: &http.Client{Transport: &http.Transport{TLSClientConfig: secure}},
			})
			if err != nil {
				return nil, err
			}
			return websocket.NetConn(ctx, conn, websocket.MessageBinary), nil
		}
	} else if o.Endpoint != "" {
		options.TLSConfig = secure
	}
	if o.Do == "receive" {
		consumer, err := azeventhubs.NewConsumerClientFromConnectionString(o.Connection, o.Hub, o.Group, &options)
		if err != nil {
			return answer{}, err
		}
		defer consumer.Close(ctx)
		return o.receive(ctx, consumer)
	}
	producer, err := azeventhubs.NewProducerClientFromConnectionString(o.Connection, o.Hub, &azeventhubs.ProducerClientOptions{
		RetryOptions: noRetries(), TLSConfig: options.TLSConfig, NewWebSocketConn: options.NewWebSocketConn,
	})
	if err != nil {
		return answer{}, err
	}
	defer producer.Close(ctx)
	if o.Do == "send" {
		return answer{}, o.send(ctx, producer)
	}
	topic, err := producer.GetEventHubProperties(ctx, nil)
	if err != nil {
		return answer{}, err
	}
	p, err := producer.GetPartitionProperties(ctx, o.Partition, nil)
	return answer{Partitions: topic.PartitionIDs, First: p.BeginningSequenceNumber, Last: p.LastEnqueuedSequenceNumber, Empty: p.IsEmpty}, err
}

func optional[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}

func (o order) send(ctx context.Context, producer *azeventhubs.ProducerClient) error {
	batch, err := producer.NewEventDataBatch(ctx, &azeventhubs.EventDataBatchOptions{PartitionID: optional(o.Partition), PartitionKey: optional(o.Key)})
	if err != nil {
		return err
	}
	for _, body := range o.Bodies {
		err = errors.Join(err, batch.AddEventData(&azeventhubs.EventData{
			Body: []byte(body), ContentType: new("text/plain"), Properties: map[string]any{"count": int64(-70000), "ok": true, "ratio": 1.5, "text": "héj"},
		}, nil))
	}
	return cmp.Or(err, producer.SendEventDataBatch(ctx, batch, nil))
}

func (o order) receive(ctx context.Context, consumer *azeventhubs.ConsumerClient) (a answer, err error) {
	start := map[string]azeventhubs.StartPosition{
		"earliest": {Earliest: new(true)}, "latest": {Latest: new(true)}, "sequence": {SequenceNumber: &o.At},
		"offset": {Offset: new(strconv.FormatInt(o.At, 10))}, "time": {EnqueuedTime: new(time.UnixMilli(o.At))},
	}[o.From]
	start.Inclusive = o.Inclusive
	partition, err := consumer.NewPartitionClient(o.Partition, &azeventhubs.PartitionClientOptions{StartPosition: start, OwnerLevel: optional(o.Level)})
	if err != nil {
		return a, err
	}
	defer partition.Close(ctx)
	events, err := partition.ReceiveEvents(ctx, o.Count, nil)
	for _, e := range events {
		a.Events = append(a.Events, received{
			Body: string(e.Body), Key: *cmp.Or(e.PartitionKey, new("")), Properties: show(e.Properties), ContentType: *cmp.Or(e.ContentType, new("")),
			Sequence: e.SequenceNumber, Offset: e.Offset, Time: e.EnqueuedTime.UnixMilli(),
		})
	}
	if err != nil {
		return a, err
	}
	// This SDK has no way to be told with the events.
	p, err := consumer.GetPartitionProperties(ctx, o.Partition, nil)
	a.Last = p.LastEnqueuedSequenceNumber
	return a, err
}

func show(properties map[string]any) string {
	names := strings.NewReplacer("int64", "integer", "int32", "integer", "float64", "float", "bool", "boolean")
	var shown []string
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		shown = append(shown, fmt.Sprintf("%s=%s:%v", name, names.Replace(fmt.Sprintf("%T", properties[name])), properties[name]))
	}
	return strings.Join(shown, " ")
}
