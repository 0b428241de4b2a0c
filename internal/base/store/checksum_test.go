package store_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/dev/testkit"
)

func TestRotIsFoundWithAChecksumOrWithout(t *testing.T) {
	content := testkit.Noise(1, 5<<20)
	rotten := content[:999] + string([]byte{content[999] ^ 1}) + content[1000:]
	for name, mishap := range map[string]func(path string) error{
		"kept":   func(string) error { return nil },
		"lost":   os.Remove,
		"cut":    func(path string) error { return os.Truncate(path, 5) },
		"zeroed": func(path string) error { return os.WriteFile(path, make([]byte, 8), 0o600) },
	} {
		dir := t.TempDir()
		blobs := testkit.Must(store.NewBlobs(dir))
		// The checksum must cover what an earlier run left, and not what was given up.
		p := testkit.Must(blobs.Partial("resumed"))
		testkit.Must(io.WriteString(p, "given up"))
		testkit.Check(t, p.Reset())
		testkit.Must(io.WriteString(p, content[:1<<20]))
		p.Close()
		p = testkit.Must(blobs.Partial("resumed"))
		testkit.Must(io.WriteString(p, content[1<<20:]))
		d := testkit.Must(p.Commit())

		testkit.Check(t, mishap(filepath.Join(dir, "cache", "checksums", d.Encoded())))
		for _, text := range []string{content, rotten, content[:len(content)-1]} {
			check := store.NewRotCheck(blobs, d)
			testkit.Must(io.WriteString(check, text))
			if check.Verified() != (text == content) {
				t.Errorf("checksum %s: %d bytes pass: %v", name, len(text), check.Verified())
			}
		}
	}
}
