package main

import (
	"bufio"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"time"
)

// input writes a file unless an earlier run has.
func (b *bench) input(name string, write func(io.Writer) error) (string, error) {
	path := b.path(name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	file, err := os.Create(path + ".part")
	if err != nil {
		return "", err
	}
	buffered := bufio.NewWriterSize(file, 1<<20)
	if err := errors.Join(write(buffered), buffered.Flush(), file.Sync(), file.Close()); err != nil {
		return "", err
	}
	return path, os.Rename(file.Name(), path)
}

// flightLines is the quarter's flights as JSON Lines, repeated with the dates shifted by 13 weeks each time.
func (b *bench) flightLines(quarters int) (string, error) {
	return b.input(fmt.Sprintf("flights-%d.jsonl", quarters), func(w io.Writer) error {
		rows, err := b.readFlights()
		if err != nil {
			return err
		}
		for quarter := range quarters {
			for _, row := range rows {
				date, err := time.Parse(time.RFC3339, row[0])
				if err != nil {
					return err
				}
				fmt.Fprintf(w, `{"date":%q,"delay":%s,"distance":%s,"origin":%q,"destination":%q}`+"\n",
					date.AddDate(0, 0, 91*quarter).Format(time.RFC3339), row[1], row[2], row[3], row[4])
			}
		}
		return nil
	})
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
		dice := rand.New(rand.NewPCG(1, 1))
		for n := range events {
			millis := 1_700_000_000_000 + int64(n)*1000/int64(keys)
			fmt.Fprintf(w, `{"t":%d,"k":"key-%d","v":%d,"parts":[1,2]}`+"\n", millis, n*7919%keys, dice.IntN(100))
		}
		return nil
	})
}
