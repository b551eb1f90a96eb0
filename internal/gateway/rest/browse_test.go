package rest_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/service/api"
)

func TestLooksIntoATopicGetTheirAnswerOrCause(t *testing.T) {
	h := serve(t, file)
	h.ask("POST ~topics/wide/events?key=k", "{\"n\":1}\n{\"n\":12345678901234567}\nééé\n\xff\xfe").is(201, "")
	for _, c := range []struct {
		request string
		status  int
		answer  string
	}{
		{"search?where=n>1", 200, `^{"events":\[{"partition":0,"offset":1,.*"key":{"text":"k","size":1}.*12345678901234567}","size":23}}\],"next":"0:4".*"failed":2`},
		{"search?newest&max=2&clip=3", 200, `{"text":"é","size":6,"cut":true}.*{"base64":"//4=","size":2}.*"left":2`},
		{"search?from=latest", 200, `"events":\[\],"next":"0:4"`},
		{"search?where=n>", 400, `where: `},
		{"search?where=" + strings.Repeat("n", 5000), 400, `at most 4096 bytes`},
		{"search?max=1000&clip=5000", 400, `clip must be`},
		{"search?partition=3", 400, `no partition 3`},
		{"chart?value=n&by=$key&where=n<5", 200, `"group":"k","points":\[{"time":".*","count":1,"mean":1,`},
		{"chart", 400, `value is missing`},
		{"chart?value=nosuch(n)", 400, `value: `},
		{"rate?span=0", 400, `span must be`},
	} {
		h.ask("GET ~topics/wide/"+c.request, "").is(c.status, c.answer)
	}
	h.ask("GET ~usage", "").is(200, `"out":{"events":3,`)
}

func TestARateCountsEveryArrivalOnce(t *testing.T) {
	h := serve(t, file)
	h.ask("POST ~topics/in/events", "1\n2\n3").is(201, "")
	var sum int64
	for deadline := time.Now().Add(time.Minute); sum == 0 && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		rate, err := h.api().Rate(t.Context(), "in", 30*time.Second) // a step shows once it has ended
		must(t, err)
		for _, count := range rate.Events {
			sum += count
		}
	}
	if sum != 3 {
		t.Errorf("the steps add up to %d", sum)
	}
}

func TestATrialRunsOtherYAMLAndChangesNothing(t *testing.T) {
	h := serve(t, file)
	h.ask("POST ~topics/in/events", "{}\n{}").is(201, "")
	h.ask("POST ~flush", "").is(200, "")
	h.ask("GET ~graph", "").is(200, `{"name":"count","role":"pipeline","from":\["in"\],"to":\["out"\],"late":"count.late","failed":"count.failed"},{"name":"work","role":"queue"`)
	live, err := h.api().Pipeline(t.Context(), "count")
	must(t, err)
	before := h.ask("GET ~topics", "").body

	checked, err := h.api().Check(t.Context(), "count", api.Revision{YAML: strings.Replace(live.YAML, "count()", "cuont()", 1)})
	must(t, err)
	if f := checked.Findings; checked.Valid || len(f) != 1 || f[0].Line != 3 || f[0].Column != 21 {
		t.Errorf("%+v for\n%s", checked, live.YAML)
	}
	const tried = `"yaml":"{from: in, to: out, steps: [{aggregate: {n: count() * 10, m: max(absent)}}]}"`
	h.ask("POST ~pipelines/count/replay", "{"+tried+"}").is(200, `(?s)"n":10,.*"n":20,.*no event has had the field \\"absent\\"`)
	h.ask("POST ~pipelines/count/replay", `{"diff":true,`+tried+"}").is(200, `"live":{"n":2},"replayed":{"n":20,`)
	const rewired = `"yaml":"{from: in, to: new, steps: [{lookup: {topic: wide, key: n, as: w}}]}"`
	h.ask("POST ~pipelines/count/replay", "{"+rewired+"}").is(200, `(?s)"body":{"w":null}.*"counts"`)
	h.ask("POST ~pipelines/count/replay", `{"diff":true,`+rewired+"}").is(200, `"replayed":{"w":null}`)
	h.ask("POST ~pipelines/count/replay", `{"apply":true,`+tried+"}").is(400, `changes nothing`)
	h.ask("POST ~pipelines/count/replay", `{"yaml":"{from: in, to: '${HOME}'}"}`).is(400, `count:1:16: a trial cannot read the environment`)
	h.ask("POST ~pipelines/cont/check", "{}").is(404, `did you mean`)

	after, err := h.api().Pipeline(t.Context(), "count")
	must(t, err)
	if topics := h.ask("GET ~topics", "").body; after.YAML != live.YAML || topics != before {
		t.Errorf("the trials left %s and %s", after.YAML, topics)
	}
}

func TestTheConsolesFilesNeedNoKeyAndHideNoTopic(t *testing.T) {
	h := serve(t, strings.Replace(guarded, "topics:\n", "topics:\n  console: {}\n", 1))
	page := h.ask("GET /", "").is(200, `<script type="module" src="console/app.js">`)
	if policy := page.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %s", policy)
	}
	script := h.ask("GET /console/app.js", "").is(200, "import ")
	h.ask("GET /console/app.js", "", "If-None-Match: "+script.header.Get("ETag")).is(304, "^$")
	h.ask("GET /console/absent.js", "").is(404, "no route")
	h.ask("POST /console/messages", "1", signed("sender", "")).is(201, "")
	h.ask("GET /console/revokedpublishers", "", signed("ops", "")).is(200, "feed")
}
