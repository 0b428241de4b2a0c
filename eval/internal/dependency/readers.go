package dependency

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/pratique/pratique/eval/internal/testrun"
	"github.com/pratique/pratique/internal/kind/npm/lockfile"
)

// The kinds, as the catalogue names them.
const (
	npmKind   = "npm"
	pypiKind  = "pypi"
	mavenKind = "maven"
	goKind    = "go"
)

type reader func(text string) (manifest, error)

// readers also lists, without a reader, the files that name dependencies and are not read.
var readers = []struct {
	pattern string
	read    reader
}{
	{"**/package.json", readPackageJSON},
	{"**/{package-lock,npm-shrinkwrap}.json", readPackageLock},
	{"**/{yarn.lock,pnpm-lock.yaml,bun.lock}", readOtherLock},
	{"**/{*requirements*,requirements/*}.{txt,in}", readRequirements},
	{"**/pyproject.toml", readPyproject},
	{"**/{uv,poetry,pdm}.lock", readPythonLock},
	{"**/pylock*.toml", readPylock},
	{"**/Pipfile", readPipfile},
	{"**/Pipfile.lock", readPipfileLock},
	{"**/setup.py", func(text string) (manifest, error) { return readSetup("", text), nil }},
	{"**/setup.cfg", func(text string) (manifest, error) { return readSetup(text, ""), nil }},
	{"**/pom.xml", readPOM},
	{"**/*.{gradle,gradle.kts,lockfile}", readGradle},
	{"**/*.versions.toml", readVersionCatalog},
	{"**/go.mod", readGoMod},
	{"**/{bun.lockb,environment.yml}", nil},
	{"**/{Cargo.toml,Cargo.lock,Gemfile,Gemfile.lock,composer.json,*.csproj,build.sbt,Chart.yaml,Dockerfile,Containerfile}", nil},
}

// ownKinds gives the kind of the package that a file of that name describes.
var ownKinds = map[string]string{"package.json": npmKind, "pyproject.toml": pypiKind, "pom.xml": mavenKind, "go.mod": goKind}

func readerOf(file string) (read reader, known bool) {
	for _, r := range readers {
		if testrun.Matches([]string{r.pattern}, file) {
			return r.read, true
		}
	}
	return nil, false
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

var (
	npmLocal = regexp.MustCompile(`^(workspace:|file:|link:|portal:|catalog:|\.{0,2}/)`)
	npmAlias = regexp.MustCompile(`^npm:(@?[^@]+)@?(.*)$`)
	npmTag   = regexp.MustCompile(`^[a-z]{2}[a-z-]*$`)
)

func readPackageJSON(text string) (m manifest, err error) {
	var file struct {
		Name                                                                  string
		Dependencies, DevDependencies, OptionalDependencies, PeerDependencies map[string]string
	}
	err = json.Unmarshal([]byte(text), &file)
	m.own = file.Name
	for i, list := range []map[string]string{file.Dependencies, file.DevDependencies, file.OptionalDependencies, file.PeerDependencies} {
		for _, name := range sortedKeys(list) {
			n := need{kind: npmKind, name: name, versions: list[name], optional: i >= 2}
			if alias := npmAlias.FindStringSubmatch(n.versions); alias != nil {
				n.name, n.versions = alias[1], alias[2]
			}
			switch {
			case npmLocal.MatchString(n.versions):
				continue
			case strings.ContainsAny(n.versions, ":/"):
				n.versions, n.address = "", n.versions
			case npmTag.MatchString(n.versions):
				n.versions = ""
			}
			m.needs = append(m.needs, n)
		}
	}
	return m, err
}

// lockedPackage is an entry of package-lock.json. Its first version nests them under dependencies.
type lockedPackage struct {
	Name, Version, Resolved       string
	Link, Optional, DevOptional   bool
	InBundle, Bundled, Extraneous bool
	Dependencies                  json.RawMessage
}

func readPackageLock(text string) (m manifest, err error) {
	var file struct{ Packages, Dependencies map[string]lockedPackage }
	err = json.Unmarshal([]byte(text), &file)
	for _, path := range sortedKeys(file.Packages) {
		if at := strings.LastIndex(path, "node_modules/"); at >= 0 {
			m.addLocked(path[at+len("node_modules/"):], file.Packages[path])
		}
	}
	if file.Packages == nil {
		m.addNested(file.Dependencies, 0)
	}
	return m, err
}

const maxNesting = 32

func (m *manifest) addNested(packages map[string]lockedPackage, depth int) {
	for _, name := range sortedKeys(packages) {
		m.addLocked(name, packages[name])
		var nested map[string]lockedPackage
		if json.Unmarshal(packages[name].Dependencies, &nested) == nil && depth < maxNesting {
			m.addNested(nested, depth+1)
		}
	}
}

func (m *manifest) addLocked(name string, p lockedPackage) {
	if p.Link || p.InBundle || p.Bundled || p.Extraneous || npmLocal.MatchString(cmp.Or(p.Resolved, p.Version)) {
		return
	}
	n := need{kind: npmKind, name: cmp.Or(p.Name, name), versions: p.Version, optional: p.Optional || p.DevOptional}
	if p.Resolved != "" && !strings.Contains(p.Resolved, "/-/") {
		n.versions, n.address = "", p.Resolved
	}
	m.needs = append(m.needs, n)
}

// readOtherLock reads the lock file of pnpm, Yarn or Bun, as a pull does.
func readOtherLock(text string) (m manifest, err error) {
	lock, err := lockfile.Parse([]byte(text))
	if err != nil {
		return m, err
	}
	everywhere := map[*lockfile.Package]bool{}
	for _, p := range lock.Select(func(*lockfile.Package) bool { return false }, false) {
		// Yarn 1 does not say which of the project's own choices are optional, so those are left to its package.json.
		everywhere[p.Package] = lock.Tool != lockfile.Yarn || !p.Direct
	}
	for _, p := range lock.Packages {
		n := need{kind: npmKind, name: p.Name, versions: p.Version, optional: !everywhere[p]}
		switch p.Origin {
		case lockfile.Local:
			continue
		case lockfile.Registry:
		default:
			n.versions, n.address = "", cmp.Or(p.Address, "from elsewhere")
		}
		m.needs = append(m.needs, n)
	}
	return m, nil
}

func readGoMod(text string) (m manifest, err error) {
	file, err := modfile.Parse("go.mod", []byte(text), nil)
	if err != nil {
		return m, err
	}
	if file.Module != nil {
		m.own = file.Module.Mod.Path
	}
	replaced := map[[2]string]bool{}
	for _, r := range file.Replace {
		replaced[[2]string{r.Old.Path, r.Old.Version}] = true
		if r.New.Version != "" {
			m.needs = append(m.needs, need{kind: goKind, name: r.New.Path, versions: r.New.Version})
		}
	}
	for _, r := range file.Require {
		if !replaced[[2]string{r.Mod.Path, ""}] && !replaced[[2]string{r.Mod.Path, r.Mod.Version}] {
			m.needs = append(m.needs, need{kind: goKind, name: r.Mod.Path, versions: r.Mod.Version})
		}
	}
	return m, nil
}
