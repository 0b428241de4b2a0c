package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/errgroup"

	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/base/fetch"
	"github.com/pratique/pratique/internal/base/store"
)

// chunk is a chunk on its way through a pipeline. A stage that sets skip hides it from the later stages.
type chunk struct {
	chunkID
	data []byte
	skip bool
}

// pipeline passes chunks through stages, in order. Each stage has a goroutine of its own, so that reading, the two
// kinds of hashing and writing overlap, and the few buffers go round, so that memory stays flat.
func (l *layout) pipeline(ctx context.Context, label string, chunkIDs iter.Seq[chunkID], stages ...func(*chunk) error) error {
	advance, done := l.measure(ctx, label, chunkIDs)
	defer done()
	group, ctx := errgroup.WithContext(ctx)
	buffers := 2 * len(stages)
	free, first := make(chan *chunk, buffers), make(chan *chunk, buffers)
	for range buffers {
		free <- &chunk{data: make([]byte, l.ChunkSize)}
	}
	group.Go(func() error {
		defer close(first)
		for s := range chunkIDs {
			select {
			case c := <-free:
				*c = chunk{chunkID: s, data: c.data[:l.length(s)]}
				advance(int64(len(c.data)))
				first <- c
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	next := first
	for i, stage := range stages {
		in, out := next, free
		if i < len(stages)-1 {
			out = make(chan *chunk, buffers)
		}
		next = out
		group.Go(func() error {
			if out != free {
				defer close(out)
			}
			return runStage(stage, in, out)
		})
	}
	return group.Wait()
}

func runStage(stage func(*chunk) error, in <-chan *chunk, out chan<- *chunk) error {
	for c := range in {
		if !c.skip {
			if err := stage(c); err != nil {
				return err
			}
		}
		out <- c
	}
	return nil
}

// blobHasher is the stage that checks blobs against their names as they stream by. One whose bytes do not all
// come in order is neither passed nor failed.
type blobHasher struct {
	layout *layout
	passed map[*Blob]bool
	// into, where set, is the folder that gets the blobs, and so their checksums and CRC marks.
	into *store.Blobs
	// start gives the check of one blob.
	start func(digest.Digest) digest.Verifier

	blob   *Blob
	next   int64
	check  digest.Verifier
	marker store.CRCMarker
}

func newBlobHasher(l *layout) *blobHasher {
	return &blobHasher{layout: l, passed: map[*Blob]bool{}, start: digest.Digest.Verifier}
}

func (h *blobHasher) add(c *chunk) error {
	if h.layout.isParity(c.volume) {
		return nil
	}
	for s := range h.layout.segments(c.volume, h.layout.offset(c.chunkID), c.data) {
		if s.blob != nil && s.from == 0 {
			h.blob, h.next, h.check, h.marker = s.blob, 0, h.start(s.blob.Digest), store.CRCMarker{}
		}
		if s.blob == nil || s.blob != h.blob || s.from != h.next {
			continue
		}
		_, _ = h.check.Write(s.data)
		if h.into != nil {
			_, _ = h.marker.Write(s.data)
		}
		if h.next += int64(len(s.data)); h.next < s.blob.Size {
			continue
		}
		if !h.check.Verified() {
			return errWrongHash(s.blob)
		}
		h.passed[s.blob] = true
		if h.into != nil {
			h.marker.Save(h.into, s.blob.Digest)
		}
	}
	return nil
}

func errWrongHash(b *Blob) error {
	return fault.Integrity.Errorf("the blob %s does not have the hash that names it; run \"import fsck\" on the outside", b.Digest)
}

// blobReader reads blobs by offset, and keeps the last one open.
type blobReader struct {
	path func(digest.Digest) string
	blob *Blob
	file *os.File
}

func (r *blobReader) readAt(b *Blob, data []byte, offset int64) (err error) {
	if r.blob != b {
		r.close()
		if r.file, err = os.Open(r.path(b.Digest)); errors.Is(err, fs.ErrNotExist) {
			return fault.Missing.Errorf("the blob %s is not in the store; run \"import fsck\"", b.Digest)
		} else if err != nil {
			return err
		}
		r.blob = b
	}
	if _, err = (store.Stream{File: r.file}).ReadAt(data, offset); errors.Is(err, io.EOF) {
		return errWrongHash(b)
	} else if err != nil {
		return fmt.Errorf("read the blob %s: %w", b.Digest, err)
	}
	return nil
}

func (r *blobReader) close() {
	if r.blob != nil {
		_ = r.file.Close()
		r.blob = nil
	}
}

type meterKey struct{}

// WithMeter returns a context under which this package's work reports its progress to m.
func WithMeter(ctx context.Context, m fetch.Progress) context.Context {
	return context.WithValue(ctx, meterKey{}, m)
}

func (l *layout) measure(ctx context.Context, label string, chunkIDs iter.Seq[chunkID]) (advance func(int64), done func()) {
	m, ok := ctx.Value(meterKey{}).(fetch.Progress)
	if !ok {
		return func(int64) {}, func() {}
	}
	var total, sofar int64
	for s := range chunkIDs {
		total += l.length(s)
	}
	update, done := m.Start(label, total)
	return func(n int64) {
		sofar += n
		update(sofar)
	}, done
}
