package scan_test

import (
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/dev/testkit"
	"github.com/pratique/pratique/internal/kind"
)

// notDenied fails on whatever the default policy would deny an honest artifact for, vulnerabilities aside.
func notDenied(t *testing.T, name string, r kind.Scanned) {
	t.Helper()
	if r.Has(core.Errored) {
		t.Errorf("%s: %+v", name, r.Checks)
	}
	for _, f := range r.Findings {
		if f.Category != core.NativeBinary {
			t.Logf("%s: %s %s %s %s %s: %s", name, f.Severity, f.Category, f.ID, f.Package, f.Path, f.Title)
		}
		if f.Category == core.Secret && f.Severity.Rank() >= core.High.Rank() || f.Category == core.License && f.Severity == core.Critical {
			t.Errorf("%s would be denied: %+v", name, f)
		}
	}
}

func TestRealDebianRootIsQuiet(t *testing.T) {
	testkit.Long(t)
	b, image := stocked(t), core.Artifact{Kind: "image"}
	b.addLayers(&image, "linux/amd64", "{}", string(testkit.Must(os.ReadFile(testkit.Input(t, "debian-root.tar")))))
	r := b.scan(image)[0]
	t.Log(r.Checks)
	notDenied(t, "Debian", r)
	wantIDs(t, r, "system-copyleft")
	if !strings.Contains(string(r.Documents["linux/amd64"]), "pkg:deb/debian/libc6@") {
		t.Error("the SBOM lacks libc6")
	}
}

// sampled takes about one in eight of the smaller packages, and Netty, which has a private key in its classes.
func sampled(entry fs.DirEntry) bool {
	return slices.Contains([]string{".tgz", ".whl", ".jar"}, filepath.Ext(entry.Name())) && testkit.Must(entry.Info()).Size() < 2<<20 &&
		(crc32.ChecksumIEEE([]byte(entry.Name()))%8 == 0 || strings.HasPrefix(entry.Name(), "netty-handler-4.1"))
}

func TestRealPackagesAreNotDenied(t *testing.T) {
	testkit.Long(t)
	b := stocked(t)
	var artifacts []core.Artifact
	for kind, dir := range map[string]string{"npm": "npm/harnesses", "pypi": "pypi/mini-swe-agent", "maven": "maven/repository"} {
		testkit.Check(t, filepath.WalkDir(testkit.Input(t, dir), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && sampled(entry) {
				a := b.artifact(kind, "pkg:generic/subject@1", files{entry.Name(): string(testkit.Must(os.ReadFile(path)))})
				a.Licenses = nil
				artifacts = append(artifacts, a)
			}
			return err
		}))
	}
	if len(artifacts) < 10 {
		t.Fatalf("there are only %d packages", len(artifacts))
	}
	for i, r := range b.scanTwice(artifacts...) {
		notDenied(t, artifacts[i].Files[0].Path, r)
	}
}
