package state

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/unpack"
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
		return manifest{}, fmt.Errorf("it is stored in format %d, and this Weir reads format %d: "+
			"use the Weir that wrote it, or a newer one", b[0], formatVersion)
	}
	in := unpack.NewReader(b[1:size])
	m := manifest{nextBlob: in.Uint()}
	m.tables = decodeRunLists(&in, m.nextBlob)
	m.queues = decodeRunLists(&in, m.nextBlob)
	if in.Err() != nil || in.More() {
		return manifest{}, fmt.Errorf("the manifest is malformed: %w", log.ErrCorrupt)
	}
	return m, nil
}

// NeededBlobs lists the blobs that a manifest names.
func NeededBlobs(space string, encoded []byte) ([]log.BlobID, error) {
	m, err := decodeManifest(encoded)
	b := blobs{space: space}
	for _, list := range slices.Concat(m.tables, m.queues) {
		b.drop(list.runs...) // nothing is deleted: drop only adds them to b.garbage
	}
	return b.garbage, err
}

func decodeRunLists(in *unpack.Reader, nextBlob uint64) (lists []runList) {
	for n := in.Uint(); n > 0 && in.Err() == nil; n-- {
		list := runList{name: string(in.Bytes())}
		for n := in.Uint(); n > 0 && in.Err() == nil; n-- {
			list.runs = append(list.runs, decodeRun(in, nextBlob))
		}
		lists = append(lists, list)
	}
	return lists
}

func decodeRun(in *unpack.Reader, nextBlob uint64) *run {
	r := &run{first: in.Uint()}
	r.last = extent{first: r.first + in.Uint(), size: in.Uint()}
	r.bytes, r.entries, r.dead = in.Uint(), in.Uint(), in.Uint()
	blobsInOrder := r.first <= r.last.first && r.last.first < r.last.end() && r.last.end() <= nextBlob
	if !blobsInOrder || r.entries == 0 || r.dead > r.entries {
		in.Fail(log.ErrCorrupt)
	}
	return r
}

func appendNumbers(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}
