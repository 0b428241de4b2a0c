package bundle

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pratique/pratique/internal/base/store"
)

// syncMediaDir is store.SyncDir for media too, where a share or a FUSE driver may have no way to sync a folder.
func syncMediaDir(dir string) error {
	if err := store.SyncDir(dir); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// fewFiles is how many files are synced one by one. More than that share one sync of the file system.
const fewFiles = 32

// partialFiles writes files of one folder by offset, and keeps the last one open.
type partialFiles struct {
	dir   string
	dirty map[string]bool
	name  string
	file  *os.File
	// folder is opened before the first write, since syncfs reports only the errors that came after that.
	folder *os.File
}

func newPartialFiles(dir string) *partialFiles {
	return &partialFiles{dir: dir, dirty: map[string]bool{}}
}

// diskUsage is the room on the disk that earlier runs have filled already.
func (p *partialFiles) diskUsage() (n int64) {
	entries, _ := os.ReadDir(p.dir)
	for _, e := range entries {
		var st unix.Stat_t
		if unix.Stat(filepath.Join(p.dir, e.Name()), &st) == nil {
			n += st.Blocks * 512
		}
	}
	return n
}

func (p *partialFiles) writeAt(name string, data []byte, offset int64) error {
	if name != p.name {
		if err := p.open(name); err != nil {
			return err
		}
	}
	_, err := store.Stream{File: p.file, Keep: true}.WriteAt(data, offset)
	return err
}

func (p *partialFiles) open(name string) (err error) {
	if p.folder == nil {
		if p.folder, err = os.Open(p.dir); err != nil {
			return err
		}
	}
	if err := p.closeFile(); err != nil {
		return err
	}
	if p.file, err = os.OpenFile(filepath.Join(p.dir, name), os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
		return err
	}
	if p.name = name; len(p.dirty) <= fewFiles {
		p.dirty[name] = true
	}
	return nil
}

func (p *partialFiles) closeFile() error {
	if p.name == "" {
		return nil
	}
	p.name = ""
	return p.file.Close()
}

func (p *partialFiles) sync() error {
	if err := p.closeFile(); err != nil {
		return err
	}
	defer clear(p.dirty)
	if len(p.dirty) > fewFiles {
		return os.NewSyscallError("syncfs", unix.Syncfs(int(p.folder.Fd())))
	}
	for name := range p.dirty {
		if err := store.SyncDir(filepath.Join(p.dir, name)); err != nil {
			return err
		}
	}
	return store.SyncDir(p.dir)
}

func (p *partialFiles) close() {
	_ = p.closeFile()
	_ = p.folder.Close()
}
