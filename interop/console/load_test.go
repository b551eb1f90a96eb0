package console_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"

	"github.com/weir/weir/interop/internal/harness"
)

// What keeps the page responsive is that its work does not grow with the hub's
// rate, so that is what is checked. The time that it takes is only logged.
func TestThePagesWorkIsBoundedWith200TopicsAnd100000EventsASecond(t *testing.T) {
	var file strings.Builder
	file.WriteString("sources: {flood: {generate: {rate: 100000, fields: {n: $n, g: $n % 5}}, to: t0}}\ntopics:\n")
	for n := range 200 {
		fmt.Fprintf(&file, "  t%d: {partitions: 4, retention: 1m}\n", n)
	}
	file.WriteString("pipelines:\n")
	for n := 2; n < 100; n++ {
		fmt.Fprintf(&file, "  p%d: {from: t%d, to: t%d}\n", n, n/2, n)
	}
	p := serve(t, file.String()).open("")
	p.counts(".node.topic", 200)
	p.until(`() => {
		const boxes = [...document.querySelectorAll('.node')].map(node => node.getBoundingClientRect());
		return boxes.every(a => boxes.every(b => a === b || a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top));
	}`)
	p.logWork("the flow")
	p.fill("find", "t64")
	p.counts(".graph .node", 13)
	p.picture("found")
	p.visit("topics")
	p.counts("tbody tr", 200)
	p.logWork("the topics")

	p.visit("topics/t0")
	p.sees(in("Events"), `Too many to show: [\d,]{5,} were passed over`)
	p.logWork("the tail")
	p.counts(".event", 100)
	p.picture("flood")
	p.until(`() => document.querySelectorAll('*').length < 5000 && performance.getEntriesByType('resource').every(r => !/search|chart/.test(r.name) || r.encodedBodySize < 1e6)`)
	p.enter("where", "n % 10000 == 7")
	p.sees(".event .body", `^(\{"n":\d*0007,"g":2\} ?){3,}`)
}

// logWork tells how much CPU the page's main thread takes while it polls, which a busy machine hardly changes.
func (p *page) logWork(of string) {
	_, err := chromedp.Call(p.ctx, performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"})
	harness.Must(p.T, err)
	busy := func() float64 {
		read, err := chromedp.Call(p.ctx, performance.GetMetrics, struct{}{})
		harness.Must(p.T, err)
		return read.Metrics[slices.IndexFunc(read.Metrics, func(m *performance.Metric) bool { return m.Name == "TaskDuration" })].Value
	}
	const polls = 3
	before := busy()
	p.until(`polls => new Promise(done => new PerformanceObserver(list => {
		polls -= list.getEntries().filter(request => request.name.includes('/status')).length;
		if (polls <= 0) done(true);
	}).observe({type: 'resource'}))`, polls)
	p.Logf("%s: %.0f ms for each poll", of, 1000*(busy()-before)/polls)
	_, err = chromedp.Call(p.ctx, performance.Disable, struct{}{})
	harness.Must(p.T, err)
}
