package source

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/core"
	"github.com/pratique/pratique/internal/kind"
	"github.com/pratique/pratique/internal/kind/git"
	"github.com/pratique/pratique/internal/kind/npm"
	"github.com/pratique/pratique/internal/kind/npm/lockfile"
)

// lockNames gives each lock file's tool, as packageManager spells it.
var lockNames = map[string]string{"npm-shrinkwrap.json": "npm", "package-lock.json": "npm", "pnpm-lock.yaml": "pnpm",
	"yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}

// project gathers the items for a project's JavaScript.
type project struct {
	*kind.Project
	target
	// manifests holds each package.json by its folder, and folders lists those in order.
	manifests map[string]npm.Fields
	folders   []string
	// names gives the folders of the project's own packages, and scopes the reason why a scope is taken for in-house.
	names  map[string]string
	scopes map[string]string
	// locks gives for a folder the lock files that cover its package.json.
	locks map[string][]*lockfile.Lock
	// locked gives by name the versions that any lock file has.
	locked map[string][]string
}

// ReadProject implements kind.ProjectReader. Each lock file makes one item, what no lock file covers another, and
// each package manager that the project names a third.
func (s Source) ReadProject(_ context.Context, files *kind.Project) (items []core.Item, err error) {
	lockFiles := slices.DeleteFunc(slices.Clone(files.Files), func(file string) bool { return lockNames[path.Base(file)] == "" })
	if len(lockFiles)+len(files.Find(npm.ManifestFile)) == 0 {
		return nil, nil
	}
	p := &project{Project: files, manifests: map[string]npm.Fields{}, names: map[string]string{}, scopes: map[string]string{},
		locks: map[string][]*lockfile.Lock{}, locked: map[string][]string{}}
	if p.target, err = targetOf(core.Item{Options: files.Options}); err != nil {
		return nil, err
	}
	if err := p.readManifests(lockFiles); err != nil {
		return nil, err
	}
	if err := p.readRegistries(); err != nil {
		return nil, err
	}
	add := func(label string, lists map[string][]string) {
		options := files.TargetOptions(s.Syntax())
		for name, lines := range lists {
			options[name] = slices.Compact(slices.Sorted(slices.Values(lines)))
		}
		if len(lists) > 0 {
			items = append(items, kind.ListItem(listKey, label, options))
		}
	}
	for _, file := range lockFiles {
		if p.superseded(file) {
			continue
		}
		lock, err := p.readLock(file)
		if err != nil {
			return nil, err
		}
		add(lockNames[path.Base(file)], p.pinned(file, lock))
	}
	add("unlocked", p.unlocked())
	for _, ref := range p.packageManagers() {
		items = append(items, core.Item{Key: npm.Kind, Ref: ref, Options: files.TargetOptions(s.Syntax())})
	}
	return items, nil
}

// superseded reports whether the folder's package manager reads another lock file than this one.
func (p *project) superseded(file string) bool {
	dir, name := path.Dir(file), path.Base(file)
	manager, _ := packageManager(p.manifests[dir])
	for other, tool := range lockNames {
		_, exists := slices.BinarySearch(p.Files, path.Join(dir, other))
		preferred := tool == manager && lockNames[name] != manager ||
			name == "package-lock.json" && other == "npm-shrinkwrap.json" || name == "bun.lockb" && other == "bun.lock"
		if exists && preferred {
			p.Used(file)
			p.Note("%s is passed over, since the package manager reads another lock file in that folder", file)
			return true
		}
	}
	return false
}

func (p *project) readLock(file string) (*lockfile.Lock, error) {
	if path.Base(file) == "bun.lockb" {
		return nil, fault.Usage.Errorf("%s is Bun's binary lock file; make bun.lock with \"bun install --save-text-lockfile --lockfile-only\"", file)
	}
	text, err := p.Read(file)
	if err != nil {
		return nil, err
	}
	covered := p.workspaces(path.Dir(file))
	var manifests []npm.Fields
	for _, folder := range covered {
		manifests = append(manifests, p.manifests[folder])
	}
	lock, err := lockfile.Parse(text, manifests...)
	if err != nil {
		return nil, fault.Usage.Errorf("read %s: %w", file, err)
	}
	for _, entry := range lock.Packages {
		if entry.Origin == lockfile.Registry {
			p.locked[entry.Name] = append(p.locked[entry.Name], entry.Version)
		}
	}
	for _, folder := range lock.Workspaces {
		covered = append(covered, path.Join(path.Dir(file), folder))
	}
	for _, folder := range covered {
		p.locks[folder] = append(p.locks[folder], lock)
	}
	p.addWorkspaceScope(path.Dir(file), covered)
	return lock, nil
}

// pinned gives the lines for a lock file's public packages, by option.
func (p *project) pinned(file string, lock *lockfile.Lock) map[string][]string {
	lists := map[string][]string{}
	if lock.Tool == lockfile.Yarn {
		p.Note("Yarn 1 downloads from the addresses in %s; point them at the mirror before you install inside", file)
	}
	for _, s := range lock.Select(p.fitsLocked, p.omitDev) {
		pin, err := pinOf(s, lock.Tool)
		option := optionIndirect
		if pin.direct {
			option = optionDirect
		}
		switch {
		case p.inHouse(s.Name):
		case s.Origin != lockfile.Registry && p.IsSiteAddress(s.Address):
			p.Note("%s is left out as in-house, since %s takes it from a host that is not public", label(pin), file)
		case err != nil:
			p.missing(file, label(pin), err.Error())
		case pin.git.Name != "":
			if p.takesFromGit(pin.git) {
				lists[option] = append(lists[option], pin.String())
			}
		case pin.url != "":
			p.Note("the request gives the URL of %s; once it has crossed, depend on that version in place of the URL", label(pin))
			fallthrough
		default:
			lists[option] = append(lists[option], pin.String())
		}
	}
	return lists
}

// takesFromGit reports whether a repository may stand in the request.
func (p *project) takesFromGit(ref git.Reference) bool {
	if p.Job.Config.IsInternal(git.Names, ref.Name) {
		return false
	}
	p.Note("%s", git.RedirectNote)
	return true
}

func (p *project) missing(file, name, reason string) {
	p.Missing(npm.Kind+":"+name, reason)
	p.Note("%s will be missing inside (%s): %s", name, file, reason)
}

// inHouse reports whether a name must not leave the closed network.
func (p *project) inHouse(name string) bool {
	if p.Job.Config.IsInternal(npm.Names, name) {
		return true
	}
	scope, _, _ := strings.Cut(name, "/")
	if why := p.scopes[scope]; why != "" {
		p.Note("%s is left out as in-house, since %s; if it is public, add it to the request as \"- npm: NAME@VERSION\"", name, why)
		return true
	}
	return false
}
