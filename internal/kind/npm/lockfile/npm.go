package lockfile

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/pratique/pratique/internal/base/safepath"
	"github.com/pratique/pratique/internal/kind/npm"
)

const (
	modules    = "node_modules/"
	maxNesting = 100
)

// npmFile has Packages from lockfileVersion 2 on, and only Dependencies before. The oldest shrinkwraps have no version.
type npmFile struct {
	Version      *int                      `json:"lockfileVersion"`
	Packages     map[string]npm.Fields     `json:"packages"`
	Dependencies map[string]jsontext.Value `json:"dependencies"`
}

// npmTree holds the entries by the folder in which each is installed.
type npmTree map[string]*npmEntry

type npmEntry struct {
	Package
	// named is set where the entry gives a name, which an alias needs.
	named        bool
	resolved     string
	inBundle     bool
	dependencies []npm.Dependency
}

func (l *Lock) readNPM(text []byte) error {
	tree, err := parseNPM(text)
	if err != nil {
		return err
	}
	for _, folder := range slices.Sorted(maps.Keys(tree)) {
		e := tree[folder]
		l.Packages = append(l.Packages, &e.Package)
		if _, name, installed := splitFolder(folder); installed {
			l.Names[name] = true
		} else {
			l.projects, l.Workspaces = append(l.projects, &e.Package), append(l.Workspaces, folder)
		}
		if tree.inTarball(folder) {
			e.Origin = Local
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(tree)) {
		tree.link(folder)
	}
	return nil
}

func parseNPM(text []byte) (npmTree, error) {
	var file npmFile
	err := json.Unmarshal(text, &file, jsontext.AllowInvalidUTF8(true))
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(text[:min(int(e.ByteOffset), len(text))], []byte("\n"))
		return nil, fmt.Errorf("line %d is not valid JSON (%w); %s", line, e.Err, lockAgain)
	}
	isText := func(v jsontext.Value) bool { return v.Kind() != '{' }
	if err != nil || file.Version == nil && (len(file.Dependencies) == 0 || slices.ContainsFunc(slices.Collect(maps.Values(file.Dependencies)), isText)) {
		return nil, errors.New(`the file is not a package-lock.json; make one with "npm install --package-lock-only"`)
	}
	tree := npmTree{}
	switch {
	case file.Version == nil || *file.Version == 1:
		return tree, tree.addNested("", file.Dependencies, 0)
	case *file.Version < 1 || *file.Version > 4:
		return nil, errVersion(strconv.Itoa(*file.Version), "versions 1 to 4")
	}
	for folder, f := range file.Packages {
		if len(folder) > safepath.MaxLength {
			return nil, fmt.Errorf("a path is over the limit of %d characters", safepath.MaxLength)
		}
		tree[folder] = newNPMEntry(folder, f)
	}
	return tree, nil
}

// splitFolder cuts PARENT/node_modules/NAME.
func splitFolder(folder string) (parent, name string, installed bool) {
	at := strings.LastIndex("/"+folder, "/"+modules)
	if at < 0 {
		return "", "", false
	}
	return strings.TrimSuffix(folder[:at], "/"), folder[at+len(modules):], true
}

func newNPMEntry(folder string, f npm.Fields) *npmEntry {
	// What is bundled has its own entry, which says whether a tarball holds it.
	delete(f, "bundleDependencies")
	delete(f, "bundledDependencies")
	m := f.Manifest()
	_, name, installed := splitFolder(folder)
	e := &npmEntry{
		Package: Package{Name: cmp.Or(m.Name, name), Version: m.Version, Integrity: npm.Field[string](f, "integrity"),
			OS: m.OS, CPU: m.CPU, Libc: m.Libc, Dev: npm.Field[bool](f, "dev"), Optional: npm.Field[bool](f, "optional")},
		named: m.Name != "", resolved: npm.Field[string](f, "resolved"),
		inBundle:     npm.Field[bool](f, "inBundle") || npm.Field[bool](f, "bundled"),
		dependencies: slices.Concat(m.Dependencies, f.DevDependencies()),
	}
	e.resolvedAt(e.resolved)
	if !installed || npm.Field[bool](f, "link") {
		e.Origin = Local
	}
	return e
}

// addNested reads lockfileVersion 1, where "version" holds an alias or an address too.
func (t npmTree) addNested(parent string, entries map[string]jsontext.Value, depth int) error {
	if depth > maxNesting {
		return fmt.Errorf("the dependencies are nested deeper than the limit of %d", maxNesting)
	}
	for name := range entries {
		f := npm.Fields{}
		maps.Copy(f, npm.Field[npm.Fields](entries, name))
		folder, nested := parent+modules+name, npm.Field[npm.Fields](f, "dependencies")
		f["dependencies"] = f["requires"]
		e, version := newNPMEntry(folder, f), npm.Field[string](f, "version")
		if alias, ok := strings.CutPrefix(version, "npm:"); ok {
			e.Name, e.Version = npm.SplitRef(alias)
			e.named = true
			e.resolvedAt(e.resolved)
		} else if OriginOf(version) != Registry {
			e.Version = ""
			e.askedAt(version)
		}
		t[folder] = e
		if err := t.addNested(folder+"/", nested, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// inTarball reports whether an entry is in a dependency's bundle. What the project itself bundles is marked in the
// same way, and must be downloaded like any other package.
func (t npmTree) inTarball(folder string) bool {
	e := t[folder]
	parent, _, _ := splitFolder(folder)
	if _, _, below := splitFolder(parent); !e.inBundle || !below {
		return false
	}
	for t[parent] != nil && t[parent].inBundle {
		next, _, _ := splitFolder(parent)
		if next == parent {
			break
		}
		parent = next
	}
	_, _, inDependency := splitFolder(parent)
	return inDependency || e.Integrity == ""
}

// link finds what Node.js would load for each of an entry's dependencies.
func (t npmTree) link(folder string) {
	e := t[folder]
	for _, d := range e.dependencies {
		next := t.find(folder, d.Name)
		if next == nil {
			continue
		}
		e.needs = append(e.needs, need{Package: &next.Package})
		if next.Origin == Registry && OriginOf(d.Spec) == URL {
			next.askedAt(cmp.Or(next.resolved, d.Spec))
		}
		s, err := npm.ParseSpec(d.Name, d.Spec)
		if err == nil && s.Name != d.Name && !next.named && next.Origin != Local {
			next.Name = s.Name
			next.resolvedAt(next.resolved)
		}
		// npm may look a tag up even under a lock file.
		if err == nil && s.Tag != "latest" {
			next.Tag = max(next.Tag, s.Tag)
		}
	}
}

func (t npmTree) find(folder, name string) *npmEntry {
	for ; ; folder = path.Dir(folder) {
		if next := t[path.Join(folder, modules, name)]; next != nil || folder == path.Dir(folder) {
			return next
		}
	}
}
