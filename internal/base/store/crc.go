package store

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"

	"github.com/opencontainers/go-digest"
)

// A zip archive has a CRC-32 for each member, and where the members lie is known only at its end. So the pass that
// hashes a large zip also notes the CRC-32 of all that came before each step, and the CRC-32 of any range follows from
// two such marks and the bytes next to them. Like an alias, the marks are only a hint, and are not synced.
const (
	// CRCStep is the distance between two marks.
	CRCStep = 32 << 10
	// markedFrom is the size of the smallest blob whose marks and checksum are kept.
	markedFrom = 4 << 20
	crcMarks   = "crc"
	zipMagic   = "PK\x03\x04"
)

// CRCMarker takes a blob's bytes from their start. Its zero value is ready. Of what is no zip it takes only the checksum.
type CRCMarker struct {
	head  []byte
	size  int64
	crc   uint32
	marks []byte
}

// Write never fails.
func (m *CRCMarker) Write(data []byte) (int, error) {
	m.head = append(m.head, data[:min(len(data), len(zipMagic)-len(m.head))]...)
	if !bytes.HasPrefix([]byte(zipMagic), m.head) {
		m.crc = crc32.Update(m.crc, crc32.IEEETable, data)
		m.size += int64(len(data))
		return len(data), nil
	}
	for rest := data; len(rest) > 0; {
		if m.size%CRCStep == 0 {
			m.marks = binary.LittleEndian.AppendUint32(m.marks, m.crc)
		}
		n := min(len(rest), int(CRCStep-m.size%CRCStep))
		m.crc = crc32.Update(m.crc, crc32.IEEETable, rest[:n])
		m.size += int64(n)
		rest = rest[n:]
	}
	return len(data), nil
}

// Save keeps the checksum and the marks of a blob whose hash has held.
func (m *CRCMarker) Save(b *Blobs, d digest.Digest) {
	if m.size < markedFrom {
		return
	}
	b.saveNote(checksums, d, encodeChecksum(m.crc))
	if string(m.head) == zipMagic {
		b.saveNote(crcMarks, d, m.marks)
	}
}

// CRCMarks is what a CRCMarker has saved. It is empty for most blobs.
type CRCMarks []byte

// LoadCRCMarks reads a blob's marks, if it has any.
func LoadCRCMarks(blobs Reader, d digest.Digest) CRCMarks {
	marks, _ := os.ReadFile(cachePath(crcMarks, blobs.Path(d)))
	return marks
}

// Confirm reports whether size bytes of the blob from an offset have that CRC-32. It reads less than two steps of
// them. The marks may be absent or damaged, so after a no the caller must read the range to know.
func (marks CRCMarks) Confirm(blob io.ReaderAt, offset, size int64, crc uint32) bool {
	if offset < 0 || size < 0 {
		return false
	}
	before, knowsStart := marks.upTo(blob, offset)
	after, knowsEnd := marks.upTo(blob, offset+size)
	return knowsStart && knowsEnd && after^shiftCRC(before, size) == crc
}

// upTo is the CRC-32 of the blob's bytes before end.
func (marks CRCMarks) upTo(blob io.ReaderAt, end int64) (crc uint32, known bool) {
	mark := end / CRCStep
	if end < 0 || mark >= int64(len(marks)/4) {
		return 0, false
	}
	buffer := buffers.Get().(*[256 << 10]byte)
	defer buffers.Put(buffer)
	rest := buffer[:end%CRCStep]
	if n, _ := blob.ReadAt(rest, mark*CRCStep); n < len(rest) {
		return 0, false
	}
	return crc32.Update(binary.LittleEndian.Uint32(marks[4*mark:]), crc32.IEEETable, rest), true
}

// shiftCRC is what the CRC-32 of some bytes adds to that of the same bytes and n more: itself times x to the power
// of 8n, among polynomials whose highest bit is the constant term.
func shiftCRC(crc uint32, n int64) uint32 {
	const xToThe8 = 1 << (31 - 8)
	for power := uint32(xToThe8); n > 0; n >>= 1 {
		if n&1 != 0 {
			crc = multiplyCRC(crc, power)
		}
		power = multiplyCRC(power, power)
	}
	return crc
}

func multiplyCRC(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b * (a >> 31)
		b = b>>1 ^ crc32.IEEE*(b&1)
	}
	return product
}
