package exchange

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/engine/event"
)

// Writers run at their own pace, and their packets come in any order, far more than an inbox holds.
func TestRoundsComeOutInOrderWhateverOrderThePacketsCameIn(t *testing.T) {
	const writers, rounds, items = 3, 4, 900
	dice := rand.NewChaCha8([32]byte{})
	pick := rand.New(dice)
	sent := make([][][]byte, writers)
	boxes := make([]*Outbox, writers)
	for w := range boxes {
		boxes[w] = NewOutbox(int32(w), 1, func(_ int32, packet []byte) { sent[w] = append(sent[w], packet) })
	}
	var want [][]byte
	for round := range int64(rounds) {
		for _, box := range boxes {
			box.Round = round + 1
		}
		for i := range uint32(items) {
			row := make([]byte, pick.IntN(16<<10))
			_, _ = dice.Read(row)
			boxes[pick.IntN(writers)].Add(0, Item{Order: binary.BigEndian.AppendUint32(nil, i), Row: row})
			want = append(want, row)
		}
		for w, box := range boxes {
			box.End([]event.Time{event.Time(w)})
		}
	}
	var topic [][]byte
	for len(sent) > 0 {
		w := pick.IntN(len(sent))
		if topic, sent[w] = append(topic, sent[w][0]), sent[w][1:]; len(sent[w]) == 0 {
			sent = slices.Delete(sent, w, w+1)
		}
	}

	var got [][]byte
	var resume int64
	rereads := 0
	for round := int64(1); round <= rounds; round++ { // with a restart after each
		inbox := NewInbox(writers, round-1)
		inbox.Reread = func(offset int64) ([]byte, error) { rereads++; return topic[offset], nil }
		for offset := resume; offset < int64(len(topic)); offset++ {
			if err := inbox.Add(offset, topic[offset]); err != nil {
				t.Fatal(err)
			}
		}
		if !inbox.Complete(round) {
			t.Fatalf("round %d is not complete", round)
		}
		next := round + 1
		if round == 1 {
			next = rounds // which lies past what is held
		}
		if next <= rounds && inbox.Each(next, func(*Item) error { return nil }) != nil {
			t.Fatal("a later round cannot be read")
		}
		if err := inbox.Each(round, func(item *Item) error { got = append(got, item.Row); return nil }); err != nil {
			t.Fatal(err)
		}
		inbox.Finish(round)
		resume = inbox.Resume(int64(len(topic)))
	}
	if !slices.EqualFunc(got, want, bytes.Equal) || rereads == 0 {
		t.Errorf("got %d rows of %d, or others, and read %d packets again", len(got), len(want), rereads)
	}
}

func FuzzPackets(f *testing.F) {
	box := NewOutbox(0, 1, func(_ int32, packet []byte) { f.Add(packet) })
	box.Round = 1
	box.Add(0, Item{Order: []byte{1}, Cause: "an event", Row: []byte("row")})
	box.End([]event.Time{1, 2})
	f.Fuzz(func(t *testing.T, packet []byte) {
		inbox := NewInbox(1, 0)
		if inbox.Add(0, packet) == nil && inbox.Complete(1) {
			_ = inbox.Each(1, func(item *Item) error {
				var again Item
				if _, err := again.cut(appendItem(nil, *item)); err != nil || !bytes.Equal(again.Row, item.Row) || again.Clock != item.Clock {
					t.Errorf("%+v came back as %+v: %v", item, again, err)
				}
				return nil
			})
		}
	})
}
