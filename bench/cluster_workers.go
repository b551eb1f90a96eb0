package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const workerPatience = 10 * time.Minute

// worker is a process that runs jobs on a broker. A job's name is that of its output topic.
type worker struct {
	cmd      *exec.Cmd
	requests io.Writer
	log      string // the file that has its output
	heard    int    // how much of that has been awaited
	ended    chan struct{}
}

func startWorker(cmd *exec.Cmd, dir string) (*worker, error) {
	w := &worker{cmd: cmd, log: filepath.Join(dir, "log"), ended: make(chan struct{})}
	log, err := os.Create(w.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if w.requests, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(w.ended)
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
	}()
	return w, nil
}

// await returns once the worker has printed this text anew.
func (w *worker) await(text string) error {
	for limit := time.After(workerPatience); ; {
		said, err := os.ReadFile(w.log)
		if err != nil || bytes.Contains(said[w.heard:], []byte(text)) {
			w.heard = len(said)
			return err
		}
		select {
		case <-time.After(5 * time.Millisecond):
			continue
		case <-w.ended:
		case <-limit:
		}
		return fmt.Errorf("%s has not said %q:\n%s", w.cmd, text, said)
	}
}

func (w *worker) kill() {
	_ = w.cmd.Process.Kill() // it may have ended
	<-w.ended
}

// processor starts and stops the workers of one engine.
type processor interface {
	// start returns when the job has been assigned its partitions. The folder is empty.
	start(job, dir string) (*worker, error)
	stop(*worker) error
}

const hourlyOnKafka = `
namespace: %[1]s
topics:
  flights: {partitions: %[2]d, key: origin, time: date}
  %[1]s: {partitions: %[2]d}
pipelines:
  hourly:
    from: flights
    steps:
      - group: origin
      - window: {tumbling: 1h}
      - aggregate: {flights: count(), mean: avg(delay), worst: max(delay)}
    to: %[1]s
`

// weirProcessor has a new process for each job, with the default settings.
type weirProcessor struct{ program, broker string }

func (p weirProcessor) start(job, dir string) (*worker, error) {
	file := filepath.Join(dir, "weir.yaml")
	if err := os.WriteFile(file, fmt.Appendf(nil, hourlyOnKafka, job, clusterPartitions), 0o644); err != nil {
		return nil, err
	}
	cmd := exec.Command(p.program, "run", file, "--kafka", p.broker, "--keep-running", "--data", filepath.Join(dir, "data"))
	w, err := startWorker(cmd, dir)
	if err != nil {
		return nil, err
	}
	return w, w.await("taking over")
}

func (weirProcessor) stop(w *worker) error {
	err := w.cmd.Process.Signal(os.Interrupt)
	<-w.ended
	return err
}

// streamsProcessor is Kafka Streams. It keeps the JVM of a job that has stopped for the next.
type streamsProcessor struct {
	broker string
	idle   *worker
}

func (p *streamsProcessor) start(job, dir string) (w *worker, err error) {
	w, p.idle = p.idle, nil
	if w == nil {
		// The compiler has a JVM of its own, so that its memory is not counted.
		classes := filepath.Join(dir, "classes")
		javac := exec.Command("../.ci/kafka/java", "com.sun.tools.javac.Main",
			"-proc:none", "-d", classes, "peers/streams/Hourly.java")
		if _, err := output(javac); err != nil {
			return nil, err
		}
		cmd := exec.Command("../.ci/kafka/java", "Hourly", p.broker, filepath.Join(dir, "state"))
		cmd.Env = append(cmd.Environ(), "CLASSPATH="+classes, "KAFKA_OPTS=-Xmx512m -XX:+UseParallelGC")
		if w, err = startWorker(cmd, dir); err != nil {
			return nil, err
		}
	}
	fmt.Fprintln(w.requests, job)
	return w, w.await("state RUNNING")
}

func (p *streamsProcessor) stop(w *worker) error {
	p.idle = w
	fmt.Fprintln(w.requests)
	return w.await("state NOT_RUNNING")
}

// watchProcessor tells how many seconds a process has spent on all cores since the call.
func watchProcessor(cmd *exec.Cmd) (seconds func() float64) {
	const ticksPerSecond, userField = 100, 11
	ticks := func() float64 {
		var user, system float64
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", cmd.Process.Pid))
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > userField+1 {
			_, _ = fmt.Sscan(fields[userField]+" "+fields[userField+1], &user, &system)
		}
		return user + system
	}
	before := ticks()
	return func() float64 { return (ticks() - before) / ticksPerSecond }
}
