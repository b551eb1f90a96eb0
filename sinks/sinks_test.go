package sinks

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
)

type outlet struct {
	flow.Outlet
	cursor   []byte
	out, log bytes.Buffer
	rejected []string
}

func (o *outlet) Cursor() []byte       { return o.cursor }
func (o *outlet) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(&o.log, nil)) }
func (o *outlet) Stdout() io.Writer    { return &o.out }

func (o *outlet) Reject(e event.Event, err error) {
	o.rejected = append(o.rejected, fmt.Sprintf("%s: %v", e.Body, err))
}

type checker struct {
	flow.Checker
	mistakes []string
}

func (c *checker) Errorf(key, _ string, _ ...any) { c.mistakes = append(c.mistakes, key) }

func build(part flow.Part, settings any, c *checker) flow.Sink {
	return part.(interface {
		Build(reflect.Value, flow.Checker) flow.Sink
	}).Build(reflect.ValueOf(settings), c)
}

func sinkTo(path string, columns ...string) flow.Sink {
	return build(file(), fileSettings{flow.Path(path), columns}, &checker{})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func events(bodies ...string) (list []event.Event) {
	for _, body := range bodies {
		list = append(list, event.Event{Body: []byte(body)})
	}
	return list
}

// open starts sink as the engine does, with a commit before the first write.
func (o *outlet) open(t *testing.T, sink flow.Sink) flow.Writer {
	t.Helper()
	w, err := sink.Open(t.Context(), o)
	must(t, err)
	o.commit(t, w)
	return w
}

func (o *outlet) commit(t *testing.T, w flow.Writer) {
	t.Helper()
	var err error
	o.cursor, err = w.Commit(t.Context())
	must(t, err)
}

func (o *outlet) deliver(t *testing.T, sink flow.Sink, bodies ...string) {
	t.Helper()
	w := o.open(t, sink)
	must(t, w.Write(t.Context(), events(bodies...)))
	o.commit(t, w)
	must(t, w.Close())
}

func content(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func expect(t *testing.T, path, want string) {
	t.Helper()
	if got := content(t, path); got != want {
		t.Fatalf("got  %q\nwant %q", got, want)
	}
}

func TestEachBodyTakesOneLine(t *testing.T) {
	var o outlet
	o.deliver(t, build(stdout(), struct{}{}, nil), `{"a": 1}`, "{\r\n \"a\": \"<x y>\"\n}", "two\nlines", "")
	if want := "{\"a\": 1}\n{\"a\":\"<x y>\"}\n\"two\\nlines\"\n\n"; o.out.String() != want {
		t.Errorf("got %q", o.out.String())
	}
}

func TestCrashesLeaveEachRowOnce(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var bodies []string
		for range 60 {
			bodies = append(bodies, []string{`{"a":1}`, `{"a":12}`, `{"a":"x\ny"}`, `[]`}[random.IntN(4)])
		}
		name := []string{"a.csv", "a.jsonl"}[seed%2]
		calm, path := filepath.Join(t.TempDir(), name), filepath.Join(t.TempDir(), "new", "folder", name)
		new(outlet).deliver(t, sinkTo(calm), bodies...)

		var o outlet
		for done := 0; done < len(bodies); {
			w := o.open(t, sinkTo(path))
			synced := len(content(t, path))
			for next := done; next < len(bodies) && random.IntN(4) > 0; {
				n := min(len(bodies)-next, 1+random.IntN(5))
				must(t, w.Write(t.Context(), events(bodies[next:next+n]...)))
				if next += n; random.IntN(3) == 0 {
					o.commit(t, w)
					done, synced = next, len(content(t, path))
				}
			}
			must(t, w.Close())
			must(t, os.Truncate(path, int64(synced+random.IntN(len(content(t, path))-synced+1))))
		}
		expect(t, path, content(t, calm))
	}
}

func TestZerosThatAPowerCutLeftAreRemoved(t *testing.T) {
	for _, survived := range []string{"", "second\n", "second\nth"} {
		var o outlet
		path := filepath.Join(t.TempDir(), "a.jsonl")
		o.deliver(t, sinkTo(path), "first")
		must(t, os.WriteFile(path, append([]byte("first\n"+survived), make([]byte, 100_000)...), 0o644))
		o.deliver(t, sinkTo(path), "second", "third")
		expect(t, path, "first\nsecond\nthird\n")
	}
}

func TestOthersLinesAreKept(t *testing.T) {
	var o outlet
	path := filepath.Join(t.TempDir(), "a.jsonl")
	must(t, os.WriteFile(path, []byte("before"), 0o666))
	o.deliver(t, sinkTo(path), "1")
	must(t, os.WriteFile(path, []byte("before\n1\nnote\n"), 0o666))

	w := o.open(t, sinkTo(path))
	must(t, w.Write(t.Context(), events("2")))
	must(t, w.Close())
	o.deliver(t, sinkTo(path), "2", "3")
	expect(t, path, "before\n1\nnote\n2\n3\n")
}

func TestChangedFileIsAppendedTo(t *testing.T) {
	for left, want := range map[string]string{
		"":                 "a,b\n3,4\n",
		"a,b\n":            "a,b\n3,4\n",
		"\ufeffb,a\r\n8,9": "\ufeffb,a\r\n8,9\n4,3\n",
	} {
		var o outlet
		path := filepath.Join(t.TempDir(), "a.csv")
		o.deliver(t, sinkTo(path), `{"a":1,"b":2}`)
		must(t, os.WriteFile(path, []byte(left), 0o666))
		o.deliver(t, sinkTo(path), `{"a":3,"b":4}`)
		expect(t, path, want)
		if !strings.Contains(o.log.String(), "shortened or replaced") {
			t.Errorf("%q: no warning", left)
		}
	}
}

func TestRotationStartsANewFile(t *testing.T) {
	var o outlet
	path := filepath.Join(t.TempDir(), "a.csv")
	w := o.open(t, sinkTo(path))
	defer w.Close()
	must(t, w.Write(t.Context(), events(`{"a":1}`)))
	o.commit(t, w)
	must(t, os.Rename(path, path+".1"))
	if w.Write(t.Context(), events(`{"a":2}`)) == nil {
		t.Fatal("it wrote to a file that was moved away")
	}
	o.deliver(t, sinkTo(path), `{"a":2}`)
	expect(t, path+".1", "a\n1\n")
	expect(t, path, "a\n2\n")
}

func TestCSV(t *testing.T) {
	var o outlet
	path := filepath.Join(t.TempDir(), "a.CSV")
	o.deliver(t, sinkTo(path), `7`, `{"=a":1.50,"b":"x,\"y\""}`, `{"b":[1,2],"c":null}`)
	o.deliver(t, sinkTo(path), `{"c":1}`, `{"b":" =1+1","=a":-2}`, `{"=a":"@x","b":"-2"}`, `{"=a":"-2+3","b":"x;=1"}`)
	expect(t, path, `'=a,b
1.50,"x,""y"""
,"[1,2]"
-2,' =1+1
'@x,-2
'-2+3,"x;=1"
`)
	if len(o.rejected) != 2 || !strings.Contains(o.rejected[1], `no column for the field "c"`) {
		t.Errorf("rejected %q", o.rejected)
	}
}

func TestChosenColumns(t *testing.T) {
	var o outlet
	path := filepath.Join(t.TempDir(), "a.tsv")
	o.deliver(t, sinkTo(path, "b", "a"), `{"a":1,"c":3}`)
	expect(t, path, "b\ta\n\t1\n")
	if _, err := sinkTo(path, "a").Open(t.Context(), &o); err == nil || !strings.Contains(err.Error(), `its columns are ["b" "a"]`) {
		t.Errorf("got %v", err)
	}
}

func TestMistakesInSettings(t *testing.T) {
	for _, settings := range []fileSettings{{Path: "a.csv.gz"}, {"a.jsonl", []string{"a"}}, {"a.csv", []string{"a", "a"}}} {
		var c checker
		if build(file(), settings, &c); len(c.mistakes) != 1 {
			t.Errorf("%v: mistakes at %q", settings, c.mistakes)
		}
	}
}
