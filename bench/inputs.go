package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// kept makes a file or folder unless an earlier run has.
func (b *bench) kept(name string, create func(path string) error) (string, error) {
	path := b.path(name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := create(path + ".part"); err != nil {
		return "", err
	}
	return path, os.Rename(path+".part", path)
}

func (b *bench) input(name string, write func(io.Writer) error) (string, error) {
	return b.kept(name, func(path string) error { return writeFile(path, write) })
}

func (b *bench) inputDir(name string, fill func(dir string) error) (string, error) {
	return b.kept(name, func(dir string) error {
		if err := emptyDir(dir); err != nil {
			return err
		}
		return fill(dir)
	})
}

func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, 1<<20)
	return errors.Join(write(buffered), buffered.Flush(), file.Sync(), file.Close())
}

// leastSplitBytes keeps a small file whole. One reader could finish its half and take the other, whose events would be late.
const leastSplitBytes = 16 << 20

// split writes the lines of NAME.jsonl alternately to two files in NAME.split,
// for peers that give each file one reader.
// Both span the whole time, so that the readers' clocks move together.
func split(path string) error {
	text, err := os.ReadFile(path)
	dir := strings.TrimSuffix(path, ".jsonl") + ".split"
	if err := errors.Join(err, emptyDir(dir)); err != nil {
		return err
	}
	var halves [2]bytes.Buffer
	half := 0
	for line := range bytes.Lines(text) {
		halves[half].Write(line)
		if len(text) >= leastSplitBytes {
			half = 1 - half
		}
	}
	for i := range halves {
		err = errors.Join(err, writeFile(filepath.Join(dir, fmt.Sprint(i, ".jsonl")), func(w io.Writer) error {
			_, err := halves[i].WriteTo(w)
			return err
		}))
	}
	return err
}

// flightLines is so many quarters of flights as JSON Lines.
func (b *bench) flightLines(quarters int) (string, error) {
	return b.input(fmt.Sprintf("flights-%d.jsonl", quarters), func(w io.Writer) error {
		return b.writeFlights(w, func(inQuarter int) int { return quarters * inQuarter })
	})
}

// writeFlights repeats the quarter's flights, with the dates shifted by 13 weeks each time, up to the count.
func (b *bench) writeFlights(w io.Writer, count func(inQuarter int) int) error {
	rows, err := b.readFlights()
	if err != nil {
		return err
	}
	for n := range count(len(rows)) {
		quarter, row := n/len(rows), rows[n%len(rows)]
		date, err := time.Parse(time.RFC3339, row[0])
		if err != nil {
			return err
		}
		fmt.Fprintf(w, `{"date":%q,"delay":%s,"distance":%s,"origin":%q,"destination":%q}`+"\n",
			date.AddDate(0, 0, 91*quarter).Format(time.RFC3339), row[1], row[2], row[3], row[4])
	}
	return nil
}

func (b *bench) readFlights() ([][]string, error) {
	if b.flights == "" {
		return nil, errors.New("this suite needs -flights")
	}
	file, err := os.Open(b.flights)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(unzipped).ReadAll()
	if err != nil {
		return nil, err
	}
	return rows[1:], nil
}

// readings is made-up events of which each key has one a second.
func (b *bench) readings(events, keys int) (string, error) {
	return b.input(fmt.Sprintf("readings-%d-%d.jsonl", events, keys), func(w io.Writer) error {
		random := rand.New(rand.NewPCG(1, 1))
		for n := range events {
			millis := 1_700_000_000_000 + int64(n)*1000/int64(keys)
			fmt.Fprintf(w, `{"t":%d,"k":"key-%d","v":%d,"parts":[1,2]}`+"\n", millis, n*7919%keys, random.IntN(100))
		}
		return nil
	})
}
