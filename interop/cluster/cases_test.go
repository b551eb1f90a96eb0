package cluster

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

// A case is a folder with a weir.yaml whose pipeline "job" ends on stdout. Its rows are in
// expected.jsonl, which may be gzipped, and counts.json may say how many are late or failed.
func TestCasesGiveTheirRowsWithOneProcessAndWithThree(t *testing.T) {
	t.Parallel()
	kafka := newKafkas(t, 1).start(t)
	var subtests []subtest
	for _, group := range caseGroups(t) {
		answers, err := filepath.Glob(harness.InRepository(group + "/*/expected.jsonl*"))
		harness.Must(t, err)
		for _, answer := range answers {
			for _, count := range []int{1, 3} {
				name := fmt.Sprint(filepath.Base(filepath.Dir(answer)), "-", count)
				subtests = append(subtests, subtest{name, func(t *testing.T) { checkCase(t, kafka.site(), answer, count) }})
			}
		}
	}
	together(t, subtests...)
}

// caseGroups lists the folders of cases: the project's own, and the acceptance groups that .ci/acceptance names.
func caseGroups(t *testing.T) []string {
	done, err := os.ReadFile(harness.InRepository(".ci/acceptance"))
	harness.Must(t, err)
	groups := []string{"interop/cluster/testdata/cases"}
	for _, group := range strings.Fields(string(done)) {
		groups = append(groups, "../shared/acceptance/"+group)
	}
	return groups
}

func checkCase(t *testing.T, s site, answer string, count int) {
	file := filepath.Join(filepath.Dir(answer), "weir.yaml")
	on := func(args ...string) []string { return append(args, s.flags()...) }
	processes, printed := make([]*process, count), make([]harness.Lines, count)
	for i := range processes {
		p := newProcess(t, "")
		run := p.Command(on("run", file)...)
		run.Stdout = &printed[i]
		p.Process, processes[i] = harness.Launch(t, run), p
	}
	var live []string
	for i, p := range processes {
		mustSucceed(t, p.Process)
		live = append(live, printed[i].Whole()...)
	}
	sameValues(t, live, readRows(t, answer))

	p, counts := processes[0], map[string]int{}
	if text, err := os.ReadFile(filepath.Join(filepath.Dir(answer), "counts.json")); !errors.Is(err, fs.ErrNotExist) {
		harness.Must(t, errors.Join(err, json.Unmarshal(text, &counts)))
	}
	for _, topic := range []string{"job.late", "job.failed"} {
		if found := len(p.weir("consume", topic)); found != counts[topic] {
			t.Errorf("%s holds %d events, not %d", topic, found, counts[topic])
		}
	}
	sameRows(t, "a second run", p.weir(on("run", file)...), nil)
	sameRows(t, "the replay", p.weir(on("replay", file, "job")...), live)
}

func readRows(t *testing.T, path string) []string {
	file, err := os.Open(path)
	harness.Must(t, err)
	defer file.Close()
	var text io.Reader = file
	if filepath.Ext(path) == ".gz" {
		text, err = gzip.NewReader(file)
		harness.Must(t, err)
	}
	var lines harness.Lines
	_, err = io.Copy(&lines, text)
	harness.Must(t, err)
	return lines.Whole()
}

// sameValues is sameRows for rows that another program has written, with its own
// order of fields, way to write numbers, and last digits of floats.
func sameValues(t *testing.T, got, want []string) {
	t.Helper()
	got, want = difference(plainRows(t, got), plainRows(t, want))
	// Rounding has parted the few floats that lie on either side of a step.
	const few = 500
	for i := len(want) - 1; i >= 0 && len(want) <= few; i-- {
		wanted := decode(t, want[i])
		if twin := slices.IndexFunc(got, func(row string) bool { return near(decode(t, row), wanted) }); twin >= 0 {
			got, want = slices.Delete(got, twin, twin+1), slices.Delete(want, i, i+1)
		}
	}
	sameRows(t, "the rows that differ", got, want)
}

func plainRows(t *testing.T, rows []string) (plain []string) {
	for _, row := range rows {
		text, err := json.Marshal(decode(t, row))
		harness.Must(t, err)
		plain = append(plain, string(text))
	}
	return plain
}

func decode(t *testing.T, row string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(row))
	decoder.UseNumber()
	harness.Must(t, decoder.Decode(&value))
	return rounded(value)
}

// rounded leaves whole numbers as their text, and makes floats of ten digits of the others.
func rounded(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name := range v {
			v[name] = rounded(v[name])
		}
	case []any:
		for i := range v {
			v[i] = rounded(v[i])
		}
	case json.Number:
		if f, err := v.Float64(); err == nil && strings.ContainsAny(v.String(), ".eE") {
			if f != math.Trunc(f) {
				f, _ = json.Number(fmt.Sprintf("%.10g", f)).Float64()
			}
			return f
		}
	}
	return value
}

func near(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, is := b.(map[string]any)
		return is && maps.EqualFunc(a, b, near)
	case []any:
		b, is := b.([]any)
		return is && slices.EqualFunc(a, b, near)
	case float64:
		f, is := b.(float64)
		if whole, isWhole := b.(json.Number); isWhole {
			f, _ = whole.Float64()
			is = true
		}
		return is && math.Abs(a-f) <= max(1e-9, 1e-8*math.Abs(a))
	case json.Number:
		if f, is := b.(float64); is {
			return near(f, a)
		}
	}
	return a == b
}
