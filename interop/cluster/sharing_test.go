package cluster

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/interop/internal/harness"
)

func TestProcessesOnOneBroker(t *testing.T) {
	t.Parallel()
	kafka := startSecureKafka(t)
	on := func(name string, run func(*testing.T, site)) subtest {
		return subtest{name, func(t *testing.T) { run(t, kafka.site()) }}
	}
	together(t,
		on("ASourceIsTakenOverInTheMiddleOfItsFile", sourceIsTakenOver),
		on("ARestartReadsOnlyTheTailOfTheChangelog", restartReadsTheTail),
		on("AllFollowOneDefinition", allFollowOneDefinition),
		on("AnyProcessAnswersForAll", anyProcessAnswers),
		on("AnOpenTransactionIsNamed", anOpenTransactionIsNamed),
		on("LogInWithPlain", kafka.logIn("plain")),
		on("LogInWithScram256", kafka.logIn("scram-sha-256")),
		on("LogInWithScram512", kafka.logIn("scram-sha-512")),
	)
}

func sourceIsTakenOver(t *testing.T, s site) {
	lines := make([]string, 1_000_000)
	for n := range lines {
		lines[n] = fmt.Sprintf(`{"n":%d}`, n)
	}
	input := filepath.Join(t.TempDir(), "numbers.jsonl")
	harness.Must(t, os.WriteFile(input, []byte(strings.Join(lines, "\n")), 0o600))
	numbers := s.follow(t, "numbers")
	processes := startProcesses(t, 2, s.section()+fmt.Sprintf("sources:\n  counter: {file: %q, to: numbers}\n", input))
	numbers.await(t, 1)
	if processes[0].logged(takingOver) == nil {
		slices.Reverse(processes)
	}
	processes[0].Kill()
	ends, err := kadm.NewClient(s.client(t)).ListEndOffsets(t.Context(), s.prefix+"numbers")
	harness.Must(t, err)
	if end := ends[s.prefix+"numbers"][0].Offset; end >= int64(len(lines)) {
		t.Fatalf("the file is too short to be left in its middle: the topic ends at %d", end)
	}
	heir := processes[1]
	heir.awaitLog(takingOver, 0)
	numbers.await(t, len(lines))
	if part := heir.AwaitWritten("counter", len(lines)); part.Total.Written != len(lines) {
		t.Errorf("the source counts %d events", part.Total.Written)
	}
	if !slices.Equal(heir.weir("consume", "numbers"), lines) {
		t.Error("the topic does not hold each line once and in order")
	}
}

// salesFile takes the steps that come first, and what the totals are.
const salesFile = `
topics:
  sales: {partitions: 4, key: shop, time: at}
pipelines:
  daily:
    from: sales
    steps:
      - filter: %s
      - group: item
      - window: {tumbling: 1d}
      - aggregate: {total: %s}
      - drop: [window_start, window_end]
    to: totals
`

func (s site) sales(filter, total string) string {
	return s.section() + fmt.Sprintf(salesFile, filter, total)
}

const shops = 8

// sales is one in each shop, and so reaches several lanes.
func sales(item string, n any) (events []string) {
	for shop := range shops {
		events = append(events, fmt.Sprintf(`{"shop":%d,"item":%q,"n":%v,"at":"2026-03-01T08:00:00Z"}`, shop, item, n))
	}
	return events
}

func total(item string, n int) string { return fmt.Sprintf(`{"item":%q,"total":%d}`, item, n) }

func restartReadsTheTail(t *testing.T, s site) {
	const items = 2000
	var many, want []string
	for i := range items {
		many, want = append(many, sales(fmt.Sprint("item-", i), 1)...), append(want, total(fmt.Sprint("item-", i), shops))
	}
	bytesRestored := func(p *process, events []string) (bytes int64) {
		publish := p.Command(append([]string{"publish", "sales"}, s.flags()...)...)
		publish.Stdin = strings.NewReader(strings.Join(events, "\n"))
		harness.Run(t, publish)
		for _, e := range p.finish("--no-flush").logged(restored) {
			bytes += e.Bytes
		}
		return bytes
	}
	first, second := newProcess(t, s.sales("true", "sum(n)")).finish(), newProcess(t, s.sales("true", "sum(n)"))
	bytesRestored(first, many)
	if again := bytesRestored(first, nil); again != 0 {
		t.Errorf("a process read %d bytes of its own state again", again)
	}
	whole := bytesRestored(second, sales("tea", 1))
	if tail := bytesRestored(first, sales("tea", 2)); tail == 0 || tail > whole/4 {
		t.Errorf("with its cache a process read %d bytes, and without one %d", tail, whole)
	}
	sameRows(t, "the totals", first.finish().weir("consume", "totals"), append(want, total("tea", 3*shops)))
}

func (p *process) awaitRead(part string, count int) {
	p.t.Helper()
	p.Await(part, func(p harness.Part) bool { return p.Total.Read == count })
}

func allFollowOneDefinition(t *testing.T, s site) {
	old := startProcesses(t, 2, s.sales("true", "sum(n)"))
	for _, p := range old {
		p.awaitLog(takingOver, 0)
	}
	totals := s.follow(t, "totals")
	old[0].Publish("sales", sales("tea", 5)...)
	old[0].awaitRead("daily", shops)
	for _, p := range old {
		if p.logged(following) != nil {
			t.Error("the same file in another folder is taken for a different one")
		}
	}

	misfit := newProcess(t, s.sales("true", "max(n)"))
	misfit.refuses(2, "replay", "run", "weir.yaml")

	// A file that fits the state becomes that of the lanes in the old processes too.
	newProcess(t, s.sales("n < 100", "sum(n)")).finish("--no-flush")
	for _, p := range old {
		p.awaitLog(following, 0)
	}
	old[1].Publish("sales", slices.Concat(sales("tea", 1), sales("tea", 100))...)
	old[1].weir("flush")
	totals.expect(t, total("tea", 6*shops))

	old[0].Publish("sales", sales("jam", 3)...)
	old[0].awaitRead("daily", 4*shops)
	misfit.weir("replay", "weir.yaml", "daily", "--apply")
	old[1].Publish("sales", sales("jam", 2)...)
	old[0].weir("flush")
	totals.expect(t, total("tea", 6*shops), total("jam", 3))
	for _, p := range old {
		p.stop()
	}
	old[0].refuses(2, "replay", "run", "weir.yaml")
	sameRows(t, "the totals", misfit.finish().weir("consume", "totals"), totals.await(t, 2))
}

const (
	frontSections = `
listen: {http: "127.0.0.1:0"}
access:
  tills: {key: the-key-of-the-tills, rights: [send], topics: [sales]}
  ops: {key: the-key-of-the-operators, rights: [manage]}
`
	salesPath, totalsPath = "/api/v1/topics/sales/events", "/api/v1/topics/totals/events"
)

func anyProcessAnswers(t *testing.T, s site) {
	tills, ops := []string{"tills", "the-key-of-the-tills"}, []string{"ops", "the-key-of-the-operators"}
	processes := startProcesses(t, 3, s.sales("n > 0", "sum(int(n))")+frontSections)
	for _, p := range processes {
		p.awaitHealth(http.StatusOK)
		p.expect(http.StatusCreated, "POST", salesPath, strings.Join(sales("tea", 1), "\n"), tills...)
		p.expect(http.StatusUnauthorized, "POST", salesPath, "{}")
		p.expect(http.StatusForbidden, "GET", totalsPath, "", tills...)
		p.Publish("sales", sales("jam", 2)...)
	}
	processes[0].Publish("sales", sales("tea", `"10"`)...)
	for _, p := range processes {
		p.Await("daily", func(p harness.Part) bool { return p.Total.Read == 7*shops && p.Total.Failed == shops && p.Lag == 0 })
		metrics := p.expect(http.StatusOK, "GET", "/metrics", "", ops...)
		for name, value := range map[string]int{"read_total": 7 * shops, "failed_total": shops, "up": 1} {
			if line := fmt.Sprintf("weir_part_%s{namespace=\"default\",part=\"daily\",role=\"pipeline\"} %d\n", name, value); !strings.Contains(metrics, line) {
				t.Errorf("the metrics lack %s", line)
			}
		}
	}

	newProcess(t, s.sales("int(n) > 0", "sum(int(n))")).finish("--no-flush")
	for _, p := range processes {
		p.weir("redrive", "daily")
	}
	processes[2].weir("flush")
	want := []string{total("tea", 13*shops), total("jam", 6*shops)}
	for _, p := range processes {
		sameRows(t, "weir consume", p.weir("consume", "totals"), want)
		if answer := p.expect(http.StatusOK, "GET", totalsPath+"?from=earliest", "", ops...); strings.Count(answer, "\n") != len(want) ||
			!strings.Contains(answer, want[0]) || !strings.Contains(answer, want[1]) {
			t.Errorf("the HTTP door gives %s", answer)
		}
	}
}
