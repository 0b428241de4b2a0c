package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/internal/base/fault"
)

// The pass that hashes a large blob also takes its CRC-32, by which a later pass finds rot at a tenth of the cost. The
// checksum's file is not synced, so it holds the number and its complement: one that is torn reads as absent.
const checksums = "checksums"

func encodeChecksum(crc uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, crc), ^crc)
}

// NewRotCheck takes a stored blob's bytes from their start, and says whether they are still those that were hashed. It
// finds accidents and not forgery, so it never stands in for the SHA-256 of bytes that come from elsewhere.
func NewRotCheck(blobs Reader, d digest.Digest) digest.Verifier {
	note := cachePath(checksums, blobs.Path(d))
	saved, _ := os.ReadFile(note)
	if len(saved) < crc32.Size || !bytes.Equal(saved, encodeChecksum(binary.BigEndian.Uint32(saved))) {
		return d.Verifier()
	}
	return checksumCheck{crc32.NewIEEE(), binary.BigEndian.Uint32(saved), note}
}

type checksumCheck struct {
	hash.Hash32
	want uint32
	note string
}

// Verified removes a checksum that has failed. It may itself be what is wrong, and the next check goes by the SHA-256.
func (c checksumCheck) Verified() bool {
	if c.Sum32() != c.want {
		_ = os.Remove(c.note)
	}
	return c.Sum32() == c.want
}

// CheckForRot reads a whole blob. One that has changed since it was hashed is a fault.Integrity.
func CheckForRot(ctx context.Context, blobs Reader, d digest.Digest) error {
	check := NewRotCheck(blobs, d)
	if err := copyFile(ctx, check, blobs.Path(d)); err != nil {
		return err
	}
	if !check.Verified() {
		return fault.Integrity.Errorf("the blob %s has changed on disk; run \"import fsck\"", d)
	}
	return nil
}

// Link makes a blob of another folder on the same disk one of this folder's too, with its checksum.
func (b *Blobs) Link(from Reader, d digest.Digest) error {
	if err := os.Link(from.Path(d), b.Path(d)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if note, err := os.ReadFile(cachePath(checksums, from.Path(d))); err == nil {
		b.saveNote(checksums, d, note)
	}
	return nil
}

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
