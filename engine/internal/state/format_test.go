package state

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"
)

func sealed(body []byte) []byte {
	return binary.LittleEndian.AppendUint32(bytes.Clone(body), checksum(0, body))
}

// A change to these bytes needs a new formatVersion.
func TestStoredBytesAreThoseOfVersion1(t *testing.T) {
	r := newRig(t, NewBudget(ample))
	set(r.Table("t", newText), []byte("k"), []byte("cell"))
	r.Queue("q").Push(1, []byte("k"), []byte("row"))
	r.save()
	f := newFilter(0).shrink(0)
	f.add(0x0123456789abcdef)
	for _, c := range []struct {
		name string
		got  []byte
		want string
	}{
		{"manifest", r.inFlight.Checkpoint.Data, "01020101740100000b0b01000101710101001212010006888dfe"},
		{"table block", r.inFlight.Put[0].Data, "01056b63656c6c000001002b7ba34a"},
		{"queue block", r.inFlight.Put[1].Data, "090480000000000000016b726f770000010065c3637d"},
		{"filter", f, "0000000000280000000000000020000200400000800000000802000000000000"},
	} {
		if got := hex.EncodeToString(c.got); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestNewerFormatIsRefusedByName(t *testing.T) {
	_, err := Open(nil, space, sealed([]byte{formatVersion + 1}), NewBudget(ample))
	if err == nil || !strings.Contains(err.Error(), "stored in format 2, and this Weir reads format 1") {
		t.Errorf("got %v", err)
	}
}

func FuzzManifest(f *testing.F) {
	list := []runList{{name: "a", runs: []*run{{first: 1, last: extent{3, 90}, bytes: 20_000, entries: 9, dead: 2}}}}
	seed := manifest{nextBlob: 4, tables: list, queues: list}.encode()
	f.Add(seed[:len(seed)-checksumSize])
	f.Fuzz(func(t *testing.T, body []byte) {
		m, err := decodeManifest(sealed(body))
		if err != nil {
			return
		}
		if again, err := decodeManifest(m.encode()); err != nil || !reflect.DeepEqual(again, m) {
			t.Errorf("%+v came back as %+v, %v", m, again, err)
		}
	})
}

func FuzzBlock(f *testing.F) {
	var builder blockBuilder
	builder.add([]byte("a"), []byte("cell"), false)
	builder.add([]byte("b"), nil, true)
	f.Add(builder.finish(), []byte("b"))
	f.Fuzz(func(t *testing.T, data, key []byte) {
		b, err := parseBlock(data)
		if err != nil {
			return
		}
		if at, found, _ := b.find(key); found && !bytes.Equal(at.key(b.entries), key) {
			t.Errorf("looked for %q and found %q", key, at.key(b.entries))
		}
		items, _ := b.appendItems(nil)
		for _, it := range items {
			if it.keyAt > it.valueAt || it.valueAt > it.end || int(it.end) > len(b.entries) {
				t.Errorf("%+v lies outside %d bytes", it.span, len(b.entries))
			}
		}
	})
}

func FuzzIndex(f *testing.F) {
	f.Add(append([]byte{90, 4, 0, 80, 5, 1, 'k'}, newFilter(9)...), []byte("key"))
	f.Fuzz(func(t *testing.T, index, key []byte) {
		r := &run{first: 1, last: extent{first: 3}, entries: 9}
		if r.parse(index) != nil {
			return
		}
		if i := r.blockFor(key); i >= 0 && r.blocks[i].end() > r.last.first {
			t.Errorf("block %+v lies outside its run", r.blocks[i])
		}
	})
}
