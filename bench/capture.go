package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
)

const captureFile = `
sources:
  departures: {file: %q, to: flights}
topics:
  flights: {partitions: 4, key: origin}
sinks:
  first: {from: flights, %s}
  again: {from: flights, %s}
`

// archiving is a sink, with a place for its output's name, and a query for the bodies in that.
type archiving struct{ title, sink, bodies string }

func archivings() []archiving {
	return []archiving{
		{"file", "file: %s/all.jsonl", "select json as body from read_json_objects(%s)"},
		{"capture, JSON Lines", `capture: {url: "file://%s", format: jsonl}`, "from read_json(%s, columns = {body: 'json'})"},
		{"capture, Parquet", `capture: {url: "file://%s", format: parquet}`, "from read_parquet(%s)"},
	}
}

// capture compares the capture sink with the file sink: behind a file source, and alone on the stored topic.
func capture(b *bench) error {
	input, err := b.flightLines(2)
	if err != nil {
		return err
	}
	sinks := archivings()
	type figures struct{ whole, wholeRatio, alone, aloneRatio []float64 }
	results := make([]figures, len(sinks))
	for round := range b.rounds {
		var peerSum float64
		for i, sink := range sinks {
			whole, alone, sum, err := b.captureRound(input, sink)
			if err != nil {
				return err
			}
			if i == 0 {
				peerSum = sum
			} else if sum != peerSum {
				return errors.New(sink.title + " does not hold what the file sink wrote")
			}
			r := &results[i]
			r.whole, r.alone = append(r.whole, whole.seconds), append(r.alone, alone.seconds)
			r.wholeRatio = append(r.wholeRatio, results[0].whole[round]/whole.seconds)
			r.aloneRatio = append(r.aloneRatio, results[0].alone[round]/alone.seconds)
		}
	}
	table("Flights into an archive",
		"sink", "from a file", "rate to the file sink's", "from the topic", "rate to the file sink's")
	for i, r := range results {
		fmt.Printf("| %s | %.2f s | %.2f | %.2f s | %.2f |\n", sinks[i].title,
			median(r.whole), median(r.wholeRatio), median(r.alone), median(r.aloneRatio))
	}
	return b.footprint()
}

func (b *bench) captureRound(input string, a archiving) (whole, alone usage, sum float64, err error) {
	file, data, err := b.job(fmt.Sprintf(captureFile, input, fmt.Sprintf(a.sink, "first"), fmt.Sprintf(a.sink, "again")))
	if err != nil {
		return
	}
	both := exec.Command(b.weir, "run", file, "--data", data, "--only", "departures", "--only", "first")
	if whole, err = measure(both); err != nil {
		return
	}
	if alone, err = measure(exec.Command(b.weir, "run", file, "--data", data, "--only", "again")); err != nil {
		return
	}
	bodies := fmt.Sprintf(a.bodies, "["+sqlText(b.path("job/first/**/*.*"))+", "+sqlText(b.path("job/again/**/*.*"))+"]")
	sum, err = b.duckDB("select sum(hash(body::varchar)) % 1000000007 from ("+bodies+")", "answer")
	return
}

// footprint is what it costs to have every connector linked in.
func (b *bench) footprint() error {
	binary, err := os.Stat(b.weir)
	if err != nil {
		return err
	}
	table("The program", "size")
	fmt.Printf("| %.0f MB |\n", float64(binary.Size())/(1<<20))
	s, err := b.startHub()
	if err != nil {
		return err
	}
	defer s.stop()
	return idleMemory(b, s)
}
