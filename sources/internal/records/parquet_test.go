package records

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
)

func packed[Row any](t testing.TB, rows ...Row) []byte {
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(1000)); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func readParquet(t testing.TB, s *store, path string, content []byte) error {
	if content != nil {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return File(path, Options{}).Run(t.Context(), s)
}

type stop struct {
	Name  string  `parquet:"name"`
	Gates []int32 `parquet:"gates,list"`
}

type trip struct {
	ID    uint64           `parquet:"id"`
	Note  *string          `parquet:"no\"te,optional"`
	Fare  int32            `parquet:"fare,decimal(2:9)"`
	Share float32          `parquet:"share"`
	Speed float64          `parquet:"speed"`
	Day   int32            `parquet:"day,date"`
	At    time.Time        `parquet:"at,timestamp(millisecond)"`
	Old   deprecated.Int96 `parquet:"old"`
	Stops []stop           `parquet:"stops,list"`
	Seats map[int32]bool   `parquet:"seats"`
	Bare  []string         `parquet:"bare"`
	Blob  []byte           `parquet:"blob"`
}

func trips(t testing.TB) []byte {
	return packed(t, trip{
		math.MaxUint64, new("a\nb"), -5, 0.1, math.NaN(), 1, time.UnixMilli(1500), deprecated.Int96{7, 0, julianDayOf1970 + 1},
		[]stop{{"x", []int32{1, 2}}, {"y", nil}, {"z", []int32{3}}}, map[int32]bool{4: true}, []string{"p", "q"}, []byte{0xff},
	}, trip{At: time.Unix(0, 0), Old: deprecated.Int96{0, 0, julianDayOf1970}})
}

func TestParquetRowsBecomeObjects(t *testing.T) {
	s := &store{}
	if err := readParquet(t, s, filepath.Join(t.TempDir(), "a.PARQUET"), trips(t)); err != nil {
		t.Fatal(err)
	}
	want := []string{
		`{"id":18446744073709551615,"no\"te":"a\nb","fare":-0.05,"share":0.1,"speed":null,"day":"1970-01-02","at":"1970-01-01T00:00:01.5Z",` +
			`"old":"1970-01-02T00:00:00.000000007Z","stops":[{"name":"x","gates":[1,2]},{"name":"y","gates":[]},{"name":"z","gates":[3]}],` +
			`"seats":{"4":true},"bare":["p","q"],"blob":"/w=="}`,
		`{"id":0,"no\"te":null,"fare":0.00,"share":0,"speed":0,"day":"1970-01-01","at":"1970-01-01T00:00:00Z",` +
			`"old":"1970-01-01T00:00:00Z","stops":[],"seats":{},"bare":[],"blob":""}`,
	}
	if got := s.take(); !slices.Equal(got, want) {
		t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestHalfPrecisionNumbers(t *testing.T) {
	for bits, want := range map[[2]byte]string{{0, 0x3c}: "1", {0, 0xc1}: "-2.5", {0xff, 0x7b}: "65504", {0, 0x7e}: "null", {0, 0}: "0"} {
		if got := appendHalf(nil, parquet.FixedLenByteArrayValue(bits[:])); string(got) != want {
			t.Errorf("%x gives %s, not %s", bits, got, want)
		}
	}
}

func TestParquetIsReadOnceAcrossKillsAndRewrites(t *testing.T) {
	type row struct {
		N   int
		Pad string
	}
	var rows []row
	var want []string
	for n := range 9000 {
		rows = append(rows, row{n, strings.Repeat("x", 100)})
		want = append(want, fmt.Sprintf(`{"N":%d,"Pad":%q}`, n, rows[n].Pad))
	}
	s, path := &store{killAt: 2}, filepath.Join(t.TempDir(), "a.parquet")
	if err := readParquet(t, s, path, packed(t, rows[:8000]...)); err == nil {
		t.Fatal("it was not killed")
	}
	for _, content := range [][]byte{nil, nil, packed(t, rows...)} {
		if err := readParquet(t, s, path, content); err != nil {
			t.Fatal(err)
		}
	}
	if got := s.take(); !slices.Equal(got, want) {
		t.Fatalf("got %d rows", len(got))
	}
}

func TestWhatIsNotWholeParquetIsNamed(t *testing.T) {
	whole := trips(t)
	const billionsOfColumns = "PAR1\x15\x02\x19\xfc\xff\xff\xff\xff\x07\x09\x00\x00\x00PAR1"
	for name, content := range map[string][]byte{
		"text.parquet": []byte("a,b\n1,2\n3,4\n"), "cut.parquet": whole[:len(whole)/2], "a.parquet.gz": whole,
		"vast.parquet": []byte(billionsOfColumns),
	} {
		err := readParquet(t, &store{}, filepath.Join(t.TempDir(), name), content)
		if err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "Parquet") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzParquet(f *testing.F) {
	f.Add(trips(f))
	f.Fuzz(func(t *testing.T, content []byte) {
		s := &store{}
		_ = readParquet(t, s, filepath.Join(t.TempDir(), "a.parquet"), append([]byte{}, content...))
		for _, body := range s.take() {
			if !json.Valid([]byte(body)) {
				t.Fatalf("%q is not JSON", body)
			}
		}
	})
}

func TestAColumnMayBeFarLargerThanThePageLimit(t *testing.T) {
	type row struct {
		Text string `parquet:"text,plain,snappy"`
	}
	var file bytes.Buffer
	must(t, parquet.Write(&file, []row{{"a"}, {"b"}, {"c"}}, parquet.PageBufferSize(1)))
	raw := io.NewSectionReader(bytes.NewReader(file.Bytes()), 0, int64(file.Len()))
	opened, err := OpenParquet(raw)
	must(t, err)
	column := opened.Metadata().RowGroups[0].Columns[0].MetaData
	column.TotalUncompressedSize = 10 * maxParquetPage // so that its pages are walked
	must(t, (&patchedFile{raw: raw}).checkColumn(&column))
}
