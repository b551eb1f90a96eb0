package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	consoleTopics  = 200
	consolePerPost = 100
	consoleSlice   = 3 * time.Second
	consolePairs   = 5 // in a round, for each page
)

// console measures what an open page costs a hub that takes events as fast as it can.
func console(b *bench) error {
	table(fmt.Sprintf("An open console, with %d topics and %d events a POST", consoleTopics, consolePerPost),
		"page", "without", "with", "throughput lost, the browser on the same cores", "hub's CPU for each event")
	return errors.Join(
		b.consolePage("the flow", "", "/api/v1/status"),
		b.consolePage("the busy topic's tail and chart", "topics/posts", "/api/v1/topics/{topic}/search"))
}

func consoleFile() string {
	var file strings.Builder
	file.WriteString("listen: {http: '127.0.0.1:0'}\ntopics:\n  posts: {partitions: 4, retention_size: 256MB}\n")
	for n := 1; n < consoleTopics; n++ {
		fmt.Fprintf(&file, "  quiet-%d: {partitions: 4}\n", n)
	}
	file.WriteString("pipelines:\n  delayed: {from: posts, steps: [{filter: delay > 100}], to: quiet-1}\n")
	return file.String()
}

// consolePage freezes and thaws one browser, so that slices with and without it alternate closely.
func (b *bench) consolePage(name, page, polled string) error {
	file, data, err := b.job(consoleFile())
	if err != nil {
		return err
	}
	s, err := start(exec.Command(b.weir, "run", file, "--data", data))
	if err != nil {
		return err
	}
	defer s.stop()
	signal, err := b.openBrowser("http://" + s.address + "/#/" + page)
	if err != nil {
		return err
	}
	defer signal(syscall.SIGKILL)
	polls := func() float64 {
		// The metric is absent until the first request.
		count, _ := s.metric(fmt.Sprintf(`weir_http_requests_total{route="GET %s",status="200"}`, polled))
		return count
	}
	var acknowledged int64
	var without, with, lost, dearer []float64
	for began := time.Now(); polls() < 5; {
		warmUp, err := s.loadSlice()
		acknowledged += warmUp.events
		if err != nil || time.Since(began) > time.Minute {
			return cmp.Or(err, errors.New("the page does not ask the hub"))
		}
	}
	before := polls()
	for pair := range b.rounds * consolePairs {
		var slices [2]loadSlice
		for _, open := range []int{pair % 2, 1 - pair%2} {
			signal([]syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT}[open])
			if slices[open], err = s.loadSlice(); err != nil {
				return err
			}
			acknowledged += slices[open].events
		}
		without, with = append(without, slices[0].rate), append(with, slices[1].rate)
		lost, dearer = append(lost, 1-slices[1].rate/slices[0].rate), append(dearer, slices[1].cpuEach/slices[0].cpuEach-1)
	}
	if asked := polls() - before; asked < float64(len(with)/2) {
		return fmt.Errorf("the page asked only %.0f times in %d slices", asked, len(with))
	}
	stored, err := s.metric(`weir_topic_events_total{namespace="default",topic="posts"}`)
	if err != nil || int64(stored) != acknowledged {
		return cmp.Or(err, fmt.Errorf("%d events were acknowledged, and %.0f stored", acknowledged, stored))
	}
	fmt.Printf("| %s | %.0f/s | %.0f/s | %.1f%% | %+.1f%% |\n", name,
		median(without), median(with), 100*median(lost), 100*median(dearer))
	return nil
}

// openBrowser gives a function that signals all of the browser's processes.
func (b *bench) openBrowser(url string) (signal func(syscall.Signal), err error) {
	cmd := exec.Command("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--window-size=1280,800", "--user-data-dir="+b.path("job/browser"), url)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("%w: .ci/console/install installs it", err)
	}
	return func(s syscall.Signal) {
		_ = syscall.Kill(-cmd.Process.Pid, s)
		if s == syscall.SIGKILL {
			_ = cmd.Wait() // it was killed
		}
	}, nil
}

type loadSlice struct {
	events        int64
	rate, cpuEach float64
}

func (s *server) loadSlice() (loadSlice, error) {
	const cpu = "process_cpu_seconds_total"
	before, beforeErr := s.metric(cpu)
	var posted atomic.Int64
	body, began := bytes.Repeat([]byte(hubEvent+"\n"), consolePerPost), time.Now()
	err := s.posting("/api/v1/topics/posts/events", hubConnections, func(p *poster) (err error) {
		for ; err == nil && time.Since(began) < consoleSlice; posted.Add(consolePerPost) {
			err = p.post(body)
		}
		return err
	})
	events, seconds := posted.Load(), time.Since(began).Seconds()
	after, afterErr := s.metric(cpu)
	return loadSlice{events, float64(events) / seconds, (after - before) / float64(events)}, cmp.Or(beforeErr, err, afterErr)
}
