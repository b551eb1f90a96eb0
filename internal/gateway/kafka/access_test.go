package kafka_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/plan"
)

func guarded(r *rig) {
	r.rules.Policies = []plan.Policy{
		{Name: "ops", Keys: []string{"ops-key"}, Manage: true},
		{Name: "sender", Keys: []string{"sender-key"}, Send: true, Topics: []string{"a"}},
		{Name: "reader", Keys: []string{"reader-key"}, Listen: true, Topics: []string{"a"}},
	}
}

func as(user, password string) kgo.Opt {
	return kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism())
}

func TestClientsLogInOverTLS(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	roots := x509.NewCertPool()
	roots.AddCert(certified.Certificate())
	r := newRig(t, guarded, func(r *rig) { r.tls = &tls.Config{Certificates: certified.TLS.Certificates} })
	secure := kgo.DialTLSConfig(&tls.Config{RootCAs: roots})
	text := access.Connection{Host: "localhost", Policy: "sender", Key: "sender-key"}.Text()
	r.ok(r.send(r.client(secure, as("$ConnectionString", text)), "string"))
	r.ok(r.send(r.client(secure, as("sender", "sender-key"), kgo.MaxVersions(kversion.V0_11_0())), "old"))
	r.receives(r.client(secure, as("reader", "reader-key"), kgo.ConsumeTopics("a")), "string old")
	for _, wrong := range []kgo.Opt{as("sender", "ops-key"), as("$ConnectionString", "ops-key")} {
		err := r.client(secure, wrong).Ping(r.ctx)
		r.is(err, kerr.SaslAuthenticationFailed)
		r.equal(strings.Contains(err.Error(), "ops-key"), false)
	}
}

func TestNothingIsServedWithoutAKeyThatStands(t *testing.T) {
	r := newRig(t, guarded)
	stranger := r.dial()
	must(stranger.Write(framed(produceRequest("a", batch("x")))))
	r.equal(stranger.closed(), true)

	w := r.dial()
	r.code(ask[*kmsg.SASLHandshakeResponse](w, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "GSSAPI"}).ErrorCode, kerr.UnsupportedSaslMechanism)
	ask[*kmsg.SASLHandshakeResponse](w, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	ask[*kmsg.SASLAuthenticateResponse](w, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00sender\x00sender-key")})
	r.code(w.produce(batch("y")).ErrorCode, nil)
	r.code(ask[*kmsg.FetchResponse](w, fetchRequest("a", 0, 0)).Topics[0].Partitions[0].ErrorCode, kerr.TopicAuthorizationFailed)
	r.code(ask[*kmsg.ProduceResponse](w, produceRequest("wide", batch("z"))).Topics[0].Partitions[0].ErrorCode, kerr.TopicAuthorizationFailed)
	r.access.Configure(access.Rules{Policies: r.rules.Policies[:1]})
	r.equal(w.closed(), true)
	r.yields(r.reader("a", "wide"), "y")
}

func TestRightsStopAtTheirTopics(t *testing.T) {
	r := newRig(t, guarded)
	r.ok(r.Groups.Reset("theirs", "wide", hub.Start{}))
	r.ok(r.send(r.client(as("ops", "ops-key")), "x"))
	reader := r.consumer("ours", "a", as("reader", "reader-key"))
	r.ok(reader.CommitRecords(r.ctx, r.poll(reader, 1)...))
	admin := kadm.NewClient(reader)
	r.equal(must(admin.ListTopics(r.ctx)).Names(), []string{"a"})
	r.equal(must(admin.ListGroups(r.ctx)).Groups(), []string{"ours"})
	r.is(errorOf(admin.FetchOffsets(r.ctx, "theirs")), kerr.GroupAuthorizationFailed)
	r.is(errorOf(admin.CreateTopic(r.ctx, 1, 1, nil, "b")), kerr.TopicAuthorizationFailed)
	r.is(r.send(r.client(as("reader", "reader-key"), kgo.DisableIdempotentWrite()), "y"), kerr.TopicAuthorizationFailed)
}

func TestClientsOverTheQuotaAreSlowedAndNotRefused(t *testing.T) {
	r := newRig(t, func(r *rig) { r.rules.Units = 1 })
	w := r.dial()
	for range 2 {
		response := ask[*kmsg.ProduceResponse](w, produceRequest("a", batch(strings.Repeat("x ", 1100))))
		r.code(response.Topics[0].Partitions[0].ErrorCode, nil)
		r.equal(response.ThrottleMillis > 0, true)
	}
	r.equal(r.access.Usage().Total.In, access.Load{Events: 2200, Bytes: 2200, Units: 2200})

	r.access.Configure(access.Rules{})
	for range 3 {
		r.code(w.produce(batch(strings.Repeat("x", 1<<20))).ErrorCode, nil)
	}
	r.access.Configure(r.rules)
	r.equal(ask[*kmsg.FetchResponse](w, fetchRequest("a", 0, 0)).ThrottleMillis > 0, true)
}

func TestASenderCannotTouchATransactionBeyondItsTopics(t *testing.T) {
	r := newRig(t, guarded)
	theirs := r.begin("job", "first", as("ops", "ops-key"), kgo.DefaultProduceTopic("wide"))
	id, epoch, err := theirs.ProducerID(r.ctx)
	r.ok(err)
	claim := func(name string) (wire, int16) {
		w := r.dial()
		ask[*kmsg.SASLHandshakeResponse](w, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
		ask[*kmsg.SASLAuthenticateResponse](w, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00sender\x00sender-key")})
		return w, ask[*kmsg.InitProducerIDResponse](w, &kmsg.InitProducerIDRequest{TransactionalID: &name, TransactionTimeoutMillis: 60_000}).ErrorCode
	}
	w, outcome := claim("job")
	r.code(outcome, kerr.TransactionalIDAuthorizationFailed)
	abort := &kmsg.EndTxnRequest{TransactionalID: "job", ProducerID: id, ProducerEpoch: epoch}
	r.code(ask[*kmsg.EndTxnResponse](w, abort).ErrorCode, kerr.TransactionalIDAuthorizationFailed)
	r.ok(theirs.EndTransaction(r.ctx, kgo.TryCommit))
	r.yields(r.reader("wide"), "first")

	r.restart()
	_, outcome = claim("job")
	r.code(outcome, kerr.TransactionalIDAuthorizationFailed)
	r.begin("own", "open", as("sender", "sender-key"))
	_, outcome = claim("own")
	r.code(outcome, nil)
}
