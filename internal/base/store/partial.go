package store

import (
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sys/unix"
)

// Partial is a blob on its way in. Its bytes are hashed as they are written, and written once: Commit renames them.
type Partial struct {
	blobs    *Blobs
	file     *os.File
	digester digest.Digester
	marker   CRCMarker
	// sums writes to the two above.
	sums io.Writer
	size int64
}

// Partial opens the unfinished blob that goes by key, with whatever an earlier run left in it. It waits while
// another writer has the same key.
func (b *Blobs) Partial(key string) (*Partial, error) {
	file, err := openLocked(filepath.Join(b.dir, "partial", digest.FromString(key).Encoded()))
	if err != nil {
		return nil, err
	}
	p := &Partial{blobs: b, file: file, digester: digest.SHA256.Digester()}
	p.sums = io.MultiWriter(p.digester.Hash(), &p.marker)
	if p.size, err = Copy(p.sums, io.NewSectionReader(Stream{File: file}, 0, math.MaxInt64)); err != nil {
		p.release()
		return nil, err
	}
	return p, nil
}

// openLocked starts again if the writer that it waited for has renamed or removed the file.
func openLocked(path string) (*os.File, error) {
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
			_ = file.Close()
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
		held, _ := file.Stat()
		if named, err := os.Stat(path); err == nil && os.SameFile(held, named) {
			return file, nil
		}
		_ = file.Close()
	}
}

// Size is the number of bytes so far.
func (p *Partial) Size() int64 { return p.size }

// Digest is the SHA-256 of the bytes so far.
func (p *Partial) Digest() digest.Digest { return p.digester.Digest() }

// Bytes reads the bytes so far.
func (p *Partial) Bytes() io.Reader { return io.NewSectionReader(Stream{File: p.file}, 0, p.size) }

func (p *Partial) Write(data []byte) (int, error) {
	n, err := Stream{File: p.file, Keep: true}.WriteAt(data, p.size)
	_, _ = p.sums.Write(data[:n])
	p.size += int64(n)
	return n, err
}

// ReadFrom appends all that r gives.
func (p *Partial) ReadFrom(r io.Reader) (int64, error) { return Copy(p, r) }

// Reset forgets the bytes so far.
func (p *Partial) Reset() error {
	p.size, p.marker = 0, CRCMarker{}
	p.digester.Hash().Reset()
	return p.file.Truncate(0)
}

// Commit syncs the bytes and gives them their name.
func (p *Partial) Commit() (digest.Digest, error) {
	d := p.Digest()
	path := p.blobs.Path(d)
	if err := p.file.Sync(); err != nil {
		return "", err
	}
	if err := os.Rename(p.file.Name(), path); err != nil {
		return "", err
	}
	// Only now, since a read-only file left under partial/ could not be resumed.
	err := p.file.Chmod(0o444)
	p.release()
	if err != nil {
		return "", err
	}
	p.marker.Save(p.blobs, d)
	return d, SyncDir(filepath.Dir(path))
}

// Close keeps the bytes for a later run. After Commit or Discard it does nothing.
func (p *Partial) Close() {
	if p.size == 0 {
		p.Discard()
	}
	p.release()
}

// Discard removes the bytes. After Commit or Close it does nothing.
func (p *Partial) Discard() {
	if p.file != nil {
		_ = os.Remove(p.file.Name())
	}
	p.release()
}

func (p *Partial) release() {
	if p.file != nil {
		_ = p.file.Close()
		p.file = nil
	}
}

// Partials lists the paths of the unfinished blobs.
func (b *Blobs) Partials() (paths []string) {
	entries, _ := os.ReadDir(filepath.Join(b.dir, "partial"))
	for _, e := range entries {
		paths = append(paths, filepath.Join(b.dir, "partial", e.Name()))
	}
	return paths
}
