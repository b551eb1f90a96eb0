package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// usage is what one process took.
type usage struct {
	seconds float64
	anonMB  float64 // the peak; mapped files are page cache, and not counted
}

// measure runs a command to its end. Its stdout is dropped unless it has one.
func measure(cmd *exec.Cmd) (u usage, err error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return u, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case <-time.After(20 * time.Millisecond):
			u.anonMB = max(u.anonMB, anonMB(cmd.Process.Pid))
		case err := <-ended:
			u.seconds = time.Since(start).Seconds()
			if err != nil {
				return u, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
			}
			return u, nil
		}
	}
}

// anonMB is a process's anonymous memory now, or 0 if it has ended.
func anonMB(pid int) float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	var kilobytes float64
	if _, after, ok := strings.Cut(string(text), "RssAnon:"); ok {
		_, _ = fmt.Sscan(after, &kilobytes)
	}
	return kilobytes / 1024
}

// watchMemory samples anonymous memory until the peak is asked for.
func watchMemory(pid int) (peak func() float64) {
	asked := make(chan float64)
	go func() {
		for most := 0.0; ; {
			most = max(most, anonMB(pid))
			select {
			case asked <- most:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	return func() float64 { return <-asked }
}

func output(cmd *exec.Cmd) (string, error) {
	var stdout strings.Builder
	cmd.Stdout = &stdout
	_, err := measure(cmd)
	return strings.TrimSpace(stdout.String()), err
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// table prints a title and a Markdown table's head.
func table(title string, columns ...string) { writeHead(os.Stdout, title, columns...) }
