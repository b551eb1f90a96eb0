package round

import (
	"fmt"
	"testing"
)

func TestCutMovesPartitionsSideBySideAfterTheUrgentOnes(t *testing.T) {
	events := Backlog{Topic: "events", First: []int64{0, 0, 500}, Next: []int64{0, 0, 0}, End: []int64{900, 1, 599}}
	for _, c := range []struct {
		table int64
		want  string
	}{
		{0, "[{events [0 0 0] [90 1 509] [] <nil>}] true"},
		{100, "[{table [0] [100] [] <nil>} {events [0 0 0] [90 1 509] [] <nil>}] true"},
		{250, "[{table [0] [100] [] <nil>}] true"},
	} {
		table := Backlog{Topic: "table", First: []int64{0}, Next: []int64{0}, End: []int64{c.table}, Urgent: true}
		if got := fmt.Sprint(Cut([]Backlog{table, events}, 100)); got != c.want {
			t.Errorf("with %d in the table: %s, want %s", c.table, got, c.want)
		}
	}
}
