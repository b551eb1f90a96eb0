package amqp_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	azure "github.com/Azure/go-amqp"
	"github.com/coder/websocket"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/gateway/amqp"
	"github.com/weir/weir/internal/gateway/amqp/peer"
)

const (
	unauthorized    = "amqp:unauthorized-access"
	accepted, wrong = int32(202), int32(401)
)

func TestATokenOpensWhatItIsSignedForAndNoMore(t *testing.T) {
	c := newRig(t, guarded).dial(&azure.ConnOptions{SASLType: azure.SASLTypeAnonymous()})
	describe := func(name, token string) any {
		return status(c.ask("$management", "", map[string]any{"operation": "READ", "type": "com.microsoft:eventhub", "name": name, "security_token": token}))
	}
	c.refused(c.send("a", text("")), unauthorized, "put a token")
	c.refused(c.send("nowhere", text("")), unauthorized)
	c.equal([]any{describe("a", ""), describe("a", token("devices", "wide", time.Hour))}, []any{wrong, wrong})
	c.equal([]any{c.putToken("a", "a.jwt"), c.putToken("a", token("nobody", "a", time.Hour)), c.putToken("a", token("ops", "a", -time.Hour))}, []any{wrong, wrong, wrong})

	c.equal(c.putToken("a", token("ops", "wide/Partitions/1", time.Hour)), accepted) // the audience grants nothing
	c.ok(c.send("wide/Partitions/1", text("")))
	for _, address := range []string{"a", "wide", "wide/Partitions/0", "wide/Publishers/van"} {
		c.refused(c.send(address, text("")), unauthorized)
	}
	c.equal(c.putToken("a", token("devices", "a", time.Hour)), accepted)
	c.ok(c.send("a", text("")))
	c.refused(c.refusal(firstOfA, nil), unauthorized, "listen")
	c.refused(c.refusal("jobs", nil), unauthorized)
	c.equal([]any{describe("a", ""), describe("wide", token("devices", "wide/$management", time.Hour))}, []any{int32(200), int32(200)})
}

func TestPlainTakesAKeyAConnectionStringOrAToken(t *testing.T) {
	r := newRig(t, guarded)
	r.ok(r.login("devices", "devices-key").send("a", text("key")))
	r.ok(r.login("$ConnectionString", access.Connection{Host: "localhost", Policy: "ops", Key: "ops-key"}.Text()).send("a", text("")))
	r.equal(r.nextBody(r.login("any", token("ops", "a", time.Hour)).receiver("jobs", nil)), "key")
	r.refused(r.login("others", "others-key").refusal("jobs", nil), unauthorized)
	r.refused(errorOf(azure.Dial(r.ctx, "amqp://"+r.address, &azure.ConnOptions{SASLType: azure.SASLTypePlain("ops", "guess")})), "SASL")
}

func TestALinkOutlivesItsTokenOnlyIfThatIsRenewed(t *testing.T) {
	r := newRig(t, guarded)
	renewed, lapsed, brief := r.dial(nil), r.dial(nil), token("ops", firstOfA, 3*time.Second)
	var readers []*azure.Receiver
	for _, c := range []*client{renewed, lapsed} {
		c.equal(c.putToken(firstOfA, brief), accepted)
		readers = append(readers, c.receiver(firstOfA, nil))
	}
	r.equal(renewed.putToken(firstOfA, token("ops", firstOfA, time.Hour)), accepted)
	r.refused(errorOf(readers[1].Receive(r.ctx, nil)), unauthorized, "expired")
	r.publish("later")
	r.equal(r.nextBody(readers[0]), "later")

	rules := guardedRules()
	rules.Policies[0].Keys = []string{"another"}
	r.access.Configure(rules)
	r.refused(errorOf(readers[0].Receive(r.ctx, nil)), unauthorized, "changed")
}

func TestAClientWithNoValidTokenLeftIsAStrangerAgain(t *testing.T) {
	r := newRig(t, guarded, func(r *rig) {
		r.timeouts = &peer.Timeouts{Greeting: time.Second, Idle: time.Hour, Transfer: time.Hour, Hoard: time.Hour}
	})
	lapsed, valid := r.login("devices", "devices-key"), r.login("ops", "ops-key")
	rules := guardedRules()
	rules.Policies[1].Keys = []string{"another"}
	r.access.Configure(rules)
	select {
	case <-lapsed.conn.Done():
	case <-r.ctx.Done():
	}
	r.refused(lapsed.conn.Err(), "no valid token")
	r.ok(valid.send("a", text("still here")))
}

func TestRevokingAPublisherEndsItsLink(t *testing.T) {
	r := newRig(t, guarded)
	const van = "a/publishers/van"
	c := r.dial(nil)
	c.equal(c.putToken(van, token("devices", van, time.Hour)), accepted)
	c.refused(c.send("a/publishers/truck", text("")), unauthorized)
	s := must(c.session.NewSender(c.ctx, van, nil))
	c.ok(s.Send(c.ctx, text("before"), nil))
	c.ok(r.access.Revoke("a", "VAN"))
	c.refused(s.Send(c.ctx, text("after"), nil), "com.microsoft:publisher-revoked")
	c.refused(r.login("ops", "ops-key").send(van, text("")), "com.microsoft:publisher-revoked")
	c.equal(c.putToken(van, token("devices", van, time.Hour)), wrong)
	c.equal(len(r.stored("a")), 1)
}

func TestWebSocketServesClientsButNoForeignPage(t *testing.T) {
	r := newRig(t)
	server := httptest.NewServer(r.door.OverWebSocket(http.NotFoundHandler()))
	defer server.Close()
	dial := func(path string, o websocket.DialOptions) (*client, error) {
		o.Subprotocols = []string{"AMQPWSB10"}
		socket, _, err := websocket.Dial(r.ctx, server.URL+path, &o) //nolint:bodyclose // Dial closes it
		if err != nil {
			return nil, err
		}
		return r.use(must(azure.NewConn(r.ctx, websocket.NetConn(r.ctx, socket, websocket.MessageBinary), nil))), nil
	}
	c, large := must(dial(amqp.WebSocketPath+"/", websocket.DialOptions{})), strings.Repeat("x", 200_000)
	c.ok(c.send("a", text(large)))
	c.equal(c.nextBody(c.receiver(firstOfA, nil)), large)

	r.refused(errorOf(dial("/other", websocket.DialOptions{})), "404")
	r.refused(errorOf(dial(amqp.WebSocketPath, websocket.DialOptions{HTTPHeader: http.Header{"Origin": {"http://page.example"}}})), "403")
	rebound := must(dial(amqp.WebSocketPath, websocket.DialOptions{Host: "page.example"}))
	r.equal(rebound.putToken("a", "any"), wrong)
	r.refused(rebound.send("a", text("")), unauthorized)
}
