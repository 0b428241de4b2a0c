package store

import (
	"context"
	"io"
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
	// keptUpTo is the size of the largest new blob that stays in the page cache. Nearly every layer is smaller.
	keptUpTo = 1 << 30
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
type Stream struct {
	File *os.File
	// Keep is for a new blob, which a scanner is about to read. Its pages are written out, and stay unless it is huge.
	Keep bool
}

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

// passed gives only hints, so it heeds no error.
func (s Stream) passed(offset int64, n int) {
	end := (offset + int64(n)) / streamStep * streamStep
	if end <= offset || end < streamFrom {
		return
	}
	start := max(end-streamWindow, 0)
	switch {
	case s.Keep && end <= keptUpTo:
		_ = unix.SyncFileRange(int(s.File.Fd()), start, end-start, unix.SYNC_FILE_RANGE_WRITE)
		return
	case s.Keep && end == keptUpTo+streamStep:
		start = 0
	}
	_ = unix.Fadvise(int(s.File.Fd()), start, end-start, unix.FADV_DONTNEED)
}

// HashFile is the SHA-256 of a file of any size.
func HashFile(ctx context.Context, path string) (digest.Digest, error) {
	d := digest.SHA256.Digester()
	if err := copyFile(ctx, d.Hash(), path); err != nil {
		return "", err
	}
	return d.Digest(), nil
}

// copyFile streams a file of any size to w.
func copyFile(ctx context.Context, w io.Writer, path string) error {
	const step = 64 << 20
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for at := int64(0); ctx.Err() == nil; at += step {
		if n, err := Copy(w, io.NewSectionReader(Stream{File: file}, at, step)); err != nil || n < step {
			return err
		}
	}
	return ctx.Err()
}
