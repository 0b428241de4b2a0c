package lockfile

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/pratique/pratique/internal/kind/npm"
)

// newestBun is the highest lockfileVersion that is read. Bun 1.5 writes it.
const newestBun = 3

// bunTree holds the packages by their place, such as "a/@scope/b" for one that is installed below a.
type bunTree map[string]*Package

// readBun reads JSON with trailing commas, which is YAML too.
func (l *Lock) readBun(text []byte) error {
	all, err := documents(text)
	if err != nil {
		return err
	}
	if len(all) != 1 {
		return fmt.Errorf("the file is not one JSON object; %s", lockAgain)
	}
	version := all[0].at("lockfileVersion").text()
	if n, err := strconv.Atoi(version); err != nil || n > newestBun {
		return errVersion(version, fmt.Sprint("Bun's versions up to ", newestBun))
	}
	tree, manifests := bunTree{}, map[string]*node{}
	for place, entry := range all[0].at("packages").pairs() {
		if len(entry.list()) == 0 {
			return fmt.Errorf("the entry at line %d is damaged; %s", entry.Line, lockAgain)
		}
		tree[place], manifests[place] = bunPackage(entry.list())
		l.Packages = append(l.Packages, tree[place])
	}
	for place := range all[0].at("packages").pairs() {
		if err := l.linkBun(tree, tree[place], place, manifests[place]); err != nil {
			return err
		}
	}
	for folder, manifest := range all[0].at("workspaces").pairs() {
		project, place := &Package{Name: "the project", Origin: Local}, ""
		l.projects, l.Workspaces = append(l.projects, project), append(l.Workspaces, folder)
		if folder != "" {
			place = manifest.at("name").text()
		}
		if err := l.linkBun(tree, project, place, manifest); err != nil {
			return err
		}
	}
	return nil
}

// bunPackage reads [NAME@REFERENCE, registry, manifest, integrity], of which other origins leave some out.
func bunPackage(fields []*node) (p *Package, manifest *node) {
	name, reference := npm.SplitRef(fields[0].text())
	p = &Package{Name: name}
	for _, field := range fields[1:] {
		if strings.HasPrefix(field.text(), "sha") {
			p.Integrity = field.text()
		} else if len(field.Content) > 0 {
			manifest = field
		}
	}
	p.platforms(manifest)
	switch {
	case manifest.at("bundled").text() == "true":
		p.Origin = Local
	case OriginOf(reference) == Registry:
		p.Version = npm.CleanVersion(reference)
	default:
		p.Origin, p.Address = OriginOf(reference), reference
	}
	return p, manifest
}

func (l *Lock) linkBun(tree bunTree, p *Package, place string, manifest *node) error {
	for _, group := range []string{"dependencies", "devDependencies", "optionalDependencies", "peerDependencies"} {
		for name := range manifest.at(group).pairs() {
			l.Names[name] = true
			optional := group == "optionalDependencies" || group == "peerDependencies"
			if next := tree.find(place, name); next != nil {
				p.needs = append(p.needs, need{Package: next, dev: group == "devDependencies", optional: optional})
			} else if group == "dependencies" {
				return errUnlisted(cmp.Or(p.Name, place), name)
			}
		}
	}
	return nil
}

func (t bunTree) find(place, name string) *Package {
	for ; place != "" && place != "." && place != "/"; place = path.Dir(place) {
		// A scope alone is no place: "@scope" and "name" would give another package.
		if next := t[place+"/"+name]; next != nil && !strings.HasPrefix(path.Base(place), "@") {
			return next
		}
	}
	return t[name]
}
