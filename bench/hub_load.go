package main

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

const (
	hubConnections = 64
	hubEvent       = `{"date":"2001-01-01T00:01:00Z","delay":33,"distance":2176,"origin":"LAS","destination":"PHL"}`
)

// postFor sends one event a request as fast as they are answered, and counts them.
func (s *server) postFor(d time.Duration) (count int64, perSecond float64, err error) {
	var posted atomic.Int64
	began := time.Now()
	err = s.posting("/posts/messages", hubConnections, func(p *poster) (err error) {
		for body := []byte(hubEvent); err == nil && time.Since(began) < d; posted.Add(1) {
			err = p.post(body)
		}
		return err
	})
	return posted.Load(), float64(posted.Load()) / time.Since(began).Seconds(), err
}

func postRate(b *bench, s *server) error {
	empty, err := b.startEmptyHandler()
	if err != nil {
		return err
	}
	defer empty.stop()
	empty.token = s.token
	var ours, theirs, shares []float64
	var acknowledged int64
	for range b.rounds {
		_, ceiling, emptyErr := empty.postFor(3 * time.Second)
		count, rate, err := s.postFor(3 * time.Second)
		if err := cmp.Or(emptyErr, err); err != nil {
			return err
		}
		ours = append(ours, rate)
		theirs = append(theirs, ceiling)
		shares = append(shares, rate/ceiling)
		acknowledged += count
	}
	stored, err := s.metric(`weir_topic_events_total{namespace="default",topic="posts"}`)
	if err != nil || int64(stored) != acknowledged {
		return cmp.Or(err, fmt.Errorf("%d events were acknowledged, and %.0f stored", acknowledged, stored))
	}
	table(fmt.Sprintf("One event a POST, on %d connections", hubConnections),
		"Weir, signed and synced", "a Go handler that does nothing", "share")
	fmt.Printf("| %.0f/s | %.0f/s | %.0f%% |\n", median(ours), median(theirs), 100*median(shares))
	return nil
}

func latencyInTens(_ *bench, s *server) error { return latency(s, 10) }
func latencySingly(_ *bench, s *server) error { return latency(s, 1) }

// latency sends POSTs on a fixed schedule. Each event is timed from when its
// POST was due, so a stall counts against all the events that it holds up.
func latency(s *server, perPost int) error {
	const rate, seconds, passing = 10_000, 10, 10 // one event in ten passes the filter
	output, err := s.get("/api/v1/topics/hot/events?follow")
	if err != nil {
		return err
	}
	defer output.Close()
	began, due := time.Now(), make(chan int, rate*seconds)
	dueAt := func(n int) time.Duration { return time.Duration(n-n%perPost) * time.Second / rate }
	go func() {
		defer close(due)
		for n := 0; n < rate*seconds; n += perPost {
			time.Sleep(dueAt(n) - time.Since(began))
			due <- n
		}
	}()
	sent := make(chan error, 1)
	go func() {
		sent <- s.posting("/api/v1/topics/readings/events", hubConnections, func(p *poster) error {
			for first := range due {
				var body []byte
				for n := first; n < first+perPost; n++ {
					body = fmt.Appendf(body, `{"n":%d,"value":%d}`+"\n", n, n%passing*10)
				}
				if err := p.post(body); err != nil {
					return err
				}
			}
			return nil
		})
		time.AfterFunc(seconds*time.Second, func() { output.Close() }) // in case an event never comes
	}()
	var delays []time.Duration
	for lines := bufio.NewScanner(output); len(delays) < rate*seconds/passing && lines.Scan(); {
		var n int
		_, number, _ := bytes.Cut(lines.Bytes(), []byte(`"body":{"n":`))
		if _, err := fmt.Sscanf(string(number), "%d,", &n); err != nil {
			return fmt.Errorf("the hub sent %s", lines.Bytes())
		}
		delays = append(delays, time.Since(began)-dueAt(n))
	}
	if err := <-sent; err != nil || len(delays) < rate*seconds/passing {
		return cmp.Or(err, errors.New("some of the filtered events did not come in time"))
	}
	slices.Sort(delays)
	at := func(share float64) float64 { return delays[int(share*float64(len(delays)-1))].Seconds() * 1000 }
	table(fmt.Sprintf("From publish to filtered output, at %d events a second, %d a POST", rate, perPost),
		"median", "p99", "slowest")
	fmt.Printf("| %.1f ms | %.1f ms | %.1f ms |\n", at(0.5), at(0.99), at(1))
	return nil
}

// diskLevel writes what does not compress to a topic that keeps it for a few seconds.
func diskLevel(_ *bench, s *server) error {
	const megabytesASecond, seconds, idleSeconds = 30, 40, 20
	sent := make(chan error, 1)
	go func() {
		sent <- s.posting("/rolling/messages", 1, func(p *poster) (err error) {
			body, began := make([]byte, 512<<10), time.Now()
			for n := 0; err == nil && time.Since(began) < seconds*time.Second; n++ {
				time.Sleep(time.Duration(n)*time.Second/(2*megabytesASecond) - time.Since(began))
				_, _ = rand.Read(body) // it never fails
				err = p.post(body)
			}
			return err
		})
	}()
	var peaks [2]float64 // in each half of the time
	var live, disk float64
	for began := time.Now(); time.Since(began) < (seconds+idleSeconds)*time.Second; time.Sleep(250 * time.Millisecond) {
		retained, retainedErr := s.metric(`weir_topic_retained_bytes{namespace="default",topic="rolling"}`)
		used, usedErr := s.metric("weir_disk_used_bytes")
		if err := cmp.Or(retainedErr, usedErr); err != nil {
			return err
		}
		half := min(int(time.Since(began)/(seconds/2*time.Second)), 1)
		live, disk = max(live, retained/(1<<20)), used/(1<<20)
		peaks[half] = max(peaks[half], disk)
		if time.Since(began) > seconds*time.Second && disk < 16 {
			break
		}
	}
	events, err := s.metric(`weir_topic_events_total{namespace="default",topic="rolling"}`)
	if err := cmp.Or(<-sent, err); err != nil {
		return err
	}
	table(fmt.Sprintf("The disk at %d MB/s for %d s, with retention: 3s", megabytesASecond, seconds),
		"written", "most live", "peak in the first half", "peak in the second", "twice the live data and 256 MB", "once idle")
	fmt.Printf("| %.0f MB | %.0f MB | %.0f MB | %.0f MB | %.0f MB | %.0f MB |\n",
		events/2, live, peaks[0], peaks[1], 2*live+256, disk)
	return nil
}
