package store

import (
	"bytes"
	"encoding/binary"
	"hash"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
)

// The pass that hashes a large blob also takes its CRC-32, by which a later pass finds rot at a tenth of the cost. The
// checksum's file is not synced, so it holds the number and its complement: one that is torn reads as absent.
const checksums = "checksums"

func encodeChecksum(crc uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, crc), ^crc)
}

// NewRotCheck takes a stored blob's bytes from their start, and says whether they are still those that were hashed. It
// finds accidents and not forgery, so it is only for bytes whose SHA-256 their receiver checks.
func NewRotCheck(blobs Reader, d digest.Digest) digest.Verifier {
	saved, _ := os.ReadFile(cachePath(checksums, blobs.Path(d)))
	if len(saved) < crc32.Size || !bytes.Equal(saved, encodeChecksum(binary.BigEndian.Uint32(saved))) {
		return d.Verifier()
	}
	return checksumCheck{crc32.NewIEEE(), binary.BigEndian.Uint32(saved)}
}

type checksumCheck struct {
	hash.Hash32
	want uint32
}

func (c checksumCheck) Verified() bool { return c.Sum32() == c.want }

// cachePath is where a note of that sort about the blob at that path is, within the same blob folder.
func cachePath(sort, blob string) string {
	return filepath.Join(blob, "..", "..", "..", "cache", sort, filepath.Base(blob))
}

// saveNote reports no failure, which costs only time later.
func (b *Blobs) saveNote(sort string, d digest.Digest, note []byte) {
	path := cachePath(sort, b.Path(d))
	if os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = os.WriteFile(path, note, 0o600)
	}
}

// PruneCRCs removes the checksums and the marks of blobs that have gone.
func (b *Blobs) PruneCRCs() {
	for _, sort := range []string{checksums, crcMarks} {
		dir := filepath.Dir(cachePath(sort, b.Path("")))
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			if _, ok := b.Has(digest.NewDigestFromEncoded(digest.SHA256, e.Name())); !ok {
				_ = os.Remove(filepath.Join(dir, e.Name()))
			}
		}
	}
}
