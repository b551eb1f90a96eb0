package amqp

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// refusals is what an SDK makes of each error, as a pattern.
type refusals struct{ unauthorized, notFound, tooLarge, busy, revoked, stolen, crowded, outOfRange string }

func TestEachSDKSendsReceivesResumesAndSeesTheRightErrors(t *testing.T) {
	for name, c := range map[string]struct {
		start func(t *testing.T, certificate string) sdk
		refusals
	}{
		"Go": {golang, refusals{
			unauthorized: `^\(unauthorized\)`, notFound: "amqp:not-found", tooLarge: "amqp:link:message-size-exceeded", busy: "com.microsoft:server-busy",
			revoked: `^\(unauthorized\).* revoked`, stolen: `^\(ownershiplost\)`, crowded: "amqp:resource-limit-exceeded", outOfRange: "argument-out-of-range",
		}},
		"JavaScript": {javaScript, refusals{
			unauthorized: "^UnauthorizedError", notFound: "^MessagingEntityNotFoundError", tooLarge: "^MessageTooLargeError", busy: "^ServerBusyError retryable=true",
			revoked: "^PublisherRevokedError", stolen: "^ReceiverDisconnectedError", crowded: "^QuotaExceededError", outOfRange: "^ArgumentOutOfRangeError",
		}},
		"Python": {python, refusals{
			unauthorized: "^AuthenticationError", notFound: "could not be found", tooLarge: "LinkMessageSizeExceeded", busy: "com.microsoft:server-busy",
			revoked: "^AuthenticationError", stolen: "amqp:link:stolen", crowded: "amqp:resource-limit-exceeded", outOfRange: "argument-out-of-range",
		}},
		"Java": {java, refusals{
			unauthorized: "^UNAUTHORIZED_ACCESS", notFound: "^NOT_FOUND transient=false", tooLarge: "^LINK_PAYLOAD_SIZE_EXCEEDED", busy: "^SERVER_BUSY_ERROR transient=true",
			revoked: "^UNAUTHORIZED_ACCESS.* revoked", stolen: "^LINK_STOLEN", crowded: "^RESOURCE_LIMIT_EXCEEDED", outOfRange: "^ARGUMENT_OUT_OF_RANGE_ERROR",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			secure := startSecureHub(t, "topics: {gps: {}}")
			s := &script{t: t, sdk: c.start(t, secure.certificate), other: golang(t, secure.certificate), hub: startHub(t, `
topics:
  gps: {partitions: 4, hash: eventhubs}
  spread: {partitions: 2}
  tiny: {max_size: 200B}`)}
			s.sendsAndDescribes()
			s.resumes()
			s.routes()
			s.isRefused(c.refusals)
			s.competes(c.refusals)
			s.usesTLS(secure)
		})
	}
}

// script is what every SDK must be able to do.
type script struct {
	t          *testing.T
	hub        *hub
	sdk, other sdk
}

func (s *script) complete(o order) order {
	if o.Connection == "" {
		o.Connection = s.hub.connection()
	}
	if o.Hub == "" {
		o.Hub = "gps"
	}
	if o.Do == "receive" && o.Group == "" {
		o.Group = "$Default"
	}
	return o
}

func (s *script) succeeded(a answer) answer {
	s.t.Helper()
	if a.Error != "" {
		s.t.Fatal(a.Error)
	}
	return a
}

func (s *script) do(o order) answer {
	s.t.Helper()
	return s.succeeded(s.sdk(s.complete(o))())
}

func (s *script) failed(a answer, pattern string) {
	s.t.Helper()
	if ok, _ := regexp.MatchString(pattern, a.Error); !ok || a.Error == "" {
		s.t.Errorf("got the error %.400q, want %s", a.Error, pattern)
	}
}

func (s *script) fails(o order, pattern string) {
	s.t.Helper()
	s.failed(s.sdk(s.complete(o))(), pattern)
}

func bodies(a answer) (all []string) {
	for _, e := range a.Events {
		all = append(all, e.Body)
	}
	return all
}

func (s *script) sendsAndDescribes() {
	equal(s.t, "an empty partition", s.do(order{Do: "describe", Partition: "0"}),
		answer{Partitions: []string{"0", "1", "2", "3"}, First: -1, Last: -1, Empty: true})
	sent := []string{"a", "b", strings.Repeat("large", 150_000), "d"}
	s.do(order{Do: "send", Partition: "0", Bodies: sent[:3]})
	s.do(order{Do: "send", Partition: "0", Bodies: sent[3:], Alone: true})
	equal(s.t, "a partition", s.do(order{Do: "describe", Partition: "0"}), answer{Partitions: []string{"0", "1", "2", "3"}, Last: 3})

	// The other SDK shows that types survive between languages.
	for _, reader := range []sdk{s.sdk, s.other} {
		got := s.succeeded(reader(s.complete(order{Do: "receive", Partition: "0", From: "earliest", Count: 4}))())
		equal(s.t, "bodies", bodies(got), sent)
		equal(s.t, "the last enqueued", got.Last, int64(3))
		for i, e := range got.Events {
			e.Body, e.Time = "", 0
			equal(s.t, "an event", e, received{Properties: typed, ContentType: "text/plain", Sequence: int64(i), Offset: fmt.Sprint(i)})
		}
	}
}

func (s *script) resumes() {
	first := func(o order) received {
		s.t.Helper()
		o.Do, o.Partition, o.Count = "receive", "0", 1
		return s.do(o).Events[0]
	}
	equal(s.t, "after a sequence number", first(order{From: "sequence", At: 0}).Body, "b")
	equal(s.t, "at a sequence number", first(order{From: "sequence", At: 1, Inclusive: true}).Body, "b")
	equal(s.t, "after an offset", first(order{From: "offset", At: 2}).Body, "d")
	equal(s.t, "after a time", first(order{From: "time", At: first(order{From: "earliest"}).Time}).Body, "d")

	waiting := s.sdk(s.complete(order{Do: "receive", Partition: "0", Group: "Late", From: "latest", Count: 1}))
	equal(s.t, "the lag at the end", s.hub.awaitGroup("late", 1).Lag, 0)
	s.hub.ask("POST", "/gps/partitions/0/messages", "e")
	equal(s.t, "from the end", bodies(s.succeeded(waiting())), []string{"e"})
}

func (s *script) routes() {
	// Azure puts the key 7 in partition 31 of 32, and so in 3 of 4.
	s.do(order{Do: "send", Key: "7", Bodies: []string{"keyed"}})
	got := s.do(order{Do: "receive", Partition: "3", From: "earliest", Count: 1}).Events[0]
	equal(s.t, "by key", []string{got.Key, got.Body}, []string{"7", "keyed"})

	for range 2 {
		s.do(order{Do: "send", Hub: "spread", Bodies: []string{"x", "y"}})
	}
	equal(s.t, "round robin", s.do(order{Do: "describe", Hub: "spread", Partition: "1"}).Last, int64(1))

	s.do(order{Do: "send", Hub: "tiny/publishers/van", Bodies: []string{"1"}})
	equal(s.t, "a publisher's key", s.hub.Events("tiny")[0].Key, "van")
}

func (s *script) isRefused(want refusals) {
	one := []string{"1"}
	s.fails(order{Do: "send", Bodies: one, Connection: strings.Replace(s.hub.connection(), key, "another", 1)}, want.unauthorized)
	s.fails(order{Do: "send", Bodies: one, Hub: "nowhere"}, want.notFound)
	s.fails(order{Do: "describe", Partition: "0", Hub: "nowhere"}, "could not be found|ErrorCondition.NotFound")
	s.fails(order{Do: "send", Bodies: []string{strings.Repeat("x", 300)}, Hub: "tiny"}, want.tooLarge)
	s.fails(order{Do: "receive", Partition: "0", From: "sequence", At: 1000, Count: 1}, want.outOfRange)

	s.hub.ask("PUT", "/api/v1/topics/gps/revoked/truck", "")
	s.fails(order{Do: "send", Bodies: one, Hub: "gps/publishers/truck"}, want.revoked)

	slow := startHub(s.t, "throughput_units: 1\ntopics: {gps: {}}")
	slow.ask("POST", "/api/v1/topics/gps/events", strings.Repeat("1\n", 100_000)) // which takes 100 seconds to pay for
	s.fails(order{Do: "send", Bodies: one, Connection: slow.connection()}, want.busy)
}

func (s *script) competes(want refusals) {
	read := func(group string, level int64) order {
		return s.complete(order{Do: "receive", Partition: "1", Group: group, From: "earliest", Level: level, Count: 1})
	}
	robbed := s.sdk(read("owned", 1))
	s.hub.awaitGroup("owned", 1)
	others := []func() answer{s.other(read("owned", 2))}
	s.failed(robbed(), want.stolen)
	s.fails(read("owned", 1), want.stolen)

	for range 5 {
		others = append(others, s.other(read("crowd", 0)))
	}
	s.hub.awaitGroup("crowd", 5)
	s.fails(read("crowd", 0), want.crowded)

	s.hub.ask("POST", "/gps/partitions/1/messages", "for all")
	for _, wait := range others {
		equal(s.t, "those who kept their place", bodies(s.succeeded(wait())), []string{"for all"})
	}
}

func (s *script) usesTLS(secure *hub) {
	var sent []string
	for _, way := range []order{{Endpoint: secure.amqp}, {Endpoint: secure.http, WebSocket: true}} {
		way.Connection, way.Partition = secure.connection(), "0"
		way.Do, way.Bodies = "send", []string{strings.Repeat(way.Endpoint, 10_000)}
		s.do(way)
		sent = slices.Concat(sent, way.Bodies)
		way.Do, way.Bodies, way.From, way.Count = "receive", nil, "earliest", len(sent)
		equal(s.t, "over "+way.Endpoint, bodies(s.do(way)), sent)
	}
}
