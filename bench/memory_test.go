package bench

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pratique/pratique/internal/dev/testkit"
)

func reportPeaks(b *testing.B, costs [3]cost) {
	for i, step := range []string{"pull", "export", "receive"} {
		b.Logf("%s %v", step, costs[i])
		b.ReportMetric(costs[i].peakMB, step+"-MB")
	}
}

// BenchmarkMemoryOfAModel takes one file of weights across, packed and with parity. It needs room for three copies.
func BenchmarkMemoryOfAModel(b *testing.B) {
	for b.Loop() {
		dir, media := weights(b, sized("LARGE_MODEL", "10GB")), b.TempDir()
		l := newLine(b, "model="+serveHub(b, dir, 0))
		pull := measure(b, l.Outside.Command("pull", "model:"+model, "--name", "large"))
		discard(b, dir)
		l.Approve("large")
		export := measure(b, l.Outside.Command("export", "--to", media, "--parity", "1"))
		discard(b, l.Outside.Home)
		if size := sizeOf(b, media); size > 0.85*float64(sized("LARGE_MODEL", "10GB")) {
			b.Fatalf("the bundle has %.0f bytes, so it is not packed", size)
		}
		reportPeaks(b, [3]cost{pull, export, measure(b, l.Inside.Command("receive", media))})
		discard(b, media, l.Inside.Home)
	}
}

// BenchmarkMemoryOfAMavenClosure takes across the real libraries of testdata/maven and a Spring Boot project.
// It then pulls them for another request, whose scan has their records.
func BenchmarkMemoryOfAMavenClosure(b *testing.B) {
	repository := filepath.Join(filepath.Dir(testkit.Input(b, "maven/stamp")), "repository")
	upstream := httptest.NewServer(http.FileServer(http.Dir(repository)))
	defer upstream.Close()
	data := filepath.Join(testkit.Root(), "testdata", "maven")
	refs := []string{"maven-project:" + filepath.Join(data, "boot")}
	for coordinate := range strings.FieldsSeq(string(testkit.Must(os.ReadFile(filepath.Join(data, "coordinates.txt"))))) {
		refs = append(refs, "maven:"+coordinate)
	}
	for b.Loop() {
		l := newLine(b, "maven="+upstream.URL)
		costs, _ := cross(b, l, "closure", refs...)
		reportPeaks(b, costs)
		again := measure(b, l.Outside.Command(append([]string{"pull", "--name", "again"}, refs...)...))
		b.ReportMetric(again.processor/costs[0].processor, "cpu-next-request")
		var shown struct{ Artifacts []struct{} }
		l.Outside.JSON(&shown, "show", "closure")
		if len(shown.Artifacts) < 1500 {
			b.Fatalf("the closure has only %d artifacts", len(shown.Artifacts))
		}
		b.ReportMetric(float64(len(shown.Artifacts)), "artifacts")
	}
}
