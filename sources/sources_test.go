package sources

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/pipelines"
)

// host checks a source's settings and takes its events.
type host struct {
	flow.Checker
	layout   *event.Layout
	compiler pipelines.Compiler
	mistakes []string

	stdin         string
	cursor        []byte
	bodies, skips []string
}

func (h *host) Errorf(key, _ string, _ ...any) { h.mistakes = append(h.mistakes, key) }
func (h *host) Warnf(string, string, ...any)   {}
func (h *host) Layout() *event.Layout          { return h.layout }
func (h *host) Cursor() []byte                 { return h.cursor }
func (h *host) Logger() *slog.Logger           { return slog.New(slog.DiscardHandler) }
func (h *host) Add(e event.Event)              { h.bodies = append(h.bodies, string(e.Body)) }
func (h *host) Commit(cursor []byte) error     { h.cursor = cursor; return nil }
func (h *host) Sync() error                    { return nil }
func (h *host) MaxSize() int                   { return 1 << 20 }
func (h *host) Skip(place string, _ error)     { h.skips = append(h.skips, place) }
func (h *host) Progress(int64, int64)          {}
func (h *host) Stdin() io.Reader               { return strings.NewReader(h.stdin) }

func (h *host) Expr(f flow.Formula, vars ...string) flow.Expr {
	expr, err := h.compiler.Compile(f.Text, f.Text, vars...)
	if err != nil {
		h.mistakes = append(h.mistakes, err.Error())
	}
	return expr
}

func (h *host) build(part flow.Part, settings any) flow.Source {
	h.layout = event.NewLayout()
	h.compiler = pipelines.NewCompiler(h.layout, nil)
	return part.(interface {
		Build(reflect.Value, flow.Checker) flow.Source
	}).Build(reflect.ValueOf(settings), h)
}

// run returns all that h has taken, once the source has ended.
func (h *host) run(t *testing.T, part flow.Part, settings any) []string {
	t.Helper()
	source := h.build(part, settings)
	if len(h.mistakes) > 0 || !source.Finite() {
		t.Fatalf("mistakes %q, finite %v", h.mistakes, source.Finite())
	}
	if err := source.Run(t.Context(), h); err != nil {
		t.Fatal(err)
	}
	return h.bodies
}

func fields(pairs ...string) (formulas flow.Formulas) {
	for pair := range slices.Chunk(pairs, 2) {
		formulas = append(formulas, flow.NamedFormula{Name: pair[0], Formula: flow.Formula{Text: pair[1]}})
	}
	return formulas
}

func TestFileAndStdinReadAlike(t *testing.T) {
	const text = "a|b\n1|2\n"
	path := filepath.Join(t.TempDir(), "a.txt")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	types := map[string]string{"a": "string"}
	fromFile := new(host).run(t, file(), fileSettings{Path: flow.Path(path), Format: "csv", Delimiter: "|", Types: types})
	fromStdin := (&host{stdin: text}).run(t, stdin(), stdinSettings{Format: "csv", Delimiter: "|", Types: types})
	if want := []string{`{"a":"1","b":2}`}; !slices.Equal(fromFile, want) || !slices.Equal(fromStdin, want) {
		t.Errorf("got %q and %q", fromFile, fromStdin)
	}
}

func TestMistakesAreReportedAtTheirKeys(t *testing.T) {
	var h host
	h.build(file(), fileSettings{Path: "a.csv", Delimiter: "ab", Types: map[string]string{"zip": "txt"}})
	h.build(generate(), generateSettings{Rate: new(0.0)})
	if want := []string{"delimiter", "types.zip", "rate"}; !slices.Equal(h.mistakes, want) {
		t.Errorf("got %q", h.mistakes)
	}
}

func TestGeneratedFieldsSeeThoseAbove(t *testing.T) {
	var h host
	got := h.run(t, generate(), generateSettings{Count: new(int64(3)), Fields: fields("n", "$n", "big", "n * 9223372036854775807")})
	if want := []string{`{"n":0,"big":0}`, `{"n":1,"big":9223372036854775807}`}; !slices.Equal(got, want) || !slices.Equal(h.skips, []string{"$n = 2"}) {
		t.Errorf("got %q, skipping %q", got, h.skips)
	}
}

func TestGenerateResumesWithTheSameEvents(t *testing.T) {
	settings := func(count, seed int64) generateSettings {
		return generateSettings{Count: &count, Seed: seed, Fields: fields("r", "random()")}
	}
	whole := new(host).run(t, generate(), settings(100, 1))
	var h host
	for _, count := range []int64{30, 100, 100} {
		h.run(t, generate(), settings(count, 1))
	}
	if !slices.Equal(h.bodies, whole) {
		t.Error("resuming changed the events")
	}
	both := slices.Concat(whole, new(host).run(t, generate(), settings(100, 2)))
	if slices.Sort(both); len(slices.Compact(both)) != 200 {
		t.Error("random numbers repeat")
	}
}

func TestGenerateKeepsItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h host
		source := h.build(generate(), generateSettings{Rate: new(2.0), Fields: fields("at", "now()")})
		ctx, cancel := context.WithTimeout(t.Context(), 1200*time.Millisecond)
		defer cancel()
		err := source.Run(ctx, &h)
		want := []string{`{"at":"2000-01-01T00:00:00Z"}`, `{"at":"2000-01-01T00:00:00.5Z"}`, `{"at":"2000-01-01T00:00:01Z"}`}
		if source.Finite() || !errors.Is(err, context.DeadlineExceeded) || !slices.Equal(h.bodies, want) {
			t.Errorf("got %q, %v", h.bodies, err)
		}
	})
}
