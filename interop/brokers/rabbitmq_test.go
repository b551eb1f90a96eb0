package brokers

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weir/weir/interop/internal/harness"
)

type rabbit struct {
	address, url  string
	streamAddress string // of the stream protocol
	command       func() *exec.Cmd
	process       *harness.Process
}

func startRabbit(t *testing.T) *rabbit {
	lib := harness.Installed(t, "rabbitmq", "usr/lib")
	dir, port, nodePort, mapperPort := t.TempDir(), harness.FreePort(t), harness.FreePort(t), harness.FreePort(t)
	// A node that finds no port mapper starts one that outlives it.
	mapper := harness.Launch(t, exec.Command(lib+"/erlang/bin/epmd", "-address", "127.0.0.1", "-port", mapperPort))
	awaitPort(t, mapper, "127.0.0.1:"+mapperPort)
	r := &rabbit{address: "127.0.0.1:" + port, url: "amqp://weir:" + password + "@127.0.0.1:" + port}
	r.streamAddress = "127.0.0.1:" + harness.FreePort(t)
	r.command = func() *exec.Cmd {
		cmd := exec.Command(harness.InRepository(".ci/rabbitmq/server"), dir, port, nodePort, "default_user=weir", "default_pass="+password,
			"stream.listeners.tcp.1="+r.streamAddress)
		cmd.Env = append(cmd.Environ(), "ERL_EPMD_PORT="+mapperPort, "ERL_EPMD_ADDRESS=127.0.0.1", "PLUGINS=rabbitmq_stream")
		return cmd
	}
	r.start(t)
	return r
}

func (r *rabbit) start(t *testing.T) {
	r.process = harness.Launch(t, r.command())
	awaitPort(t, r.process, r.address)
	awaitPort(t, r.process, r.streamAddress)
}

func (r *rabbit) channel(t *testing.T) *amqp.Channel {
	connection, err := amqp.Dial(r.url)
	harness.Must(t, err)
	t.Cleanup(func() { connection.Close() })
	channel, err := connection.Channel()
	harness.Must(t, err)
	return channel
}

func (r *rabbit) declare(t *testing.T, queue string, arguments amqp.Table) {
	_, err := r.channel(t).QueueDeclare(queue, true, false, false, false, arguments)
	harness.Must(t, err)
}

func (r *rabbit) awaitConsumer(t *testing.T, queue string) {
	harness.Eventually(t, func() error {
		q, err := r.channel(t).QueueDeclarePassive(queue, true, false, false, false, nil)
		if err == nil && q.Consumers == 0 {
			err = fmt.Errorf("%s has no consumer", queue)
		}
		return err
	})
}

// publish waits until the server has confirmed each body.
func (r *rabbit) publish(t *testing.T, exchange, key string, bodies ...string) {
	channel := r.channel(t)
	harness.Must(t, channel.Confirm(false))
	for _, body := range bodies {
		confirmation, err := channel.PublishWithDeferredConfirm(exchange, key, false, false, amqp.Publishing{Body: []byte(body)})
		harness.Must(t, err)
		same(t, "confirmed", confirmation.Wait(), true)
	}
}

// take waits for a queue's next message.
func take(t *testing.T, channel *amqp.Channel, queue string) (d amqp.Delivery) {
	t.Helper()
	harness.Eventually(t, func() (err error) {
		var ok bool
		if d, ok, err = channel.Get(queue, true); err == nil && !ok {
			err = fmt.Errorf("%s is empty", queue)
		}
		return err
	})
	return d
}

func (r *rabbit) settings(more string) string {
	return fmt.Sprintf("rabbitmq: {url: '%s', %s}", r.url, more)
}

func TestRabbitMQ(t *testing.T) {
	r := startRabbit(t)
	t.Run("messages keep their parts both ways", func(t *testing.T) { rabbitMessages(t, r) })
	t.Run("a full queue holds the sink back and gets nothing twice", func(t *testing.T) { rabbitFullQueue(t, r) })
	t.Run("a direct exchange needs its keys, and the others give all", func(t *testing.T) { rabbitDefaultBinding(t, r) })
	t.Run("a message that is too large is kept", func(t *testing.T) { rabbitLargeMessages(t, r) })
	t.Run("a stream is recognised, and so is a new one", func(t *testing.T) { rabbitStreamIdentity(t, r) })
	t.Run("only what a stream has dropped counts as lost", func(t *testing.T) { rabbitStreamGaps(t, r) })
	t.Run("refusals are named and pass", func(t *testing.T) { rabbitRefusals(t, r) })
	t.Run("guarantees hold through kills and an outage", func(t *testing.T) {
		var routes []route
		for _, kind := range []string{"classic", "quorum", "stream"} {
			r.declare(t, kind, amqp.Table{amqp.QueueTypeArg: kind})
			routes = append(routes, route{kind, r.settings("queue: " + kind), r.settings(fmt.Sprintf("queue: %s, stream: %t", kind, kind == "stream")), atLeastOnce})
		}
		h := trial(t, 600, func(hub) { r.process.Stop(t) }, func() { r.start(t) }, routes...)

		// Whatever the sink repeated, the source has each of the stream's messages once.
		channel := r.channel(t)
		harness.Must(t, channel.Publish("", "stream", false, false, amqp.Publishing{Body: []byte("0")}))
		harness.Must(t, channel.Qos(1000, 0, false))
		deliveries, err := channel.Consume("stream", "", false, false, false, false, amqp.Table{"x-stream-offset": "first"})
		harness.Must(t, err)
		var there []string
		for d := range deliveries {
			harness.Must(t, d.Ack(false))
			if there = append(there, string(d.Body)); string(d.Body) == "0" {
				break
			}
		}
		h.awaitEvents("stream", len(there))
		same(t, "the stream", h.bodies("stream"), there)
	})
}

func rabbitMessages(t *testing.T, r *rabbit) {
	channel := r.channel(t)
	r.declare(t, "dead", nil)
	r.declare(t, "inbox", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	r.declare(t, "outbox", nil)
	harness.Must(t, channel.QueueBind("outbox", "van.*", "amq.topic", false, nil))
	h := newHub(t).start(fmt.Sprintf(`
topics: {in: {max_size: 1KB, key: id}}
sources:
  listen: {to: in, %s}
  made: {to: copies, %s}
sinks:
  tell: {from: in, %s}`,
		r.settings("queue: inbox, exchange: amq.direct, routing_keys: [a, b]"), r.settings("queue: new, exchange: amq.direct, routing_keys: a"),
		r.settings("exchange: amq.topic")))
	r.awaitConsumer(t, "inbox")
	r.awaitConsumer(t, "new")
	at := time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)
	for _, p := range []amqp.Publishing{
		{Body: []byte(`{"id":"van.7"}`), Timestamp: at, ContentType: "application/json", MessageId: "m1", Headers: amqp.Table{"tries": 2, "by": "me", "CC": []any{"dead"}}},
		{Body: make([]byte, 2000)},
		{Body: []byte(`{"id":"lorry.1"}`)},
		{Body: fmt.Appendf(nil, `{"id":"%0300d"}`, 0)},
	} {
		harness.Must(t, channel.Publish("amq.direct", "a", false, false, p))
	}
	in := h.awaitEvents("in", 3)[0]
	same(t, "key and time", in.Key+" "+in.Time.Format(time.RFC3339), "van.7 2026-03-04T05:06:07Z")
	same(t, "headers", in.Headers, map[string]string{
		"CC": `["dead"]`, "by": "me", "tries": "2", "content-type": "application/json", "rabbitmq-message-id": "m1", "rabbitmq-routing-key": "a",
	})
	h.awaitEvents("copies", 4)
	same(t, "the dead letter", len(take(t, channel, "dead").Body), 2000)

	out := take(t, channel, "outbox")
	same(t, "message", []any{string(out.Body), out.RoutingKey, out.ContentType, out.DeliveryMode, out.Timestamp.UTC(), out.Headers}, []any{
		`{"id":"van.7"}`, "van.7", "application/json", amqp.Persistent, at,
		amqp.Table{"by": "me", "tries": "2", "rabbitmq-message-id": "m1", "rabbitmq-routing-key": "a", "weir-key": "van.7"},
	})
	var reasons string
	for _, failed := range h.awaitEvents("tell.failed", 2) {
		reasons += failed.Headers["weir-reason"]
	}
	if !strings.Contains(reasons, `no queue for the routing key "lorry.1"`) || !strings.Contains(reasons, "cannot be a routing key") {
		t.Errorf("the reasons are: %s", reasons)
	}
}

func rabbitFullQueue(t *testing.T, r *rabbit) {
	r.declare(t, "small", amqp.Table{"x-max-length": 5, "x-overflow": "reject-publish"})
	h := newHub(t).start("topics: {out: }\nsinks: {tell: {from: out, " + r.settings("queue: small") + "}}")
	var bodies []string
	for n := range 20 {
		bodies = append(bodies, fmt.Sprintf(`{"n":%d}`, n))
	}
	h.Publish("out", bodies...)
	h.await(troubled("full"), "tell")
	channel := r.channel(t)
	for i := range bodies {
		bodies[i] = string(take(t, channel, "small").Body)
	}
	onlyOnce.check(t, "small", bodies, 20)
	h.await(caughtUp, "tell")
}

func rabbitRefusals(t *testing.T, r *rabbit) {
	wrong := strings.Replace(r.settings("queue: later"), password, password+"x", 1)
	h := newHub(t).start(fmt.Sprintf("sources: {wrong: {to: in, %s}, early: {to: in, %s}}\nsinks: {tell: {from: out, %[2]s}}\ntopics: {out: }", wrong, r.settings("queue: later")))
	h.await(troubled("username or password not allowed"), "wrong")
	h.await(troubled("no queue 'later'"), "early", "tell")
	for n := range 2 {
		r.declare(t, "later", nil)
		h.Publish("out", "1")
		h.awaitEvents("in", n+1)
		_, err := r.channel(t).QueueDelete("later", false, false, false)
		harness.Must(t, err)
		h.await(troubled(""), "early")
	}
	same(t, "failed", len(h.Events("tell.failed")), 0)
}

func rabbitDefaultBinding(t *testing.T, r *rabbit) {
	file := "sources:\n"
	for _, kind := range []string{"direct", "topic", "fanout", "headers"} {
		harness.Must(t, r.channel(t).ExchangeDeclare(kind, kind, false, false, false, false, nil))
		file += fmt.Sprintf("  from-%s: {to: %[1]s, %s}\n", kind, r.settings("queue: all-"+kind+", exchange: "+kind))
	}
	h := newHub(t).start(file)
	for _, kind := range []string{"topic", "fanout", "headers"} {
		r.awaitConsumer(t, "all-"+kind)
		r.publish(t, kind, "any.key", "1")
		h.awaitEvents(kind, 1)
	}
	h.await(troubled(`list the keys to read in "routing_keys"`), "from-direct")
}

func rabbitLargeMessages(t *testing.T, r *rabbit) {
	large := strings.Repeat("9", 2000)
	r.declare(t, "blocked.skipped", amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
	file := "topics: {in: {max_size: 1KB}}\nsources:\n"
	for _, queue := range []string{"parked", "blocked"} {
		r.declare(t, queue, nil)
		r.publish(t, "", queue, "1", large, "2")
		file += fmt.Sprintf("  %s: {to: in, %s}\n", queue, r.settings("queue: "+queue))
	}
	h := newHub(t).start(file)
	h.awaitEvents("in", 4)
	h.Stop(t)
	for _, queue := range []string{"parked.skipped", "blocked"} {
		same(t, queue, string(take(t, r.channel(t), queue).Body), large)
	}
}
