// Package archive tests the webhook sink, capture and Parquet against other people's servers and readers.
package archive

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

// job is a Weir file with its data folder.
type job struct {
	t        *testing.T
	dir      string
	running  *harness.Process
	appended []string
}

func newJob(t *testing.T, format string, args ...any) *job {
	j := &job{t: t, dir: t.TempDir()}
	harness.Must(t, os.WriteFile(j.path("weir.yaml"), fmt.Appendf(nil, format, args...), 0o600))
	return j
}

func (j *job) path(name string) string { return filepath.Join(j.dir, name) }

func (j *job) weir(args ...string) *exec.Cmd {
	cmd := harness.Weir(j.t, args...)
	cmd.Dir = j.dir
	cmd.Env = append(cmd.Environ(), harness.AWSEnvironment()...)
	return cmd
}

func (j *job) start() { j.running = harness.Launch(j.t, j.weir("run", "weir.yaml")) }

func (j *job) run(args ...string) []string { return harness.Run(j.t, j.weir(args...)) }

// add appends numbered lines, of 20 keys, to in.jsonl.
func (j *job) add(count int) {
	from := len(j.appended)
	for n := from; n < from+count; n++ {
		j.appended = append(j.appended, fmt.Sprintf(`{"k":%d,"n":%d}`, n%20, n))
	}
	file, err := os.OpenFile(j.path("in.jsonl"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	harness.Must(j.t, err)
	defer file.Close()
	_, err = file.WriteString(strings.Join(j.appended[from:], "\n") + "\n")
	harness.Must(j.t, err)
}

type part struct {
	Name, Trouble string
	Total         struct{ Written, Failed int }
}

func (j *job) await(name string, wanted func(part) bool) (found part) {
	j.t.Helper()
	harness.Eventually(j.t, func() error {
		var status struct{ Parts []part }
		printed, err := j.weir("status", "--json").Output()
		if err != nil {
			return err
		}
		harness.Must(j.t, json.Unmarshal(printed, &status))
		for _, found = range status.Parts {
			if found.Name == name && wanted(found) {
				return nil
			}
		}
		return fmt.Errorf("%+v", status)
	})
	return found
}

func (j *job) awaitWritten(name string, count int) part {
	j.t.Helper()
	return j.await(name, func(p part) bool { return p.Total.Written >= count && p.Trouble == "" })
}

func (j *job) awaitTrouble(name, secret string) {
	j.t.Helper()
	cause := j.await(name, func(p part) bool { return p.Trouble != "" }).Trouble
	if j.t.Log(cause); strings.Contains(cause+j.running.Log.Tail(), secret) {
		j.t.Fatal("a secret is shown")
	}
}

// following has the sink "out" beside a file sink, which no trouble of the first may hold back.
const following = `
topics: {in: {partitions: 3, key: k}}
sources: {lines: {file: {path: in.jsonl, follow: true}, to: in}}
sinks:
  out: {from: in, %s}
  copy: {from: in, file: copy.jsonl}
`

// disturb kills Weir three times while "out" is at work, and stops its far side once.
func (j *job) disturb(far farSide, round int) {
	for range 3 {
		j.add(round)
		j.start()
		j.awaitWritten("out", len(j.appended)-round+1)
		j.running.Kill()
	}
	j.add(round)
	j.start()
	j.awaitWritten("out", len(j.appended)-round+1)
	far.stop()
	j.add(round)
	j.awaitTrouble("out", far.secret)
	j.awaitWritten("copy", len(j.appended))
	far.start()
	total := j.awaitWritten("out", len(j.appended)).Total
	if j.running.Stop(j.t); total.Written != len(j.appended) || total.Failed != 0 {
		j.t.Fatalf("counted %+v of %d", total, len(j.appended))
	}
}

func same(t *testing.T, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("line %d is\n%s, not\n%s", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("there are %d lines, not %d", len(got), len(want))
	}
}
