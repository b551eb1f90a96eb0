package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func recorded(t *testing.T, b *bench, engine string, seconds ...float64) results {
	t.Helper()
	for _, s := range seconds {
		if err := b.record(sample{Suite: "flights", Workload: "join", Engine: engine, Events: 1000, Seconds: s}); err != nil {
			t.Fatal(err)
		}
	}
	r, err := b.readResults()
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestRatiosArePairedWithinARunAndMarkedAcrossRuns(t *testing.T) {
	b := &bench{work: t.TempDir(), began: time.Unix(1, 0)}
	recorded(t, b, "flink", 8, 4, 32)
	if got := recorded(t, b, "weir", 1, 2, 4).speed("join", "weir", "flink").format("%.1f"); got != "8.0" {
		t.Errorf("the median of 8, 2 and 8 is given as %q", got)
	}
	b.began = time.Unix(2, 0)
	if got := recorded(t, b, "weir", 0.5).speed("join", "weir", "flink").format("%.1f"); got != "16.0 †" {
		t.Errorf("a later run of Weir alone gives %q", got)
	}
	r := recorded(t, b, "duckdb", 1)
	r[len(r)-1].Events *= 10
	if got := r.speed("join", "weir", "duckdb"); got != (figure{}) {
		t.Errorf("runs at different scales give %v", got)
	}
}

func TestAGoalIsNotJudgedOnSomeOfItsWorkloads(t *testing.T) {
	b := &bench{work: t.TempDir()}
	recorded(t, b, "flink", 100)
	for _, g := range recorded(t, b, "weir", 1).goals() {
		if g.measured != (figure{}) {
			t.Errorf("%q is given as %v", g.what, g.measured)
		}
	}
}

func TestTheChartIsXMLWithABarForEachWorkload(t *testing.T) {
	b := &bench{work: t.TempDir()}
	recorded(t, b, "flink", 3)
	var chart strings.Builder
	if err := recorded(t, b, "weir", 1).writeChart(&chart); err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Texts []string `xml:"text"`
	}
	err := xml.Unmarshal([]byte(chart.String()), &svg)
	if texts := strings.Join(svg.Texts, "|"); err != nil || !strings.HasSuffix(texts, "|Flights join|3.0×|Flink") || strings.Contains(chart.String(), "%!") {
		t.Errorf("got %v from:\n%s", err, &chart)
	}
}

func TestTablesAreReplacedAndThePageIsKept(t *testing.T) {
	page := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(page, []byte("above\n"+tablesStart+"stale\n"+tablesEnd+"below\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := replaceTables(page, "fresh\n"); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(page)
	if got := string(text); !strings.HasPrefix(got, "above\n"+tablesStart) || !strings.HasSuffix(got, "fresh\n\n"+tablesEnd+"below\n") || strings.Contains(got, "stale") {
		t.Errorf("the page became:\n%s", got)
	}
}
