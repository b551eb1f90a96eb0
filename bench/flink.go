package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	flinkFirstWarmUp = 20 * time.Second // for the code that all jobs share
	flinkWarmUp      = 4 * time.Second  // for a query's own operators
	flinkJobLimit    = time.Hour
	leastWarmScale   = 0.1
)

// flink is one JVM that holds a local cluster and runs all of a suite's jobs. It starts with the first.
type flink struct {
	bench    *bench
	heap     string
	cmd      *exec.Cmd
	requests io.Writer
	answers  *bufio.Reader
	log      bytes.Buffer
	launch   float64 // seconds until the cluster was ready
	warmFor  string  // the workload that ran last
}

func (f *flink) engine() engine { return engine{"flink", f.run} }

func (f *flink) run(w workload, in dataset, out string) (sample, error) {
	warmUp := flinkWarmUp
	if f.cmd == nil {
		warmUp = flinkFirstWarmUp
		if err := f.start(); err != nil {
			return sample{}, err
		}
	}
	// A small scale is for trying the harness, and is not worth the wait.
	if f.warmFor != w.name && f.bench.scale >= leastWarmScale {
		f.warmFor = w.name
		_, _, err := f.job(w, in, out, warmUp)
		if err := errors.Join(err, emptyDir(out)); err != nil {
			return sample{}, err
		}
	}
	s, finished, err := f.job(w, in, out, flinkJobLimit)
	if err == nil && !finished {
		err = fmt.Errorf("the job did not end within %s", flinkJobLimit)
	}
	return s, err
}

func (f *flink) job(w workload, in dataset, out string, limit time.Duration) (s sample, finished bool, err error) {
	script, err := readScript("flink", w.suite, in.dir)
	file := f.bench.path("flink/scratch/job.sql")
	if err := errors.Join(err, os.WriteFile(file, []byte(script.declarations+script.sections[w.query]), 0o644)); err != nil {
		return s, false, err
	}
	peak := watchMemory(f.cmd.Process.Pid)
	fmt.Fprintf(f.requests, "%s\t%s\t%s\t%.0f\n", file, filepath.Join(in.dir, "table.jsonl"), out, limit.Seconds())
	err = f.answer(&s.Deploy, &s.Seconds, &finished)
	s.AnonMB, s.Launch = peak(), f.launch
	return s, finished, err
}

func (f *flink) answer(values ...any) error {
	if _, err := fmt.Fscanln(f.answers, values...); err != nil {
		f.stop()
		return fmt.Errorf("no answer from Flink: %w\n%s", err, &f.log)
	}
	return nil
}

func (f *flink) start() error {
	home := f.bench.path("flink")
	scratch := filepath.Join(home, "scratch")
	if _, err := output(exec.Command("peers/flink/install", home)); err != nil {
		return err
	}
	cmd := exec.Command("java", "-Xmx"+f.heap, "-XX:+UseParallelGC", "-Djava.io.tmpdir="+scratch,
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"-cp", fmt.Sprintf("%[1]s/classes:%[1]s/jars/*", home), "Cluster", scratch)
	cmd.Stderr = &f.log
	requests, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, emptyDir(scratch)); err != nil {
		return err
	}
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	f.cmd, f.requests, f.answers = cmd, requests, bufio.NewReader(answers)
	err := f.answer(new(string))
	f.launch = time.Since(began).Seconds()
	return err
}

func (f *flink) stop() {
	if f.cmd != nil {
		_, _ = f.cmd.Process.Kill(), f.cmd.Wait()
		f.cmd = nil
	}
}
