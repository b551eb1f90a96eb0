package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const clusterPartitions = 4

const flightsLoader = `
namespace: loader
sources:
  departures: {file: %q, to: flights}
topics:
  flights: {partitions: %d, key: origin, time: date}
`

// filledBroker is a broker whose topic "flights" has been filled.
type filledBroker struct {
	*bench
	broker   *broker
	input    dataset
	rows     int // that a job has written once it has read all of the topic
	closings int
	workers  []*worker
}

// engineResults is an engine, and how it did in each round.
type engineResults struct {
	name string
	processor
	job                                           string // the latest
	rate, anonMB, startUp, micros, microsOfBroker []float64
	takeOver                                      float64
}

// cluster runs the hourly aggregate from topic to topic on Apache Kafka, beside Kafka Streams.
func cluster(b *bench) (err error) {
	s := &filledBroker{bench: b}
	defer s.close()
	if err := s.fill(); err != nil {
		return err
	}
	weir := &engineResults{name: "Weir", processor: weirProcessor{b.weir, s.broker.addr}}
	streams := &engineResults{name: "Streams", processor: &streamsProcessor{broker: s.broker.addr}}
	// Round 0 is not counted: it warms both JVMs, that of Streams and the broker's.
	for round := range b.rounds + 1 {
		for _, e := range []*engineResults{weir, streams} {
			if err := s.timeRun(e, round); err != nil {
				return fmt.Errorf("%s: %w", e.name, err)
			}
		}
	}
	sizes, err := s.topicBytes()
	if err := errors.Join(err, s.takeOver(weir), s.takeOver(streams)); err != nil {
		return err
	}
	s.print(weir, streams, sizes)
	return nil
}

func (s *filledBroker) fill() (err error) {
	_, installErr := output(exec.Command("../.ci/kafka/install"))
	if s.input, err = s.flightSet(s.scaled(flightEvents)); err != nil || installErr != nil {
		return errors.Join(err, installErr)
	}
	s.broker, err = startBroker(s.path("broker"), func(dir, port string) (*exec.Cmd, error) {
		cmd, err := kafkaBroker(dir, port)
		// Nothing is removed from the broker's disk, which therefore shows what was written.
		for _, setting := range []string{"log.cleaner.backoff.ms", "log.initial.task.delay.ms", "log.segment.delete.delay.ms"} {
			cmd.Args = append(cmd.Args, fmt.Sprint(setting, "=", (24*time.Hour).Milliseconds()))
		}
		return cmd, err
	})
	if err != nil {
		return err
	}
	lines := filepath.Join(s.input.dir, "flights.jsonl")
	const hours = "select count(distinct (origin, date_trunc('hour', date::timestamp))) from read_json(%s)"
	rows, err := s.duckDB(fmt.Sprintf(hours, sqlText(lines)), "answer")
	file, _, jobErr := s.job(fmt.Sprintf(flightsLoader, lines, clusterPartitions))
	if err := errors.Join(err, jobErr); err != nil {
		return err
	}
	s.rows = int(rows)
	if err := s.loader("", "run", file, "--kafka", s.broker.addr); err != nil {
		return err
	}
	return s.closeWindows()
}

func (s *filledBroker) loader(stdin string, args ...string) error {
	cmd := exec.Command(s.weir, append(args, "--data", s.path("job/data"))...)
	cmd.Stdin = strings.NewReader(stdin)
	_, err := output(cmd)
	return err
}

// closeWindows adds a much later flight to each partition, for Streams has no flush.
// That flight's own window stays open until the next call.
func (s *filledBroker) closeWindows() error {
	s.closings++
	if s.closings > 1 {
		s.rows += clusterPartitions
	}
	date := s.began.AddDate(0, -1, s.closings).UTC().Format(time.RFC3339)
	for partition := range clusterPartitions {
		flight := fmt.Sprintf(`{"date":%q,"delay":0,"origin":"last-%d"}`, date, partition)
		key := fmt.Sprint("last-", partition)
		if err := s.loader(flight, "publish", "flights", "--partition", fmt.Sprint(partition), "--key", key); err != nil {
			return err
		}
	}
	return nil
}

func (s *filledBroker) close() {
	for _, w := range s.workers {
		w.kill()
	}
	if s.broker != nil {
		s.broker.stop()
	}
}

func (s *filledBroker) start(e *engineResults) (*worker, error) {
	dir := s.path(fmt.Sprint("job/worker-", len(s.workers)))
	if err := emptyDir(dir); err != nil {
		return nil, err
	}
	w, err := e.start(e.job, dir)
	if w != nil {
		s.workers = append(s.workers, w)
	}
	return w, err
}

// awaitRows has kcat copy a job's rows to a folder, and returns when the last has been committed.
func (s *filledBroker) awaitRows(job string) (dir string, err error) {
	dir = s.path("rows/" + job)
	if err := emptyDir(dir); err != nil {
		return "", err
	}
	rows, err := os.Create(filepath.Join(dir, "rows.jsonl"))
	if err != nil {
		return "", err
	}
	defer rows.Close()
	ctx, cancel := context.WithTimeout(context.Background(), workerPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "kcat", "-C", "-q", "-b", s.broker.addr, "-t", job,
		"-o", "beginning", "-c", fmt.Sprint(s.rows),
		"-X", "isolation.level=read_committed", "-X", "fetch.wait.max.ms=50", "-X", "queued.min.messages=10000000", "-X", "queued.max.messages.kbytes=2000000")
	cmd.Stdout = rows
	_, err = measure(cmd)
	return dir, err
}

func (s *filledBroker) timeRun(e *engineResults, round int) error {
	e.job = fmt.Sprint(strings.ToLower(e.name), round)
	if err := s.loader("", "topics", "create", e.job, "--partitions", fmt.Sprint(clusterPartitions)); err != nil {
		return err
	}
	launched := time.Now()
	w, err := s.start(e)
	if err != nil {
		return err
	}
	began, peak := time.Now(), watchMemory(w.cmd.Process.Pid)
	own, ofBroker := watchProcessor(w.cmd), watchProcessor(s.broker.cmd)
	dir, err := s.awaitRows(e.job)
	events, seconds, memory := float64(s.input.events), time.Since(began).Seconds(), peak()
	micros, microsOfBroker := own()*1e6/events, ofBroker()*1e6/events
	if err := errors.Join(err, e.stop(w)); err != nil {
		return err
	}
	if round > 0 {
		e.rate = append(e.rate, events/seconds)
		e.anonMB = append(e.anonMB, memory)
		e.startUp = append(e.startUp, began.Sub(launched).Seconds())
		e.micros, e.microsOfBroker = append(e.micros, micros), append(e.microsOfBroker, microsOfBroker)
		result := sample{
			Suite: "cluster", Workload: "on-kafka", Engine: strings.ToLower(e.name),
			Events: s.input.events, Seconds: seconds, AnonMB: memory,
		}
		if err := s.record(result); err != nil {
			return err
		}
	}
	if round == 1 && s.check {
		if err := s.agree(workload{suite: "flights", query: "tumbling"}, s.input, e.name, dir); err != nil {
			return err
		}
	}
	return os.RemoveAll(dir)
}

// takeOver resumes the last job in two workers and kills the first. It times the next rows, which need every partition.
func (s *filledBroker) takeOver(e *engineResults) error {
	victim, err := s.start(e)
	if err != nil {
		return err
	}
	heir, err := s.start(e)
	if err != nil {
		return err
	}
	defer heir.kill()
	victim.kill()
	killed := time.Now()
	if err := s.closeWindows(); err != nil {
		return err
	}
	dir, err := s.awaitRows(e.job)
	e.takeOver = time.Since(killed).Seconds()
	return errors.Join(err, os.RemoveAll(dir))
}

// topicBytes sums the broker's segments, which are compressed.
func (s *filledBroker) topicBytes() (map[string]int64, error) {
	segments, err := filepath.Glob(filepath.Join(s.broker.dir, "data", "*", "*.log*"))
	sizes := map[string]int64{}
	for _, segment := range segments {
		info, err := os.Stat(segment)
		if err != nil {
			return nil, err
		}
		partition := filepath.Base(filepath.Dir(segment))
		sizes[partition[:strings.LastIndexByte(partition, '-')]] += info.Size()
	}
	return sizes, err
}

func (s *filledBroker) print(weir, streams *engineResults, sizes map[string]int64) {
	table(fmt.Sprintf("The hourly aggregate on Apache Kafka: %d flights, %d partitions, exactly once",
		s.input.events, clusterPartitions),
		"engine", "events a second", "memory", "processor time an event", "the broker's", "start-up", "taking over after a kill")
	for _, e := range []*engineResults{weir, streams} {
		fmt.Printf("| %s | %.0f | %.0f MB | %.2f µs | %.2f µs | %.1f s | %.1f s |\n", e.name,
			median(e.rate), median(e.anonMB), median(e.micros), median(e.microsOfBroker), median(e.startUp), e.takeOver)
	}
	paired := func(over, under []float64) float64 {
		ratios := slices.Clone(over)
		for i := range ratios {
			ratios[i] /= under[i]
		}
		return median(ratios)
	}
	fmt.Printf("| Weir to Streams | %.2f | %.2f | %.2f | %.2f | | |\n",
		paired(weir.rate, streams.rate), paired(weir.anonMB, streams.anonMB),
		paired(weir.micros, streams.micros), paired(weir.microsOfBroker, streams.microsOfBroker))

	table("Written to the broker, after compression", "topic", "bytes for each event of input")
	for _, topic := range slices.Sorted(maps.Keys(sizes)) {
		words := strings.FieldsFunc(topic, func(r rune) bool { return r == '.' || r == '-' })
		isMeasured := topic == "flights" || slices.Contains(words, weir.job) || slices.Contains(words, streams.job)
		if sizes[topic] > 0 && isMeasured {
			fmt.Printf("| %s | %.2f |\n", topic, float64(sizes[topic])/float64(s.input.events))
		}
	}
}
