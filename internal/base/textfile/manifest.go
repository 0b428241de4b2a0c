package textfile

import (
	"bytes"
	"io"
	"regexp"

	"github.com/pratique/pratique/internal/base/fault"
)

// maxManifest is the size of the largest manifest or lock file.
const maxManifest = 32 << 20

var mergeMarker = regexp.MustCompile(`^(<{7}|>{7})(\s|$)`)

// Manifest reads a file that a project keeps in version control, as UTF-8. A byte-order mark gives its encoding,
// since PowerShell writes a command's output in UTF-16. Errors call the file by name.
func Manifest(name string, r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(NewReader(r), maxManifest+1))
	switch {
	case err != nil:
		return nil, fault.Usage.Errorf("read %s: %w", name, err)
	case len(text) > maxManifest:
		return nil, fault.Usage.Errorf("%s is over the limit of %d MiB", name, maxManifest>>20)
	case bytes.IndexByte(text, 0) >= 0:
		return nil, fault.Usage.Errorf("%s has NUL bytes; save it as UTF-8 text", name)
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if mergeMarker.Match(line) {
			return nil, fault.Usage.Errorf("%s: line %d has a merge marker; finish the merge, and lock again if this is a lock file", name, number)
		}
	}
	return bytes.ToValidUTF8(text, []byte("\ufffd")), nil
}
