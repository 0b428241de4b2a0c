package bundle

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"
	"github.com/klauspost/reedsolomon"
	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/internal/base/store"
)

// unfinished starts the name of a file that is being written. No reader looks at such a file.
const unfinished = ".unfinished-"

// File is one file of a bundle as it lies on the media.
type File struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	// Digest is the hash of the whole file. A plain volume has none: the manifest has a hash for each of its chunks.
	Digest digest.Digest `json:"digest,omitempty"`
}

// Draft is a bundle whose volumes are synced under names at which no reader looks.
type Draft struct {
	// Volumes lists the files as they will be named.
	Volumes []File
	w       *writer
}

// Write writes and syncs the volumes that Plan laid out, and fills in their hashes. It checks each blob for
// rot on the way. After an error it leaves nothing behind.
func (m *Manifest) Write(ctx context.Context, dir string, blobs store.Reader, to Recipients) (*Draft, error) {
	w := &writer{layout: newLayout(m), dir: dir, to: to, from: blobs, blobs: &blobReader{path: blobs.Path}}
	defer w.blobs.close()
	d := &Draft{w: w}
	for _, step := range []func(context.Context) error{w.data, w.parity} {
		if err := step(ctx); err != nil {
			d.Abandon()
			return nil, err
		}
	}
	for _, out := range w.outputs {
		d.Volumes = append(d.Volumes, out.File)
	}
	return d, nil
}

// Finish names the volumes and then writes the signed manifest, which makes them a bundle. It returns all the files.
func (d *Draft) Finish(sealed []byte) ([]File, error) {
	for _, out := range d.w.outputs {
		if err := os.Rename(out.file.Name(), filepath.Join(d.w.dir, out.Name)); err != nil {
			return nil, err
		}
	}
	if err := syncMediaDir(d.w.dir); err != nil {
		return nil, err
	}
	var files []File
	for _, name := range d.w.manifestNames(len(d.w.Parity) > 0) {
		if err := writeFile(d.w.dir, name, sealed); err != nil {
			return nil, err
		}
		files = append(files, File{name, int64(len(sealed)), digest.FromBytes(sealed)})
	}
	return append(files, d.Volumes...), nil
}

// Abandon removes the volumes. After Finish it does nothing.
func (d *Draft) Abandon() {
	for _, out := range d.w.outputs {
		out.abandon()
	}
}

// Sweep removes from dir the unfinished files that this site's killed exports left there.
func Sweep(dir, site string) error {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		rest, left := strings.CutPrefix(e.Name(), unfinished)
		if name, ok := parseName(rest); left && ok && strings.HasSuffix(name.stem, siteTag(site)) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	return err
}

type writer struct {
	*layout
	dir     string
	to      Recipients
	from    store.Reader
	blobs   *blobReader
	outputs []*output
}

func (w *writer) data(ctx context.Context) error {
	read := func(c *chunk) error { return w.render(c.volume, w.offset(c.chunkID), c.data, w.blobs) }
	checker := newBlobHasher(w.layout)
	checker.start = func(d digest.Digest) digest.Verifier { return store.NewRotCheck(w.from, d) }
	return w.pipeline(ctx, "volumes", w.chunkIDs(0, len(w.Volumes)), read, checker.add, w.hashChunk, w.write)
}

// parity goes stripe by stripe, and reads the blobs again rather than the media, which may be slow.
func (w *writer) parity(ctx context.Context) error {
	if len(w.Parity) == 0 {
		return nil
	}
	code, err := reedsolomon.New(len(w.Volumes), len(w.Parity))
	if err != nil {
		return err
	}
	shards := makeShards(len(w.Parity)+1, w.ChunkSize)
	encode := func(c *chunk) (err error) {
		n := c.volume - len(w.Volumes)
		if n == 0 {
			err = w.encodeStripe(code, c.index, shards[0], shards[1:])
		}
		copy(c.data, shards[1+n])
		return err
	}
	byStripe := func(yield func(chunkID) bool) {
		for index := range w.Parity[0].Chunks {
			for volume := len(w.Volumes); volume < len(w.all); volume++ {
				if !yield(chunkID{volume, index}) {
					return
				}
			}
		}
	}
	return w.pipeline(ctx, "parity", byStripe, encode, w.hashChunk, w.write)
}

func (w *writer) encodeStripe(code reedsolomon.Encoder, index int, data []byte, parity [][]byte) error {
	for _, shard := range parity {
		clear(shard)
	}
	for volume := range w.Volumes {
		s := chunkID{volume, index}
		clear(data[w.length(s):])
		if err := w.render(volume, w.offset(s), data[:w.length(s)], w.blobs); err != nil {
			return err
		}
		if err := code.EncodeIdx(data, volume, parity); err != nil {
			return err
		}
	}
	return nil
}

func makeShards(n int, size int64) [][]byte {
	return slices.Collect(slices.Chunk(make([]byte, int64(n)*size), int(size)))
}

func (w *writer) hashChunk(c *chunk) error {
	*w.hash(c.chunkID) = sha256.Sum256(c.data)
	return nil
}

func (w *writer) write(c *chunk) error {
	if c.index == 0 {
		if err := w.begin(c.volume); err != nil {
			return err
		}
	}
	out := w.outputs[c.volume]
	if _, err := out.plain.Write(c.data); err != nil || c.index < len(w.all[c.volume].Chunks)-1 {
		return err
	}
	if w.isParity(c.volume) {
		if _, err := out.plain.Write(make([]byte, trailer)); err != nil {
			return err
		}
	}
	return out.finish()
}

func (w *writer) begin(volume int) error {
	out, err := create(w.dir, w.fileName(volume, len(w.to) > 0))
	if err != nil {
		return err
	}
	w.outputs = append(w.outputs, out)
	if len(w.to) > 0 {
		out.digester = digest.SHA256.Digester()
		if out.plain, err = age.Encrypt(out, w.to...); err != nil {
			return err
		}
	}
	if w.isParity(volume) {
		_, size := w.body(volume)
		_, err = out.plain.Write(tarHeader("parity/"+w.key(volume), size))
	}
	return err
}

// output is a file that is being written under a temporary name. Content goes to plain.
type output struct {
	File
	plain    io.Writer
	file     *os.File
	digester digest.Digester
}

func create(dir, name string) (*output, error) {
	file, err := os.Create(filepath.Join(dir, unfinished+name))
	out := &output{File: File{Name: name}, file: file}
	out.plain = out
	return out, err
}

func (o *output) Write(data []byte) (int, error) {
	n, err := store.Stream{File: o.file}.WriteAt(data, o.Size)
	o.Size += int64(n)
	if o.digester != nil {
		o.digester.Hash().Write(data[:n])
	}
	return n, err
}

func (o *output) finish() error {
	if cipher, ok := o.plain.(io.Closer); ok {
		if err := cipher.Close(); err != nil {
			return err
		}
		o.Digest, o.plain = o.digester.Digest(), nil
	}
	return errors.Join(o.file.Sync(), o.file.Close())
}

func (o *output) abandon() {
	_ = o.file.Close()
	_ = os.Remove(o.file.Name())
}

func writeFile(dir, name string, data []byte) error {
	out, err := create(dir, name)
	if err != nil {
		return err
	}
	defer out.abandon()
	if _, err := out.Write(data); err != nil {
		return err
	}
	if err := out.finish(); err != nil {
		return err
	}
	if err := os.Rename(out.file.Name(), filepath.Join(dir, name)); err != nil {
		return err
	}
	return syncMediaDir(dir)
}
