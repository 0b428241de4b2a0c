package scan_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pratique/pratique/internal/base/config"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/dev/testkit"
	"github.com/pratique/pratique/internal/inside/scancache"
	"github.com/pratique/pratique/internal/ops/advisory"
)

// overhear puts a script before the worker, and returns a count of the tasks so far that hold a text.
func (b bench) overhear() (count func(text string) int) {
	log := testkit.Write(b.t, filepath.Join(b.t.TempDir(), "tasks"), "")
	b.Config.Scan.Worker = b.script(fmt.Sprintf(
		`while read -r line; do printf '%%s\n' "$line" >> %s; printf '%%s\n' "$line"; done | %s job`, log, b.Config.Scan.Worker))
	return func(text string) int { return strings.Count(string(testkit.Must(os.ReadFile(log))), text) }
}

const layerRead = `"Layer":{`

// twoVersions are images with the same two lower layers, which hold something of everything that a scan reports.
func (b bench) twoVersions() (first, second core.Artifact) {
	system := with(debian("12.5", "1.0-1"), files{"app/token.txt": token, "app/gone.jar": logger("1.0"), "app/unknown.jar": anonymousJar})
	libraries := files{"app/.wh.gone.jar": "", "app/kept.jar": logger("1.1")}
	first, second = b.image(system, libraries, files{"version": "1"}), b.image(system, libraries, files{"version": "2"})
	second.Version = "2"
	return first, second
}

func TestALayerIsReadOnceWhicheverImagesHaveIt(t *testing.T) {
	b := stocked(t)
	count := b.overhear()
	first, second := b.twoVersions()
	together := b.scan(first, second)
	if count(layerRead) != 4 {
		t.Errorf("two images with 4 layers between them take %d reads", count(layerRead))
	}
	wantIDs(t, together[1], "github-pat", core.Secret)
	wantIDs(t, together[1], "unidentified-jar", core.NotInspected)
	if diff := cmp.Diff(together[1], b.scan(second)[0]); diff != "" || count(layerRead) != 4 {
		t.Errorf("scanning again makes it %d reads, and gives another result: %s", count(layerRead), diff)
	}

	records := testkit.Glob(t, b.Path("cache/scans"), "*")
	testkit.Flip(t, records[0], -1)
	testkit.Check(t, os.Truncate(records[1], 7))
	if diff := cmp.Diff(together, b.scan(first, second)); diff != "" || count(layerRead) != 6 {
		t.Errorf("two damaged records make it %d reads, and give another result: %s", count(layerRead), diff)
	}

	old := time.Now().AddDate(0, 0, -91)
	for _, record := range records {
		testkit.Check(t, os.Chtimes(record, old, old))
	}
	b.scan(first)
	if left := testkit.Glob(t, b.Path("cache/scans"), "*"); len(left) != 3 {
		t.Errorf("%d records are left, and 3 are in use", len(left))
	}
}

func TestALayersRecordOutlivesADatabaseButNotAChangeOfTheScanner(t *testing.T) {
	b := newBench(t)
	count := b.overhear()
	image := b.image(files{"l.jar": logger("1.0"), "a": "", "b": ""})
	wantCheck(t, b.scan(image)[0], vulnerabilities, core.Skipped, "no advisory database")
	b.load(filepath.Join(testkit.Root(), "testdata", "advisories"))
	wantIDs(t, b.scan(image)[0], inLogger)
	if count(layerRead) != 1 {
		t.Errorf("a new database makes it %d reads", count(layerRead))
	}

	afresh := testkit.Must(advisory.Scanner(b.Site, kinds)).Begin(t.Context(), true)
	wantIDs(t, testkit.Must(afresh.Scan(t.Context(), []core.Artifact{image})).Results[0], inLogger)
	afresh.Close()
	testkit.Check(t, os.Chtimes(b.Config.Scan.Worker, time.Time{}, time.Unix(1, 0)))
	b.scan(image)
	if count(layerRead) != 3 {
		t.Errorf("a scan afresh and another worker make it %d reads", count(layerRead))
	}

	b.Config.Scan.Limits.Files = 2
	for range 2 {
		r := b.scan(image)[0]
		wantCheck(t, r, vulnerabilities, core.Errored, "linux/amd64: read layer ")
		wantIDs(t, r, "archive-bomb")
	}
	if count(layerRead) != 5 {
		t.Errorf("a layer that errors twice makes it %d reads", count(layerRead))
	}
}

func TestTheInsideReadsASharedLayerOnce(t *testing.T) {
	b := stocked(t)
	b.Config.Side = config.Inside
	count := b.overhear()
	first, second := b.twoVersions()
	for _, image := range []core.Artifact{first, second} {
		scan, err := scancache.Scan(t.Context(), b.Site, kinds, advisory.InsideScanner(kinds), b.Path("scanning"), b.Store.Blobs, []core.Artifact{image})
		testkit.Check(t, err)
		wantIDs(t, scan.Results[0], "github-pat", core.Secret)
	}
	if count(layerRead) != 4 {
		t.Errorf("two versions with 4 layers between them take %d reads", count(layerRead))
	}
}

func TestDeletingAFileHidesNoOtherWhoseNameIsNotUTF8(t *testing.T) {
	b := stocked(t)
	r := b.scan(b.image(files{"a\xfe/l.jar": logger("1.0")}, files{".wh.a\xff": ""}))[0]
	wantIDs(t, r, inLogger)
}

func TestWhatArrivesIsScannedBeforeThePullEndsAndNotAgain(t *testing.T) {
	b := stocked(t)
	count := b.overhear()
	image, jar, changed := b.image(files{"l.jar": logger("1.0")}), b.file("early.jar", logger("1.0")), b.file("changed.txt", "text")
	session := testkit.Must(advisory.Scanner(b.Site, kinds)).Begin(t.Context(), false)
	defer session.Close()
	session.Arrived(&jar)
	session.Arrived(&changed)
	session.LayerArrived(image.Kind, image.Files[0].Digest)
	for deadline := time.Now().Add(time.Minute); count(layerRead) == 0; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the layer was not scanned on its arrival")
		}
	}
	changed.Files[0] = testkit.File(t, b.Site, "changed.txt", token)
	results := testkit.Must(session.Scan(t.Context(), []core.Artifact{image, jar, changed})).Results
	wantIDs(t, results[0], inLogger)
	wantIDs(t, results[1], inLogger)
	wantIDs(t, results[2], "github-pat", core.Secret)
	if count(layerRead) != 1 || count("early.jar") != 1 || count("changed.txt") != 2 {
		t.Errorf("the layer, the jar and the changed file were read %d, %d and %d times", count(layerRead), count("early.jar"), count("changed.txt"))
	}
}

const filesRead = `"Record":"","GiveRecord":true`

func TestAPackageIsReadOnceAndJudgedAnewEachTime(t *testing.T) {
	b := newBench(t)
	count := b.overhear()
	content := files{
		"package/package.json": `{"name": "p", "version": "1.0.0", "license": "MIT", "scripts": {"install": "make"}}`,
		"package/token.txt":    token, "package/l.jar": logger("1.0"), "package/unknown.jar": anonymousJar,
		"package/filler": testkit.Noise(1, 8<<10),
	}
	pkg := b.artifact("file", "pkg:npm/p@1.0.0", files{"p.tgz": tgz(content)})
	wantCheck(t, b.scan(pkg)[0], vulnerabilities, core.Skipped, "no advisory database")

	b.load(filepath.Join(testkit.Root(), "testdata", "advisories"))
	b.Config.Scan.Licenses.Forbidden = []string{"MIT"}
	recorded := b.scan(pkg)[0]
	wantIDs(t, recorded, "github-pat", core.Secret)
	wantIDs(t, recorded, inLogger, core.Vulnerability)
	wantCheck(t, recorded, core.CheckLicenses, core.Failed, "")
	wantCheck(t, recorded, core.CheckArchive, core.Failed, "")
	if count(filesRead) != 1 {
		t.Errorf("a new database and new rules make it %d reads", count(filesRead))
	}

	afresh := testkit.Must(advisory.Scanner(b.Site, kinds)).Begin(t.Context(), true)
	defer afresh.Close()
	read := testkit.Must(afresh.Scan(t.Context(), []core.Artifact{pkg})).Results[0]
	if diff := cmp.Diff(read, recorded); diff != "" || count(filesRead) != 2 {
		t.Errorf("a scan afresh makes it %d reads, and gives another result: %s", count(filesRead), diff)
	}

	content["package/token.txt"] = "no token"
	wantIDs(t, b.scan(b.artifact("file", pkg.PURL, files{"p.tgz": tgz(content)}))[0], "", core.Secret)
}

func TestARottenBlobIsNeverCleanAndLeavesNoRecord(t *testing.T) {
	b := stocked(t)
	text := token + "\n" + strings.Repeat("filler\n", 1000)
	image := core.Artifact{Kind: "image", Name: "subject", Version: "1"}
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	testkit.Check(t, w.AddFS(fstest.MapFS{"token.txt": {Data: []byte(text)}}))
	testkit.Check(t, w.Close())
	b.addLayers(&image, "linux/amd64", "{}", layer.String())
	for _, a := range []core.Artifact{b.file("small.txt", token), b.file("large.txt", text), image} {
		path := b.Store.Path(a.Files[0].Digest)
		sound := testkit.Must(os.ReadFile(path))
		testkit.Check(t, os.Chmod(path, 0o600))
		testkit.Write(t, path, strings.Replace(string(sound), "ghp_", "fhp_", 1))
		wantCheck(t, b.scan(a)[0], core.CheckSecrets, core.Errored, "has changed on disk")
		testkit.Write(t, path, string(sound))
		wantIDs(t, b.scan(a)[0], "github-pat", core.Secret)
	}
}

func TestAPackageWithAnUnreadableFileIsReadAgain(t *testing.T) {
	b := stocked(t)
	count := b.overhear()
	pkg := b.file("p.tgz", tgz(files{"broken.jar": testkit.Noise(1, 8<<10)}))
	wantIDs(t, b.scanTwice(pkg)[0], "unreadable-file", core.NotInspected)
	if count(filesRead) != 2 {
		t.Errorf("two scans take %d reads", count(filesRead))
	}
}

func TestAFullDiskEndsTheScanAndIsNoFaultOfTheArtifact(t *testing.T) {
	b := newBench(t)
	b.Config.Scan.Worker = b.script(`echo "write member-1: no space left on device" >&2; exit 1`)
	for _, a := range []core.Artifact{b.file("a.txt", "text"), b.image(files{"a": "text"})} {
		_, err := testkit.Must(advisory.Scanner(b.Site, kinds)).Scan(t.Context(), []core.Artifact{a})
		if !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("the scan of %s gives %v", a.Ref(), err)
		}
	}
}
