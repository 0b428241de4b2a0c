package kind

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"os"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/opencontainers/go-digest"
	"golang.org/x/sync/singleflight"

	"github.com/pratique/pratique/internal/base/store"
)

const (
	// rehashAfter is how long the SHA-256 of a file stands. Until then a whole file is checked by the CRC-32 that was
	// taken with it, which finds rot at a tenth of the cost, and a part is not checked.
	rehashAfter = time.Hour
	// rememberFrom is the size of the smallest file that is not hashed every time.
	rememberFrom = 256 << 10
)

var errDamaged = errors.New("the blob does not have the hash that names it")

// hashed is what is known of a file that had its SHA-256.
type hashed struct {
	at  time.Time
	crc uint32
}

// soundFiles is keyed by soundKey. hashing lets the parallel parts of one download share a check.
var (
	soundFiles, _ = lru.New[string, hashed](4096)
	hashing       singleflight.Group
)

func soundKey(blob *os.File, info fs.FileInfo) string {
	return fmt.Sprint(blob.Name(), " ", info.Size(), " ", info.ModTime().UnixNano())
}

// checkingReader reads a blob from its start, and gives an error in place of a damaged one's last bytes.
type checkingReader struct {
	from io.Reader
	key  string
	// sha is nil while known stands.
	sha        digest.Verifier
	known      hashed
	crc        uint32
	size, read int64
	damaged    bool
}

func newCheckingReader(blob *os.File, info fs.FileInfo, want digest.Digest) *checkingReader {
	c := &checkingReader{from: blob, key: soundKey(blob, info), size: info.Size()}
	if c.known, _ = soundFiles.Get(c.key); time.Since(c.known.at) >= rehashAfter {
		c.sha = want.Verifier()
	}
	return c
}

func (c *checkingReader) Read(data []byte) (int, error) {
	n, err := c.from.Read(data)
	c.read += int64(n)
	c.crc = crc32.Update(c.crc, crc32.IEEETable, data[:n])
	if c.sha != nil {
		_, _ = c.sha.Write(data[:n])
	}
	if c.read < c.size && err == nil {
		return n, nil
	}
	if err != nil && !errors.Is(err, io.EOF) || !c.conclude() {
		c.damaged = true
		soundFiles.Remove(c.key)
		return 0, errDamaged
	}
	return n, err
}

// conclude reports whether all the bytes were right, and remembers a large file that had its SHA-256.
func (c *checkingReader) conclude() bool {
	if c.sha == nil {
		return c.read == c.size && c.crc == c.known.crc
	}
	sound := c.sha.Verified()
	if sound && c.size >= rememberFrom {
		soundFiles.Add(c.key, hashed{time.Now(), c.crc})
	}
	return sound
}

// isSound hashes a blob unless that was done lately. It goes on when the client gives up, so that the client's next
// try finds the answer.
func isSound(blob *os.File, info fs.FileInfo, want digest.Digest) bool {
	_, err, _ := hashing.Do(soundKey(blob, info), func() (any, error) {
		content := newCheckingReader(blob, info, want)
		if content.sha == nil {
			return nil, nil
		}
		content.from = io.NewSectionReader(store.Stream{File: blob}, 0, math.MaxInt64)
		return store.Copy(io.Discard, content)
	})
	return err == nil
}
