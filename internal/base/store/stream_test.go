package store_test

import (
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"unsafe"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sys/unix"

	"github.com/pratique/pratique/internal/base/store"
	"github.com/pratique/pratique/internal/dev/testkit"
)

func cached(t *testing.T, f *os.File, size int) (bytes int) {
	mapped := testkit.Must(unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED))
	defer func() { testkit.Check(t, unix.Munmap(mapped)) }()
	pages := make([]byte, size/os.Getpagesize())
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), uintptr(size), uintptr(unsafe.Pointer(&pages[0]))); errno != 0 {
		t.Fatal(errno)
	}
	for _, page := range pages {
		bytes += int(page&1) * os.Getpagesize()
	}
	return bytes
}

func TestOnlyLargeStreamsLeaveThePageCache(t *testing.T) {
	dir := t.TempDir()
	var fs unix.Statfs_t
	if testkit.Check(t, unix.Statfs(dir, &fs)); fs.Type != unix.EXT4_SUPER_MAGIC && fs.Type != unix.XFS_SUPER_MAGIC {
		t.Skip("this file system may not give pages back")
	}
	blobs := testkit.Must(store.NewBlobs(dir))
	for size, stays := range map[int]bool{31 << 20: true, 64 << 20: false} {
		d, _, err := blobs.Put(io.LimitReader(rand.NewChaCha8([32]byte{}), int64(size)))
		testkit.Check(t, err)
		f := testkit.Must(blobs.Open(d))
		if n := cached(t, f, size); n <= size/2 {
			t.Errorf("only %d of a new blob's %d bytes are in the page cache for its scan", n, size)
		}
		if got := testkit.Must(digest.FromReader(io.NewSectionReader(store.Stream{File: f}, 0, int64(size)))); got != d {
			t.Errorf("%d bytes were read back as %s, not %s", size, got, d)
		}
		if n := cached(t, f, size); n > size/2 != stays {
			t.Errorf("%d of %d bytes are in the page cache", n, size)
		}
		testkit.Check(t, f.Close())
	}
}
