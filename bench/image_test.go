package bench

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pratique/pratique/internal/dev/testkit"
	"github.com/pratique/pratique/internal/ops/advisory"
)

func registry(b *testing.B) string { return strings.TrimPrefix(testkit.DockerRegistry(b), "http://") }

func layer(b *testing.B, dir string, seed byte, size int64) string {
	f := testkit.Must(os.Create(filepath.Join(dir, fmt.Sprint(seed, ".tar.gz"))))
	zipped := testkit.Must(gzip.NewWriterLevel(f, gzip.NoCompression))
	w := tar.NewWriter(zipped)
	testkit.Check(b, w.WriteHeader(&tar.Header{Name: fmt.Sprint("data/", seed), Size: size, Mode: 0o644}))
	testkit.Must(io.Copy(w, noise(seed, size)))
	testkit.Check(b, errors.Join(w.Close(), zipped.Close(), f.Close()))
	return f.Name()
}

func push(b *testing.B, ref string, layers ...string) {
	testkit.Succeeds(b, tool(b, "crane", "append", "--oci-empty-base", "-t", ref, "-f", strings.Join(layers, ",")))
	testkit.Succeeds(b, tool(b, "crane", "mutate", "--set-platform", "linux/amd64", ref))
}

// randomImage pushes an image of 8 layers of random bytes, and a version with one layer changed, which has that size.
func randomImage(b *testing.B, size int64) (first, second string, changed float64) {
	dir, source := b.TempDir(), registry(b)
	defer discard(b, dir)
	var layers []string
	for seed := range byte(9) {
		layers = append(layers, layer(b, dir, seed, size/8))
	}
	first, second = source+"/big:1", source+"/big:2"
	push(b, first, layers[:8]...)
	push(b, second, layers[1:]...)
	return first, second, float64(testkit.Must(os.Stat(layers[8])).Size())
}

// BenchmarkImage takes an image from one registry to another, with both sides' scans, and then its next version.
func BenchmarkImage(b *testing.B) {
	onDiskAndInMemory(b, func(b *testing.B) {
		size := sized("IMAGE", "1GiB")
		first, second, changed := randomImage(b, size)
		for b.Loop() {
			crane, stored := relay(b, first)
			hauler, hauled := haul(b, first)
			l := newLine(b)
			c, _ := cross(b, l, "first", "image:"+first)
			published := publish(b, l)
			next, delta := cross(b, l, "second", "image:"+second)
			discard(b, l.Outside.Home, l.Inside.Home)

			ours := total(c[0], c[1], c[2], published)
			b.Logf("pull %v, export %v, receive %v, publish %v", c[0], c[1], c[2], published)
			compare(b, ours, crane, "crane")
			copiesAlone := total(crane, stored).seconds
			b.ReportMetric(copiesAlone/crane.seconds, "copies-x-crane")
			if hauled {
				compare(b, ours, hauler, "hauler")
				b.ReportMetric(copiesAlone/hauler.seconds, "copies-x-hauler")
			}
			b.ReportMetric(total(c[0], c[1]).written/float64(size), "writes-outside")
			b.ReportMetric(total(c[2], published).written/float64(size), "writes-inside")
			b.ReportMetric(ours.peakMB, "peak-MB")
			b.ReportMetric((delta-changed)/1e6, "MB-beyond-changed-layer")
			b.ReportMetric(total(next[:]...).processor/total(c[:]...).processor, "cpu-next-version")
		}
	})
}

// expectImage fails where a registry is still empty, since a tool that sends nothing would be quick.
func expectImage(b *testing.B, registry, sender string) {
	if listed := testkit.Must(tool(b, "crane", "catalog", registry).Output()); len(listed) == 0 {
		b.Fatalf("%s has sent no image", sender)
	}
}

func publish(b *testing.B, l *testkit.Line) cost {
	to := registry(b)
	defer expectImage(b, to, "publish")
	return measure(b, l.Inside.Command("publish", "--to", "http://"+to))
}

// haul takes an image across with Hauler, if that is on PATH. No package source has it, so nothing here installs it.
func haul(b *testing.B, ref string) (_ cost, ok bool) {
	program, err := exec.LookPath("hauler")
	if err != nil {
		b.Log("hauler is not on PATH, and is left out")
		return cost{}, false
	}
	dir, to := b.TempDir(), registry(b)
	defer discard(b, dir)
	defer expectImage(b, to, "hauler")
	step := func(side string, args ...string) cost {
		cmd := exec.Command(program, append([]string{"store", "--store", filepath.Join(dir, side)}, args...)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "HOME="+dir)
		return measure(b, cmd)
	}
	steps := []cost{
		step("outside", "add", "image", ref),
		step("outside", "save", "--filename", "media.tar.zst"),
		step("inside", "load", "--filename", "media.tar.zst"),
		step("inside", "copy", "--plain-http", "registry://"+to),
	}
	b.Log("hauler's add, save, load and copy:", steps)
	return total(steps...), true
}

// relay is what a site does by hand: pull to a folder, copy that, and push the copy. stored is the cost of one more copy,
// which is the least that a store on the inside adds.
func relay(b *testing.B, ref string) (crane, stored cost) {
	dir, to := b.TempDir(), registry(b)+"/big:1"
	defer discard(b, dir)
	steps := []cost{
		measure(b, tool(b, "crane", "pull", "--format", "oci", ref, dir+"/pulled")),
		measure(b, tool(b, "cp", "-r", "--reflink=never", dir+"/pulled", dir+"/media")),
		measure(b, tool(b, "crane", "push", dir+"/media", to)),
	}
	b.Log("crane pull, cp and crane push:", steps)
	return total(steps...), measure(b, tool(b, "cp", "-r", "--reflink=never", dir+"/media", dir+"/inside"))
}

// realImage pushes a Debian root under a Python environment, npm and a Go program, and a version with one layer more.
func realImage(b *testing.B) (first, second string) {
	layers := append([]string{testkit.Input(b, "debian-root.tar")}, testkit.Glob(b, testkit.Input(b, "image-layers"), "*.tar")...)
	source := registry(b)
	first, second = source+"/real:1", source+"/real:2"
	push(b, first, layers...)
	testkit.Succeeds(b, tool(b, "crane", "append", "-b", first, "-t", second, "-f", layer(b, b.TempDir(), 0, 1<<20)))
	return first, second
}

// BenchmarkRealImage pulls and scans an image beside crane and then trivy, with the same database and scanners.
// Each then takes the next version, with what it has kept of the first.
func BenchmarkRealImage(b *testing.B) {
	onDiskAndInMemory(b, func(b *testing.B) {
		first, second := realImage(b)
		for b.Loop() {
			l, cache := newLine(b), b.TempDir()
			testkit.Must(advisory.Lend(l.Outside.Site(), cache))
			layout := filepath.Join(b.TempDir(), "layout")
			pullAndScan := func(ref string) cost {
				// The layout keeps its blobs, which crane then does not fetch again, and lists only the new image.
				if _, err := os.Stat(layout); err == nil {
					testkit.Write(b, filepath.Join(layout, "index.json"), `{"schemaVersion": 2, "manifests": []}`)
				}
				return total(
					measure(b, tool(b, "crane", "pull", "--format", "oci", ref, layout)),
					measure(b, tool(b, "trivy", "image", "--input", layout, "--scanners", "vuln,secret,license", "--format", "cyclonedx",
						"--output", os.DevNull, "--cache-dir", cache, "--skip-db-update", "--skip-java-db-update", "--offline-scan",
						"--skip-version-check", "--disable-telemetry")),
				)
			}
			compare(b, measure(b, l.Outside.Command("pull", "image:"+first)), pullAndScan(first), "trivy")
			compare(b, measure(b, l.Outside.Command("pull", "image:"+second)), pullAndScan(second), "trivy-next")
		}
	})
}
