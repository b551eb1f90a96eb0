package postgres

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/pgclient"
	"github.com/weir/weir/internal/rig"
)

func TestKeysAreThoseOfExpressionsUnlessThatWouldRoundThem(t *testing.T) {
	r := &relation{columns: []pgclient.Column{{Type: &pgclient.Type{Kind: pgclient.KindNumber}}}, key: []int{0}}
	for text, want := range map[string]string{"7.00": "7", "0.50": "0.5", "12345678901234567890123": "12345678901234567890123"} {
		if got := r.eventKey(pgclient.JSONWriter{}, [][]byte{[]byte(text)}); string(got) != want {
			t.Errorf("the key of %s is %s, not %s", text, got, want)
		}
	}
}

func TestTablesWhoseNamesDoNotFitASlotGetDifferentOnes(t *testing.T) {
	long, slots := strings.Repeat("x", 60), map[string]bool{}
	for _, table := range []string{"users", "Users", "é", "è", long + "a", long + "b"} {
		slot := defaultSlot("shop", "public", table)
		if slots[slot] || !slotName.MatchString(slot) {
			t.Errorf("%s gets the slot %s", table, slot)
		}
		slots[slot] = true
	}
}

func TestTheTopicForgetsNoRowByDefault(t *testing.T) {
	r := rig.New(t, []flow.Part{Source()}, "sources: {s: {to: rows, postgres: {url: 'host=127.0.0.1', table: t}}}", 0)
	if retention := r.Plan.Topics["rows"].Retention; retention != 0 {
		t.Errorf("its retention is %s", retention)
	}
}

func TestSortingKeepsEachKeysOrderAndHoldsLittle(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	for _, limit := range []int{1, 1000, sortBytes} {
		s := &sorter{limit: limit}
		defer s.close()
		var want []string
		for n := range 500 {
			key, value := strings.Repeat("k", dice.IntN(20)), fmt.Sprintf("%03d", n)
			if err := s.add([]byte(key), []byte(value)); err != nil || len(s.pending)*entryOverhead > limit {
				t.Fatalf("%d entries are held within %d bytes: %v", len(s.pending), limit, err)
			}
			want = append(want, key+" "+value)
		}
		slices.Sort(want)
		for range 2 {
			var got []string
			err := s.each(func(e entry) error {
				got = append(got, fmt.Sprintf("%s %s", e.key, e.value))
				return nil
			})
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("within %d bytes, the entries come as %.200q: %v", limit, got, err)
			}
		}
	}
}
