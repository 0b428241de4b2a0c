package scan_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pratique/pratique/internal/base/config"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/dev/testkit"
	"github.com/pratique/pratique/internal/kind"
	"github.com/pratique/pratique/internal/kind/database"
	"github.com/pratique/pratique/internal/kind/gomod"
	"github.com/pratique/pratique/internal/kind/huggingface"
	"github.com/pratique/pratique/internal/kind/maven"
	"github.com/pratique/pratique/internal/kind/oci"
	"github.com/pratique/pratique/internal/kind/vsix"
	"github.com/pratique/pratique/internal/ops/advisory"
	"github.com/pratique/pratique/internal/trust/site"
)

type files = map[string]string

var kinds = kind.Kinds{{Format: oci.Format}, {Format: huggingface.Format}, {Format: maven.Format}, {Format: vsix.Format}, {Format: database.Format},
	{Format: gomod.Format}, {Format: withLooseFiles}}

// token is made up, and put together here so that no scanner finds it in this file.
var token = "ghp_" + strings.Repeat("aB3dE6gH9", 4)

// bench is a state folder whose scanner is the built worker.
type bench struct {
	t testing.TB
	*site.Site
}

func newBench(t testing.TB) bench {
	s := testkit.Site(t, config.Outside)
	s.Config.Scan.Worker = testkit.Program(t, "import-scan")
	return bench{t, s}
}

// stocked has this project's own few advisories loaded.
func stocked(t testing.TB) bench {
	b := newBench(t)
	b.load(filepath.Join(testkit.Root(), "testdata", "advisories"))
	return b
}

func (b bench) load(paths ...string) {
	b.t.Helper()
	_, err := advisory.Load(b.t.Context(), b.Site, paths...)
	testkit.Check(b.t, err)
}

func (b bench) scan(artifacts ...core.Artifact) []kind.Scanned {
	b.t.Helper()
	scan, err := testkit.Must(advisory.Scanner(b.Site, kinds)).Scan(b.t.Context(), artifacts)
	testkit.Check(b.t, err)
	return scan.Results
}

// scanTwice fails unless the records give what the files gave.
func (b bench) scanTwice(artifacts ...core.Artifact) []kind.Scanned {
	b.t.Helper()
	read := b.scan(artifacts...)
	if diff := cmp.Diff(read, b.scan(artifacts...)); diff != "" {
		b.t.Errorf("a scan by the records differs: %s", diff)
	}
	return read
}

func (b bench) artifact(kind, purl string, content files) core.Artifact {
	a := core.Artifact{Kind: kind, Name: "subject", Version: "1", PURL: purl, Licenses: []string{"MIT"}}
	for _, path := range slices.Sorted(maps.Keys(content)) {
		a.Files = append(a.Files, testkit.File(b.t, b.Site, path, content[path]))
	}
	return a
}

func (b bench) file(name, content string) core.Artifact {
	return b.artifact("file", "", files{name: content})
}

func (b bench) image(layers ...files) core.Artifact {
	a := core.Artifact{Kind: "image", Name: "subject", Version: "1"}
	b.addPlatform(&a, "linux/amd64", "{}", layers...)
	return a
}

func (b bench) addPlatform(a *core.Artifact, platform, config string, layers ...files) {
	packed := make([]string, len(layers))
	for i, layer := range layers {
		packed[i] = tgz(layer)
	}
	b.addLayers(a, platform, config, packed...)
}

func (b bench) addLayers(a *core.Artifact, platform, config string, layers ...string) {
	add := func(content string, role core.Role) core.File {
		f := testkit.File(b.t, b.Site, fmt.Sprint("blobs/", len(a.Files)), content)
		f.Role = role
		a.Files = append(a.Files, f)
		return f
	}
	var listed []core.File
	for _, layer := range layers {
		listed = append(listed, add(layer, core.Content))
	}
	add(string(testkit.Must(json.Marshal(map[string]any{"config": add(config, core.Metadata), "layers": listed}))), core.Metadata)
	a.Files[len(a.Files)-1].Attrs = map[string]string{"platform": platform}
}

func tgz(content files) string {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	w := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		_ = w.WriteHeader(&tar.Header{Name: name, Size: int64(len(content[name])), Mode: 0o644})
		testkit.Must(w.Write([]byte(content[name])))
	}
	_, _ = w.Close(), zipped.Close()
	return packed.String()
}

func gzipped(content string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	testkit.Must(w.Write([]byte(content)))
	_ = w.Close()
	return packed.String()
}

func zipped(content files) string {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		testkit.Must(testkit.Must(w.Create(name)).Write([]byte(content[name])))
	}
	_ = w.Close()
	return packed.String()
}

const class = "\xca\xfe\xba\xbe\x00\x00\x00\x34\x00\x00\x00\x00"

var anonymousJar = zipped(files{"a/B.class": class})

// logger is a jar of org.example:logger that names itself.
func logger(version string) string {
	return zipped(files{"a/B.class": class,
		"META-INF/maven/org.example/logger/pom.properties": "groupId=org.example\nartifactId=logger\nversion=" + version + "\n"})
}

func manifest(name, version string) string {
	return fmt.Sprintf(`{"name": %q, "version": %q}`, name, version)
}

// debian is a root in which one package, libsample1, is installed.
func debian(release, version string) files {
	return files{"etc/debian_version": release + "\n", "var/lib/dpkg/status": "Package: libsample1\nStatus: install ok installed\nSource: sample\n" +
		"Maintainer: Sample Team <sample@lists.debian.org>\nArchitecture: amd64\nVersion: " + version + "\n\n"}
}

func with(base files, more files) files {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

func ids(r kind.Scanned, categories ...core.Category) string {
	var found []string
	for _, f := range r.Findings {
		if len(categories) == 0 || slices.Contains(categories, f.Category) {
			found = append(found, f.ID)
		}
	}
	slices.Sort(found)
	return strings.Join(found, " ")
}

func wantCheck(t testing.TB, r kind.Scanned, name string, status core.Status, detail string) {
	t.Helper()
	if !slices.ContainsFunc(r.Checks, func(c core.Check) bool {
		return c.Name == name && c.Status == status && strings.Contains(c.Detail, detail)
	}) {
		t.Errorf("want %s %s with %q, got %+v", name, status, detail, r.Checks)
	}
}

func wantIDs(t testing.TB, r kind.Scanned, want string, categories ...core.Category) {
	t.Helper()
	if got := ids(r, categories...); got != want {
		t.Errorf("findings %q, want %q\n%+v", got, want, r.Report)
	}
}
