package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
)

const (
	formatCloudEvents = "cloudevents"
	idempotencyKey    = "Idempotency-Key"
)

// payload is the content of a request.
type payload struct {
	id, contentType string
	body            []byte
}

// message is one event, as it would be posted alone.
type message struct {
	payload payload
	event   *event.Event
	settled bool
	failure error // nil if it was settled by being delivered
}

type cloudEvent struct {
	Version     string          `json:"specversion"`
	ID          string          `json:"id"`
	Source      string          `json:"source"`
	Type        string          `json:"type"`
	Time        string          `json:"time"`
	Key         string          `json:"partitionkey,omitempty"`
	ContentType string          `json:"datacontenttype,omitempty"`
	Data        json.RawMessage `json:"data,omitempty"`
	Bytes       []byte          `json:"data_base64,omitempty"`
}

// newMessage gives one that has failed already, for an event that cannot be posted.
func (w *writer) newMessage(e *event.Event) message {
	content, err := w.wrap(e)
	return message{payload: content, event: e, settled: err != nil, failure: err}
}

func (w *writer) wrap(e *event.Event) (p payload, err error) {
	p = payload{fmt.Sprintf("%s-%d-%d", w.identity.ID, e.Partition, e.Offset), "application/json", e.Body}
	_, notJSON := event.Parse(e.Body)
	isJSON := notJSON == nil
	if !isJSON {
		p.contentType = "application/octet-stream"
	}
	if w.sink.settings.Format != formatCloudEvents {
		if !isJSON && w.sink.settings.Batch > 0 {
			return p, errors.New("it is not JSON, and so cannot stand in a batch")
		}
		return p, nil
	}
	wrapped := cloudEvent{
		Version: "1.0", ID: p.id, Source: "/" + w.identity.Namespace + "/" + w.identity.Topic,
		Type: cmp.Or(w.sink.settings.Type, w.identity.Topic), Time: e.Time.String(),
		Key: string(e.Key), ContentType: p.contentType,
	}
	if isJSON {
		wrapped.Data = e.Body
	} else {
		wrapped.Bytes = e.Body
	}
	p.contentType = "application/cloudevents+json"
	p.body, err = json.Append(nil, wrapped, 0)
	return p, err
}

func (w *writer) payloadOf(messages []*message) payload {
	if w.sink.settings.Batch == 0 {
		return messages[0].payload
	}
	p, ids := payload{contentType: "application/json"}, sha256.New()
	if w.sink.settings.Format == formatCloudEvents {
		p.contentType = "application/cloudevents-batch+json"
	}
	separator := byte('[')
	for _, m := range messages {
		fmt.Fprintln(ids, m.payload.id)
		p.body = append(append(p.body, separator), m.payload.body...)
		separator = ','
	}
	p.id = fmt.Sprintf("%x", ids.Sum(nil)[:16])
	p.body = append(p.body, ']')
	return p
}

// request holds nothing of an event but in its body.
func (w *writer) request(ctx context.Context, p payload) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.sink.address.String(), bytes.NewReader(p.body))
	if err != nil {
		return nil, err
	}
	h := w.sink.headers.Clone()
	request.Header, request.Host = h, cmp.Or(h.Get("Host"), request.Host)
	h.Set("Content-Type", cmp.Or(h.Get("Content-Type"), p.contentType))
	h.Set("User-Agent", cmp.Or(h.Get("User-Agent"), "weir"))
	h.Set(idempotencyKey, p.id)
	if len(w.sink.key) > 0 {
		now, mac := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, w.sink.key)
		fmt.Fprintf(mac, "%s.%s.%s", p.id, now, p.body)
		h.Set("Webhook-Id", p.id)
		h.Set("Webhook-Timestamp", now)
		h.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	return request, nil
}
