package mirror_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pratique/pratique/internal/base/config"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/dev/testkit"
	"github.com/pratique/pratique/internal/inside/mirror"
	"github.com/pratique/pratique/internal/kind"
	"github.com/pratique/pratique/internal/ops/status"
)

func TestARottenBlobFailsEveryTransferAndRaisesAnAlert(t *testing.T) {
	for _, size := range []int{10, 300_000} {
		s := testkit.Site(t, config.Inside)
		f := testkit.File(t, s, "tool", strings.Repeat("x", size))
		testkit.Admit(t, s, false, core.Artifact{Kind: "toy", Name: "tool", Version: "1", Digest: f.Digest, Files: []core.File{f}})
		toy := kind.Kind{Format: kind.Format{Name: "toy"}, Server: kind.Server{Prefix: "/toy/", Mirror: func(c kind.Catalog) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { kind.ServeFile(w, r, c, f) })
		}}}
		server := httptest.NewServer(testkit.Must(mirror.New(s, kind.Kinds{toy})))
		t.Cleanup(server.Close)
		expect := func(sound bool, parts ...string) {
			t.Helper()
			for _, part := range parts {
				request := testkit.Must(http.NewRequest(http.MethodGet, server.URL+"/toy/tool", nil))
				request.Header.Set("Range", part)
				response, err := server.Client().Do(request)
				if err == nil {
					_, err = io.ReadAll(response.Body)
					response.Body.Close()
				}
				if got := err == nil && response.StatusCode < 300; got != sound {
					t.Errorf("%d bytes, range %q: the transfer ended well: %v (%v)", size, part, got, err)
				}
			}
			named := slices.ContainsFunc(testkit.Must(status.Read(s)).Alerts, func(a status.Alert) bool {
				return a.Name == status.DamagedBlob && strings.Contains(a.Text, f.Digest.String())
			})
			if named == sound {
				t.Errorf("%d bytes: an alert names the blob: %v", size, named)
			}
		}
		whole, parts := []string{"", "bytes=0-"}, []string{"bytes=0-4", "bytes=7-"}
		path := s.Store.Path(f.Digest)
		expect(true, slices.Concat(whole, parts)...)
		testkit.Flip(t, path, 5)
		expect(false, slices.Concat(parts, whole)...)
		testkit.Check(t, os.Remove(path))
		testkit.File(t, s, "tool", strings.Repeat("x", size))
		expect(true, slices.Concat(parts, whole)...)

		// Rot leaves the time of modification as it was, so the file counts as hashed lately.
		written := testkit.Must(os.Stat(path)).ModTime()
		testkit.Flip(t, path, 5)
		testkit.Check(t, os.Chtimes(path, written, written))
		expect(false, slices.Concat(whole, parts)...)
	}
}
