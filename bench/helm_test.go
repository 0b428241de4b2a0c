package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/pratique/pratique/internal/dev/testkit"
)

// BenchmarkHelm pulls Helm's sample chart with three images, beside what a site does by hand: "helm pull",
// "helm template" and "crane pull" of each image.
func BenchmarkHelm(b *testing.B) {
	size, dir, source := sized("CHART", "384MiB"), b.TempDir(), registry(b)
	helm := func(args ...string) *exec.Cmd { return testkit.Installer(b, dir, testkit.Tool(b, "helm"), args...) }
	testkit.Succeeds(b, helm("create", "app"))
	testkit.Succeeds(b, helm("create", "app/charts/db"))
	testkit.Check(b, os.Mkdir(dir+"/repo", 0o755))
	images := []string{"library/nginx:1.16.0", "library/postgres:1.16.0", "library/busybox:latest"}
	for i, image := range images {
		push(b, source+"/"+image, layer(b, dir, byte(2*i), size/6), layer(b, dir, byte(2*i+1), size/6))
	}
	testkit.Succeeds(b, helm("package", "app", "-d", "repo"))
	testkit.Succeeds(b, helm("repo", "index", "repo"))
	repo := httptest.NewServer(http.FileServer(http.Dir(dir + "/repo")))
	defer repo.Close()
	// This worker renders and does not scan, so that the scan can be timed apart.
	worker := testkit.Write(b, dir+"/worker", fmt.Sprintf("#!/bin/sh\n[ \"$1\" = helm ] && exec '%s' helm\necho %s >&2; exit 1\n", testkit.Program(b, "import-scan"), leftUnscanned))
	testkit.Check(b, os.Chmod(worker, 0o755))
	const set = "db.image.repository=postgres"
	for b.Loop() {
		to := b.TempDir()
		theirs := measure(b, helm("pull", "app", "--repo", repo.URL, "-d", to)).seconds + measure(b, helm("template", to+"/app-0.1.0.tgz", "--set", set)).seconds
		for _, image := range images {
			theirs += measure(b, tool(b, "crane", "pull", "--format", "oci", source+"/"+image, to+"/images")).seconds
		}
		discard(b, to)
		pull := func(config string) (c cost) {
			l := testkit.NewLine(b, "helm="+repo.URL, "image=http://"+source)
			l.Outside.Configure(config)
			defer discard(b, l.Outside.Home)
			c = measure(b, l.Outside.Command("pull", "helm:https://charts.example.org/app", "--option", "set="+set, "--name", "app"))
			if shown := l.Outside.Run("show", "app"); !strings.Contains(shown, "3 images") {
				b.Fatal(shown)
			}
			return c
		}
		ours, scanned := pull("scan: {worker: "+worker+"}"), pull("")
		b.Logf("pull %.2f s, and %.2f s with the scan; helm and crane %.2f s", ours.seconds, scanned.seconds, theirs)
		b.ReportMetric(ours.seconds/theirs, "x-helm-and-crane")
		b.ReportMetric(scanned.seconds-ours.seconds, "scan-s")
		b.ReportMetric(max(ours.peakMB, scanned.peakMB), "peak-MB")
	}
}
