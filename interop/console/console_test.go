package console_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir/interop/internal/harness"
)

const trucks = `
topics:
  gps: {partitions: 2, time: t, lateness: 0s, idle: never}
pipelines:
  hourly:
    from: gps
    steps:
      - filter: km > 0
      - group: truck
      - window: {tumbling: 1h}
      - aggregate:
          km: sum(km)
    to: totals
queues:
  work: {from: gps, attempts: 1}
`

func fix(clock, truck string, km any) string {
	return fmt.Sprintf(`{"t":"2026-01-01T%s:00Z","truck":%q,"km":%v}`, clock, truck, km)
}

func driven(t *testing.T) *hub {
	h := serve(t, trucks)
	h.drive()
	return h
}

// drive closes the windows of 8 and 9 o'clock. Partition 1 keeps that of 10 open.
func (h *hub) drive() {
	h.post("topics/gps/events?partition=0", fix("08:10", "a", 1), fix("08:20", "a", 2), fix("09:10", "a", 30), fix("11:30", "a", 4))
	h.post("topics/gps/events?partition=1", fix("08:30", "b", 5), fix("09:30", "b", 60), fix("10:30", "b", 7))
}

func TestTheScriptsAgreeWithTheirTypes(t *testing.T) {
	tsc := harness.Installed(t, "console", "node_modules/.bin/tsc")
	harness.Run(t, exec.Command(tsc, "--project", harness.InRepository("internal/console/jsconfig.json")))
}

func TestTheFlowLeadsToTheStuckWindow(t *testing.T) {
	h := driven(t)
	h.post("topics/gps/events?partition=1", fix("08:40", "b", 1), fix("10:40", "b", `"far"`))
	p := h.open("")
	p.counts(".graph .node", 4)
	p.counts(".graph .edge", 3)
	p.sees(".node.queue", `work 0/s lag 9`)
	p.sees(".node.pipeline.warn", `clock is held`)
	p.sees(in("Needs attention"), `held by partition 1 of gps\. With "idle: never".*1 event failed.*1 event came late`)
	p.picture("stuck")
	p.fill("find", "totals")
	p.counts(".graph .node", 3)

	p.do(chromedp.Click(".node.pipeline"))
	p.sees(in("Steps"), `filter: km > 0 in 9 out 8 group: truck window: \{tumbling: 1h\} aggregate: km: sum\(km\) in \d out 4 2 waiting`)
	p.sees(in("Clock"), `2026-01-01 10:40:00 UTC.*Held by partition 1 of gps.*gps 1 ?holds the clock`)
	p.sees(in("Open windows"), `b 2026-01-01 10:00:00 2026-01-01 11:00:00 7`)
	p.sees(in("Late events"), `08:40.*gps/1/2`)
	p.sees(in("Failed events"), `"far".*filter.*km > 0`)
	p.picture("stuck-pipeline")
	p.enter("key", "a")
	p.sees(in("Open windows")+" tbody", `^a 2026-01-01 11:00:00 2026-01-01 12:00:00 4$`)

	p.press(in("Failed events"), "Redrive")
	p.press("dialog", "Redrive")
	p.sees(".toast", `Fed 1 event to hourly again`)
	p.counts(in("Failed events")+" .event", 2)

	p.press(in("Clock"), "Flush")
	p.do(chromedp.KeyEvent(kb.Escape))
	p.counts("dialog[open]", 0)
	p.press(in("Clock"), "Flush")
	p.press("dialog", "Flush")
	p.sees(in("Open windows"), `Nothing is open`)
	p.sees(in("Clock"), `Nothing is waiting`)
}

func TestATopicIsTailedFilteredSearchedAndCharted(t *testing.T) {
	h := driven(t)
	p := h.open("topics")
	p.counts("tbody tr", 2)
	p.do(chromedp.Click(".check input"))
	p.counts("tbody tr", 5)
	p.press("main", "totals")
	p.sees(in("Chart")+" figcaption", `2026-01-01 09:00:00 UTC a 30 b 60`)
	p.do(chromedp.Focus(in("Chart")+" .plot"), chromedp.KeyEvent(kb.ArrowLeft))
	p.sees(in("Chart")+" figcaption", `08:00:00 UTC a 3 b 5`)
	p.choose("by", "")
	p.sees(in("Chart")+" figcaption", `km 4$`)
	p.choose("value", "…")
	p.enter("value", "km * 10")
	p.sees(in("Chart")+" figcaption", `km \* 10 450$`)

	p.visit("topics/gps")
	p.sees(in("Partitions")+" tbody", `^0 4 0 4 1 3 0 3$`)
	p.sees(in("Rate"), `arriving`)
	p.choose("span", "86400")
	p.sees(in("Rate")+" .tick", `\d\d-\d\d \d\d:00`)
	p.counts(".event", 7)
	p.enter("where", "km >")
	p.sees(in("Events")+" [role=alert]", `Where: `)
	p.enter("where", "kms > 1")
	p.sees(in("Events"), `the field “kms”.*No event matches`)
	p.enter("where", "km >= 30")
	p.counts(".event", 2)
	h.post("topics/gps/events?partition=0", fix("11:40", "a", 1), fix("11:41", "a", 12345678901234567))
	p.sees(".event", `^[^}]*"km":12345678901234567}[^}]*"km":60}[^}]*"km":30}$`)

	p.press("main", "Pause")
	p.press("main", "Publish an event")
	p.fill("body", fix("11:50", "é", 99))
	p.fill("headers", "unit: km: metric")
	p.fill("key", "k")
	p.enter("partition", "1")
	p.sees(".toast", `Stored in partition 1 at offset 3`)
	p.counts(".event", 3)
	p.press("main", "Resume")
	p.press(in("Events"), `"é"`)
	p.sees(".event[open]", `key k .*unit km: metric { "t": .*"km": 99 }`)
	p.sees(in("Events"), `Paused`)

	h.post("topics/gps/events?partition=0", strings.Repeat("{}\n", 60))
	p.fill("where", " ")
	p.choose("partition", "0")
	p.enter("from", "2")
	p.sees(".event .place", `^0/2 0/3 .* 0/51$`)
	p.press(in("Events"), "Next page")
	p.sees(in("Events"), `Body [^/]*0/52 .* 0/65 .*This is the end`)
	p.enter("from", "2001-01-01 09:30")
	p.sees(".event .place", `^0/0 `)
	p.enter("from", "2200-01-01")
	p.sees(in("Events"), `no events from there on`)
	p.press(in("Events"), "Back to live")
	p.sees(".event .place", `^0/65 0/64 `)
}

func TestAChangeIsCheckedAndTriedAndChangesNothing(t *testing.T) {
	t.Setenv("PASSWORD", "hunter2")
	h := driven(t)
	p := h.open("pipelines")
	p.press("main", "hourly")
	p.sees(".stats", `Written 4`)
	p.press("main", "Try a change")
	p.sees("#findings", `This is the live definition`)
	p.press("main", "Replay")
	p.sees(in("Result"), `No row differs`)

	p.edit("sum(km)", "summ(km)")
	p.sees("#findings", `Line 7 .*did you mean "sum"`)
	p.sees(".editor .wrong", `^summ$`)
	p.picture("mistake")
	p.press("#findings", "Line 7")
	p.until(`() => document.activeElement.value?.startsWith('summ', document.activeElement.selectionStart)`)
	p.edit("summ(km)", `'"${PASSWORD}"'`)
	p.sees("#findings", `cannot read the environment`)
	p.press("main", "Revert")
	p.sees("#findings", `This is the live definition`)

	p.edit("km > 0", "km > 1 && km < 50")
	p.do(chromedp.Reload())
	p.sees("#findings", `No mistakes`)
	p.press("main", "Replay")
	p.sees(in("Result"), `0 added 1 removed 1 changed .*changed a 2026-01-01 08:00:00 2026-01-01 09:00:00 3 2 removed b .* 60`)
	p.picture("difference")
	p.press(in("Result"), "Rows")
	p.counts(in("Result")+" tbody tr", 3)
	p.enter("from", "2026-01-01 09:00")
	p.sees(in("Result"), `0 added 1 removed 0 changed`)
	p.choose("stretch", "86400")
	p.until(`() => document.forms[0].from.value === '2025-12-31 10:30:00'`)
	p.do(chromedp.Focus(".editor textarea"), chromedp.KeyEvent("\r", chromedp.KeyModifiers(kb.ModifierCtrl)))
	p.sees(in("Result"), `0 added 1 removed 1 changed`)
	p.enter("from", "yesterday")
	p.sees(in("Result")+" [role=alert]", `not a time`)

	if rows := h.weir("consume", "totals"); strings.Count(rows, "truck") != 4 || !strings.Contains(rows, `"km":60`) {
		t.Errorf("the live rows are now %s", rows)
	}
}

func TestCancellingATrialEndsItInTheHub(t *testing.T) {
	h := serve(t, "topics: {in: }\npipelines: {copy: {from: in, steps: [{filter: n < 0}], to: out}}")
	for range 100 {
		h.post("topics/in/events", strings.Repeat(`{"n":1}`+strings.Repeat(" ", 2000)+"\n", 100))
	}
	p := h.open("pipelines/copy/try")
	p.edit("n < 0", `'sum(map(1..300000, # * n)) < 0'`) // which would outlast the test's patience
	p.press("main", "Replay")
	p.sees(in("Result"), `Comparing`)
	p.press(in("Result"), "Cancel")
	p.sees(in("Result"), `Cancelled`)
	p.until(`async () => /requests_total.*replay/.test(await (await fetch('metrics')).text())`)
}

func TestGroupsQueuesAndUsage(t *testing.T) {
	h := serve(t, trucks+"throughput_units: 2\n")
	p := h.open("groups")
	p.sees("main", `There are no consumer groups`)
	p.picture("no-groups")
	h.post("topics/gps/events?partition=0", fix("08:10", "a", 1), fix("08:20", "a", 2), fix("08:30", "a", 3))
	h.post("topics/gps/groups/busy/members", `{"client":"worker-1","session":"10m"}`)
	h.post("topics/gps/groups/idle/checkpoint", `{"offsets":{"0":1}}`)
	p.sees("tbody", `busy gps 1 .* 3 idle ?no members gps 0 .* 2`)

	p.press("main", "busy")
	p.sees(in("Members"), `worker-1 \S+ 2 `)
	p.press("main", "Reset")
	p.enter("to", "latest")
	p.sees("dialog [role=alert]", `member`)
	p.picture("refusal")
	p.visit("groups/idle")
	p.sees("h1", "idle")
	p.press("main", "Reset")
	p.enter("to", "earliest")
	p.sees(".stats", `Lag 3`)

	receipt := regexp.MustCompile(`"receipt":("[^"]+")`).FindStringSubmatch(h.post("queues/work/receive?wait=1m"))[1]
	h.post("queues/work/nack", `{"receipts":[`+receipt+`],"reason":"the van is gone"}`)
	p.press("nav", "Queues")
	p.press("main", "work")
	p.sees(in("Dead letters"), `08:10.*the van is gone`)
	p.press("main", "Redrive")
	p.press("dialog", "Redrive")
	p.sees(".toast", `Fed 1 event to work`)

	p.press("nav", "Usage")
	p.sees("main", `Throughput units used 0.00 of 2 .*all clients 3 `)
	h.post("topics/gps/events", strings.Repeat("{}\n", 1500))
	p.sees(".stats", `used (0\.0[1-9]|0\.[1-9]\d|[1-9])`)
}

func TestMarkupStaysTextAndOddBodiesDoNoHarm(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)><script>alert(2)</script>`
	h, noise := serve(t, trucks), strings.Repeat("\xff\x00", 500_000)
	record := func(key string, body []byte) string {
		line, _ := json.Marshal(map[string]any{"partition": 0, "key": key, "headers": map[string]string{markup: markup}, "body_base64": base64.StdEncoding.EncodeToString(body)})
		return string(line)
	}
	h.post("topics/gps/events?meta",
		record(markup, []byte(fix("08:10", markup, 1))),
		record("page", []byte(markup)),
		record("odd", fmt.Appendf(nil, `{%q:2,"__proto__":{"tag":"b"},"t":1767254400}`, markup)),
		record("binary", []byte("\x00\xff\xfe<b>")),
		record("large", []byte(`{"text":"`+strings.Repeat("x", 1<<20-200)+`"}`)),
		record("noise", []byte(noise)),
		record("deep", []byte(strings.Repeat("[", 9000)+strings.Repeat("]", 9000))))
	h.post("topics/gps/groups/"+url.PathEscape(markup)+"/members", fmt.Sprintf(`{"client":%q,"session":"10m"}`, markup))
	quoted := regexp.QuoteMeta(markup)

	p := h.open("topics/gps")
	shows := func(selector, pattern string) {
		t.Helper()
		p.sees(selector, pattern)
		p.counts("body :is(script, img):not(.brand img)", 0)
	}
	p.counts(".event", 7)
	for offset, pattern := range []string{
		`key ` + quoted + ` size \d+ B ` + quoted + " " + quoted,
		quoted + ` Save the body$`,
		`"__proto__": { "tag": "b" }`,
		`0000 00 ff fe 3c 62 3e ···<b>`,
		`xxx The first 64 KB of 1024 KB\. Save`,
		`The first 1 KB of 977 KB\. Save`,
		`\] \] \] Save`,
	} {
		p.press(in("Events"), fmt.Sprint("0/", offset))
		shows(fmt.Sprintf(".event:nth-last-child(%d) .full", offset+1), pattern)
	}
	p.picture("odd-events")
	if saved := p.save(".event:nth-last-child(6)", "gps-0-5.bin"); saved != noise {
		t.Errorf("the saved body has %d bytes, and is not the one published", len(saved))
	}
	p.choose("by", "truck")
	shows("figcaption", `<img src=x`)
	p.choose("value", fmt.Sprintf("$event[%q]", markup))
	shows("figcaption", `null 2`)

	p.visit("pipelines/hourly")
	shows(in("Open windows"), quoted)
	shows(in("Failed events"), quoted)
	p.visit("pipelines/hourly/try")
	p.edit("km: sum(km)", fmt.Sprintf("%q: sum(km)", markup))
	p.do(chromedp.Click("[name=flush]"))
	p.press("main", "Replay")
	p.press(in("Result"), "Rows")
	shows(in("Result"), quoted+" "+quoted)
	p.visit("")
	shows(in("Dataflow"), quoted)
	p.press(in("Dataflow"), "<img")
	shows(in("Members"), quoted)
	p.visit("topics/" + url.PathEscape(markup))
	shows("main", `This topic does not exist.*<img`)
	p.visit("pipelines/%E0%A4<b>")
	shows("main", `There is no pipeline named`)
}

func TestSigningInGivesThePolicysRightsAndNoMore(t *testing.T) {
	h := serve(t, trucks+"access:\n  ops: {key: ops-key, rights: [manage]}\n  reader: {key: reader-key, rights: [listen], topics: [gps]}\n")
	token := func(policy string) string { return harness.Run(t, harness.Weir(t, "token", h.file, policy))[0] }
	p := h.open("")
	p.sees("main", `Sign in`)
	p.enter("token", strings.Replace(token("reader"), "skn=reader", "skn=ops", 1))
	p.sees("main [role=alert]", `not signed with a key`)
	p.picture("sign-in")

	p.enter("token", token("reader"))
	p.enter("topic", "totals")
	p.sees("main", `You may not read this topic`)
	p.visit("topics/gps")
	p.sees(in("Events"), `No events yet`)
	p.press("main", "Publish an event")
	p.fill("body", "{}")
	p.press("dialog", "Publish")
	p.sees("dialog [role=alert]", `does not have the right send`)
	p.press("dialog", "Cancel")
	p.press(".top", "Sign out")

	p.enter("token", ` "`+token("ops")+`" `)
	p.press("nav", "Flow")
	p.counts(".graph .node", 4)
	p.do(chromedp.Reload())
	p.counts(".graph .node", 4)
	p.until(`() => localStorage.length === 0 && !document.cookie && !location.href.includes('sig')`)

	text, err := os.ReadFile(h.file)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(h.file, []byte(strings.Replace(string(text), "ops-key", "new-key", 1)), 0o600))
	h.reload()
	p.sees("main", `Sign in.*not signed with a key`)
}

func TestALostHubIsShownAndTheTailGoesOnWhenItIsBack(t *testing.T) {
	h := driven(t)
	p := h.open("topics/gps")
	p.counts(".event", 7)
	h.Kill()
	p.sees(".banner", `connection to the hub is lost`)
	p.counts(".event", 7)
	p.picture("lost")
	h.start()
	h.post("topics/gps/events", fix("12:00", "back", 1))
	p.sees(".banner", `^$`)
	p.counts(".event", 8)
}

func TestAnEmptyHubSaysWhatToDoAndTheThemeIsKept(t *testing.T) {
	p := serve(t, "").open("")
	p.sees("main", `Nothing flows here yet`)
	p.picture("empty")
	p.do(chromedp.KeyEvent("\t"))
	p.sees(":focus", `Skip to the page`)
	for route, text := range map[string]string{"topics": "no topics", "pipelines": "no pipelines", "queues": "no queues", "nowhere": "no such page"} {
		p.visit(route)
		p.sees("main", text)
	}
	const dark = `want => (parseInt(getComputedStyle(document.documentElement).backgroundColor.slice(4)) < 128) === want`
	p.until(dark, false)
	p.press(".top", "light and dark")
	p.do(chromedp.Reload())
	p.until(dark, true)
	p.press(".top", "light and dark")
	p.until(dark, false)
	p.prefer("dark")
	p.until(dark, true)
}

func TestAPartInTroubleIsMarkedWhereItIs(t *testing.T) {
	h := serve(t, "topics: {in: }\nsinks: {archive: {from: in, file: weir.yaml/out.jsonl}}")
	h.post("topics/in/events", "{}")
	p := h.open("")
	p.sees(".node.sink.bad", `archive`)
	p.picture("trouble")
	p.press(in("Needs attention"), "archive")
	p.sees("main [role=alert]", `not a directory`)
}
