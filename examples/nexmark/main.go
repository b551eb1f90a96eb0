// Nexmark writes the events of a made-up auction site, which the queries in this folder read.
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/segmentio/encoding/json"
)

func main() {
	events := flag.Int("events", 100_000, "how many people, auctions and bids to make in all")
	into := flag.String("into", "data", "the folder for the files")
	flag.Parse()
	if err := generate(*into, *events); err != nil {
		fmt.Fprintln(os.Stderr, "nexmark:", err)
		os.Exit(1)
	}
}

func generate(dir string, events int) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	s := newSite()
	rounds := events / eventsInRound
	return errors.Join(
		write(filepath.Join(dir, "people.jsonl"), rounds, s.person),
		write(filepath.Join(dir, "auctions.jsonl"), rounds*auctionsInRound, s.auction),
		write(filepath.Join(dir, "bids.jsonl"), rounds*bidsInRound, s.bid),
		write(filepath.Join(dir, "table.jsonl"), tableRows, tableRowAt),
	)
}

func write[Event any](path string, count int, event func(n int) Event) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	lines := json.NewEncoder(buffered)
	lines.SetEscapeHTML(false)
	for n := 0; n < count && err == nil; n++ {
		err = lines.Encode(event(n))
	}
	return errors.Join(err, buffered.Flush(), file.Close())
}
