package amqp_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	azure "github.com/Azure/go-amqp"
	"go.uber.org/goleak"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/amqp"
	"github.com/weir/weir/internal/gateway/amqp/peer"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/broker"
	"github.com/weir/weir/internal/hub/group"
	"github.com/weir/weir/internal/hub/queue"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/plan"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.loop"), goleak.IgnoreAnyFunction("os/signal.NotifyContext.func1"))
}

// rig is a hub with a door on loopback. It has the topics "a" and, with three
// partitions, "wide", and the queue "jobs", which reads "a" and gives three attempts.
type rig struct {
	testing.TB
	*hub.Namespace
	Groups   *group.Coordinator
	Queues   *queue.Set
	ctx      context.Context
	address  string
	access   *access.Namespace
	door     *amqp.Door
	timeouts *peer.Timeouts
	lock     time.Duration
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

type failing struct{ testing.TB }

func (f failing) Write(line []byte) (int, error) { panic(string(line)) }

func newRig(t testing.TB, options ...func(*rig)) *rig {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	h := must(broker.Open(t.TempDir(), hub.Options{SweepEvery: -1, MinFree: 1}))
	r := &rig{TB: t, ctx: ctx, Namespace: must(h.Namespace("default"))}
	b := broker.Of(r.Namespace)
	r.Groups, r.Queues = b.Groups, b.Queues
	r.access = must(access.Open("default", r.Namespace, time.Now))
	for _, option := range options {
		option(r)
	}
	r.ok(r.Declare(log.TopicConfig{Name: "a", Partitions: 1, MaxSize: 1 << 20}))
	r.ok(r.Declare(log.TopicConfig{Name: "wide", Partitions: 3, MaxSize: 100}))
	r.ok(r.Queues.Configure([]queue.Config{{Name: "jobs", From: "a", Attempts: 3, Lock: r.lock}}))
	r.door = amqp.New(amqp.Options{
		Gate: access.NewGate(true, r.access), Timeouts: r.timeouts,
		Namespaces: map[string]amqp.Namespace{"default": {
			Log: b.Log, Groups: b.Groups, Queues: b.Queues, MaxReaders: func() int { return 2 },
		}},
		Logger: slog.New(slog.NewTextHandler(failing{t}, &slog.HandlerOptions{Level: slog.LevelError})),
	})
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	r.address = listener.Addr().String()
	r.door.Listen(listener, nil)
	t.Cleanup(func() {
		cancel()
		r.door.Close()
		r.ok(h.Close())
	})
	return r
}

func guardedRules() access.Rules {
	return access.Rules{Policies: []plan.Policy{
		{Name: "ops", Keys: []string{"ops-key"}, Manage: true},
		{Name: "devices", Keys: []string{"devices-key"}, Send: true},
		{Name: "others", Keys: []string{"others-key"}, Listen: true, Topics: []string{"wide"}},
	}}
}

func guarded(r *rig) { r.access.Configure(guardedRules()) }

func token(policy, path string, life time.Duration) string {
	return access.Sign("sb://localhost/"+path, policy, policy+"-key", time.Now().Add(life))
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("got %.900s, want %.900s", fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

// refused wants an error that holds all the words.
func (r *rig) refused(err error, words ...string) {
	r.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			r.Fatalf("got the error %v, want one with %q", err, word)
		}
	}
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	for !holds() {
		if r.ctx.Err() != nil {
			r.Fatal("gave up waiting until", what)
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// publish writes to "a".
func (r *rig) publish(bodies ...string) log.Receipt {
	events := make([]event.Event, len(bodies))
	for i, body := range bodies {
		events[i].Body = []byte(body)
	}
	return must(r.Publish("a", events))
}

func (r *rig) stored(topic string) (events []event.Event) {
	reader := log.NewReader(r.Namespace, must(log.Oldest(r.Namespace, topic)), log.ReadOptions{})
	for chunk := must(reader.Next()); chunk != nil; chunk = must(reader.Next()) {
		events = must(chunk.Events(events))
	}
	return events
}

// client is Azure's, with one session.
type client struct {
	*rig
	conn    *azure.Conn
	session *azure.Session
}

func (r *rig) dial(o *azure.ConnOptions) *client {
	r.Helper()
	conn, err := azure.Dial(r.ctx, "amqp://"+r.address, o)
	r.ok(err)
	return r.use(conn)
}

func (r *rig) use(conn *azure.Conn) *client {
	r.Cleanup(func() { _ = conn.Close() })
	return &client{r, conn, must(conn.NewSession(r.ctx, nil))}
}

func (r *rig) login(user, password string) *client {
	return r.dial(&azure.ConnOptions{SASLType: azure.SASLTypePlain(user, password)})
}

func (c *client) send(address string, messages ...*azure.Message) error {
	s, err := c.session.NewSender(c.ctx, address, nil)
	if err != nil {
		return err
	}
	for _, m := range messages {
		err = errors.Join(err, s.Send(c.ctx, m, nil))
	}
	return errors.Join(err, s.Close(c.ctx))
}

func text(body string) *azure.Message { return azure.NewMessage([]byte(body)) }

func batch(annotations azure.Annotations, messages ...*azure.Message) *azure.Message {
	whole := &azure.Message{Format: 0x80013700, Annotations: annotations}
	for _, m := range messages {
		whole.Data = append(whole.Data, must(m.MarshalBinary()))
	}
	return whole
}

const firstOfA = "a/ConsumerGroups/$Default/Partitions/0"

func (c *client) receiver(address string, o *azure.ReceiverOptions) *azure.Receiver {
	c.Helper()
	receiver, err := c.session.NewReceiver(c.ctx, address, o)
	c.ok(err)
	return receiver
}

// refusal gives the error with which a link is refused or detached.
func (c *client) refusal(address string, o *azure.ReceiverOptions) error {
	receiver, err := c.session.NewReceiver(c.ctx, address, o)
	if err != nil {
		return err
	}
	return errorOf(receiver.Receive(c.ctx, nil))
}

func (r *rig) next(from *azure.Receiver) *azure.Message {
	r.Helper()
	m, err := from.Receive(r.ctx, nil)
	r.ok(err)
	return m
}

func (r *rig) nextBody(from *azure.Receiver) string {
	r.Helper()
	return string(r.next(from).GetData())
}

// ask sends a request to a node, and gives the reply.
func (c *client) ask(node string, body any, properties map[string]any) *azure.Message {
	c.Helper()
	replies := c.receiver(node, &azure.ReceiverOptions{TargetAddress: "me"})
	id := azure.UUID{7}
	c.ok(c.send(node, &azure.Message{Value: body, ApplicationProperties: properties, Properties: &azure.MessageProperties{MessageID: id, ReplyTo: new("me")}}))
	reply := c.next(replies)
	c.ok(replies.Close(c.ctx))
	c.equal(reply.Properties.CorrelationID, id)
	return reply
}

func status(reply *azure.Message) any { return reply.ApplicationProperties["status-code"] }

func (c *client) putToken(path, token string) any {
	c.Helper()
	return status(c.ask("$cbs", token, map[string]any{"operation": "put-token", "name": "amqp://localhost/" + path}))
}
