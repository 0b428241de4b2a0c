package bench

import (
	"archive/zip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/pratique/pratique/internal/dev/testkit"
	hub "github.com/pratique/pratique/internal/kind/huggingface/standin"
)

const model = "org/big"

// weights makes a model of about that size in BF16, so that it crosses packed. Its tensors all have the same numbers,
// which packing makes no use of.
func weights(b *testing.B, size int64) (dir string) {
	dir = b.TempDir()
	tensor, header := testkit.BF16("", 1, 4<<20).Data, map[string]any{}
	for at := int64(0); at < size; at += int64(len(tensor)) {
		offsets := []int64{at, at + int64(len(tensor))}
		header[fmt.Sprint("layer.", len(header))] = map[string]any{"dtype": "BF16", "shape": []int{len(tensor) / 2}, "data_offsets": offsets}
	}
	text := testkit.Must(json.Marshal(header))
	f := testkit.Must(os.Create(filepath.Join(dir, "model.safetensors")))
	testkit.Must(f.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)))
	for range len(header) {
		testkit.Must(f.Write(tensor))
	}
	testkit.Check(b, f.Close())
	return dir
}

// serveHub holds each connection to rate bytes a second, unless that is 0.
func serveHub(b *testing.B, dir string, rate float64) (url string) {
	h := hub.New()
	testkit.Must(h.Add(hub.Repo{Name: model, License: "apache-2.0", Files: os.DirFS(dir)}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rate > 0 {
			w = &throttled{ResponseWriter: w, rate: rate, due: time.Now()}
		}
		h.ServeHTTP(w, r)
	}))
	b.Cleanup(server.Close)
	return server.URL
}

type throttled struct {
	http.ResponseWriter
	rate float64
	due  time.Time
}

func (t *throttled) Write(p []byte) (int, error) {
	t.due = t.due.Add(time.Duration(float64(len(p)) / t.rate * float64(time.Second)))
	time.Sleep(time.Until(t.due))
	return t.ResponseWriter.Write(p)
}

func hfDownload(b *testing.B, url string) cost {
	dir := b.TempDir()
	defer discard(b, dir)
	cmd := tool(b, "hf", "download", model)
	cmd.Env = append(os.Environ(), "HF_ENDPOINT="+url, "HF_HOME="+dir, "HF_HUB_DISABLE_XET=1", "HF_HUB_DISABLE_TELEMETRY=1", "HF_HUB_DISABLE_UPDATE_CHECK=1")
	return measure(b, cmd)
}

// BenchmarkModelPull pulls, verifies and scans one large file beside "hf download".
func BenchmarkModelPull(b *testing.B) {
	onDiskAndInMemory(b, func(b *testing.B) {
		url := serveHub(b, weights(b, sized("MODEL", "1GB")), 0)
		for b.Loop() {
			l := newLine(b, "model="+url)
			theirs := hfDownload(b, url)
			compare(b, measure(b, l.Outside.Command("pull", "model:"+model)), theirs, "hf")
			discard(b, l.Outside.Home)
		}
	})
}

// BenchmarkPackedCrossing exports and receives a real model and then its fine-tune, packed and beside that plain.
func BenchmarkPackedCrossing(b *testing.B) {
	b.Setenv("TMPDIR", "/dev/shm")
	h := hub.New()
	for name, folder := range map[string]string{"org/base": "smollm2", "org/tuned": "smollm2-tuned"} {
		dir := b.TempDir()
		testkit.Write(b, filepath.Join(dir, "README.md"), "---\nlicense: apache-2.0\nbase_model: org/base\n---\n")
		testkit.Check(b, os.Symlink(testkit.Input(b, folder+"/model.safetensors"), filepath.Join(dir, "model.safetensors")))
		testkit.Must(h.Add(hub.Repo{Name: name, License: "apache-2.0", Files: os.DirFS(dir)}))
	}
	server := httptest.NewServer(h)
	defer server.Close()
	for b.Loop() {
		packing, plain := newLine(b, "model="+server.URL), newLine(b, "model="+server.URL)
		plain.Outside.Configure("bundle: {plain_weights: true}")
		for _, name := range []string{"base", "tuned"} {
			ours, packedSize := cross(b, packing, name, "model:org/"+name)
			theirs, plainSize := cross(b, plain, name, "model:org/"+name)
			compare(b, total(ours[1:]...), total(theirs[1:]...), "plain-"+name)
			b.ReportMetric(packedSize/plainSize, "share-"+name)
		}
	}
}

// BenchmarkModelMirror serves one large file beside nginx, both from the page cache.
func BenchmarkModelMirror(b *testing.B) {
	dir := weights(b, sized("MODEL", "1GB"))
	l := newLine(b, "model="+serveHub(b, dir, 0))
	l.Cross("model:" + model)
	l.Release(model)
	_, mirror := l.Inside.Serve()
	served, static := mirror+"/hf/"+model+"/resolve/main/model.safetensors", serveWithNginx(b, dir)+"/model.safetensors"
	get := func(url string) float64 { return measure(b, tool(b, "curl", "-fsSL", "-o", os.DevNull, url)).seconds }
	_, _ = get(served), get(static)
	for b.Loop() {
		var ours, reference float64
		for range 3 {
			ours, reference = ours+get(served), reference+get(static)
		}
		b.ReportMetric(reference/ours, "of-nginx")
	}
}

func serveWithNginx(b *testing.B, root string) (url string) {
	dir := b.TempDir()
	return testkit.Listening(b, func(port string) *exec.Cmd {
		conf := fmt.Sprintf("daemon off; master_process off; pid %s/pid; events {}\n"+
			"http { access_log off; sendfile on; server { listen 127.0.0.1:%s; root %s; } }", dir, port, root)
		return tool(b, "nginx", "-e", "stderr", "-c", testkit.Write(b, filepath.Join(dir, "nginx.conf"), conf))
	})
}

// BenchmarkHeldConnections gives how many times faster than one stream a pull is, where each is held to 20 MB/s.
func BenchmarkHeldConnections(b *testing.B) {
	url := serveHub(b, weights(b, sized("HELD", "300MB")), 20e6)
	for b.Loop() {
		one := measure(b, tool(b, "curl", "-fsSL", "-o", filepath.Join(b.TempDir(), "file"), url+"/"+model+"/resolve/main/model.safetensors"))
		b.ReportMetric(one.seconds/measure(b, unscanned(b, "model="+url).Outside.Command("pull", "model:"+model)).seconds, "x-one-stream")
	}
}

// BenchmarkPickleScan checks a checkpoint in PyTorch's zip form five times, beside picklescan. The CRCs are
// those of the pass that hashed it.
func BenchmarkPickleScan(b *testing.B) { onDiskAndInMemory(b, pickleScan) }

func pickleScan(b *testing.B) {
	const tensors = 300
	dir := b.TempDir()
	f := testkit.Must(os.Create(filepath.Join(dir, "pytorch_model.bin")))
	w := zip.NewWriter(f)
	add := func(name string) io.Writer {
		return testkit.Must(w.CreateHeader(&zip.FileHeader{Name: "archive/" + name}))
	}
	pickle := "\x80\x02ccollections\nOrderedDict\n)R("
	for i := range tensors {
		pickle += fmt.Sprintf("Vlayer%d\nctorch._utils\n_rebuild_tensor_v2\n((Vstorage\nctorch\nFloatStorage\nV%[1]d\nVcpu\nK\x01tQK\x00K\x01\x85K\x01\x85\x89}tR", i)
	}
	testkit.Must(io.WriteString(add("data.pkl"), pickle+"u."))
	for i := range tensors {
		testkit.Must(io.Copy(add(fmt.Sprint("data/", i)), noise(byte(i), sized("PICKLE", "500MB")/tensors)))
	}
	testkit.Check(b, errors.Join(w.Close(), f.Close()))
	l := testkit.NewLine(b, "model="+serveHub(b, dir, 0))
	id := l.Pull("model:" + model)
	for b.Loop() {
		var ours, theirs cost
		for range 5 {
			ours = total(ours, measure(b, l.Outside.Command("retry", id, "--all")))
			theirs = total(theirs, measure(b, tool(b, "picklescan", "--path", f.Name())))
		}
		compare(b, ours, theirs, "picklescan")
	}
}
