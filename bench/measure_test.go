// Package bench runs the built command beside the tools that it replaces, and reports ratios. See docs/reference/speed.md.
package bench

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/dev/testkit"
)

func sized(name, otherwise string) int64 {
	return int64(testkit.Must(humanize.ParseBytes(cmp.Or(os.Getenv("PRATIQUE_BENCH_"+name), otherwise))))
}

func noise(seed byte, size int64) io.Reader {
	return io.LimitReader(rand.NewChaCha8([32]byte{seed}), size)
}

// cost is what commands took. processor counts their children, such as the scan worker, and no server. peakMB is
// that of the largest process alone, without its children.
type cost struct{ seconds, processor, peakMB, written float64 }

func total(costs ...cost) (sum cost) {
	for _, c := range costs {
		sum = cost{sum.seconds + c.seconds, sum.processor + c.processor, max(sum.peakMB, c.peakMB), sum.written + c.written}
	}
	return sum
}

func (c cost) String() string {
	return fmt.Sprintf("%.2f s (%.2f s of processor)", c.seconds, c.processor)
}

// compare reports our time as a multiple of a peer's. Other work on the machine upsets processor time less than wall time.
func compare(b *testing.B, ours, theirs cost, peer string) {
	b.Logf("%v; %s %v", ours, peer, theirs)
	b.ReportMetric(ours.seconds/theirs.seconds, "x-"+peer)
	b.ReportMetric(ours.processor/theirs.processor, "cpu-x-"+peer)
}

// onDiskAndInMemory runs a benchmark twice. A slow disk hides the cost of hashing, and a memory file system shows it.
func onDiskAndInMemory(b *testing.B, run func(*testing.B)) {
	b.Run("disk", run)
	b.Run("memory", func(b *testing.B) {
		b.Setenv("TMPDIR", "/dev/shm")
		run(b)
	})
}

func syncTempDir(b *testing.B) {
	dir := testkit.Must(os.Open(os.TempDir()))
	testkit.Check(b, errors.Join(unix.Syncfs(int(dir.Fd())), dir.Close()))
}

// touchFreeMemory has a virtual machine's host back the pages that the next command will get. A page that the host has
// taken back costs twice as much as the copy into it, and chance decides which command meets such pages.
func touchFreeMemory(b *testing.B) {
	// A mapping would count in the peak memory of every child.
	pages := os.NewFile(uintptr(testkit.Must(unix.MemfdCreate("pages", unix.MFD_CLOEXEC))), "pages")
	megabyte := make([]byte, 1<<20)
	for range 2 << 10 {
		testkit.Must(pages.Write(megabyte))
	}
	testkit.Check(b, pages.Close())
}

// measure runs a command and then syncs, as someone must before taking media out. It takes a pull that policy
// denies, but none that left a check undone, unless its line is unscanned.
func measure(b *testing.B, cmd *exec.Cmd) (c cost) {
	b.Helper()
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	syncTempDir(b)
	touchFreeMemory(b)
	start := time.Now()
	testkit.Check(b, cmd.Start())
	ended, peak := make(chan struct{}), make(chan float64)
	go func() { peak <- watchPeak(cmd.Process.Pid, ended) }()
	err := cmd.Wait()
	syncTempDir(b)
	c.seconds = time.Since(start).Seconds()
	close(ended)
	c.peakMB = <-peak
	denied := cmd.ProcessState.ExitCode() == int(fault.Refused) && slices.Contains(cmd.Args, "pull")
	undone := strings.Contains(out.String(), "check errored") && !strings.Contains(out.String(), leftUnscanned)
	if err != nil && !denied || undone {
		b.Fatalf("%s: %v\n%s", cmd, err, &out)
	}
	c.processor = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	c.written = float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Oublock) * 512
	return c
}

// watchPeak reads the kernel's high-water mark, since the one in rusage counts the parent and the children too.
func watchPeak(pid int, ended chan struct{}) (mb float64) {
	for {
		select {
		case <-ended:
			return mb
		case <-time.After(10 * time.Millisecond):
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
			var kib float64
			_, _ = fmt.Sscan(rest, &kib)
			mb = max(mb, kib*1024/1e6)
		}
	}
}

func tool(b *testing.B, name string, args ...string) *exec.Cmd {
	return exec.Command(testkit.Tool(b, name), args...)
}

// leftUnscanned is in the output of a pull whose scan a benchmark has left out on purpose.
const leftUnscanned = "left-unscanned"

// unscanned is a line whose scan worker is absent, so that the scan can be timed apart.
func unscanned(b *testing.B, upstreams ...string) *testkit.Line {
	l := testkit.NewLine(b, upstreams...)
	l.Outside.Configure("scan: {worker: " + filepath.Join(b.TempDir(), leftUnscanned) + "}")
	return l
}

// newLine has this project's few advisories loaded on both sides.
func newLine(b *testing.B, upstreams ...string) *testkit.Line {
	l := testkit.NewLine(b, upstreams...)
	for _, side := range []*testkit.Side{l.Outside, l.Inside} {
		side.Run("db", "load", filepath.Join(testkit.Root(), "testdata", "advisories"))
	}
	return l
}

// cross takes references to the inside, and returns the costs of pull, export and receive, and the bundle's size.
func cross(b *testing.B, l *testkit.Line, name string, refs ...string) (costs [3]cost, bundle float64) {
	media := b.TempDir()
	costs[0] = measure(b, l.Outside.Command(append([]string{"pull", "--name", name}, refs...)...))
	l.Approve(name, "secret", "forbidden_license", "critical_vulnerability")
	costs[1] = measure(b, l.Outside.Command("export", "--to", media))
	costs[2] = measure(b, l.Inside.Command("receive", media))
	defer discard(b, media)
	return costs, sizeOf(b, media)
}

func sizeOf(b *testing.B, media string) (size float64) {
	for _, path := range testkit.Glob(b, media, "*") {
		size += float64(testkit.Must(os.Stat(path)).Size())
	}
	return size
}

func discard(b *testing.B, dirs ...string) {
	for _, dir := range dirs {
		testkit.Check(b, os.RemoveAll(dir))
	}
}
