package rest_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/gateway/rest"
	"github.com/weir/weir/internal/service/api"
)

const file = listening + `
topics:
  in: {partitions: 2, max_size: 64B}
  wide: {}
pipelines:
  count: {from: in, steps: [{aggregate: {n: count()}}], to: out}
queues:
  work: {from: wide, when: n > 1, attempts: 2}
`

func TestRequestsGetTheirStatusAndCause(t *testing.T) {
	h := serve(t, file)
	for _, c := range []struct {
		request, body string
		status        int
		answer        string
	}{
		{"POST ~topics/in/events?partition=1&key=k", "\uFEFF{\"a\":1}\r\n\r\nplain", 201, `^{"count":2,"arrived":".*","offsets":{"1":0}}`},

		{"POST ~topics/in/events", "1\n" + strings.Repeat("2", 65), 413, `"code":"too_large"`},
		{"POST ~topics/in/events", strings.Repeat("1\n", api.MaxPublishEvents+1), 413, `at most 100000 events`},
		{"POST ~topics/in/events?meta", "{\"body\":1}\n{}", 400, `line 2: it has no \\"body\\"`},
		{"POST ~topics/in/events?partition=2", "1", 400, `no such partition`},
		{"POST ~topics/in/events?partition=-1", "1", 400, `whole number`},
		{"POST ~topics/in/events?kye=k", "1", 400, `no parameter \\"kye\\"`},
		{"POST ~topics/in/events", "\n", 400, `no events`},
		{"POST ~topics/in/events", zipped("1"), 400, `Content-Encoding`},
		{"POST ~topics/inn/events", "1", 404, `did you mean`},
		{"GET ~topics/in", "", 200, `"events":2,`}, // none of those stored anything

		{"POST ~topics/wide/events", "{\n  \"n\": 1\n}\n", 201, `"count":1,`},
		{"GET ~topics/in/events?from=earliest", "", 200, `^{"partition":1,"offset":0,"key":"k",.*"body":{"a":1}}\n.*"body":"plain".*\n$`},
		{"GET ~topics/in/events?from=1", "", 200, `^.*"body":"plain".*\n$`},
		{"GET ~topics/in/events?from=2001-01-01&partition=0,1", "", 200, `^.*\n.*\n$`},
		{"GET ~topics/in/events?from=latest", "", 200, `^$`},
		{"GET ~topics/in/events?follow=perhaps", "", 400, `true or false`},
		{"GET ~topics/in/events?wait=1h", "", 400, `at most 5m`},
		{"POST ~flush", "", 200, `{}`},
		{"POST ~flush", `{"pipeline":"count"}`, 400, `unknown field`},
		{"GET ~pipelines/count/state", "", 200, `^{"row":{.*"n":2`},
		{"POST ~pipelines/count/replay", "", 200, `"body":{"n":2}}\n(.*\n)*{"counts":{"read":2,`},
		{"POST ~topics", `{"name":"in"}`, 409, `"code":"conflict"`},
		{"POST ~queues/works/receive", "", 404, `did you mean`},
		{"POST ~queues/work/ack", `{"receipts":["made up"]}`, 200, `{"lost":\["made up"\]}`},
		{"PUT ~topics", "", 405, `takes GET, POST`},
		{"GET ~nothing", "", 404, `^{"error":{"code":"not_found"`},
		{"GET /healthz", "", 200, `ok`},
	} {
		h.ask(c.request, c.body).is(c.status, c.answer)
	}
}

func zipped(text string) string {
	var buffer bytes.Buffer
	w, _ := gzip.NewWriterLevel(&buffer, gzip.BestSpeed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return buffer.String()
}

func TestCompressedBodiesAreBounded(t *testing.T) {
	h := serve(t, file)
	const publish, compressed = "POST ~topics/wide/events", "Content-Encoding: gzip"
	h.ask(publish, zipped("1\n2\n"), compressed).is(201, `"count":2`)
	h.ask(publish, zipped("1\n2\n")[:20], compressed).is(400, `unexpected EOF`)
	h.ask(publish, strings.Repeat(zipped(strings.Repeat("x", 1<<20)), 65), compressed).is(413, `decompressed`)
	h.ask(publish, "1", "Content-Encoding: br").is(415, `gzip`)
	h.ask(publish, "1", "Padding: "+strings.Repeat("x", 2*rest.MaxHeaderBytes)).is(431, ``)
	h.ask("GET ~topics/wide", "").is(200, `"events":2,`)
}

func TestARetryWithAnIdempotencyKeyStoresNothing(t *testing.T) {
	h := serve(t, file)
	const key = "Idempotency-Key: 1"
	h.ask("POST ~topics/wide/events", "a", key).is(201, `"offsets":{"0":0}}`)
	h.ask("POST ~topics/wide/events", "a", key).is(201, `"offsets":{"0":0},"duplicate":true}`)
	h.ask("POST ~topics/wide/events", "b", key).is(409, `conflict`)
	for range 3 {
		h.ask("POST /wide/publishers/p/messages", "b", key, "A: 1", "B: 2", "C: 3").is(201, `^$`)
	}
	h.ask("GET ~topics/wide", "").is(200, `"events":2,`)
	h.ask("GET ~usage", "").is(200, `"total":{"in":{"events":2,.*"publishers":{"p":{"in":{"events":1,"bytes":8,"units_64kb":1}`)
}

func TestEventHubsClientsCanSend(t *testing.T) {
	h := serve(t, file)
	const batch = "Content-Type: application/vnd.microsoft.servicebus.json"
	h.ask("POST /WIDE/Messages/?timeout=60&api-version=2014-01", "two\nlines", `BrokerProperties: {"PartitionKey":"k"}`,
		`Alert: "Strong Wind"`, "Authorization: ignored", "Content-Type: application/atom+xml;type=entry;charset=utf-8").is(201, `^$`)
	h.ask("POST /wide/publisher/Truck%207/messages", `[{"Body":"{\"n\":1}","UserProperties":{"level":3}},{"Body":"aGk=","IsBodyBase64":true}]`, batch).is(201, `^$`)
	h.ask("POST /wide/publishers/a/messages", "1", `BrokerProperties: {"PartitionKey":"b"}`).is(400, `another key`)
	h.ask("POST /wide/messages", "1", "BrokerProperties: k").is(400, `BrokerProperties`)
	h.ask("POST /wide/messages", `[{"Body":"1"},{"Bdy":"2"}]`, batch).is(400, `message 2 .*Bdy`)
	h.ask("POST /wide/messages", `{"Body":"1"}`, batch).is(400, `an array`)
	h.ask("GET ~topics/wide/events", "").is(200, `^.*"key":"k",.*"headers":{"Alert":"Strong Wind"},"body":"two\\nlines".*\n`+
		`.*"key":"Truck 7",.*"headers":{"level":"3"},"body":{"n":1}}\n.*"body":"hi".*\n$`)

	h.ask("POST /in/Partitions/1/messages", "1").is(201, `^$`)
	h.ask("POST /in/partitions/2/messages", "1").is(400, `no such partition`)
	h.ask("POST /in/messages", `[{"Body":"2"},{"Body":"3"}]`, batch).is(201, `^$`)
	h.ask("GET ~topics/in", "").is(200, `\[{"first":0,"next":2},{"first":0,"next":1}\]`)
}

func FuzzABatchIsStoredOrRefused(f *testing.F) {
	_, url, _ := start(f, file)
	f.Add(`[{"Body":"a","UserProperties":{"b":[1]},"BrokerProperties":{"PartitionKey":1}}]`)
	f.Add(`[1,{"Body":{},"IsBodyBase64":true}]`)
	f.Fuzz(func(t *testing.T, body string) {
		response, err := http.Post(url+"/wide/messages", "application/vnd.microsoft.servicebus.json", strings.NewReader(body))
		must(t, err)
		defer response.Body.Close()
		if response.StatusCode >= 500 {
			t.Error(response.Status)
		}
	})
}

func TestPagesFollowEachOtherAndWait(t *testing.T) {
	h := serve(t, file)
	h.ask("POST ~topics/in/events", "1\n2\n3")
	next := func(a answer) string { return "GET ~topics/in/events?from=" + a.header.Get(api.NextHeader) }
	page := h.ask("GET ~topics/in/events?max=2", "").is(200, `^.*"body":1}\n.*"body":2}\n$`)
	page = h.ask(next(page)+"&wait=1m", "").is(200, `^.*"body":3}\n$`)
	page = h.ask(next(page)+"&wait=10ms", "").is(200, `^$`)
	var polling sync.WaitGroup
	polling.Go(func() { h.ask(next(page)+"&wait=1m", "").is(200, `^.*"body":4}\n$`) })
	h.ask("POST ~topics/in/events", "4")
	polling.Wait()
}

func TestServerSentEventsGoOnFromTheirID(t *testing.T) {
	h := serve(t, file)
	h.ask("POST ~topics/in/events", "1\n2")
	response := h.open("GET ~topics/in/events", "", "Accept: text/event-stream", "Last-Event-ID: 0:1,1:0")
	defer response.Body.Close()
	h.ask("POST /in/messages", "a\n\ndata: b")
	lines := bufio.NewScanner(response.Body)
	for _, want := range []string{`id: 0:1,1:0`, ``, `id: 0:1,1:1`, `data: {.*"body":2}`, ``, `id: 0:2,1:1`, `data: {.*"body":"a\\n\\ndata: b".*}`, ``} {
		if !lines.Scan() || !regexp.MustCompile("^"+want+"$").Match(lines.Bytes()) {
			t.Fatalf("got %q, want %s", lines.Text(), want)
		}
	}
}

func TestAReaderWhoIsStuckHoldsUpNoPublisher(t *testing.T) {
	h := serve(t, file)
	response := h.open("GET ~topics/wide/events?follow", "")
	defer response.Body.Close()
	for range 24 { // far more than the connection's buffers hold
		h.ask("POST /wide/messages", strings.Repeat("x", 512<<10)).is(201, `^$`)
	}
}

func TestAReaderIsToldWhatExpired(t *testing.T) {
	h := serve(t, listening+"topics: {brief: {retention: 1s}}")
	h.ask("POST ~topics/brief/events", "1\n2")
	for !strings.Contains(h.ask("GET ~topics/brief", "").body, `"first":2`) {
		time.Sleep(50 * time.Millisecond)
	}
	h.ask("GET ~topics/brief/events?from=0", "").is(200, `^{"notice":"2 events of partition 0 have expired`)
}

func TestGroupMembersShareATopic(t *testing.T) {
	h := serve(t, file)
	remote, ctx, in := h.api(), t.Context(), api.Subscription{Topic: "IN", Group: "billing"}
	h.ask("POST ~topics/in/events", "1\n2\n3\n4")
	first, err := remote.Join(ctx, in, api.Join{Session: api.Duration(time.Minute)})
	must(t, err)
	second, err := remote.Join(ctx, in, api.Join{})
	must(t, err)
	if len(first.Offsets) != 2 || second.Awaited != 1 {
		t.Fatalf("joined as %+v and %+v", first, second)
	}
	whole := api.Checkpoint{Member: first.Member, Generation: first.Generation, Offsets: api.Cursor{0: 1, 1: 1}}
	must(t, remote.Checkpoint(ctx, in, whole))
	_, err = remote.Heartbeat(ctx, in, first.Member)
	must(t, err)
	if err := remote.Checkpoint(ctx, in, whole); api.CodeOf(err) != api.Fenced {
		t.Errorf("a former owner's checkpoint got %v", err)
	}
	must(t, remote.Leave(ctx, in, first.Member))
	h.ask("POST ~topics/in/groups/billing/members/"+second.Member+"/heartbeat", "").is(200, `"offsets":{"0":1,"1":1}`)
	h.ask("GET ~groups", "").is(200, `"name":"billing","kind":"consumer","lag":2,`)
	h.ask("POST ~topics/in/groups/billing/reset", `{"to":"latest"}`).is(409, `member`)
	must(t, remote.Leave(ctx, in, second.Member))
	must(t, remote.ResetGroup(ctx, in, api.Reset{To: "2001-01-01"}))
	h.ask("GET ~topics/in/groups/billing", "").is(200, `"lag":4,`)
	h.ask("GET ~topics/wide/groups/billing", "").is(404, `no group`)
}

func TestAQueueRetriesThenSetsAsideAndRedrives(t *testing.T) {
	h := serve(t, file)
	remote, ctx := h.api(), t.Context()
	h.ask("POST ~topics/wide/events", `{"n":1}`+"\n"+`{"n":2}`)
	settle := func(attempt int, verbs ...api.Verb) {
		t.Helper()
		got, err := remote.Receive(ctx, "work", 10, time.Minute)
		if err != nil || len(got) != 1 || string(got[0].Event.Body) != `{"n":2}` || got[0].Attempt != attempt {
			t.Fatalf("received %+v, %v", got, err)
		}
		for _, verb := range verbs {
			h.ask("POST ~queues/work/"+string(verb), fmt.Sprintf(`{"receipts":[%q]}`, got[0].Receipt)).is(200, `"lost":\[\]`)
		}
	}
	settle(1, api.Renew, api.Nack)
	settle(2, api.Nack)
	h.ask("POST ~queues/work/receive?wait=10ms", "").is(200, `^{"events":\[\]}`)
	h.ask("GET ~topics/work.failed/events", "").is(200, `weir-reason.*"body":{"n":2}`)
	h.ask("POST ~parts/work/redrive", "").is(200, `"count":1`)
	settle(1, api.Ack)
	h.ask("GET ~queues", "").is(200, `"delivered":3,"acked":1,"failed":1`)
}

func TestWeirsOwnTopicsAreOutOfReach(t *testing.T) {
	h := serve(t, file)
	h.ask("POST ~topics/in/events", "1")
	h.ask("POST ~flush", "").is(200, ``)
	const journal = "__weir.journal.count"
	for _, route := range rest.Routes() {
		if strings.Contains(route.Path, "{topic}") {
			h.ask(route.Method+" "+fill(route.Path, journal), "{}").is(404, `no topic`)
		}
	}
	h.ask("POST ~topics", `{"name":"__weir.mine"}`).is(400, `Weir's own`)
	h.ask("POST ~pipelines/count/replay", `{"to":"`+journal+`"}`).is(400, `Weir's own`)
	h.ask("POST ~topics/in/groups/pipeline%2Fcount/checkpoint", `{"offsets":{"0":0}}`).is(400, ``)
	if listed := h.ask("GET ~topics", "").body + h.ask("GET ~groups", "").body + h.ask("GET /metrics", "").body; strings.Contains(listed, "__weir") {
		t.Errorf("they are listed:\n%s", listed)
	}
}

func TestAReplayReadsNoFilesAndNoEnvironment(t *testing.T) {
	h := serve(t, file)
	h.ask("POST ~topics/in/events", "{}")
	replay := func(from, to string) answer {
		definition := load(t, "topics: {in: {partitions: 2}}\npipelines: {p: {from: in, steps: [{map: {path: '\"here\"'}}], to: out}}").Definition
		definition = bytes.Replace(definition, []byte(from), []byte(to), 1)
		return h.ask("POST ~pipelines/p/replay", `{"definition":"`+base64.StdEncoding.EncodeToString(definition)+`"}`)
	}
	replay("here", "${PATH}").is(200, regexp.QuoteMeta(`"body":{"path":"${PATH}"}`))
	replay(`"text":"topics"`, `"text":"sources"`).is(400, `may hold only`)
}

func TestAGroupsNameCannotSpoilTheMetrics(t *testing.T) {
	h := serve(t, listening+"topics: {t: {}}")
	for _, name := range []string{"%FE", "%FF"} {
		h.ask("POST ~topics/t/groups/"+name+"/members", "").is(400, `not UTF-8`)
	}
	h.ask("GET /metrics", "").is(200, `weir_topic_events_total`)
}

func TestJSONThatNestsWithoutEndIsRefused(t *testing.T) {
	h := serve(t, file)
	deep := strings.Repeat("[", 12<<20)
	h.ask("POST ~topics/wide/events", "[\n"+deep).is(413, `too_large`)
	h.ask("POST ~queues/work/ack", `{"receipts":[`+deep).is(400, `levels deep`)
	h.ask("POST ~pipelines/p/replay", `{"definition":"`+base64.StdEncoding.EncodeToString([]byte(`{"more":`+deep))+`"}`).is(400, `max depth`)
}

// FuzzNoRequestMeetsABug covers the routes' paths, parameters and bodies.
func FuzzNoRequestMeetsABug(f *testing.F) {
	_, url, _ := start(f, file)
	routes := rest.Routes()
	for i := range routes {
		f.Add(uint8(i), "", "{}")
		for _, name := range routes[i].Query {
			f.Add(uint8(i), name+"=1", `{"key":"k","headers":{"a":"b"},"body":1}`)
		}
	}
	f.Add(uint8(11), "from=0:1,1:0&partition=0,1", "")
	names := strings.NewReplacer("{topic}", "wide", "{group}", "g", "{queue}", "work", "{pipeline}", "count", "{part}", "count",
		"{partition}", "0", "{publisher}", "p", "{member}", "m")
	f.Fuzz(func(t *testing.T, choice uint8, query, body string) {
		route := routes[int(choice)%len(routes)]
		request, err := http.NewRequestWithContext(t.Context(), route.Method, url+names.Replace(route.Path)+"?"+query, strings.NewReader(body))
		if err != nil || request.URL.Query().Has("wait") {
			return
		}
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		defer response.Body.Close()
		if !request.URL.Query().Has("follow") {
			_, _ = io.Copy(io.Discard, response.Body) // so that the connection serves again
		}
		if response.StatusCode == http.StatusInternalServerError {
			t.Errorf("%s %s: %s", route.Method, request.URL, response.Status)
		}
	})
}
