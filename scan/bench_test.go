package scan_test

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/pratique/pratique/internal/dev/testkit"
	"github.com/pratique/pratique/internal/ops/advisory"
	"github.com/pratique/pratique/scan/internal/job"
)

// BenchmarkWorkerMemory scans a real Debian root under a layer that holds a file of 4 GiB.
func BenchmarkWorkerMemory(b *testing.B) {
	const size = 4 << 30
	s, blobs, databases := stocked(b), b.TempDir(), b.TempDir()
	large := testkit.Must(os.Create(filepath.Join(blobs, "large")))
	testkit.Check(b, tar.NewWriter(large).WriteHeader(&tar.Header{Name: "weights", Size: size}))
	testkit.Check(b, large.Truncate(size+1<<20))
	testkit.Check(b, large.Close())
	root := filepath.Join(blobs, "root")
	testkit.Check(b, exec.Command("cp", testkit.Input(b, "debian-root.tar"), root).Run())
	testkit.Must(advisory.Lend(s.Site, databases))
	var input bytes.Buffer
	for _, line := range []any{
		job.Job{Protocol: job.Protocol, Scratch: b.TempDir(), Blobs: blobs, Databases: databases, Records: b.TempDir(), Expanded: b.TempDir()},
		job.Task{Layer: &job.File{Blob: root}}, job.Task{Layer: &job.File{Blob: large.Name()}},
	} {
		testkit.Check(b, json.NewEncoder(&input).Encode(line))
	}
	for b.Loop() {
		worker := exec.Command(s.Config.Scan.Worker, "job")
		worker.Stdin = bytes.NewReader(input.Bytes())
		if out, err := worker.Output(); err != nil || bytes.Contains(out, []byte(`"errored"`)) {
			b.Fatalf("%v\n%.1000s", err, out)
		}
		b.ReportMetric(float64(worker.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
	}
}
