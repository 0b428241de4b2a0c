package taskset

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/internal/base/digests"
	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/base/textfile"
)

// The limits of a task file. A statement has to fit in one argument of a command.
const (
	MaxTasks     = 10_000
	maxLine      = 32 << 20
	MaxStatement = 100 << 10
)

// Set is the tasks of one file, in the order of their IDs.
type Set struct {
	Tasks []*Task
	// Digest changes with any field of any task, and not with their order or the file's layout.
	Digest digest.Digest
	// Dir is the file's folder.
	Dir string
}

// Load reads a task file.
func Load(path string) (*Set, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fault.Usage.Errorf("%w", err)
	}
	defer f.Close()
	set, err := Read(path, f)
	if err != nil {
		return nil, err
	}
	set.Dir, err = filepath.Abs(filepath.Dir(path))
	return set, err
}

// Read reads JSON Lines, or one JSON list. Fields that it does not know are passed over, since SWE-bench's relatives
// add their own.
func Read(name string, r io.Reader) (*Set, error) {
	text := bufio.NewReader(textfile.NewReader(r))
	start, _ := text.Peek(64)
	if bytes.HasPrefix(start, []byte("PAR1")) {
		return nil, fault.Usage.Errorf("%s is a Parquet file; write its rows as JSON Lines, as to_json of the library datasets does", name)
	}
	each, unit := eachLine, "line"
	if bytes.HasPrefix(bytes.TrimSpace(start), []byte("[")) {
		each, unit = eachEntry, "entry"
	}
	var tasks []*Task
	seen := map[string]int{}
	err := each(text, func(n int, row []byte) error {
		t, err := parse(row)
		switch {
		case err != nil:
			return fmt.Errorf("%s %d: %w", unit, n, err)
		case seen[t.ID] > 0:
			return fmt.Errorf("%s %d: the task %q is on %[1]s %[4]d already", unit, n, t.ID, seen[t.ID])
		case len(tasks) == MaxTasks:
			return fmt.Errorf("the file is over the limit of %d tasks", MaxTasks)
		}
		seen[t.ID], tasks = n, append(tasks, t)
		return nil
	})
	if err != nil {
		return nil, fault.Usage.Errorf("%s: %w", name, err)
	}
	if len(tasks) == 0 {
		return nil, fault.Usage.Errorf("%s has no tasks", name)
	}
	return New(tasks), nil
}

var errTooLong = fmt.Errorf("a task is over the limit of %d MiB", maxLine>>20)

func eachLine(r io.Reader, visit func(n int, row []byte) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	for n := 1; lines.Scan(); n++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		if err := visit(n, lines.Bytes()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errTooLong
	}
	return lines.Err()
}

func eachEntry(r io.Reader, visit func(n int, row []byte) error) error {
	limited := &io.LimitedReader{R: r, N: maxLine}
	list := json.NewDecoder(limited)
	_, err := list.Token()
	for n := 1; err == nil && list.More(); n++ {
		var row json.RawMessage
		if err = list.Decode(&row); err != nil {
			break
		}
		if err := visit(n, row); err != nil {
			return err
		}
		limited.N = maxLine
	}
	if err == nil {
		_, err = list.Token()
	}
	switch {
	case limited.N == 0:
		return errTooLong
	case err != nil:
		return fmt.Errorf("the list of tasks is not whole or not valid JSON: %w", err)
	case list.More():
		return errors.New("there is more after the list of tasks; put them all in one list, or each on one line")
	}
	return nil
}

func parse(row []byte) (*Task, error) {
	if !utf8.Valid(row) {
		return nil, errors.New("the text is not UTF-8; save the file as UTF-8")
	}
	t := new(Task)
	if err := json.Unmarshal(row, t); err != nil {
		return nil, fmt.Errorf("write each task as one JSON object on one line: %w", err)
	}
	if t.ID != "" && t.TestCommand == "" && t.ResultFormat == "" {
		if err := t.completeRow(); err != nil {
			return nil, err
		}
	}
	return t, t.check()
}

// New makes a set of tasks whose IDs differ.
func New(tasks []*Task) *Set {
	tasks = slices.SortedFunc(slices.Values(tasks), func(a, b *Task) int { return cmp.Compare(a.ID, b.ID) })
	each := make([]digest.Digest, len(tasks))
	for i, t := range tasks {
		each[i] = digests.Of(t)
	}
	return &Set{Tasks: tasks, Digest: digests.Of(each)}
}

// IDs lists the tasks' IDs in order.
func (s *Set) IDs() (ids []string) {
	for _, t := range s.Tasks {
		ids = append(ids, t.ID)
	}
	return ids
}

// Write writes the set as JSON Lines.
func (s *Set) Write(w io.Writer) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	for _, t := range s.Tasks {
		if err := enc.Encode(t); err != nil {
			return err
		}
	}
	return nil
}
