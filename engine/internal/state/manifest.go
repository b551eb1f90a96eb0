package state

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/log"
)

// formatVersion covers the manifest and all that it names.
const formatVersion = 1

// manifest names the runs of a store. Empty tables and queues are left out.
type manifest struct {
	nextBlob       uint64
	tables, queues []runList
}

func (m manifest) encode() []byte {
	b := append(make([]byte, 0, 256), formatVersion)
	b = appendNumbers(b, m.nextBlob)
	for _, lists := range [][]runList{m.tables, m.queues} {
		b = appendNumbers(b, uint64(len(lists)))
		for _, list := range lists {
			b = append(appendNumbers(b, uint64(len(list.name))), list.name...)
			b = appendNumbers(b, uint64(len(list.runs)))
			for _, r := range list.runs {
				b = appendNumbers(b, r.first, r.last.first-r.first, r.last.size, r.bytes, r.entries, r.dead)
			}
		}
	}
	return binary.LittleEndian.AppendUint32(b, checksum(0, b))
}

func decodeManifest(b []byte) (manifest, error) {
	if len(b) == 0 {
		return manifest{}, nil
	}
	size := len(b) - checksumSize
	if size < 1 || binary.LittleEndian.Uint32(b[size:]) != checksum(0, b[:size]) {
		return manifest{}, fmt.Errorf("the manifest fails its checksum: %w", log.ErrCorrupt)
	}
	if b[0] != formatVersion {
		return manifest{}, fmt.Errorf("it is stored in format %d, and this Weir reads format %d: use the Weir that wrote it, or a newer one", b[0], formatVersion)
	}
	d := decoder{rest: b[1:size]}
	m := manifest{nextBlob: d.number()}
	m.tables = decodeRunLists(&d, m.nextBlob)
	m.queues = decodeRunLists(&d, m.nextBlob)
	if d.bad || len(d.rest) > 0 {
		return manifest{}, fmt.Errorf("the manifest is malformed: %w", log.ErrCorrupt)
	}
	return m, nil
}

// NeededBlobs lists those that a manifest names.
func NeededBlobs(space string, encoded []byte) ([]log.BlobID, error) {
	m, err := decodeManifest(encoded)
	b := blobs{space: space}
	for _, list := range slices.Concat(m.tables, m.queues) {
		b.drop(list.runs...) // which only lists them
	}
	return b.garbage, err
}

func decodeRunLists(d *decoder, nextBlob uint64) (lists []runList) {
	for n := d.number(); n > 0 && !d.bad; n-- {
		list := runList{name: string(d.bytes(d.number()))}
		for n := d.number(); n > 0 && !d.bad; n-- {
			r := &run{first: d.number()}
			r.last = extent{first: r.first + d.number(), size: d.number()}
			r.bytes, r.entries, r.dead = d.number(), d.number(), d.number()
			d.require(r.first <= r.last.first && r.last.first < r.last.end() && r.last.end() <= nextBlob)
			d.require(r.entries > 0 && r.dead <= r.entries)
			list.runs = append(list.runs, r)
		}
		lists = append(lists, list)
	}
	return lists
}

func appendNumbers(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

// decoder reads fields one after another, so that they can be checked once at the end.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) require(ok bool) { d.bad = d.bad || !ok }

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.bad = true
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) bytes(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.bad = true
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}
