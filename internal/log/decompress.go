package log

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// MaxExpanded bounds the records of a producer's batch once they are decompressed.
const MaxExpanded = 32 << 20

// Kafka's codecs.
const (
	kafkaPlain = iota
	kafkaGzip
	kafkaSnappy
	kafkaLZ4
	kafkaZstd
)

// The Java client frames snappy as this magic, two versions, and blocks that each have a length.
const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = 16
)

var errExpands = fmt.Errorf("%w: its records take over %d MB once decompressed", ErrBatchTooLarge, MaxExpanded>>20)

var (
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	lz4Readers  = sync.Pool{New: func() any { return lz4.NewReader(nil) }}
	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxExpanded))
	})
)

// decompress appends the decompressed records of a Kafka batch to an empty buffer.
// Even after an error it gives what it had made, which tells the work done.
func decompress(buffer, kafka []byte) ([]byte, error) {
	packed := kafka[kafkaHeaderSize:]
	switch codec := kafkaAttributes(kafka) & kafkaCodecBits; codec {
	case kafkaGzip:
		r := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(r)
		if err := r.Reset(bytes.NewReader(packed)); err != nil {
			return buffer, err
		}
		return readBounded(buffer, r)
	case kafkaSnappy:
		return decompressSnappy(buffer, packed)
	case kafkaLZ4:
		r := lz4Readers.Get().(*lz4.Reader)
		defer lz4Readers.Put(r)
		r.Reset(bytes.NewReader(packed))
		return readBounded(buffer, r)
	case kafkaZstd:
		decoder, err := zstdDecoder()
		if err != nil {
			return buffer, err
		}
		buffer, err = decoder.DecodeAll(packed, buffer)
		if errors.Is(err, zstd.ErrDecoderSizeExceeded) || len(buffer) > MaxExpanded {
			err = errExpands
		}
		return buffer, err
	default:
		return buffer, fmt.Errorf("there is no codec %d", codec)
	}
}

func readBounded(buffer []byte, r io.Reader) ([]byte, error) {
	all := bytes.NewBuffer(buffer)
	n, err := all.ReadFrom(io.LimitReader(r, MaxExpanded+1))
	if n > MaxExpanded {
		err = errExpands
	}
	return all.Bytes(), err
}

func decompressSnappy(buffer, packed []byte) (_ []byte, err error) {
	if len(packed) < xerialHeaderSize || !bytes.HasPrefix(packed, []byte(xerialMagic)) {
		return appendSnappy(buffer, packed)
	}
	for in := (strictReader{data: packed, at: xerialHeaderSize}); in.more() && err == nil; {
		length := in.take(4)
		if in.bad {
			return buffer, io.ErrUnexpectedEOF
		}
		buffer, err = appendSnappy(buffer, in.take(uint64(binary.BigEndian.Uint32(length))))
	}
	return buffer, err
}

func appendSnappy(buffer, block []byte) ([]byte, error) {
	size, err := snappy.DecodedLen(block)
	if err != nil {
		return buffer, err
	}
	if size > MaxExpanded-len(buffer) {
		return buffer, errExpands
	}
	start := len(buffer)
	buffer = slices.Grow(buffer, size)[:start+size]
	_, err = snappy.DecodeStrict(buffer[start:], block) // strict, since other clients must be able to read it
	return buffer, err
}
