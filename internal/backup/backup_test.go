package backup

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	header  = Header{StoreFormat: 1, Taken: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)}
	entries = []Entry{
		{Namespace, []byte("north"), []byte{}},
		{Record, []byte("k1"), []byte("one")},
		{Record, []byte("k2"), []byte("two")},
		{Namespace, []byte("south"), []byte{}},
		{Batch, []byte("b"), []byte("events")},
	}
)

func written(entries []Entry, failure error) []byte {
	var out bytes.Buffer
	_, _ = Write(&out, header, func(add func(Entry) error) error {
		for _, e := range entries {
			failure = errors.Join(failure, add(e))
		}
		return failure
	})
	return out.Bytes()
}

func refused(t *testing.T, data []byte, want string) {
	t.Helper()
	if _, err := Check(bytes.NewReader(data)); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestABackupGivesBackWhatWasWritten(t *testing.T) {
	whole := written(entries, nil)
	r, err := NewReader(bytes.NewReader(whole))
	if err != nil {
		t.Fatal(err)
	}
	var got []Entry
	err = r.Each(func(e Entry) error {
		got = append(got, Entry{e.Kind, bytes.Clone(e.Key), bytes.Clone(e.Value)})
		return nil
	})
	want := Summary{header, []string{"north", "south"}, int64(len(whole))}
	if err != nil || !reflect.DeepEqual(got, entries) || !reflect.DeepEqual(r.Summary, want) {
		t.Errorf("got %q and %+v, with %v", got, r.Summary, err)
	}
}

func TestABackupThatIsCutAnywhereIsRefused(t *testing.T) {
	whole := written(entries, nil)
	for size := range whole {
		refused(t, whole[:size], fmt.Sprintf("cut short after %d bytes", size))
	}
}

func TestEveryFlippedBitIsFoundAndPlaced(t *testing.T) {
	whole := written(entries, nil)
	for at := range whole {
		for bit := range 8 {
			damaged := bytes.Clone(whole)
			damaged[at] ^= 1 << bit
			_, err := Check(bytes.NewReader(damaged))
			if err == nil {
				t.Fatalf("bit %d of byte %d went unnoticed", bit, at)
			}
			var first, last int
			_, unplaced := fmt.Sscanf(err.Error(), "the backup is damaged: bytes %d to %d", &first, &last)
			if inFirstLine := at <= bytes.IndexByte(whole, '\n'); !inFirstLine && (unplaced != nil || at < first || at > last) {
				t.Fatalf("bit %d of byte %d: %v", bit, at, err)
			}
		}
	}
}

func TestFramesThatAreLeftOutOrAddedAreFound(t *testing.T) {
	const endSize = headSize + 4 + 2 + 4
	whole := written(entries, nil)
	from, to := len(written(entries[:1], nil))-endSize, len(written(entries[:2], nil))-endSize
	refused(t, slices.Concat(whole[:from], whole[to:]), `(in the namespace "north") fail their checksum`)
	refused(t, slices.Concat(whole[:to], whole[from:]), "fail their checksum")
	refused(t, slices.Concat(whole, whole), "more follows its end")
	refused(t, written(entries[1:], nil), "has no place there")
}

func TestABackupThatFailedSaysWhy(t *testing.T) {
	refused(t, written(entries, errors.New("a batch is missing")), "while it was taken: a batch is missing")
}

func TestOtherFilesAndNewerVersionsAreRefusedByName(t *testing.T) {
	refused(t, []byte("topics: {}\n"), "not a Weir backup")
	refused(t, make([]byte, 2*bufferSize), "not a Weir backup")
	refused(t, []byte("weir backup 2\nwhatever"), "has version 2")
}
