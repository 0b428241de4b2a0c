package store_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/opencontainers/go-digest"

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
		checks := map[string]digest.Verifier{}
		for _, text := range []string{content, rotten, content[:len(content)-1]} {
			checks[text] = store.NewRotCheck(blobs, d)
		}
		for text, check := range checks {
			testkit.Must(io.WriteString(check, text))
			if check.Verified() != (text == content) {
				t.Errorf("checksum %s: %d bytes pass: %v", name, len(text), check.Verified())
			}
		}
	}
}

func TestAWrongChecksumFailsASoundBlobOnlyOnce(t *testing.T) {
	dir := t.TempDir()
	blobs := testkit.Must(store.NewBlobs(dir))
	d := testkit.Must(blobs.PutBytes([]byte(testkit.Noise(1, 5<<20))))
	testkit.Write(t, filepath.Join(dir, "cache", "checksums", d.Encoded()), "\x00\x00\x00\x00\xff\xff\xff\xff")
	if first, second := store.CheckForRot(t.Context(), blobs, d), store.CheckForRot(t.Context(), blobs, d); first == nil || second != nil {
		t.Errorf("the first check gives %v, and the second %v", first, second)
	}
}
