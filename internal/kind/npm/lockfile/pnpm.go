package lockfile

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pratique/pratique/internal/kind/npm"
)

// readPNPM reads every document: pnpm 11 puts its own version and the config dependencies in a first one.
func (l *Lock) readPNPM(text []byte) error {
	all, err := documents(text)
	if err != nil {
		return err
	}
	for _, document := range all {
		version := document.at("lockfileVersion").text()
		major, _, _ := strings.Cut(version, ".")
		if major != "6" && major != "9" {
			return errVersion(version, "versions 6 and 9, which pnpm 8 and later write")
		}
		d := pnpmDocument{Lock: l, byKey: map[string]*Package{}}
		if err := d.read(document, major == "9"); err != nil {
			return err
		}
	}
	return nil
}

type pnpmDocument struct {
	*Lock
	byKey map[string]*Package
}

// read takes version 6, where "packages" has an entry for each set of peers, or version 9, where "snapshots" has those.
func (d pnpmDocument) read(document *node, hasSnapshots bool) error {
	facts, snapshots := map[string]*node{}, document.at("packages")
	for key, entry := range snapshots.pairs() {
		facts[key] = entry
	}
	if hasSnapshots {
		snapshots = document.at("snapshots")
	}
	byEntry := map[*node]*Package{}
	for key := range snapshots.pairs() {
		id, _, _ := strings.Cut(key, "(")
		entry := cmp.Or(facts[key], facts[id])
		if byEntry[entry] == nil {
			if entry.at("resolution") == nil {
				return fmt.Errorf("the file has no resolution for %.200s, so it is damaged; %s", id, lockAgain)
			}
			byEntry[entry] = pnpmPackage(id, entry)
			d.Packages = append(d.Packages, byEntry[entry])
		}
		d.byKey[key] = byEntry[entry]
	}
	for key, snapshot := range snapshots.pairs() {
		if err := d.link(d.byKey[key], snapshot); err != nil {
			return err
		}
	}
	if document.at("importers") == nil {
		return d.addProject(".", document)
	}
	for folder, importer := range document.at("importers").pairs() {
		if err := d.addProject(folder, importer); err != nil {
			return err
		}
	}
	return nil
}

func pnpmPackage(id string, entry *node) *Package {
	name, reference := npm.SplitRef(strings.TrimPrefix(id, "/"))
	resolution := entry.at("resolution")
	p := &Package{Name: cmp.Or(entry.at("name").text(), name), Version: npm.CleanVersion(cmp.Or(entry.at("version").text(), reference)),
		Integrity: resolution.at("integrity").text(), Folder: strings.Trim(resolution.at("path").text(), "/")}
	p.platforms(entry)
	switch kind, tarball := resolution.at("type").text(), resolution.at("tarball").text(); {
	case kind == "directory":
		p.Origin = Local
	case kind == "git":
		p.Origin, p.Address = Git, resolution.at("repo").text()+"#"+resolution.at("commit").text()
	case kind != "":
		p.Origin = Unknown
	case npm.ValidVersion(npm.CleanVersion(reference)):
		// The key has a version only for a registry's package, wherever its tarball is.
	case tarball != "":
		p.askedAt(tarball)
	case OriginOf(reference) != Registry:
		p.Origin = Unknown
	}
	return p
}

func (d pnpmDocument) addProject(folder string, importer *node) error {
	project := &Package{Name: "the project", Origin: Local}
	d.projects, d.Workspaces = append(d.projects, project), append(d.Workspaces, folder)
	return d.link(project, importer)
}

// link reads a package's or a project's dependencies. A project's have a specifier beside the version.
func (d pnpmDocument) link(p *Package, entry *node) error {
	for _, group := range []string{"dependencies", "devDependencies", "optionalDependencies", "configDependencies", "packageManagerDependencies"} {
		for name, value := range entry.at(group).pairs() {
			d.Names[name] = true
			reference := cmp.Or(value.at("version").text(), value.text())
			next := cmp.Or(d.byKey[name+"@"+reference], d.byKey["/"+name+"@"+reference], d.byKey[reference])
			if next != nil {
				p.needs = append(p.needs, need{Package: next, dev: group == "devDependencies", optional: group == "optionalDependencies"})
			} else if !strings.HasPrefix(reference, "link:") {
				return errUnlisted(p.Name, name)
			}
		}
	}
	return nil
}
