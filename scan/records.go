package scan

import (
	"bytes"
	"crypto/sha256"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/pratique/pratique/internal/base/digests"
	"github.com/pratique/pratique/scan/internal/job"
)

const (
	// keepRecords is how long a record is kept after its last use.
	keepRecords = 90 * 24 * time.Hour
	// recordFrom is the size of the smallest package that gets a record. One below it is read as quickly as its record.
	recordFrom = 4 << 10
)

// recordCache keeps what the worker found in each layer and package, so that it is read once, whichever requests have
// it. A record holds nothing from the advisory database. Deleting the folder costs only time.
//
// A file in it is the record's SHA-256 and then the record. It is not synced: a damaged one is read as absent.
type recordCache struct {
	dir string
	// loans is the folder in which the workers of one session read records.
	loans string
	// setup is all besides its task that a record depends on.
	setup []any
	// afresh passes over the records of earlier sessions, and replaces them.
	afresh bool
}

func newRecordCache(home, worker string, j job.Job, afresh bool) *recordCache {
	setup := []any{j.Protocol, j.Limits, Stamp(worker)}
	index, _ := os.ReadDir(filepath.Join(j.Databases, job.JavaIndexFolder)) // A site need not have one.
	for _, entry := range index {
		if info, err := entry.Info(); err == nil {
			setup = append(setup, info.Size(), info.ModTime().UnixNano())
		}
	}
	return &recordCache{dir: filepath.Join(home, "cache", "scans"), loans: j.Records, setup: setup, afresh: afresh}
}

// Stamp differs whenever a program's file is replaced, and is empty where there is none. It has the time of the last
// change to the inode, since a reproducible package gives every release's files the same time of modification.
func Stamp(program string) []int64 {
	var stat syscall.Stat_t
	if syscall.Stat(program, &stat) != nil {
		return nil
	}
	return []int64{stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}
}

// name goes by the names of the blobs, which are their digests, whichever folder has them.
func (c *recordCache) name(t *job.Task) string {
	parts := []any{c.setup, t.Profile}
	if t.Layer != nil {
		return digests.Of(append(parts, filepath.Base(t.Layer.Blob))).Encoded()
	}
	parts = append(parts, t.PURL, t.Licenses)
	for _, f := range t.Files {
		f.Blob = filepath.Base(f.Blob)
		parts = append(parts, f)
	}
	return digests.Of(parts).Encoded()
}

// lent is where a worker reads the task's record, after lend or keepLent.
func (c *recordCache) lent(t *job.Task) string { return filepath.Join(c.loans, c.name(t)) }

// lend reports whether the task is on record.
func (c *recordCache) lend(t *job.Task) bool {
	if _, err := os.Stat(c.lent(t)); err == nil {
		return true // Another artifact has the same files, and a worker may be reading their record.
	}
	path := filepath.Join(c.dir, c.name(t))
	data, err := os.ReadFile(path)
	if c.afresh || err != nil || len(data) < sha256.Size {
		return false
	}
	record := data[sha256.Size:]
	if sum := sha256.Sum256(record); !bytes.Equal(sum[:], data[:sha256.Size]) {
		return false
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // At worst the record is pruned early.
	if os.WriteFile(c.lent(t), record, 0o600) != nil {
		_ = os.Remove(c.lent(t))
		return false
	}
	return true
}

// keep reports no failure, which costs later sessions only time.
func (c *recordCache) keep(t *job.Task, record []byte) {
	if mkdir(c.dir) == nil {
		sum := sha256.Sum256(record)
		_ = os.WriteFile(filepath.Join(c.dir, c.name(t)), append(sum[:], record...), 0o600)
	}
}

// keepLent is keep for a record that this session needs too.
func (c *recordCache) keepLent(t *job.Task, record []byte) error {
	c.keep(t, record)
	return os.WriteFile(c.lent(t), record, 0o600)
}

// prune removes the records that have not been used for long.
func (c *recordCache) prune() {
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepRecords {
			_ = os.Remove(filepath.Join(c.dir, entry.Name()))
		}
	}
}

// sizeOf takes a blob that is absent as empty, and leaves it to the worker to report.
func sizeOf(f job.File) int64 {
	info, err := os.Stat(f.Blob)
	if err != nil {
		return 0
	}
	return info.Size()
}
