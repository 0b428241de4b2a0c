// Package weights packs safetensors files for the media, without loss. It groups the bytes of each number, since only
// some of them repeat, and where the other side has an earlier version it packs the difference. It trusts neither a
// file's header nor a packed form: a false header only packs worse, and a false packed form fails its hash.
// docs/reference/bundle-format.md specifies the packed form.
package weights

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"runtime"

	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/internal/base/fault"
)

// magic starts a packed form, and is followed by the SHA-256 of the file that it unpacks to.
const magic = "PRQW\x00\x00\x00\x01"

// MaxBases is how many files one packed form may refer to.
const MaxBases = 1024

// File is a blob by its name, and the bytes behind it.
type File struct {
	io.ReaderAt
	Digest digest.Digest
	Size   int64
}

// Worthwhile tries a few blocks spread over a file, and reports whether it would shrink by over a fiftieth.
func Worthwhile(f File, bases []File) (bool, error) {
	const trials = 32
	blocks, c := plan(f, bases), new(coder)
	var plain, packed, position int64
	for _, b := range blocks {
		// The trials are spread by bytes, so that many small tensors do not outvote a large one.
		before := position * trials / f.Size
		position += int64(b.size)
		weight := position*trials/f.Size - before
		if weight == 0 {
			continue
		}
		c.block = b
		if err := c.load(f, bases); err != nil {
			return false, err
		}
		c.pack()
		plain, packed = plain+weight*1000, packed+weight*1000*int64(len(c.record))/int64(b.size)
	}
	return packed*50 < plain*49, nil
}

// Pack writes the packed form of f. The same file and bases always give the same bytes under one release. It fails
// with a fault.Integrity unless check, which gets the bytes of f, finds them right.
func Pack(ctx context.Context, w io.Writer, f File, bases []File, check digest.Verifier) error {
	if _, err := io.WriteString(w, magic+f.Digest.Encoded()); err != nil {
		return err
	}
	blocks := plan(f, bases)
	next := func(c *coder) (bool, error) {
		if len(blocks) == 0 {
			return false, nil
		}
		c.block, blocks = blocks[0], blocks[1:]
		return true, nil
	}
	work := func(c *coder) error {
		err := c.load(f, bases)
		if err == nil {
			c.pack()
		}
		return err
	}
	err := inOrder(ctx, next, work, func(c *coder) error {
		_, _ = check.Write(c.plain[:c.size])
		_, err := w.Write(c.record)
		return err
	})
	if err == nil && !check.Verified() {
		return fault.Integrity.Errorf("the blob %s does not have the hash that names it; run \"import fsck\"", f.Digest)
	}
	return err
}

// Unpack writes the size bytes that a packed form stands for, and never more. The caller checks their hash.
func Unpack(ctx context.Context, w io.Writer, packed io.Reader, size int64, bases []File) error {
	head := make([]byte, len(magic)+2*sha256.Size)
	if _, err := io.ReadFull(packed, head); err != nil || string(head[:len(magic)]) != magic {
		return malformed(err)
	}
	next := func(c *coder) (bool, error) {
		if size == 0 {
			return false, nil
		}
		if err := c.readRecord(packed, size, bases); err != nil {
			return false, err
		}
		size -= int64(c.size)
		return true, nil
	}
	err := inOrder(ctx, next, func(c *coder) error { return c.unpack(bases) }, func(c *coder) error {
		_, err := w.Write(c.plain[:c.size])
		return err
	})
	if n, _ := packed.Read(head); err == nil && n > 0 {
		return malformed(nil)
	}
	return err
}

// malformed keeps a fault of the disk apart from one of the packed form.
func malformed(readErr error) error {
	if readErr != nil && !errors.Is(readErr, io.EOF) && !errors.Is(readErr, io.ErrUnexpectedEOF) {
		return readErr
	}
	return fault.Integrity.Errorf("the packed weights are malformed")
}

// inOrder has blocks worked on by all cores, and emits them in the order in which next gave them. A few coders go
// round, so memory does not grow with the file.
func inOrder(ctx context.Context, next func(*coder) (more bool, err error), work, emit func(*coder) error) (err error) {
	const maxCoders = 16
	type task struct {
		*coder
		done chan error
	}
	var queue []task
	defer func() {
		for _, t := range queue {
			<-t.done //nolint:errcheck // the first error is being returned
		}
	}()
	finishOldest := func() (*coder, error) {
		t := queue[0]
		queue = queue[1:]
		if err := cmp.Or(<-t.done, ctx.Err()); err != nil {
			return nil, err
		}
		return t.coder, emit(t.coder)
	}
	for more := true; more; {
		var c *coder
		if len(queue) < min(2*runtime.GOMAXPROCS(0), maxCoders) {
			c = new(coder)
		} else if c, err = finishOldest(); err != nil {
			return err
		}
		if more, err = next(c); err != nil {
			return err
		} else if more {
			done := make(chan error, 1)
			queue = append(queue, task{c, done})
			go func() { done <- work(c) }()
		}
	}
	for len(queue) > 0 && err == nil {
		_, err = finishOldest()
	}
	return err
}
