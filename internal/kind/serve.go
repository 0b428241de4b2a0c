package kind

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"time"

	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/core"
)

// ServeFile answers with a file's bytes, with HEAD and Range. Headers that are set already are kept. A whole file is
// checked as it is sent, and the end of one that has rotted is withheld. A part is sent unchecked, and only if the whole
// was hashed within rehashAfter.
func ServeFile(w http.ResponseWriter, r *http.Request, catalog Catalog, f core.File) {
	blob, info, err := openBlob(catalog, f)
	if err != nil {
		http.Error(w, "this file is missing from the store; an admin should run \"import fsck\"", http.StatusInternalServerError)
		return
	}
	defer blob.Close()
	wanted := r.Header.Get("Range")
	part := r.Method != http.MethodHead && wanted != "" && wanted != "bytes=0-"
	if info.Size() != f.Size || part && !isSound(blob, info, f.Digest) {
		catalog.Damaged(f.Digest)
		http.Error(w, "this file is damaged in the store; an admin should run \"import fsck\"", http.StatusInternalServerError)
		return
	}
	for key, value := range map[string]string{"Content-Type": "application/octet-stream", "Etag": `"` + f.Digest.Encoded() + `"`} {
		if w.Header().Get(key) == "" {
			w.Header().Set(key, value)
		}
	}
	if part {
		http.ServeContent(w, r, "", time.Time{}, blob)
		return
	}
	content := newCheckingReader(blob, info, f.Digest)
	http.ServeContent(largeWrites{w}, r, "", time.Time{}, struct {
		io.Reader
		io.Seeker
	}{content, blob})
	if content.damaged { // The answer is short of its Content-Length, so the server breaks the connection.
		catalog.Damaged(f.Digest)
	}
}

func openBlob(catalog Catalog, f core.File) (*os.File, fs.FileInfo, error) {
	blob, err := catalog.Blobs().Open(f.Digest)
	if err != nil {
		return nil, nil, err
	}
	info, err := blob.Stat()
	if err != nil {
		return nil, nil, errors.Join(err, blob.Close())
	}
	return blob, info, nil
}

// largeWrites spares the system calls that the server's own buffer of 32 KiB would take.
type largeWrites struct{ http.ResponseWriter }

func (w largeWrites) ReadFrom(r io.Reader) (int64, error) { return store.Copy(w.ResponseWriter, r) }

// CheckWhole is for a mirror that has another program read a blob. It hashes a large blob at most once an hour, and
// tells the catalog if it is damaged. The error is a sentence for the client.
func CheckWhole(catalog Catalog, f core.File) error {
	blob, info, err := openBlob(catalog, f)
	if err != nil {
		return fmt.Errorf("%s is missing from the store; an admin should run \"import fsck\"", f.Path)
	}
	defer blob.Close()
	if !isSound(blob, info, f.Digest) {
		catalog.Damaged(f.Digest)
		return fmt.Errorf("%s is damaged in the store; an admin should run \"import fsck\"", f.Path)
	}
	return nil
}
