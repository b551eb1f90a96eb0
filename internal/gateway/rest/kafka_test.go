package rest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// withKafka serves the topic t and its queue q through both doors.
func withKafka(t *testing.T, options ...kgo.Opt) (*hub, *kgo.Client) {
	h := serve(t, "listen: {http: '127.0.0.1:0', kafka: '127.0.0.1:0'}\ntopics: {t: {}}\nqueues: {q: {from: t}}")
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(h.kafka), kgo.DefaultProduceTopic("t"), kgo.ProducerLinger(0))...)
	must(t, err)
	t.Cleanup(client.Close)
	return h, client
}

func TestReadsAndQueuesSeeOnlyCommittedEvents(t *testing.T) {
	h, producer := withKafka(t, kgo.TransactionalID("job"))
	send := func(body string) {
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(body)).FirstErr())
	}
	nothingShows := func() {
		h.ask("GET ~topics/t/events", "").is(200, `^$`)
		h.ask("GET ~topics/t/events?max=9", "").is(200, `^$`)
		h.ask("POST ~queues/q/receive?max=9", "").is(200, `"events":\[\]`)
	}
	send(`"aborted"`)
	nothingShows()
	must(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	nothingShows()
	send(`"committed"`)
	h.ask("POST ~topics/t/events", `"behind"`).is(201, ``)
	nothingShows()
	must(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
	h.ask("GET ~topics/t/events", "").is(200, `^.*"committed".*\n.*"behind".*\n$`)
	h.ask("POST ~queues/q/receive?max=9", "").is(200, `^{"events":\[{"partition":0,"offset":2,.*"committed".*"behind"[^{]*\n$`)
}

func TestAnEventCrossesToKafkaAndBackUnchanged(t *testing.T) {
	h, client := withKafka(t, kgo.ConsumeTopics("t"))
	h.ask("POST ~topics/t/events?meta", `{"key":"a","time":"2026-03-01T08:00:02.5Z","headers":{"unit":"km"},"body_base64":"AP8K"}`).is(201, ``)
	fetches := client.PollRecords(t.Context(), 1)
	must(t, fetches.Err())
	r := fetches.Records()[0]
	got := fmt.Sprintf("%s %s %s %q", r.Key, r.Timestamp.UTC().Format(time.RFC3339Nano), r.Headers, r.Value)
	if want := `a 2026-03-01T08:00:02.5Z [{unit km}] "\x00\xff\n"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	must(t, client.ProduceSync(t.Context(), &kgo.Record{Key: r.Key, Timestamp: r.Timestamp, Headers: r.Headers, Value: r.Value}).FirstErr())
	h.ask("GET ~topics/t/events?from=1", "").is(200, `"key":"a","time":"2026-03-01T08:00:02.5Z",.*"headers":{"unit":"km"},.*"body_base64":"AP8K"`)
}

func TestAPageMovesOnWhenAllThatItAskedForHasExpired(t *testing.T) {
	h, client := withKafka(t)
	h.ask("POST ~topics/t/events", "1\n2\n3").is(201, ``)
	deleted, err := kadm.NewClient(client).DeleteRecords(t.Context(), kadm.Offsets{"t": {0: {Topic: "t", At: 3}}})
	must(t, err)
	must(t, deleted.Error())
	next := h.ask("GET ~topics/t/events?from=0:1&max=9", "").is(200, `2 events of partition 0 have expired`).header.Get("Weir-Next")
	h.ask("GET ~topics/t/events?max=9&from="+next, "").is(200, `^$`)
}

func TestAPublishersIdempotencyKeysAreNobodyElses(t *testing.T) {
	h := serve(t, listening+"topics: {t: {}}")
	h.ask("POST ~topics/t/events?publisher=a", "1", "Idempotency-Key: 7").is(201, ``)
	h.ask("POST ~topics/t/events?key=a", "1", "Idempotency-Key: a/7").is(201, `"offsets":{"0":1}`)
}
