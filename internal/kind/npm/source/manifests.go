package source

import (
	"cmp"
	"encoding/json/v2"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"

	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/kind/npm"
	"github.com/pratique/pratique/internal/kind/npm/lockfile"
)

// readManifests reads every package.json, and the one beside a lock file that was named alone.
func (p *project) readManifests(lockFiles []string) error {
	files := p.Find(npm.ManifestFile)
	locked := map[string]bool{}
	for _, file := range lockFiles {
		locked[path.Dir(file)] = true
	}
	if _, err := os.Stat(p.Path(npm.ManifestFile)); err == nil && len(files) == 0 {
		files = []string{npm.ManifestFile}
	}
	for _, file := range files {
		dir := path.Dir(file)
		text, err := p.Read(file)
		if err != nil {
			return err
		}
		var f npm.Fields
		err = json.Unmarshal(text, &f, npm.Lenient)
		if err != nil && (dir == "." || locked[dir]) {
			return fault.Usage.Errorf("%s is not a valid JSON object, which can have no comment or trailing comma: %w", file, err)
		} else if err != nil {
			p.Note("%s is passed over, since it is not a valid JSON object", file) // projects keep broken ones as test data
			continue
		}
		name := f.Manifest().Name
		p.manifests[dir], p.folders, p.names[name] = f, append(p.folders, dir), dir
		if scope, _, scoped := strings.Cut(name, "/"); scoped && (dir == "." || locked[dir]) {
			p.scopes[scope] = "it has the project's own scope"
		}
	}
	p.addWorkspaceScope(".", p.workspaces("."))
	return nil
}

// addWorkspaceScope takes for the project's own the scope that most of its workspaces have. A monorepo's root often
// has none, and a single workspace may be a copy of a public package.
func (p *project) addWorkspaceScope(root string, folders []string) {
	folders = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(folders))), func(folder string) bool { return folder == root })
	counts := map[string]int{}
	for _, folder := range folders {
		scope, _, scoped := strings.Cut(p.manifests[folder].Manifest().Name, "/")
		if counts[scope]++; scoped && scope != "@types" && 2*counts[scope] > len(folders) {
			p.scopes[scope] = "it has the scope of the project's workspaces"
		}
	}
}

// registryLine is a default registry or a scope's, in .npmrc or Yarn 1's .yarnrc.
var registryLine = regexp.MustCompile(`(?m)^\s*"?(?:(@[^\s:"]+):)?registry"?[\s=]+"?([^\s"]+)`)

// readRegistries takes a scope for in-house where the project gives it a registry of its own. To look its names up
// in the public one would leak them, and could bring a stranger's package.
func (p *project) readRegistries() error {
	for _, file := range p.Find(".npmrc", ".yarnrc", ".yarnrc.yml") {
		text, err := p.Read(file)
		if err != nil {
			return err
		}
		registries := map[string]string{}
		for _, m := range registryLine.FindAllStringSubmatch(string(text), -1) {
			registries[m[1]] = m[2]
		}
		if path.Ext(file) == ".yml" {
			if registries, err = berryRegistries(text); err != nil {
				return fault.Usage.Errorf("read %s: %w", file, err)
			}
		}
		for scope, address := range registries {
			if scope != "" && address != "" && strings.TrimRight(address, "/") != strings.TrimRight(registries[""], "/") {
				p.scopes[scope] = file + " gives its scope a registry of its own"
			}
		}
	}
	return nil
}

func berryRegistries(text []byte) (map[string]string, error) {
	type server struct {
		URL string `yaml:"npmRegistryServer"`
	}
	var settings struct {
		Default server            `yaml:",inline"`
		Scopes  map[string]server `yaml:"npmScopes"`
	}
	err := yaml.Unmarshal(text, &settings)
	registries := map[string]string{"": settings.Default.URL}
	for scope, s := range settings.Scopes {
		registries["@"+scope] = s.URL
	}
	return registries, err
}

// workspaces lists a folder, if it has a package.json, with those that its "workspaces" name.
func (p *project) workspaces(root string) (folders []string) {
	f := p.manifests[root]
	patterns := slices.Concat(npm.Field[[]string](f, "workspaces"), npm.Field[[]string](npm.Field[npm.Fields](f, "workspaces"), "packages"))
	for _, folder := range p.folders {
		named := folder == root
		for _, pattern := range patterns {
			pattern, excludes := strings.CutPrefix(pattern, "!")
			if folder != root && doublestar.MatchUnvalidated(path.Join(root, pattern), folder) {
				named = !excludes
			}
		}
		if named {
			folders = append(folders, folder)
		}
	}
	return folders
}

// unlocked gives, by option, the ranges of the dependencies that no lock file has.
func (p *project) unlocked() map[string][]string {
	lists := map[string][]string{}
	for _, folder := range p.folders {
		file, f, locks := path.Join(folder, npm.ManifestFile), p.manifests[folder], p.locks[folder]
		dependencies := f.Manifest().Dependencies
		if !p.omitDev {
			dependencies = append(dependencies, f.DevDependencies()...)
		}
		if len(locks) == 0 {
			dependencies = append(dependencies, overrides(f)...)
		}
		for _, d := range dependencies {
			isLocked := slices.ContainsFunc(locks, func(l *lockfile.Lock) bool { return l.Names[d.Name] })
			if isLocked && d.Need != npm.Peer && d.Need != npm.OptionalPeer {
				p.noteStale(file, d)
			}
			if isLocked || d.Need == npm.OptionalPeer || len(locks) > 0 && d.Need != npm.Required {
				continue
			}
			if ref := p.rangeOf(file, d); ref != "" {
				lists[optionRanges] = append(lists[optionRanges], ref)
				p.Note("%s has dependencies that no lock file pins, so the pull chooses their versions", file)
			}
		}
	}
	return lists
}

// noteStale warns of a range that was changed after the project was locked. An override looks the same.
func (p *project) noteStale(file string, d npm.Dependency) {
	s, err := npm.ParseSpec(d.Name, d.Spec)
	if err == nil && s.Tag == "" && s.Text != "*" && len(p.locked[s.Name]) > 0 && !slices.ContainsFunc(p.locked[s.Name], s.Matches) {
		p.Note("%s asks for %s, and no locked version fits; unless an override says so, lock again and write a new request", file, s)
	}
}

// rangeOf is NAME@RANGE for a dependency that a public registry or repository can meet, and else "".
func (p *project) rangeOf(file string, d npm.Dependency) string {
	s, err := npm.ParseSpec(d.Name, d.Spec)
	folder, isOwn := p.names[s.Name]
	switch {
	case lockfile.OriginOf(d.Spec) == lockfile.Local:
	case isOwn && s.Name != "" && len(p.locks[folder]) == 0:
		p.Note("%s is left out, since the package in %s has that name; if %s means a public one, add it to the request", s.Name, folder, file)
	case isOwn && s.Name != "" || p.inHouse(cmp.Or(s.Name, d.Name)):
	case p.IsSiteAddress(d.Spec):
		p.Note("%s is left out as in-house, since %s takes it from a host that is not public", d.Name, file)
	case lockfile.OriginOf(d.Spec) == lockfile.Git:
		ref, err := gitReference(d.Spec)
		if err != nil {
			p.missing(file, label(pin{name: d.Name}), err.Error())
		} else if p.takesFromGit(ref) {
			return d.Name + "@git+" + ref.String()
		}
	case err != nil:
		p.missing(file, label(pin{name: d.Name}), "no lock file pins it, and it has no range that a registry can meet")
	default:
		return s.String()
	}
	return ""
}

// overrides lists the versions that a manifest forces on its dependencies, in npm's, Yarn's or pnpm's way.
func overrides(f npm.Fields) (forced []npm.Dependency) {
	var add func(rules npm.Fields, parent string, depth int)
	add = func(rules npm.Fields, parent string, depth int) {
		const maxDepth = 20
		for _, key := range slices.Sorted(maps.Keys(rules)) {
			name := cmp.Or(overridden.FindStringSubmatch(key)[1], parent)
			if spec := npm.Field[string](rules, key); spec != "" && spec != "-" && spec[0] != '$' {
				forced = append(forced, npm.Dependency{Name: name, Spec: spec})
			} else if depth < maxDepth {
				add(npm.Field[npm.Fields](rules, key), name, depth+1)
			}
		}
	}
	for _, rules := range []npm.Fields{f, npm.Field[npm.Fields](f, "pnpm")} {
		add(npm.Field[npm.Fields](rules, "overrides"), "", 0)
	}
	add(npm.Field[npm.Fields](f, "resolutions"), "", 0)
	return forced
}

// overridden finds the last name in a key such as "a>b@1" or "**/@scope/b". It matches every text.
var overridden = regexp.MustCompile(`(?:^|[>/])((?:@[\w.~-]+/)?[\w~-][\w.~-]*)(?:@[^/]*)?$|$`)

// packageManager reads "packageManager", or else "devEngines", without the hash that Corepack checks itself.
func packageManager(f npm.Fields) (name, version string) {
	name, version = npm.SplitRef(npm.Field[string](f, "packageManager"))
	if engine := npm.Field[npm.Fields](npm.Field[npm.Fields](f, "devEngines"), "packageManager"); name == "" {
		name, version = npm.Field[string](engine, "name"), npm.Field[string](engine, "version")
	}
	version, _, _ = strings.Cut(version, "+")
	return name, version
}

var yarnClassic = regexp.MustCompile(`^\D*[01](\D|$)`)

// packageManagers lists as NAME@VERSION the packages that Corepack would ask a registry for.
func (p *project) packageManagers() (refs []string) {
	for _, folder := range p.folders {
		name, version := packageManager(p.manifests[folder])
		if name == "yarn" && version != "" && !yarnClassic.MatchString(version) {
			name = "@yarnpkg/cli-dist"
		}
		s, err := npm.ParseSpec(name, version)
		switch {
		case name == "" || version == "":
		case err != nil || !slices.Contains([]string{"npm", "pnpm", "yarn", "@yarnpkg/cli-dist", "bun"}, name):
			p.missing(path.Join(folder, npm.ManifestFile), "the package manager", "packageManager names none that a registry has")
		default:
			refs = append(refs, s.String())
		}
	}
	return refs
}
