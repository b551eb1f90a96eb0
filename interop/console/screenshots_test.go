package console_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/interop/internal/harness"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of every page of the example; flow-light.png is docs/guides/console.png")

func TestEveryPageOfTheExampleShowsInLightDarkAndNarrow(t *testing.T) {
	h := serveFile(t, harness.InRepository("examples/live/weir.yaml"))
	h.post("topics/speeds/groups/billing/members", `{"client":"billing-1","session":"10m"}`)
	p := h.open("")
	if *screenshots != "" { // until there is some history to show
		p.sees(".node[href$=speeds]", `\b([6-9]\d|\d{3}) events`)
	}
	for _, at := range []struct{ name, route, selector, text string }{
		{"flow", "", in("Dataflow"), `generate source vans \d+/s`},
		{"topics", "topics", "main", `positions \d+/s`},
		{"topic", "topics/speeds", in("Chart"), `van-6 \d+`},
		{"pipelines", "pipelines", "main", `per-van`},
		{"pipeline", "pipelines/per-van", in("Failed events"), `"n/a"`},
		{"trial", "pipelines/per-van/try", in("Result"), `\d+ changed`},
		{"source", "sources/vans", "main", `Running`},
		{"sink", "sinks/screen", "main", `stdout sink`},
		{"groups", "groups", "main", `billing`},
		{"group", "groups/billing", in("Members"), `billing-1`},
		{"queues", "queues", "main", `callouts`},
		{"queue", "queues/callouts", in("Dead letters"), `None`},
		{"usage", "usage", in("Throughput units"), `bytes out`},
	} {
		p.visit(at.route)
		if at.name == "trial" {
			p.edit("round(avg(kmh), 1)", "round(percentile(kmh, 0.5), 1)")
			p.press("main", "Replay")
		}
		p.sees(at.selector, at.text)
		p.picture(at.name)
	}
}

// edit replaces some of the YAML.
func (p *page) edit(old, replacement string) {
	p.Helper()
	p.until(`old => !!document.querySelector('.editor textarea')?.value.includes(old)`, old)
	text, err := call[string](p, `() => document.querySelector('.editor textarea').value`)
	harness.Must(p.T, err)
	p.fill("yaml", strings.Replace(text, old, replacement, 1))
}

// picture checks that the page fits a narrow screen and a wide one, and saves how it looks if asked to.
func (p *page) picture(name string) {
	p.Helper()
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "light", 390}, {"dark", "dark", 1280}, {"light", "light", 1280}} {
		p.prefer(look.scheme)
		p.resize(look.width, 600)
		p.fitsTheScreen()
		if *screenshots == "" {
			continue
		}
		p.until(`() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))`)
		picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		harness.Must(p.T, err)
		harness.Must(p.T, os.WriteFile(filepath.Join(*screenshots, name+"-"+look.name+".png"), picture, 0o644))
	}
}
