// Package textfile reads the text files that people name, however their editor marked the encoding.
package textfile

import (
	"io"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pratique/pratique/internal/base/fault"
)

// NewReader gives text as UTF-8, without its byte-order mark.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// WithLF ends every line in LF, where it ended in CRLF or in CR alone.
func WithLF(text string) string { return lineEnds.Replace(text) }

// Open gives a file's text as NewReader does.
func Open(path string) (io.ReadCloser, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fault.Usage.Errorf("%w", err)
	}
	return struct {
		io.Reader
		io.Closer
	}{NewReader(f), f}, nil
}

// Read gives all that Open would, and refuses more than limit bytes.
func Read(path string, limit int64) ([]byte, error) {
	f, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return nil, fault.Usage.Errorf("%w", err)
	}
	if int64(len(text)) > limit {
		return nil, fault.Usage.Errorf("read %s: it is over the limit of %s", path, humanize.IBytes(uint64(limit)))
	}
	return text, nil
}
