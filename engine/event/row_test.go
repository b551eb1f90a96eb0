package event

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func TestEditsAgreeWithAListOfMembers(t *testing.T) {
	random, layout := rand.New(rand.NewPCG(6, 6)), NewLayout()
	read := []*Field{layout.Read("a"), layout.Read("b"), layout.Read("new")}
	fields := append([]*Field{layout.Field("c"), layout.Field(`un"read`)}, read...)
	row, spare := layout.NewRow(), layout.NewRow()
	for range 3000 {
		model := []Member{{"a", Int(1)}, {"x", mustParse(t, "[1.0, 2]")}, {"c", String("é")}, {"b", Value{}}}[:random.IntN(5)]
		row.Load(&Event{Body: []byte(Object(model...).String())})
		for range 8 {
			f, v := pick(random, fields), mustParse(t, randomJSON(random, 1))
			place := slices.IndexFunc(model, func(m Member) bool { return m.Name == f.Name() })
			switch action := random.IntN(10); {
			case action == 0:
				row.Clear()
				model = nil
			case action == 1:
				spare.CopyFrom(row)
				row.Set(f, v)
				row, spare = spare, row
			case action == 2:
				row.Replace(Object(model...))
			case action < 6:
				row.Drop(f)
				model = slices.DeleteFunc(model, func(m Member) bool { return m.Name == f.Name() })
			case place < 0:
				row.Set(f, v)
				model = append(model, Member{f.Name(), v})
			default:
				row.Set(f, v)
				model[place].Value = v
			}
			want := Object(model...)
			if string(row.AppendBody(nil)) != want.String() || string(row.Body()) != want.String() {
				t.Fatalf("the body is %s, want %v", row.Body(), want)
			}
			for _, f := range read {
				if got, err := row.Get(f); err != nil || got.String() != want.Member(f.Name()).String() {
					t.Fatalf("%s of %v is %v, %v", f.Name(), want, got, err)
				}
			}
		}
	}
}

func TestEditReachesEveryFieldOfItsName(t *testing.T) {
	layout := NewLayout()
	a, b := layout.Field("a"), layout.Field("b")
	row := layout.NewRow()
	row.Load(&Event{Body: []byte(` {"a": 1, "b": 2, "\u0063": 3, "\u0061": 4, "b": 5} `)})
	row.Set(a, Int(9))
	row.Drop(b)
	if got := string(row.Body()); got != `{"a":9,"\u0063":3}` {
		t.Errorf("the body is %s", got)
	}
}

func TestBodyThatIsNoObjectIsKeptAsPublished(t *testing.T) {
	layout := NewLayout()
	a := layout.Read("a")
	row := layout.NewRow()
	row.Load(&Event{Body: []byte(` [1] `)})
	row.Set(a, Int(1))
	_, fieldErr := row.Get(a)
	if whole, err := row.Value(); fieldErr == nil || err != nil || whole.Kind() != KindArray || string(row.Body()) != ` [1] ` {
		t.Errorf("Get: %v; Value: %v, %v; Body: %s", fieldErr, whole, err, row.Body())
	}
}

func TestUnseenListsFieldsThatNoRowHad(t *testing.T) {
	layout := NewLayout()
	layout.Read("delay")
	layout.Field("dropped")
	made, typo := layout.Read("made"), layout.Read("dealy")
	row := layout.NewRow()
	row.Load(&Event{Body: []byte(flight)})
	layout.Read("of a step that no row has reached")
	row.Set(typo, Value{}) // as a group does
	for _, field := range []*Field{made, typo} {
		if _, err := row.Get(field); err != nil {
			t.Fatal(err)
		}
	}
	row.Set(made, Int(1))
	if got := layout.Unseen(); !slices.Equal(got, []*Field{typo}) {
		t.Errorf("unseen: %v", got)
	}
}

func TestStoredRowComesBackWithItsEvent(t *testing.T) {
	layout := NewLayout()
	a := layout.Read("a")
	published := &Event{
		Key: []byte{}, Body: []byte(flight), Headers: []Header{{"h", []byte("v")}, {"none", nil}},
		Time: -5, HasTime: true, Partition: 3, Topic: "t", Offset: 8, Seq: 1 << 63, Arrived: 9,
	}
	for _, prepare := range []func(*Row){
		func(r *Row) { r.Load(published) },
		func(r *Row) { r.Load(published); r.Set(a, Int(1)); r.Key = []byte("k") },
		func(r *Row) { r.Start(4); r.Set(a, Int(1)) },
	} {
		row, back := layout.NewRow(), layout.NewRow()
		prepare(row)
		row.Turn, back.Clock = 77, 1
		stored, _ := row.AppendBinary(nil)
		if err := back.UnmarshalBinary(stored); err != nil {
			t.Fatal(err)
		}
		parts := func(r *Row) []any { return []any{r.Event, r.Time, r.Key, r.Turn, r.Clock, string(r.Body())} }
		if !reflect.DeepEqual(parts(back), parts(row)) {
			t.Errorf("%v came back as %v", parts(row), parts(back))
		}
		for size := range stored {
			if back.UnmarshalBinary(stored[:size]) == nil {
				t.Errorf("%d of %d bytes were decoded", size, len(stored))
			}
		}
	}
}

// windowRow gives a function that writes a row like a windowed aggregate's.
func windowRow() func() {
	layout := NewLayout()
	values := []Value{String("DTW"), Instant(978307200e9), Instant(978310800e9), Int(6), Float(31.0 / 6), Int(66)}
	var fields []*Field
	for _, name := range []string{"origin", "window_start", "window_end", "flights", "mean", "worst"} {
		fields = append(fields, layout.Field(name))
	}
	row, buffer := layout.NewRow(), make([]byte, 0, 256)
	return func() {
		row.Start(0)
		for i, f := range fields {
			row.Set(f, values[i])
		}
		row.AppendBody(buffer)
	}
}

func TestWritingARowDoesNotAllocate(t *testing.T) {
	if allocations := testing.AllocsPerRun(100, windowRow()); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkWriteRow(b *testing.B) {
	for write := windowRow(); b.Loop(); {
		write()
	}
}

func TestRowWritesEachTimeWhateverItWroteBefore(t *testing.T) {
	random, layout := rand.New(rand.NewPCG(7, 7)), NewLayout()
	fields := []*Field{layout.Field("a"), layout.Field("b"), layout.Field("c")}
	row := layout.NewRow()
	for range 200 {
		row.Start(0)
		var want []Member
		for _, f := range fields[:1+random.IntN(len(fields))] {
			at := Instant(pick(random, []Time{0, 1, -1e9, 1e18}))
			row.Set(f, at)
			want = append(want, Member{f.Name(), at})
		}
		if got := string(row.Body()); got != Object(want...).String() {
			t.Fatalf("got %s, want %s", got, Object(want...))
		}
	}
}
