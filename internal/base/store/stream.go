package store

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"sync"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sys/unix"
)

const (
	// streamFrom spares small files, which the next stage is likely to read at once.
	streamFrom = 32 << 20
	streamStep = 8 << 20
	// streamWindow is how far a slow disk may fall behind and still have its pages given back.
	streamWindow = 256 << 20
)

var buffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// Copy is io.Copy in steps of 256 KiB, which still fit a core's cache and take an eighth of the system calls.
func Copy(to io.Writer, from io.Reader) (int64, error) {
	buffer := buffers.Get().(*[256 << 10]byte)
	defer buffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buffer[:])
}

// Stream is a file that is read or written once, from front to back. Of a large one, the kernel is told to write out
// and give back the pages that have been passed. So the disk works while hashing goes on, the same few pages go
// round, and a model of hundreds of gigabytes does not push everything else out of the page cache.
type Stream struct{ File *os.File }

// ReadAt implements io.ReaderAt.
func (s Stream) ReadAt(data []byte, offset int64) (int, error) {
	n, err := s.File.ReadAt(data, offset)
	s.passed(offset, n)
	return n, err
}

// WriteAt implements io.WriterAt. The file must still be synced, which is what reports a failed write.
func (s Stream) WriteAt(data []byte, offset int64) (int, error) {
	n, err := s.File.WriteAt(data, offset)
	s.passed(offset, n)
	return n, err
}

func (s Stream) passed(offset int64, n int) {
	if end := (offset + int64(n)) / streamStep * streamStep; end > offset && end >= streamFrom {
		start := max(end-streamWindow, 0)
		_ = unix.Fadvise(int(s.File.Fd()), start, end-start, unix.FADV_DONTNEED) // only a hint
	}
}

// HashFile is the SHA-256 of a file of any size.
func HashFile(ctx context.Context, path string) (digest.Digest, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	d, content := digest.SHA256.Digester(), io.NewSectionReader(Stream{file}, 0, math.MaxInt64)
	for ctx.Err() == nil {
		if _, err := io.CopyN(d.Hash(), content, 64<<20); errors.Is(err, io.EOF) {
			return d.Digest(), nil
		} else if err != nil {
			return "", err
		}
	}
	return "", ctx.Err()
}
