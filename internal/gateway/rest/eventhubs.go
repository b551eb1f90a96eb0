package rest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/service/api"
)

const batchType = "application/vnd.microsoft.servicebus.json"

// normalizePath gives an Event Hubs path the spelling of the routes. Azure takes
// their fixed words in any case, "publisher" for "publishers", and a last slash.
func normalizePath(r *http.Request) *http.Request {
	if strings.Count(r.URL.Path, "/") == 2 && strings.HasSuffix(r.URL.Path, "/messages") {
		return r
	}
	words := strings.Split(strings.TrimSuffix(r.URL.EscapedPath(), "/"), "/")
	if len(words) < 3 {
		return r
	}
	for i := 2; i < len(words); i += 2 {
		words[i] = strings.ToLower(words[i])
		if words[i] == "publisher" {
			words[i] = "publishers"
		}
	}
	request, address := *r, *r.URL
	address.RawPath = strings.Join(words, "/")
	address.Path, _ = url.PathUnescape(address.RawPath) // it was escaped just now
	request.URL = &address
	return &request
}

// sendMessages takes one event, or a batch, as Event Hubs does.
func sendMessages(c *call) (err error) {
	publisher, partition := c.PathValue("publisher"), int64(api.AnyPartition)
	if own := c.grant.Publisher(); own != "" && publisher == "" {
		return api.Errorf(api.Forbidden, "the token is for one publisher: send to /%s/publishers/%s/messages",
			c.PathValue("topic"), own)
	}
	if text := c.PathValue("partition"); text != "" {
		if partition, err = parseNumber("the partition", text, 0, math.MaxInt32); err != nil {
			return err
		}
	}
	if err := c.asPublisher(publisher); err != nil {
		return err
	}
	body, err := c.body()
	if err != nil {
		return err
	}
	var events []event.Event
	if strings.HasPrefix(strings.ToLower(c.Header.Get("Content-Type")), batchType) {
		events, err = parseBatch(withoutByteOrderMark(body))
	} else {
		events, err = parseMessage(c.Header, body)
	}
	if err != nil {
		return err
	}
	for i := range events {
		events[i].Partition = int32(partition)
	}
	if _, err := c.store(events, true); err != nil {
		return err
	}
	c.status = http.StatusCreated
	c.setWriteDeadline(time.Now().Add(writeTimeout))
	c.w.WriteHeader(c.status)
	return nil
}

func parseMessage(header http.Header, body []byte) ([]event.Event, error) {
	e := event.Event{Body: body}
	for name, values := range header {
		if !isProperty(name) {
			continue
		}
		for _, text := range values {
			value := []byte(text)
			if strings.HasPrefix(text, `"`) { // as Azure's clients send text
				if quoted, err := event.Parse(value); err == nil {
					value = quoted.Bytes()
				}
			}
			e.Headers = append(e.Headers, event.Header{Name: name, Value: value})
		}
	}
	// A retry must give the same event, whatever the order of the map.
	slices.SortStableFunc(e.Headers, func(a, b event.Header) int { return strings.Compare(a.Name, b.Name) })
	if text := header.Get("Brokerproperties"); text != "" {
		properties, err := event.Parse([]byte(text))
		if err == nil {
			err = addProperties(&e, properties, true)
		}
		if err != nil {
			return nil, api.Errorf(api.Invalid,
				`the header BrokerProperties must be JSON like {"PartitionKey":"k"}: %v`, err)
		}
	}
	return []event.Event{e}, nil
}

// isProperty reports whether a header, in canonical form, is the sender's own:
// not one of HTTP, a proxy or a client library, and above all not a secret.
func isProperty(name string) bool {
	family, _, _ := strings.Cut(name, "-")
	switch family {
	case "Accept", "Authorization", "Brokerproperties", "Cache", "Connection", "Content", "Cookie",
		"Date", "Dnt", "Expect", "Forwarded", "Host", "Http2", "If", "Origin", "Pragma",
		"Proxy", "Referer", "Sec", "Te", "Trailer", "Transfer", "Upgrade", "Via":
		return false
	case "X":
		return !strings.HasPrefix(name, "X-Forwarded-") && !strings.HasPrefix(name, "X-Ms-") && name != "X-Real-Ip"
	}
	return name != "User-Agent" && name != "Keep-Alive" && name != api.IdempotencyHeader
}

// addProperties makes each a header, but for the broker's PartitionKey.
func addProperties(e *event.Event, properties event.Value, ofBroker bool) error {
	if properties.Kind() != event.KindObject && !properties.IsNil() {
		return errors.New("properties must be an object")
	}
	for name, value := range properties.Members() {
		if ofBroker && strings.EqualFold(name, "PartitionKey") {
			e.Key = value.Bytes()
		} else {
			e.Headers = append(e.Headers, event.Header{Name: name, Value: value.Bytes()})
		}
	}
	return nil
}

func parseBatch(body []byte) (events []event.Event, err error) {
	batch, err := event.Parse(body)
	if err != nil {
		return nil, api.Errorf(api.Invalid, "the batch is not JSON: %v", err)
	}
	for message := range batch.Elements() {
		if len(events) == api.MaxPublishEvents {
			return nil, errTooManyEvents()
		}
		e, err := parseBatched(message)
		if err != nil {
			return nil, api.Errorf(api.Invalid, "message %d of the batch: %v", len(events)+1, err)
		}
		events = append(events, e)
	}
	if len(events) == 0 {
		return nil, api.Errorf(api.Invalid, `a batch is an array of at least one message, as in [{"Body":"text"}]`)
	}
	return events, nil
}

func parseBatched(message event.Value) (e event.Event, err error) {
	var body event.Value
	var encoded bool
	for name, value := range message.Members() {
		switch strings.ToLower(name) {
		case "body":
			body = value
		case "isbodybase64":
			encoded = value.Kind() == event.KindBool && value.Bool()
		case "userproperties":
			err = addProperties(&e, value, false)
		case "brokerproperties":
			err = addProperties(&e, value, true)
		default:
			err = errors.New("a message has only Body, IsBodyBase64, UserProperties and BrokerProperties")
		}
		if err != nil {
			return e, fmt.Errorf("%.40q: %w", name, err)
		}
	}
	switch {
	case body.IsNil():
		return e, errors.New(`it has no "Body"`)
	case encoded:
		e.Body, err = base64.StdEncoding.AppendDecode(nil, body.Bytes())
	case body.Kind() == event.KindString:
		e.Body = body.Bytes()
	default:
		e.Body = body.AppendJSON(nil)
	}
	return e, err
}
