package records

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxZstdWindow is what zstd's own tool accepts unless told otherwise.
const maxZstdWindow = 128 << 20

var errCutShort = errors.New("the compressed data ends too early: the file was cut short, or is still being written")

// decodedText reads raw as UTF-8, or as its byte-order mark says, after
// unpacking it as the extension of name says. It must be closed.
type decodedText struct {
	io.Reader
	name  string
	close func()
}

func newDecodedText(raw io.Reader, name string) (*decodedText, error) {
	t := &decodedText{name: name, close: func() {}}
	raw = bufio.NewReaderSize(raw, 64<<10)
	switch extension(name) {
	case "gz":
		unpacked, err := gzip.NewReader(raw)
		if errors.Is(err, io.EOF) {
			err = errCutShort
		}
		if err != nil {
			return nil, t.explain(err)
		}
		raw = unpacked
	case "zst":
		unpacked, err := zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		raw, t.close = unpacked, unpacked.Close
	}
	t.Reader = transform.NewReader(raw, unicode.BOMOverride(transform.Nop))
	return t, nil
}

func (t *decodedText) Read(p []byte) (int, error) {
	n, err := t.Reader.Read(p)
	return n, t.explain(err)
}

func (t *decodedText) explain(err error) error {
	switch {
	case err == nil || errors.Is(err, io.EOF) || !compressed(t.name):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errCutShort):
		return errCutShort
	}
	return fmt.Errorf("this is not a .%s file, or it is damaged: %w", extension(t.name), err)
}

// fileText is the text of a file, as far as it reached when it was opened.
type fileText struct {
	raw     *io.SectionReader
	decoded *decodedText // nil when raw is the text itself, which allows seeking and spares two copies
}

func openText(file *os.File, name string, f format, size int64) (*fileText, error) {
	if f == formatParquet {
		if compressed(name) {
			return nil, errParquetStream
		}
		raw := io.NewSectionReader(file, 0, size)
		return &fileText{raw, newParquetText(raw)}, nil
	}
	if !compressed(name) {
		head := make([]byte, min(size, 8))
		if _, err := file.ReadAt(head, 0); err != nil && err != io.EOF {
			return nil, err
		}
		if text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), head); bytes.HasSuffix(head, text) {
			start := int64(len(head) - len(text))
			return &fileText{raw: io.NewSectionReader(file, start, size-start)}, nil
		}
	}
	raw := io.NewSectionReader(file, 0, size)
	decoded, err := newDecodedText(raw, name)
	return &fileText{raw, decoded}, err
}

// Read fills p, unless the text ends first.
func (t *fileText) Read(p []byte) (n int, err error) {
	var text io.Reader = t.raw
	if t.decoded != nil {
		text = t.decoded
	}
	for n < len(p) && err == nil {
		var more int
		more, err = text.Read(p[n:])
		n += more
	}
	return n, err
}

// done is how many of the file's bytes have been read.
func (t *fileText) done() int64 {
	at, _ := t.raw.Seek(0, io.SeekCurrent)
	return at
}

func (t *fileText) close() {
	if t.decoded != nil {
		t.decoded.close()
	}
}
