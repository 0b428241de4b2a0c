package deploy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/base/safepath"
	"github.com/pratique/pratique/internal/inside/harness"
)

// indexFile lists the files that are ours in a folder, so that those of an earlier promotion can be removed and
// the site's own are never touched.
const indexFile = "pratique.json"

type index struct {
	Environment  string     `json:"environment"`
	Step         int        `json:"step"`
	Combinations []Deployed `json:"combinations"`
	Files        []string   `json:"files"`
}

// Changes is how a folder differs from a plan, or did.
type Changes struct {
	Written []string `json:"written"`
	Removed []string `json:"removed"`
}

// None reports whether the folder is as planned.
func (c Changes) None() bool { return len(c.Written)+len(c.Removed) == 0 }

func (p *Plan) index(files []string) []byte {
	return harness.Indented(index{p.Environment, p.Step, p.Combinations, files})
}

// Compare says what Write would change.
func (p *Plan) Compare(dir string) (Changes, error) {
	c := Changes{Written: []string{}, Removed: []string{}}
	held, err := os.ReadFile(filepath.Join(dir, indexFile))
	old := index{Environment: p.Environment}
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return c, err
	case json.Unmarshal(held, &old) != nil || slices.ContainsFunc(old.Files, func(name string) bool { return !safepath.Valid(name) }):
		return c, fault.Usage.Errorf("%s is not as \"import deploy\" wrote it; restore it from Git", filepath.Join(dir, indexFile))
	case old.Environment != p.Environment:
		return c, fault.Usage.Errorf("%s holds the files of %s; give each environment a folder of its own", dir, old.Environment)
	}
	for _, name := range sortedKeys(p.files) {
		data, err := os.ReadFile(filepath.Join(dir, name))
		switch {
		case err == nil && bytes.Equal(data, p.files[name]):
		case err == nil && !slices.Contains(old.Files, name):
			return c, fault.Usage.Errorf("%s was not written by \"import deploy\", and would be lost; move it, or choose another folder", filepath.Join(dir, name))
		case err == nil || errors.Is(err, fs.ErrNotExist):
			c.Written = append(c.Written, name)
		default:
			return c, err
		}
	}
	for _, name := range old.Files {
		if _, planned := p.files[name]; !planned {
			c.Removed = append(c.Removed, name)
		}
	}
	if !bytes.Equal(held, p.index(sortedKeys(p.files))) {
		c.Written = append(c.Written, indexFile)
	}
	return c, nil
}

// Write makes a folder hold the plan's files. The index first lists both the old files and the new, so that a run
// that is killed leaves none that the next does not know.
func (p *Plan) Write(dir string) (Changes, error) {
	c, err := p.Compare(dir)
	if err != nil || c.None() {
		return c, err
	}
	if err := put(dir, indexFile, p.index(slices.Concat(c.Removed, sortedKeys(p.files)))); err != nil {
		return c, err
	}
	for _, name := range c.Written {
		if content, planned := p.files[name]; planned {
			if err := put(dir, name, content); err != nil {
				return c, err
			}
		}
	}
	if err := remove(dir, c.Removed); err != nil {
		return c, err
	}
	return c, put(dir, indexFile, p.index(sortedKeys(p.files)))
}

func put(dir, name string, content []byte) error {
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(path, content, 0o644)
}

// remove also removes the folders that it empties.
func remove(dir string, names []string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range names {
		if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for parent := filepath.Dir(name); parent != "." && root.Remove(parent) == nil; {
			parent = filepath.Dir(parent)
		}
	}
	return nil
}
