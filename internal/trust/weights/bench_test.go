package weights

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/dev/testkit"
)

// The real model is SmolLM2-135M-Instruct, in BF16. bench/install.sh gets it, and has bench/tune.py train it further.
func realWeights(b *testing.B, folder string) []byte {
	return testkit.Must(os.ReadFile(testkit.Input(b, folder+"/model.safetensors")))
}

// stopwatch adds up wall time and this process's processor time, in seconds.
type stopwatch struct{ wall, processor float64 }

func (s *stopwatch) time(b *testing.B, work func() error) {
	processor := func() float64 {
		var usage syscall.Rusage
		testkit.Check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
	start, used := time.Now(), processor()
	testkit.Check(b, work())
	s.wall, s.processor = s.wall+time.Since(start).Seconds(), s.processor+processor()-used
}

// packAndUnpack reports the packed share, and with all cores at work the megabytes in a second of wall time and in one
// of processor time. These are the codec's figures, with the check for rot. BenchmarkPackedCrossing adds the hashes and files.
func packAndUnpack(b *testing.B, files, bases []File) {
	var size, packedSize float64
	var packing, unpacking stopwatch
	blobs := testkit.Must(store.NewBlobs(b.TempDir()))
	for _, f := range files {
		_, _, err := blobs.Put(io.NewSectionReader(f, 0, f.Size))
		testkit.Check(b, err)
		touched := func() *bytes.Buffer { return bytes.NewBuffer(bytes.Repeat([]byte{1}, int(f.Size))[:0]) }
		packed, back := touched(), touched()
		for range 3 {
			back.Reset()
			packing.time(b, func() error { return Pack(b.Context(), packed, f, bases, store.NewRotCheck(blobs, f.Digest)) })
			size, packedSize = size+float64(f.Size), packedSize+float64(packed.Len())
			unpacking.time(b, func() error { return Unpack(b.Context(), back, packed, f.Size, bases) })
		}
		if digest.FromBytes(back.Bytes()) != f.Digest {
			b.Fatal("the weights do not come back as they were")
		}
	}
	b.ReportMetric(packedSize/size, "share")
	for name, took := range map[string]stopwatch{"pack": packing, "unpack": unpacking} {
		b.ReportMetric(size/1e6/took.wall, name+"-MB/s")
		b.ReportMetric(size/1e6/took.processor, name+"-MB/s-a-core")
	}
}

func BenchmarkWeightsAlone(b *testing.B) {
	data := realWeights(b, "smollm2")
	packAndUnpack(b, filesOf(data), nil)
	zstd, start := exec.Command(testkit.Tool(b, "zstd"), "-3", "--single-thread", "-c", testkit.Input(b, "smollm2/model.safetensors")), time.Now()
	b.ReportMetric(float64(len(testkit.Must(zstd.Output())))/float64(len(data)), "zstd-share")
	b.ReportMetric(float64(len(data))/1e6/time.Since(start).Seconds(), "zstd-MB/s")
}

// Every tenth tensor has its halves swapped, so that its old numbers are of no use.
func BenchmarkWeightsWithATenthChanged(b *testing.B) {
	data := realWeights(b, "smollm2")
	var tensors []testkit.Tensor
	var changed int64
	for i, t := range tensorsOf(fileOf(data)) {
		content := data[t.offset : t.offset+t.size]
		if i%10 == 5 {
			half := t.size / 4 * 2
			content, changed = slices.Concat(content[half:], content[:half]), changed+t.size
		}
		tensors = append(tensors, testkit.Tensor{Name: t.name, Type: t.dataType, Data: content})
	}
	packAndUnpack(b, filesOf(testkit.Safetensors(tensors[:50]...), testkit.Safetensors(tensors[50:170]...), testkit.Safetensors(tensors[170:]...)), filesOf(data))
	b.ReportMetric(float64(changed)/float64(len(data)), "changed-share")
}

func BenchmarkWeightsFineTuned(b *testing.B) {
	packAndUnpack(b, filesOf(realWeights(b, "smollm2-tuned")), filesOf(realWeights(b, "smollm2")))
}
