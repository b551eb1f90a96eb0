package torture

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kgo"
)

// client is one writer, reader or worker. It makes visits, each on connections
// of its own, and ends one after some rounds or at an error.
type client struct {
	*run
	name   string
	random *rand.Rand
	ctx    context.Context // ends a call that is under way
	leave  context.Context // ends the visits between two rounds
	http   *http.Client
	made   int // events so far
}

func (c *client) keepVisiting(visit func(*client) error) {
	for c.leave.Err() == nil {
		err := visit(c)
		c.http.CloseIdleConnections()
		if refused, ok := errors.AsType[*refusal](err); ok && !refused.isPassing() {
			c.t.Errorf("%s: %v", c.name, err)
			return
		}
		if err != nil && c.ctx.Err() == nil {
			c.noteError(c.name, err)
			c.pause(20 * time.Millisecond)
		}
	}
}

// rounds is the loop of a visit.
func (c *client) rounds(round func() error) error {
	for left := 1 + c.random.IntN(200); left > 0 && c.leave.Err() == nil; left-- {
		if err := round(); err != nil {
			return err
		}
		for end := time.Now().Add(upTo(c.random, 150*time.Millisecond)); time.Now().Before(end) && !c.rush.Load(); {
			time.Sleep(10 * time.Millisecond)
		}
	}
	return nil
}

func (c *client) pause(atMost time.Duration) { time.Sleep(upTo(c.random, atMost)) }

func (c *client) oneIn(n int) bool { return c.random.IntN(n) == 0 }

func upTo(random *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(most)))
}

// refusal is an answer over HTTP that tells of no success.
type refusal struct {
	request string
	status  int
	body    []byte
}

func (r *refusal) Error() string { return fmt.Sprintf("%s: %d %s", r.request, r.status, r.body) }

// isPassing holds for what a restart explains.
func (r *refusal) isPassing() bool {
	return r.status == http.StatusServiceUnavailable || bytes.Contains(r.body, []byte(`"code":"fenced"`))
}

func (c *client) send(method, path string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(c.ctx, method, "http://"+httpDoor+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if request.Host = "127.0.0.1"; header != nil {
		request.Header = header
	}
	response, err := c.http.Do(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	return nil, &refusal{method + " " + path, response.StatusCode, text}
}

func (c *client) fetch(method, path string, header http.Header, body []byte) ([]byte, error) {
	response, err := c.send(method, path, header, body)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// call uses the API with JSON both ways. Either may be nil.
func (c *client) call(method, path string, question, answer any) error {
	var body []byte
	if question != nil {
		body = encode(question)
	}
	text, err := c.fetch(method, "/api/v1"+path, http.Header{"Content-Type": {"application/json"}}, body)
	if err != nil || answer == nil {
		return err
	}
	return json.Unmarshal(text, answer)
}

// read gives the events of a topic that the query asks for.
func (c *client) read(topic, query string) (events []record, err error) {
	text, err := c.fetch(http.MethodGet, "/api/v1/topics/"+topic+"/events?notices=false&"+query, nil, nil)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(text) {
		e, err := parseRecord(line)
		if err != nil {
			return nil, err
		}
		events = append(events, e)
	}
	return events, nil
}

func (c *client) kafkaOptions(more ...kgo.Opt) []kgo.Opt {
	return append(more, kgo.SeedBrokers(kafkaDoor), kgo.Dialer(c.hub.dial), kgo.WithContext(c.ctx), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))
}

func (c *client) overKafka(visit func(*kgo.Client) error, options ...kgo.Opt) error {
	kafka, err := kgo.NewClient(c.kafkaOptions(options...)...)
	if err != nil {
		return err
	}
	defer kafka.CloseAllowingRebalance()
	return visit(kafka)
}

// asProducer first gets an id, which fences the last holder of a transactional one.
func (c *client) asProducer(visit func(*kgo.Client) error, options ...kgo.Opt) error {
	return c.overKafka(func(kafka *kgo.Client) error {
		if _, _, err := kafka.ProducerID(c.ctx); err != nil {
			return err
		}
		return visit(kafka)
	}, options...)
}

func (c *client) overAMQP(visit func(*amqp.Session) error) error {
	socket, err := c.hub.dial(c.ctx, "tcp", amqpDoor)
	if err != nil {
		return err
	}
	defer socket.Close()
	connection, err := amqp.NewConn(c.ctx, socket, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	if err != nil {
		return err
	}
	defer connection.Close()
	session, err := connection.NewSession(c.ctx, nil)
	if err != nil {
		return err
	}
	return visit(session)
}

func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
